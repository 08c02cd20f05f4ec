// Missions, beside the graph of the one that is chosen.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, dotted, isActive, money, output } from "../lib/format.js";
import { spawnLink, withQuery } from "../lib/route.js";
import { cancelButton, mergeButton, newMission } from "../parts/actions.js";
import { composer } from "../parts/composer.js";
import { attempt } from "../parts/dialogs.js";
import { graph } from "../parts/graph.js";
import { button, empty, facts, heading, row, split } from "../parts/widgets.js";

const PAGE = 20;

export async function load(route) {
  const list = await api.read("missions", { limit: route.query.limit ?? PAGE });
  const id = route.id ?? list.missions[0]?.mission_id;
  const [mission, notes] = id ? await Promise.all([api.read(`missions/${id}`), api.read(`missions/${id}/notes`)]) : [];
  return { list, mission, notes: notes?.notes };
}

export function draw({ list, mission, notes }, route) {
  const rows = list.missions.map(({ mission_id, status, goal, merged, total }) =>
    row({ ...route, id: mission?.mission_id }, mission_id, {
      status,
      title: goal,
      under: h("progress", { value: merged, max: total || 1, "aria-label": "Tasks merged" }),
      side: [`${merged}/${total}`],
    }),
  );
  const more = list.truncated && h("a.more", { href: withQuery(route, { limit: rows.length + PAGE }) }, "Show more");
  const none = empty("No missions yet", "Start one here, or with `meridian mission run PLAN.toml`.");
  return split(route, {
    name: "Missions",
    tools: [h("h2", "Missions"), button("New mission", newMission, { key: "n" })],
    rows: rows.length ? [rows, more] : none,
    detail: mission ? detail(mission, notes) : empty("Many tasks, one branch", "A mission's graph appears here."),
  });
}

function detail(mission, notes) {
  const { mission_id: id, status, tasks, conductor_id } = mission;
  const summary = facts({
    Merged: `${tasks.filter((task) => task.status === "succeeded").length} of ${tasks.length}`,
    Branch: mission.branch,
    Cost: money(mission.cost_usd, mission.unpriced),
    Tokens: mission.tokens && mission.tokens.toLocaleString("en"),
    Conductor: conductor_id && h("a", { href: spawnLink(conductor_id) }, conductor_id),
  });
  const send = ({ text }) => api.post(`missions/${id}/notes`, { text });
  return [
    heading({ id, title: mission.goal, status, actions: actions(mission) }, summary),
    h(
      "div.scroll.pane",
      { tabindex: 0 },
      tasks.length ? graph(tasks) : empty("No plan yet"),
      failures(mission),
      notes.length > 0 && [h("h2", "Notes"), notes.map(note)],
    ),
    isActive(mission) && composer({ label: "Leave a note for the tasks that start later", verb: "Add", send }),
  ];
}

function actions(mission) {
  const id = mission.mission_id;
  if (isActive(mission)) return cancelButton("missions", id);
  const resume = button("Resume", () => attempt(() => api.post(`missions/${id}/resume`)));
  const hasWork = mission.tasks.some((task) => task.status === "succeeded");
  return [mission.status !== "succeeded" && resume, hasWork && mergeButton("missions", id, mission)];
}

function failures(mission) {
  const tasks = mission.tasks.filter((task) => task.status === "failed");
  const whole = mission.failure_reason ? [{ ...mission, id: mission.mission_id, detail: mission.failure_detail }] : [];
  return (tasks.length ? tasks : whole).map(({ id, failure_reason, detail }) =>
    h("div.callout.failed", h("strong", `${id} failed: ${failure_reason}`), h("p", output(detail ?? ""))),
  );
}

const note = ({ task, text, at }) => h("div.callout", h("span.quiet", dotted(task ?? "You", ago(at))), h("p", text));
