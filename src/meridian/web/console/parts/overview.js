// Every task of a large mission as one small mark, grouped by how many steps it comes after the start.

import { h } from "../lib/dom.js";
import { taskStatus, taskWord } from "./tasks.js";
import { statusIcon } from "./widgets.js";

/** `matching` are the tasks that the filter lets through. A click gives a task's id to `choose`. */
export function overview(tasks, matching, chosenId, choose) {
  const mark = (task) => {
    const name = `${task.id}: ${taskWord(task)}`;
    const properties = {
      key: task.id,
      class: !matching.includes(task) && "faded",
      title: name,
      "aria-label": name,
      "aria-current": task.id === chosenId,
      // With the keyboard, the search reaches a task sooner than hundreds of tab stops would.
      tabindex: -1,
      onclick: () => choose(task.id),
    };
    return h("button.mark", properties, statusIcon(taskStatus(task)));
  };
  const steps = stepsOf(tasks).map((step, at) => h("div.step", h("span.quiet", `Step ${at + 1}`), step.map(mark)));
  return h("div.overview", { role: "group", "aria-label": "All tasks" }, steps);
}

/** The tasks in groups. Each comes after tasks of earlier groups only. */
function stepsOf(tasks) {
  const steps = [];
  const left = new Map(tasks.map((task) => [task.id, task]));
  while (left.size) {
    const free = [...left.values()].filter((task) => !task.after.some((id) => left.has(id)));
    // Only a damaged record has tasks that all wait for each other.
    const step = free.length ? free : [...left.values()];
    for (const task of step) left.delete(task.id);
    steps.push(step);
  }
  return steps;
}
