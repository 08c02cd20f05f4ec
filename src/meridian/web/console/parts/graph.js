// A mission's tasks, left to right: each stands one column after the last of those that it needs.

import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { statusIcon } from "./widgets.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [176, 56, 224, 76];

export function graph(tasks) {
  const places = layOut(tasks);
  const edges = tasks.flatMap((task) => task.after.map((need) => edge(places.get(need), places.get(task.id))));
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + WIDTH;
  const height = Math.max(...[...places.values()].map(({ y }) => y)) + HEIGHT;
  const size = { width: `${width}px`, height: `${height}px`, "--width": `${WIDTH}px`, "--height": `${HEIGHT}px` };
  const drawing = h("div.graph", { style: size }, h("svg", { width, height }, edges), [...places.values()].map(node));
  return h("div.graph-frame", drawing);
}

function layOut(tasks) {
  const places = new Map();
  const isReady = (task) => !places.has(task.id) && task.after.every((need) => places.has(need));
  // A task sits level with those that it needs, as far as its column has room.
  const wish = ({ after }) => after.reduce((sum, need) => sum + places.get(need).y, 0) / (after.length || 1);
  for (let x = 0, column; (column = tasks.filter(isReady)).length; x += ACROSS) {
    let free = 0;
    for (const task of column.sort((a, b) => wish(a) - wish(b))) {
      const y = Math.max(free, wish(task));
      places.set(task.id, { task, x, y });
      free = y + DOWN;
    }
  }
  return places;
}

function edge(from, to) {
  if (!(from && to)) return null;
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  const bend = (ACROSS - WIDTH) / 2;
  const d = `M${x1} ${y1}H${x2 - 2 * bend}C${x2 - bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}`;
  return h("path.edge", { d, class: from.task.status });
}

function node({ task, x, y }) {
  const needs = task.after.length > 0 && `after ${task.after.join(", ")}`;
  const state = task.status === "succeeded" ? "merged" : (task.failure_reason ?? task.status);
  const href = task.spawn_id && spawnLink(task.spawn_id);
  return h(
    "a.node",
    { key: task.id, href, class: task.status, title: dotted(task.id, needs), style: { left: `${x}px`, top: `${y}px` } },
    statusIcon(task.status),
    h("span.row-main", h("span.row-title", task.id), h("span.row-under", dotted(task.spawn_id, state))),
  );
}
