// What needs a person, beside the page of the entry that is chosen.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, count, dotted, money, when } from "../lib/format.js";
import { newSpawn } from "../parts/actions.js";
import { dismissButton } from "../parts/decisions.js";
import { button, empty, gradePill, keyHints, problem, row, showMore, split } from "../parts/widgets.js";
import * as mission from "./mission.js";
import * as spawn from "./spawn.js";

const PAGE = 100;
const KINDS = {
  question: { title: "Questions", status: "blocked" },
  failed: { title: "Failed", status: "failed" },
  ready: { title: "Ready to merge", status: "succeeded" },
  waiting: { title: "Waiting", status: "queued" },
};

const isMission = (id) => id.startsWith("m");

export async function load(route) {
  const chosen = route.id && (isMission(route.id) ? mission : spawn).load(route).catch((error) => error);
  return { inbox: await api.read("inbox", { limit: route.query.limit ?? PAGE }), chosen: await chosen };
}

export function draw({ inbox, chosen }, route, overview) {
  const group = ([kind, { title }]) => {
    const items = inbox.items.filter((item) => item.kind === kind);
    const hasMore = inbox.truncated.includes(kind);
    const name = h("h2.group", title, h("span.badge", `${items.length}${hasMore ? "+" : ""}`));
    return (
      items.length > 0 &&
      h(
        "div",
        { key: kind },
        name,
        items.map((item) => entry(item, route)),
        hasMore && showMore(route, items.length + PAGE),
      )
    );
  };
  const spent = `Since ${when(inbox.since)}: ${count(inbox.spawns, "spawn")}, cost ${money(inbox.cost_usd, inbox.unpriced)}`;
  const nothing = empty("Nothing needs you", "Questions, failures and work to merge appear here.");
  return split(route, {
    name: "Inbox",
    tools: [h("h2", "Inbox"), button("New spawn", newSpawn, { key: "n" })],
    rows: [
      inbox.items.length ? Object.entries(KINDS).map(group) : nothing,
      h("p.quiet.total", dotted(spent, inbox.running && `${inbox.running} still running`)),
    ],
    detail: detail(chosen, inbox, route, overview),
  });
}

function detail(chosen, inbox, route, overview) {
  if (chosen instanceof Error) return problem(chosen);
  if (!chosen && inbox.items.length) return empty("Choose an entry", "Its diff, proof and review appear here.", keyHints());
  if (!chosen) return empty("Give an agent a task", "A spawn is one run of an agent on one task. New spawn starts one.", keyHints());
  const dismiss = inbox.items.some((item) => item.id === route.id) && dismissButton(route.id);
  return isMission(route.id)
    ? mission.draw(chosen, route, dismiss)
    : spawn.draw(chosen, route, overview, { more: dismiss });
}

function entry(item, route) {
  const tab = item.kind === "ready" ? "diff" : undefined;
  const size = item.files && `${count(item.files, "file")}, ${count(item.lines, "line")}`;
  const news = dotted(
    item.mission_id && `in ${item.mission_id}`,
    item.question ?? item.failure_reason?.replaceAll("_", " "),
    size,
    item.resumes_at && `for a quota until ${when(item.resumes_at)}`,
    item.detail,
    item.follow_ups && `${count(item.follow_ups.length, "follow-up")} proposed`,
  );
  const grade = item.kind === "ready" && (gradePill(item.grade) ?? h("span.quiet", "not graded"));
  const side = [h("span.quiet", ago(item.finished_at)), grade];
  return row({ ...route, tab, query: { limit: route.query.limit } }, item.id, {
    status: KINDS[item.kind].status,
    title: item.desc,
    under: h("span.two-lines", news.replaceAll("`", "")),
    side,
  });
}
