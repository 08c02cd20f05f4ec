// The tree of spawns, beside the one that is chosen.

import { h } from "../lib/dom.js";
import { ago, dotted, elapsed, money, price } from "../lib/format.js";
import { withQuery } from "../lib/route.js";
import { newSpawn } from "../parts/actions.js";
import { fateOf, inTreeOrder, PAGE, pager, statusOf } from "../parts/forest.js";
import { button, choices, empty, keyHints, problem, row, split } from "../parts/widgets.js";
import * as spawn from "./spawn.js";

const FILTERS = { All: undefined, Running: "running", Failed: "failed" };

export const filter = ({ query }) => ({ limit: PAGE, status: query.status, before: query.before });

export async function load(route) {
  return route.id ? spawn.load(route).catch((error) => ({ error })) : {};
}

export function draw(data, route, overview) {
  const filters = Object.entries(FILTERS).map(([label, status]) => ({
    label,
    href: withQuery(route, { status, before: null }),
    current: status === route.query.status,
  }));
  const rows = inTreeOrder(overview.spawns).map((each) => spawnRow(each, route, overview));
  return split(route, {
    name: "Spawns",
    place: `${route.query.status} ${route.query.before}`,
    tools: [choices("Filter", filters), button("New spawn", newSpawn, { key: "n" })],
    rows: [rows.length ? rows : nothing(route), pager(route, overview)],
    detail: data.error ? problem(data.error) : route.id ? spawn.draw(data, route, overview) : welcome(rows.length),
  });
}

function spawnRow(each, route, overview) {
  const status = statusOf(each, overview);
  const news = {
    waiting: "waits for approval",
    queued: "queued",
    running: each.last_message,
    blocked: !fateOf(each) && h("span.waiting.toned", "asks a question"),
    failed: each.failure_reason && h("span.failed", each.failure_reason.replaceAll("_", " ")),
  }[status];
  const who = dotted(each.kind === "child" ? each.agent : each.kind, each.model !== each.kind && each.model);
  const parts = [fateOf(each), news, ago(each.finished_at), who].filter(Boolean);
  return row(route, each.spawn_id, {
    status,
    depth: each.depth,
    title: each.work_title,
    under: parts.map((part, at) => [at > 0 && " · ", part]),
    side: [
      each.tree_cost_usd || each.tree_unpriced
        ? `Σ ${money(each.tree_cost_usd, each.tree_unpriced)}`
        : price(each.cost_usd, each.unpriced),
      elapsed(each),
    ],
  });
}

function nothing({ query }) {
  if (query.status || query.before) return empty("No spawn matches");
  return empty("No spawns yet", "Start one here. One that is started elsewhere shows up at once.");
}

function welcome(hasRows) {
  return empty(hasRows ? "Choose a spawn" : "Ready", "Its diff, proof, report and transcript appear here.", keyHints());
}
