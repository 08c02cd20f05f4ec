// Change a mission's plan. Only what the person changed is sent, with the stamp of the plan that they saw.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, attempt, field } from "./dialogs.js";

// How each key is shown, and how its text is read back.
const asText = { show: (value) => value ?? "", read: (text) => text };
const asLines = {
  show: (value) => (value ?? []).join("\n"),
  read: (text) =>
    text
      .split("\n")
      .map((each) => each.trim())
      .filter(Boolean),
};
const asNumber = { show: (value) => String(value ?? ""), read: Number };
const KEYS = {
  prompt: asText,
  goal: asText,
  model: asText,
  agent: asText,
  after: asLines,
  checks: asLines,
  priority: asNumber,
  parallel: asNumber,
};

const area = (values, name, label, more) =>
  field(label, h("textarea", { name, rows: 2, ...more }, KEYS[name].show(values[name])));
const input = (values, name, label, more) =>
  field(label, h("input", { name, value: KEYS[name].show(values[name]), ...more }));

function taskFields(values, focus) {
  const inherited = { placeholder: "As the mission's" };
  return [
    area(values, "prompt", "Task", { rows: 6, required: true, autofocus: focus }),
    h(
      "div.pair",
      area(values, "after", "After these tasks, one to a line", { placeholder: "None" }),
      area(values, "checks", "Checks, one to a line", inherited),
    ),
    h(
      "div.pair",
      input(values, "model", "Model", inherited),
      input(values, "agent", "Profile", inherited),
      input(values, "priority", "Priority", { type: "number", placeholder: "Higher goes first" }),
    ),
  ];
}

/** Of the keys `names`, those whose fields differ from `before`. One that was emptied is null. */
function changedKeys(names, before, typed) {
  const plain = (text = "") => String(text).replaceAll("\r\n", "\n").trim();
  const changed = names.filter((name) => plain(typed[name]) !== plain(KEYS[name].show(before[name])));
  return Object.fromEntries(changed.map((name) => [name, name in typed ? KEYS[name].read(plain(typed[name])) : null]));
}

const taskKeys = (before, typed) =>
  changedKeys(["prompt", "after", "checks", "model", "agent", "priority"], before, typed);

async function change({ mission_id, seen }, body) {
  const { changes, status } = await api.post(`missions/${mission_id}/plan`, { ...body, seen });
  if (!changes.length) return `No change: ${mission_id} has that plan already.`;
  return `Edited ${mission_id}; ${changes.join("; ")}.${status === "failed" ? " Resume runs it." : ""}`;
}

/** Make `prompt` a new task of a mission, and have it run unless that would also try other tasks again. */
export async function addChanges({ mission_id, status }, plan, prompt) {
  let number = 1;
  while (plan.tasks.some((task) => task.id === `changes-${number}`)) number++;
  const task_id = `changes-${number}`;
  // In a plan where each task names its own agent, the default one might not be usable.
  const { model, agent, harness } = plan.keys.model || plan.keys.agent ? {} : plan.tasks.at(-1);
  const said = await change(plan, { task_id, keys: { prompt, model, agent, harness } });
  if (status !== "succeeded") return said;
  const isRunning = await attempt(() => api.post(`missions/${mission_id}/resume`));
  return isRunning ? `${mission_id} goes on with the new task ${task_id}.` : said;
}

export function editTask(plan, task) {
  ask({
    title: `Edit the task ${task.id}`,
    body: taskFields(task, true),
    verb: "Save",
    draft: `task ${plan.mission_id} ${JSON.stringify(task.id)}`,
    act: (typed) => change(plan, { task_id: task.id, keys: taskKeys(task, typed) }),
  });
}

/** `proposal` is a follow-up task to start from. */
export function addTask(plan, proposal = {}) {
  ask({
    title: `Add a task to ${plan.mission_id}`,
    body: [
      field("Name", h("input.mono", { name: "name", value: proposal.id, required: true, autofocus: true })),
      taskFields(proposal),
    ],
    verb: "Add",
    draft: `new task ${plan.mission_id} ${JSON.stringify(proposal.id ?? "")}`,
    act(typed) {
      const name = typed.name?.trim() ?? "";
      if (plan.tasks.some((task) => task.id === name)) throw new Error(`There is a task called ${name} already.`);
      return change(plan, { task_id: name, keys: taskKeys({}, typed) });
    },
  });
}

export function dropTask(plan, id) {
  const later = plan.tasks.filter((task) => task.after?.includes(id)).map((task) => task.id);
  if (later.length)
    return ask({
      title: `${id} cannot be dropped yet`,
      body: h("p", `Edit or drop the tasks that come after it first: ${later.join(", ")}.`),
    });
  ask({
    title: `Drop ${id} from ${plan.mission_id}?`,
    body: h("p", "It leaves the plan, and nothing of it is merged."),
    verb: `Drop ${id}`,
    danger: true,
    act: () => change(plan, { task_id: id, drop: true }),
  });
}

export function editSettings(plan) {
  const { keys } = plan;
  const limit = input(keys, "parallel", "Tasks at once", { type: "number", min: 1, placeholder: "The default" });
  ask({
    title: `Settings of ${plan.mission_id}`,
    body: [
      area(keys, "goal", "Goal", { autofocus: true }),
      h("div.pair", input(keys, "model", "Model", { placeholder: "The default" }), limit),
    ],
    verb: "Save",
    draft: `settings ${plan.mission_id}`,
    act: (typed) => change(plan, { keys: changedKeys(["goal", "model", "parallel"], keys, typed) }),
  });
}
