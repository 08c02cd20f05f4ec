// A mission's tasks, left to right: each stands one column after the last of those that it needs.

import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { statusIcon } from "./widgets.js";

const [WIDTH, HEIGHT, ACROSS, LANE, GAP] = [176, 56, 224, 4, 16];

export function graph(tasks) {
  const { places, edges } = layOut(tasks);
  const width = Math.max(...places.map(({ x }) => x)) + WIDTH;
  const height = Math.max(...places.map(({ y, task }) => y + (task ? HEIGHT : LANE) / 2));
  const size = { width: `${width}px`, height: `${height}px`, "--width": `${WIDTH}px`, "--height": `${HEIGHT}px` };
  const nodes = places.filter(({ task }) => task).map(node);
  return h("div.graph-frame", h("div.graph", { style: size }, h("svg", { width, height }, edges), nodes));
}

/** A line that passes a column gets a lane there: behind a task, it would seem to start at that task. */
function layOut(tasks) {
  const [places, edges] = [[], []];
  // For each task that has its place, the point that its line has reached.
  const reached = new Map();
  const isReady = (task) => !reached.has(task.id) && task.after.every((need) => reached.has(need));
  // Each sits level with what it needs, as far as its column has room.
  const wish = ({ after }) => after.reduce((sum, need) => sum + reached.get(need).y, 0) / (after.length || 1);
  for (let x = 0, ready; (ready = tasks.filter(isReady)).length; x += ACROSS) {
    const later = tasks.filter((task) => !reached.has(task.id) && !ready.includes(task));
    const passing = new Set(later.flatMap((task) => task.after).filter((need) => reached.has(need)));
    const column = [
      ...[...passing].map((id) => ({ id, after: [id], status: reached.get(id).status })),
      ...ready.map((task) => ({ ...task, task })),
    ].sort((a, b) => wish(a) - wish(b));
    let free = 0;
    for (const place of column) {
      const half = (place.task ? HEIGHT : LANE) / 2;
      Object.assign(place, { x, y: Math.max(free + half, wish(place)) });
      free = place.y + half + GAP;
      edges.push(place.after.map((need) => edge(reached.get(need), place)));
    }
    for (const place of column) reached.set(place.id, place);
    places.push(...column);
  }
  return { places, edges };
}

function edge(from, to) {
  const middle = to.x - (ACROSS - WIDTH) / 2;
  const d = `M${from.x + WIDTH} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}h${to.task ? 0 : WIDTH}`;
  return h("path.edge", { d, class: from.status });
}

function node({ task, x, y }) {
  const needs = task.after.length > 0 && `after ${task.after.join(", ")}`;
  const state = task.status === "succeeded" ? "merged" : (task.failure_reason ?? task.status);
  const style = { left: `${x}px`, top: `${y - HEIGHT / 2}px` };
  const href = task.spawn_id && spawnLink(task.spawn_id);
  return h(
    "a.node",
    { key: task.id, href, class: task.status, title: dotted(task.id, needs), style },
    statusIcon(task.status),
    h("span.row-main", h("span.row-title", task.id), h("span.row-under", dotted(task.spawn_id, state))),
  );
}
