// A mission's tasks as a graph, left to right, laid out by dagre. It can be zoomed, and opens at what needs a person.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { Graph, layout } from "../vendor/dagre/index.js";
import { taskStatus, taskWord } from "./tasks.js";
import { button, empty, statusIcon } from "./widgets.js";

const [HEIGHT, LEAST_WIDTH, CHARACTER, PADDING, MARGIN] = [46, 130, 7.6, 54, 20];
// Laying out more than this would hold the page up for many seconds.
const [MOST_TASKS, MOST_EDGES] = [400, 900];

let laidOut = {};
let opening = {};
const zooms = new Map();

/** `matching` are the tasks that the filter named `filter` lets through, most urgent first. `linkTo` gives an address. */
export function graph(missionId, all, matching, linkTo, filter) {
  const tasks = [all, matching].find(isSmallEnough);
  if (!tasks) return empty("There are too many tasks to draw", "Search or filter them, or use the list.");
  if (!tasks.length) return empty("No task matches");
  const drawn = layOut(tasks);
  const { width, height } = drawn.graph();
  const zoom = zooms.get(missionId) ?? 1;
  const byId = new Map(tasks.map((task) => [nameOf(task.id), task]));
  const edges = drawn
    .edges()
    .map(({ v, w }) => edge(drawn.node(v), drawn.edge(v, w).points, drawn.node(w), byId.get(v).status));
  // The view moves when the reader changes the filter, and not whenever another task becomes the most urgent.
  const name = `${missionId} ${filter}`;
  if (opening.name !== name) opening = { name, id: matching[0]?.id };
  const one = (task) =>
    node(task, drawn.node(nameOf(task.id)), linkTo(task), matching.includes(task), task.id === opening.id && name);
  const style = { width: `${width}px`, height: `${height}px`, zoom };
  const canvas = h("div.graph", { style }, h("svg", { width, height }, edges), tasks.map(one));
  return h(
    "div.graph-area",
    h("div.graph-frame", { tabindex: 0, "data-place": `graph ${missionId}` }, canvas),
    controls(missionId, zoom, width, height),
  );
}

const isSmallEnough = (tasks) => tasks.length <= MOST_TASKS && tasks.flatMap((task) => task.after).length <= MOST_EDGES;

// dagre keeps its nodes in plain objects, where a task called `constructor` would be found before it was added.
const nameOf = (id) => `task ${id}`;

/** The layout depends only on the tasks' names and order, so it is kept while their statuses change. */
function layOut(tasks) {
  const shape = JSON.stringify(tasks.map(({ id, after }) => [id, after]).sort());
  if (laidOut.shape === shape) return laidOut.drawn;
  const settings = {
    rankdir: "LR",
    ranker: "tight-tree",
    nodesep: 14,
    edgesep: 6,
    ranksep: 70,
    marginx: MARGIN,
    marginy: MARGIN,
  };
  const drawn = new Graph().setGraph(settings).setDefaultEdgeLabel(() => ({}));
  const width = Math.max(LEAST_WIDTH, ...tasks.map(({ id }) => columns(id) * CHARACTER + PADDING));
  for (const { id } of tasks) drawn.setNode(nameOf(id), { width, height: HEIGHT });
  for (const { id, after } of tasks) {
    for (const need of after) if (drawn.hasNode(nameOf(need))) drawn.setEdge(nameOf(need), nameOf(id));
  }
  layout(drawn);
  laidOut = { shape, drawn };
  return drawn;
}

/** How many characters wide a name is. Those of East Asian scripts, and emoji, count as two. */
const columns = (name) => name.length + (name.match(/[\u2e80-\ud7af]/g)?.length ?? 0);

/** A line from the right of one task to the left of another, through the points that dagre keeps clear of other tasks. */
function edge(from, points, to, status) {
  const stops = [{ x: from.x + from.width / 2, y: from.y }];
  // Every other point lies in a column of tasks, which the line must cross level.
  points.slice(1, -1).forEach(({ x, y }, at) => {
    if (at % 2 === 1) stops.push({ x: x - from.width / 2, y }, { x: x + from.width / 2, y });
  });
  stops.push({ x: to.x - to.width / 2, y: to.y });
  const curve = ({ x, y }, at) => {
    const middle = (stops[at].x + x) / 2;
    return `C${middle} ${stops[at].y} ${middle} ${y} ${x} ${y}`;
  };
  return h("path.edge", { d: `M${stops[0].x} ${stops[0].y}${stops.slice(1).map(curve).join("")}`, class: status });
}

function node(task, { x, y, width, height }, href, matches, reveal) {
  const style = { left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` };
  const title = dotted(task.id, task.after.length > 0 && `after ${task.after.join(", ")}`);
  return h(
    "a.node",
    {
      key: task.id,
      href,
      class: `${taskStatus(task)} ${matches ? "" : "faded"}`,
      title,
      style,
      "data-reveal": reveal,
    },
    statusIcon(taskStatus(task)),
    h("span.row-main", h("span.row-title", task.id), h("span.row-under", taskWord(task))),
  );
}

function controls(missionId, zoom, width, height) {
  const frame = () => document.querySelector(".graph-frame");
  const zoomTo = (wanted) => {
    const next = Math.min(2, Math.max(0.02, wanted));
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = frame();
    const keepMiddle = (scroll, extent) => ((scroll + extent / 2) * next) / zoom - extent / 2;
    zooms.set(missionId, next);
    frame().firstChild.style.zoom = next;
    frame().scrollTo(keepMiddle(scrollLeft, clientWidth), keepMiddle(scrollTop, clientHeight));
    api.redraw();
  };
  return h(
    "div.zoom",
    button("−", () => zoomTo(zoom / 1.4), { label: "Zoom out" }),
    button("+", () => zoomTo(zoom * 1.4), { label: "Zoom in" }),
    button("Fit", () => zoomTo(Math.min(1, frame().clientWidth / width, frame().clientHeight / height))),
  );
}
