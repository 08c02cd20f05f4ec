// A mission's tasks as a graph, left to right, laid out by dagre. It can be zoomed, and opens at what needs a person.
// A large mission opens with an overview of all its tasks, above a graph of only those around one task.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { Graph, layout } from "../vendor/dagre/index.js";
import { overview } from "./overview.js";
import { taskStatus, taskWord } from "./tasks.js";
import { button, empty, statusIcon } from "./widgets.js";

const [HEIGHT, LEAST_WIDTH, CHARACTER, PADDING, MARGIN] = [46, 130, 7.6, 54, 20];
// Laying out more than this would hold the page up for many seconds.
const [MOST_TASKS, MOST_EDGES] = [400, 900];
// The graph of more tasks than this is too small to read if it fits the window.
const LARGE = 30;
const MOST_AROUND = 12;

let laidOut = {};
// The task that the graph opens at: `{name, id, revealedIn}`.
let centre = {};
const zooms = new Map();
const drawnWhole = new Set();

/** `matching` are the tasks that the filter named `filter` lets through, most urgent first. `linkTo` gives an address. */
export function graph(missionId, all, matching, linkTo, filter) {
  // The view moves when the reader changes the filter, and not whenever another task becomes the most urgent.
  const name = `${missionId} ${filter}`;
  if (centre.name !== name || !all.some((task) => task.id === centre.id)) centre = { name, id: matching[0]?.id };
  if (all.length <= LARGE) return drawing(missionId, all, matching, linkTo);
  const chosen = all.find((task) => task.id === centre.id);
  if (!chosen) return empty("No task matches");
  const isWhole = drawnWhole.has(missionId) && isSmallEnough(all);
  const toggle = () => {
    if (!drawnWhole.delete(missionId)) drawnWhole.add(missionId);
    api.redraw();
  };
  const caption = h(
    "div.toolbar.graph-caption",
    h("span", isWhole ? "All tasks, centred on " : "The tasks around ", h("a.mono", { href: linkTo(chosen) }, chosen.id)),
    isSmallEnough(all) && button(isWhole ? "Draw only those around it" : `Draw all ${all.length}`, toggle),
  );
  if (isWhole) return [caption, drawing(`${missionId} whole`, all, matching, linkTo)];
  return [
    overview(all, matching, chosen.id, moveTo),
    caption,
    drawing(missionId, around(chosen, all), matching, linkTo, moveTo),
  ];
}

function moveTo(id) {
  centre = { name: centre.name, id };
  api.redraw();
}

/** A task with those just before and after it, and with further ones for as long as they are few. */
function around(chosen, all) {
  const widen = (tasks) => {
    const ids = new Set(tasks.map((task) => task.id));
    const needed = new Set(tasks.flatMap((task) => task.after));
    return all.filter((task) => ids.has(task.id) || needed.has(task.id) || task.after.some((id) => ids.has(id)));
  };
  let [near, wider] = [[], widen([chosen])];
  do [near, wider] = [wider, widen(wider)];
  while (wider.length > near.length && wider.length <= MOST_AROUND);
  return near;
}

/** Scroll and zoom are kept under the name `place`. With `choose`, a click on a task gives its id to that. */
function drawing(place, tasks, matching, linkTo, choose) {
  if (!isSmallEnough(tasks)) return empty("There are too many tasks to draw", "Choose another task, or use the list.");
  const drawn = layOut(tasks);
  const { width, height } = drawn.graph();
  const zoom = zooms.get(place) ?? 1;
  const byId = new Map(tasks.map((task) => [nameOf(task.id), task]));
  const edges = drawn
    .edges()
    .map(({ v, w }) => edge(drawn.node(v), drawn.edge(v, w).points, drawn.node(w), byId.get(v).status));
  // Only once, so that a reader who comes back from another tab finds the graph as it was left.
  const reveal = centre.revealedIn !== place && `${place} ${centre.name}`;
  centre.revealedIn = place;
  const one = (task) => {
    const isCentre = task.id === centre.id;
    const onclick = (event) => {
      if (!choose || isCentre) return;
      event.preventDefault();
      choose(task.id);
    };
    const properties = { href: linkTo(task), onclick, "aria-current": Boolean(choose) && isCentre, "data-reveal": isCentre && reveal };
    return node(task, drawn.node(nameOf(task.id)), matching.includes(task), properties);
  };
  const style = { width: `${width}px`, height: `${height}px`, zoom };
  const canvas = h("div.graph", { style }, h("svg", { width, height }, edges), tasks.map(one));
  return h(
    "div.graph-area",
    h("div.graph-frame", { tabindex: 0, "data-place": `graph ${place}` }, canvas),
    controls(place, zoom, width, height),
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

function node(task, { x, y, width, height }, matches, properties) {
  const style = { left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` };
  const title = dotted(task.id, task.after.length > 0 && `after ${task.after.join(", ")}`);
  return h(
    "a.node",
    { ...properties, key: task.id, class: `${taskStatus(task)} ${matches ? "" : "faded"}`, title, style },
    statusIcon(taskStatus(task)),
    h("span.row-main", h("span.row-title", task.id), h("span.row-under", taskWord(task))),
  );
}

function controls(place, zoom, width, height) {
  const frame = () => document.querySelector(".graph-frame");
  const zoomTo = (wanted) => {
    const next = Math.min(2, Math.max(0.02, wanted));
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = frame();
    const keepMiddle = (scroll, extent) => ((scroll + extent / 2) * next) / zoom - extent / 2;
    zooms.set(place, next);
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
