// A mission's tasks as a list that can be searched. What needs a person comes first.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { dotted, when, withoutColours } from "../lib/format.js";
import { spawnLink, withQuery } from "../lib/route.js";
import { withLinks } from "./advice.js";
import { dropTask, editTask } from "./planning.js";
import { button, choices, empty, facts, gradePill, statusIcon } from "./widgets.js";

// By status, in the order of the list: the name of its filter.
const GROUPS = {
  blocked: "Blocked",
  failed: "Failed",
  running: "Running",
  cancelled: "Cancelled",
  queued: "Queued",
  skipped: "Skipped",
  succeeded: "Merged",
};

const searchKey = (missionId) => `tasks ${missionId}`;
const searchOf = (missionId) => drafts.read(searchKey(missionId)) ?? "";

/** A name for the search and the status that are chosen. */
export const filterOf = (missionId, { query }) => `${query.only} ${searchOf(missionId)}`;

export const taskStatus = (task) => (task.failure_reason === "blocked" ? "blocked" : task.status);

export function taskWord(task) {
  const status = taskStatus(task);
  return status === "failed" ? `failed: ${task.failure_reason?.replaceAll("_", " ")}` : GROUPS[status].toLowerCase();
}

/** The tasks that have each word of the search, and the status that is chosen. */
export function matching(missionId, tasks, { query }) {
  const words = searchOf(missionId).toLowerCase().split(/\s+/);
  const matches = (task) => {
    const text = dotted(
      task.id,
      task.spawn_id,
      task.planned?.prompt,
      task.planned?.checks?.join(" "),
      task.detail,
      task.question,
      task.model,
      task.grade,
      taskWord(task),
    );
    return (
      words.every((word) => text.toLowerCase().includes(word)) && (query.only ?? taskStatus(task)) === taskStatus(task)
    );
  };
  const rank = (task) => Object.keys(GROUPS).indexOf(taskStatus(task));
  return tasks.filter(matches).sort((a, b) => rank(a) - rank(b));
}

export function taskFilter(missionId, tasks, route, ...more) {
  const properties = {
    type: "search",
    placeholder: "Search the tasks",
    "aria-label": "Search the tasks",
    "aria-keyshortcuts": "f",
    "data-draft": searchKey(missionId),
  };
  const byStatus = Map.groupBy(tasks, taskStatus);
  const choice = (label, only, number) => ({
    label: `${label} ${number}`,
    href: withQuery(route, { only, task: null }),
    current: only === route.query.only,
  });
  const present = Object.entries(GROUPS).filter(([status]) => byStatus.has(status) || status === route.query.only);
  const filters = [
    choice("All", undefined, tasks.length),
    ...present.map(([status, label]) => choice(label, status, byStatus.get(status)?.length ?? 0)),
  ];
  return h(
    "div.toolbar.task-filter",
    h("input", { ...properties, value: searchOf(missionId), oninput: api.redraw }),
    choices("Status", filters),
    h("div.actions", more),
  );
}

/** `plan` is null if it cannot be read, and nothing can be edited then. */
export function taskList(shown, plan, route) {
  if (!shown.length) return empty("No task matches");
  return h(
    "div.tasks",
    shown.map((task) => entry(task, plan, route)),
  );
}

function entry(task, plan, route) {
  const isChosen = task.id === route.query.task;
  const summary = h(
    "summary",
    statusIcon(taskStatus(task)),
    h("span.row-main", h("span.task-id", task.id), h("span.row-under", newsOf(task).slice(0, 300))),
    gradePill(task.grade),
    h("span.row-side", taskWord(task)),
  );
  // The key changes when it is chosen, since whether an entry that is already there is open is left to the reader.
  return h(
    "details.task",
    { key: `${task.id} ${isChosen}`, open: isChosen, "data-reveal": isChosen && "chosen" },
    summary,
    body(task, plan, route),
  );
}

/** The line under a task's name. */
function newsOf({ question, activity, detail, spawn_id, status, planned }) {
  const prompt = planned?.prompt ?? "";
  const wasTried = spawn_id || status === "failed";
  return question ?? activity ?? (wasTried ? (detail ?? prompt) : dotted(prompt.slice(0, 120), detail));
}

function body(task, plan, route) {
  const { prompt, checks, agent, model } = task.planned ?? {};
  const toTask = (id) => [
    h("a", { href: withQuery(route, { task: id, only: null }), onclick: () => drafts.replace(searchKey(route.id), "") }, id),
    " ",
  ];
  const isOpen = plan && task.planned && task.status !== "succeeded" && task.status !== "running";
  return h(
    "div.task-body",
    task.question && h("p.waiting.toned", task.question),
    task.detail &&
      !task.question &&
      h("pre", { class: task.status === "failed" && "failed toned" }, withLinks(withoutColours(task.detail))),
    prompt && h("p", prompt),
    facts({
      After: task.after.length > 0 && task.after.map(toTask),
      Model: task.model ?? model,
      Profile: agent,
      Checks: checks?.length > 0 && checks.map((each) => [h("code", each), " "]),
      "Waits for a quota until": when(task.resumes_at),
    }),
    h(
      "div.task-actions",
      task.spawn_id &&
        h("a", { href: spawnLink(task.spawn_id) }, task.question ? `Answer ${task.spawn_id}` : `Open ${task.spawn_id}`),
      isOpen && [button("Edit", () => editTask(plan, task.planned)), button("Drop", () => dropTask(plan, task.id))],
    ),
  );
}
