// A view is `load(route, overview)`, which fetches, and `draw(data, route, overview)`, which returns elements.
// Whatever happens (a link, an event, a click, time passing) runs both again, and the page is patched to match.

import * as api from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import * as drafts from "./lib/drafts.js";
import { listenForKeys } from "./lib/keys.js";
import { keepingPlaces } from "./lib/places.js";
import { currentRoute } from "./lib/route.js";
import { ignoreDoubleClicks, steadying } from "./lib/steady.js";
import { approvalsBanner } from "./parts/approvals.js";
import { toast } from "./parts/dialogs.js";
import { pulse, signIn, topBar } from "./parts/frame.js";
import { button, problem } from "./parts/widgets.js";
import * as chat from "./views/chat.js";
import * as inbox from "./views/inbox.js";
import * as missions from "./views/missions.js";
import * as search from "./views/search.js";
import * as spawns from "./views/spawns.js";
import * as timeline from "./views/timeline.js";

const VIEWS = new Map(Object.entries({ inbox, spawns, timeline, missions, chat, search }));
const BUSY_PACE = 2000;
const IDLE_PACE = 30000;

const root = document.getElementById("app");
let frame = null;
let timer;
let loading = null;
let again = false;
let shown = null;

async function refresh() {
  const route = currentRoute(VIEWS);
  // A burst of events waits for the load under way, but a new address does not.
  if (loading?.hash === route.hash) return void (again = true);
  clearTimeout(timer);
  const mine = (loading = route);
  suspendIfLeft(route);
  const show = await load(route).catch((error) => () => showFailure(route, error));
  if (loading !== mine) return;
  loading = null;
  let pace;
  try {
    pace = show();
  } catch (error) {
    reportError(error);
    pace = showFailure(route, error);
  }
  if (pace && !document.hidden) timer = setTimeout(refresh, again ? 150 : pace);
  again = false;
}

/** Until the chosen page has come, the one before it takes no click and no key, which would be meant for the other. */
function suspendIfLeft({ view, id }) {
  root.querySelector(".detail")?.toggleAttribute("inert", view !== shown?.view || id !== shown?.id);
}

async function load(route) {
  const view = VIEWS.get(route.view);
  const [project, overview] = await Promise.all([api.read("project"), api.read("overview", view.filter?.(route))]);
  frame = { project, overview };
  drafts.belongTo(project.root);
  api.follow(overview.cursor);
  const data = await view.load(route, overview);
  return () => {
    // It is drawn only now, so that it goes by what has been typed up to this moment.
    showPage(route, view.draw(data, route, overview));
    return data.pace ?? (overview.running + overview.queued ? BUSY_PACE : IDLE_PACE);
  };
}

function showPage(route, content) {
  const { project, overview } = frame;
  shown = route;
  const main = h("main", { key: route.view, class: route.id && "has-selection" }, content);
  display([topBar(project, pulse(overview), route, [...VIEWS.keys()]), approvalsBanner(overview.approvals), main]);
  const news = overview.approvals.length ? "Approval needed · " : overview.running ? `(${overview.running}) ` : "";
  document.title = `${news}${project.name} · Meridian`;
}

function display(content) {
  steadying(root, () => keepingPlaces(root, () => patch(root, content)));
}

function showFailure(route, error) {
  if (error.status === 401 && document.activeElement.dataset.draft) {
    // The server was started again while the person types. The next words must not go into the box for the token.
    showTrouble(
      route,
      button("Enter the new token", () => display(signIn()), { kind: "primary" }),
    );
    return IDLE_PACE;
  }
  if (error.status === 401) {
    display(signIn());
    return null;
  }
  if (!frame) display(problem(error));
  // While the server is away, what it last said stays on the screen.
  else if (error.status === 0) showTrouble(route, h("span.pill.failed", "Server offline; retrying"));
  else showPage(route, problem(error));
  return BUSY_PACE;
}

function showTrouble(route, notice) {
  root.querySelector("header")?.replaceWith(topBar(frame.project, notice, route, [...VIEWS.keys()]));
}

function navigate() {
  api.takeTokenFromAddress();
  refresh();
}

api.changes.addEventListener("change", refresh);
api.changes.addEventListener("warning", (event) => toast(`Warning: ${event.detail}`, null, "waiting"));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
listenForKeys();
ignoreDoubleClicks();
drafts.listenForTyping();
navigate();
