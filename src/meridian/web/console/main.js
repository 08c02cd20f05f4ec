// A view is `load(route, overview)`, which fetches, and `draw(data, route, overview)`, which returns elements.
// Whatever happens (a link, an event, a click, time passing) runs both again, and the page is patched to match.

import * as api from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { listenForKeys } from "./lib/keys.js";
import { currentRoute } from "./lib/route.js";
import { approvalsBanner } from "./parts/approvals.js";
import { signIn, topBar } from "./parts/frame.js";
import { problem } from "./parts/widgets.js";
import * as chat from "./views/chat.js";
import * as missions from "./views/missions.js";
import * as search from "./views/search.js";
import * as spawns from "./views/spawns.js";
import * as timeline from "./views/timeline.js";

const VIEWS = new Map(Object.entries({ spawns, timeline, missions, chat, search }));
const BUSY_PACE = 2000;
const IDLE_PACE = 30000;

const root = document.getElementById("app");
let frame = null;
let timer;
let loading = null;
let again = false;

async function refresh() {
  const route = currentRoute(VIEWS);
  // A burst of events waits for the load under way, but a new address does not.
  if (loading?.hash === route.hash) return void (again = true);
  clearTimeout(timer);
  const mine = (loading = route);
  const show = await load(route).catch((error) => () => showFailure(route, error));
  if (loading !== mine) return;
  loading = null;
  const pace = show();
  if (pace && !document.hidden) timer = setTimeout(refresh, again ? 150 : pace);
  again = false;
}

async function load(route) {
  const view = VIEWS.get(route.view);
  const [project, overview] = await Promise.all([api.read("project"), api.read("overview", view.filter?.(route))]);
  frame = { project, overview };
  api.follow(overview.cursor);
  const data = await view.load(route, overview);
  const content = view.draw(data, route, overview);
  return () => {
    showPage(route, content, data.inlineApprovals);
    return data.pace ?? (overview.running + overview.queued ? BUSY_PACE : IDLE_PACE);
  };
}

function showPage(route, content, inlineApprovals) {
  const { project, overview } = frame;
  const waiting = overview.approvals.filter((each) => each.spawn_id !== inlineApprovals);
  const main = h("main", { key: route.view, class: route.id && "has-selection" }, content);
  patch(root, [topBar(project, overview, route, [...VIEWS.keys()]), approvalsBanner(waiting), main]);
  const news = overview.approvals.length ? "Approval needed · " : overview.running ? `(${overview.running}) ` : "";
  document.title = `${news}${project.name} · Meridian`;
}

function showFailure(route, error) {
  if (error.status === 401) {
    patch(root, signIn());
    return null;
  }
  if (!frame) patch(root, problem(error));
  // While the server is away, what it last said stays on the screen.
  else if (error.status === 0) root.querySelector("header")?.replaceWith(offlineBar(route));
  else showPage(route, problem(error));
  return BUSY_PACE;
}

function offlineBar(route) {
  return topBar(frame.project, null, route, [...VIEWS.keys()]);
}

function navigate() {
  api.takeTokenFromAddress();
  refresh();
}

api.changes.addEventListener("change", refresh);
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
listenForKeys();
navigate();
