// One mission: its tasks as a list or a graph, the diff that would be merged, and its notes.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, dotted, isActive, money, when } from "../lib/format.js";
import { link, spawnLink } from "../lib/route.js";
import { cancelButton, resumeButton } from "../parts/actions.js";
import * as cautions from "../parts/cautions.js";
import * as comments from "../parts/comments.js";
import { composer } from "../parts/composer.js";
import { decisions, pullOf } from "../parts/decisions.js";
import { missionEvidence } from "../parts/evidence.js";
import { graph } from "../parts/graph.js";
import { addChanges, addTask, editSettings } from "../parts/planning.js";
import * as previews from "../parts/preview.js";
import { filterOf, matching, taskFilter, taskList } from "../parts/tasks.js";
import { button, callout, empty, facts, gradePill, heading, pane, pullLink, tabs } from "../parts/widgets.js";

const TABS = {
  tasks: { label: "Tasks", draw: tasks },
  graph: { label: "Graph", draw: picture },
  diff: { label: "Work", draw: work },
  notes: { label: "Notes", draw: notes, key: "o" },
};

/** A mission's `status` is `failed` for whatever stopped it. People tell a failure from a cancel and a question. */
export function missionStatus({ status, failure_reason }) {
  return { cancelled: "cancelled", blocked: "blocked" }[failure_reason] ?? status;
}

export async function load(route) {
  const path = `missions/${route.id}`;
  const tab = Object.hasOwn(TABS, route.tab) ? route.tab : "tasks";
  const [mission, { notes }, plan, evidence] = await Promise.all([
    api.read(path),
    api.read(`${path}/notes`),
    api.read(`${path}/plan`).catch(() => null),
    tab === "diff" && api.read(`${path}/evidence`),
  ]);
  const conductor = mission.conductor_id ? await api.read(`spawns/${mission.conductor_id}/standing`) : {};
  const merged = mission.tasks.filter((task) => task.status === "succeeded").length;
  const version = dotted(mission.conductor_id, mission.status, merged, conductor.dealt_with);
  const preview = isActive(mission) && tab !== "diff" ? null : await previews.load("missions", route.id, { version });
  const planned = new Map(plan?.tasks.map((task) => [task.id, task]));
  const all = mission.tasks.map((task) => ({ ...task, planned: planned.get(task.id) }));
  return { mission, notes, plan, evidence, conductor, preview, merged, all, tab };
}

/** `more` are further buttons for the heading. */
export function draw(data, route, more) {
  const { mission, preview, conductor, tab } = data;
  const id = mission.mission_id;
  const fate = ["merged", "discarded"].includes(preview?.state) && preview.state;
  const marks = [gradePill(mission.grade), fate && h("span.pill.quiet", fate)];
  const warnings = cautions.ofMission(mission, preview).length;
  const badges = {
    tasks: mission.tasks.length,
    diff: [preview?.files?.length || null, warnings > 0 && h("span.waiting.toned", " ⚠")],
    notes: data.notes.length,
  };
  const summary = facts({
    Merged: `${data.merged} of ${mission.tasks.length} tasks`,
    Branch: mission.branch,
    "Pull request": pullLink(conductor.pull_url),
    Ended: when(conductor.finished_at),
    Cost: money(mission.cost_usd, mission.unpriced),
    Tokens: mission.tokens && mission.tokens.toLocaleString("en"),
    Conductor: mission.conductor_id && h("a", { href: spawnLink(mission.conductor_id) }, mission.conductor_id),
  });
  const head = { id, title: mission.goal, status: missionStatus(mission), marks, actions: [more, actions(data)] };
  return [heading(head, summary, tabs(TABS, tab, badges, route)), TABS[tab].draw(data, route)];
}

function actions({ mission, plan, conductor, preview }) {
  const { mission_id: id, branch, grade, status } = mission;
  if (isActive(mission)) return cancelButton("missions", id);
  const subject = {
    collection: "missions", id, branch, grade, preview, succeeded: status === "succeeded",
    needsSync: conductor.needs_sync, pull: pullOf(conductor), cautions: [cautions.missingTasks(mission), cautions.ofMission(mission, preview)],
  };
  return [
    decisions(subject),
    status !== "succeeded" && preview.state !== "discarded" && resumeButton(mission, plan?.keys ?? {}),
  ];
}

function tasks({ mission, plan, all }, route) {
  const id = mission.mission_id;
  const cause = cautions.missionOutcome(mission);
  if (!all.length) return pane(`${id} tasks`, {}, cause, empty("No plan yet", mission.activity));
  const tools = plan && [button("Settings", () => editSettings(plan)), button("Add a task", () => addTask(plan))];
  const list = taskList(matching(id, all, route), plan, route);
  return [
    taskFilter(id, all, route, tools),
    pane(`${id} tasks ${route.query.only}`, {}, cause, proposals(mission, plan), list),
  ];
}

function proposals({ proposals }, plan) {
  const one = (each) =>
    h(
      "p.proposal",
      h("span", h("strong", each.id), `, by ${each.by ?? "you"}: ${each.prompt}`),
      plan && button("Add", () => addTask(plan, each)),
    );
  return proposals.length > 0 && callout(null, "Proposed follow-up tasks", h("div.items", proposals.map(one)));
}

function picture({ mission, all }, route) {
  const id = mission.mission_id;
  if (!all.length) return empty("No plan yet", mission.activity);
  const linkTo = (task) => link({ ...route, tab: "tasks", query: { ...route.query, only: null, task: task.id } });
  return [taskFilter(id, all, route), graph(id, all, matching(id, all, route), linkTo, filterOf(id, route))];
}

function work({ mission, plan, preview, evidence }) {
  const { mission_id: id, branch } = mission;
  const takesChanges = plan?.tasks.length > 0 && preview.state === "open";
  const diff = previews.draw(preview, { isActive: isActive(mission), commentsFor: takesChanges && branch });
  const content = h(
    "div.work",
    h("div.work-lead", cautions.missionOutcome(mission), cautions.missingTasks(mission), cautions.ofMission(mission, preview)),
    h("aside.evidence", { "aria-label": "Evidence" }, missionEvidence(evidence, preview)),
    h("div.work-diff", diff || empty("No file changed")),
  );
  return [
    pane(`${id} diff`, {}, content),
    takesChanges ? changesBox(mission, plan) : comments.unsent(comments.on(branch)),
  ];
}

/** A mission has no one agent to talk to, so what is asked of it becomes a task. */
function changesBox(mission, plan) {
  const { mission_id: id, branch } = mission;
  const attached = comments.on(branch);
  const lead = "Comments on lines that this mission has changed. See to each:";
  return composer({
    draft: `changes ${id}`,
    label: `Ask ${id} for changes, as a new task`,
    verb: mission.status === "failed" ? "Add" : "Run",
    send: ({ text }) => comments.sendWith(branch, text, lead, (prompt) => addChanges(mission, plan, prompt)),
    attached: attached.length > 0 && comments.summary(attached, "will be sent, as one task"),
  });
}

function notes({ mission, notes }) {
  const id = mission.mission_id;
  const one = ({ task, text, at }) => h("div.callout", h("span.quiet", dotted(task ?? "You", ago(at))), h("p", text));
  const send = ({ text }) => api.post(`missions/${id}/notes`, { text });
  return [
    pane(
      `${id} notes`,
      {},
      notes.length ? notes.map(one) : empty("No notes yet", "Tasks that start later find the notes in their prompts."),
    ),
    composer({ draft: `note ${id}`, label: `Leave a note for the tasks of ${id}`, verb: "Add", send }),
  ];
}
