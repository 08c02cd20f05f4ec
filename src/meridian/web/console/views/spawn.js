// One spawn: its facts, and its report, transcript, checks or diff.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { ago, count, dotted, elapsed, isActive, money, output } from "../lib/format.js";
import { go, link } from "../lib/route.js";
import { cancelButton, mergeButton, steer } from "../parts/actions.js";
import { composer } from "../parts/composer.js";
import { diff } from "../parts/diff.js";
import { statusOf } from "../parts/forest.js";
import { prose } from "../parts/prose.js";
import { transcript } from "../parts/transcript.js";
import { empty, facts, heading, problem, statusIcon } from "../parts/widgets.js";

const MESSAGES = 300;
const TABS = {
  report: { label: "Report", draw: report },
  transcript: { label: "Transcript", draw: messages, path: "messages" },
  checks: { label: "Checks", draw: checks, path: "checks" },
  diff: { label: "Diff", draw: changes, path: "diff" },
};

export async function load(route) {
  const spawn = await api.read(`spawns/${route.id}`);
  const tab = Object.hasOwn(TABS, route.tab) ? route.tab : isActive(spawn) ? "transcript" : "report";
  const query = tab === "transcript" ? { last: route.query.whole === route.id ? 0 : MESSAGES } : {};
  const read = isActive(spawn) ? api.read : api.readOnce;
  const { path } = TABS[tab];
  const content = path && (await read(`spawns/${route.id}/${path}`, query).catch((error) => error));
  return { spawn, tab, content };
}

export function draw({ spawn, tab, content }, route, overview) {
  const id = spawn.spawn_id;
  const title = spawn.desc ?? overview.spawns.find((each) => each.spawn_id === id)?.title;
  const status = statusOf(spawn, overview);
  const body = content instanceof Error ? problem(content) : TABS[tab].draw(spawn, content, route);
  const follow = tab === "transcript" && isActive(spawn);
  return [
    heading({ id, title, status, actions: actions(spawn) }, summary(spawn), tabs(spawn, tab, route)),
    h("div.scroll.pane", { key: tab, tabindex: 0, "data-follow": follow }, body),
    messageBox(spawn),
  ];
}

function actions(spawn) {
  if (isActive(spawn)) return cancelButton("spawns", spawn.spawn_id);
  return spawn.branch && !spawn.mission_id && mergeButton("spawns", spawn.spawn_id, spawn);
}

function summary(spawn) {
  const to = (view, id) => id && h("a", { href: link({ view, id }) }, id);
  const tokens = spawn.input_tokens + spawn.output_tokens;
  return facts({
    Model: spawn.model,
    Profile: spawn.agent,
    Started: ago(spawn.started_at),
    Time: elapsed(spawn),
    Cost: money(spawn.cost_usd, spawn.unpriced),
    Tokens: tokens && tokens.toLocaleString("en"),
    Level: spawn.sandbox,
    Node: spawn.node,
    Branch: spawn.branch,
    Parent: to("spawns", spawn.parent_id),
    Continues: to("spawns", spawn.continues),
    Mission: to("missions", spawn.mission_id),
    Chat: spawn.kind === "chat" && to("chat", spawn.spawn_id),
    Work: spawn.work_id,
  });
}

function tabs(spawn, chosen, route) {
  const passed = spawn.checks.filter((check) => check.passed).length;
  const badges = {
    checks: spawn.checks.length > 0 && `${passed}/${spawn.checks.length}`,
    diff: spawn.changed_files.length > 0 && spawn.changed_files.length,
  };
  const one = ([tab, { label }]) => {
    const properties = { href: link({ ...route, tab }), "aria-current": tab === chosen, "aria-keyshortcuts": tab[0] };
    return h("a", properties, label, badges[tab] && h("span.badge", badges[tab]));
  };
  return h("nav.tabs", { "aria-label": "Parts" }, Object.entries(TABS).map(one));
}

function messageBox(spawn) {
  const id = spawn.spawn_id;
  if (spawn.kind === "primary" || spawn.kind === "mission") return null;
  if (isActive(spawn)) return composer({ label: `Steer ${id}`, verb: "Send", send: ({ text }) => steer(id, text) });
  if (spawn.question && spawn.dealt_with !== "answered") {
    const answer = async ({ text }) => {
      go({ view: "spawns", id: (await api.post(`spawns/${id}/answer`, { text })).spawn_id });
    };
    return composer({ label: `Answer ${id}`, verb: "Answer", send: answer });
  }
  if (spawn.kind === "chat" || spawn.mission_id) return null;
  const send = async ({ text }) => {
    go({ view: "spawns", id: (await api.post(`spawns/${id}/continue`, { prompt: text })).spawn_id });
  };
  return composer({ label: `Give ${id} a further task`, verb: "Continue", send });
}

function callout(kind, title, lines) {
  return lines.length > 0 && h("div.callout", { class: kind }, h("strong", title), lines.map((line) => h("p", line)));
}

function report(spawn) {
  const { status, failure_reason, failure_detail, question, report_body } = spawn;
  const missing = isActive(spawn) ? empty("No report yet", "It comes when the spawn ends.") : empty("No report");
  return [
    question && callout("waiting", "Blocked on a question", [output(question)]),
    status === "failed" && !question && callout("failed", `Failed: ${failure_reason}`, [output(failure_detail ?? "")]),
    callout("waiting", "Tests changed or deleted", spawn.tests_touched),
    callout("waiting", "Denied", spawn.denials),
    callout("waiting", "Messages not delivered", spawn.undelivered),
    callout("waiting", "Warnings", spawn.warnings),
    report_body ? memo(report_body, () => prose(output(report_body, 500000))) : missing,
  ];
}

function messages(spawn, { messages, total_messages }, route) {
  if (!messages.length) return empty("No messages yet");
  const whole = link({ ...route, tab: "transcript", query: { ...route.query, whole: route.id } });
  const earlier = total_messages - messages.length;
  return [
    earlier > 0 && h("a.more", { href: whole }, `Show ${count(earlier, "earlier message")}`),
    isActive(spawn) ? h("div", transcript(messages)) : memo(messages.length, () => transcript(messages)),
  ];
}

function checks({ checks, review, attempts }, content) {
  const outcome = (passed) => statusIcon(passed === null ? "skipped" : passed ? "succeeded" : "failed");
  const line = (icon, what, note) => h("li", icon, h("span", what, note && h("span.quiet.note", note)));
  const section = (title, items) => items.length > 0 && [h("h2", title), h("ul.verdicts", items)];
  const score = typeof review?.score === "number" ? `${Math.round(review.score * 100)}%` : "no verdict";
  const criteria = (review?.criteria ?? []).map((each) =>
    line(outcome(each.passed), each.name.replaceAll("_", " "), each.evidence),
  );
  const tries = attempts.map((each) => line(statusIcon(each.status), dotted(each.model, each.failure_reason)));
  const sections = [
    section("Checks", checks.map((each) => line(outcome(each.passed), h("code", each.command)))),
    review && section(`Review: ${score}`, criteria.length ? criteria : [line(outcome(false), review.findings)]),
    tries.length > 1 && section("Attempts", tries),
    content.output && [h("h2", "Output"), h("pre", output(content.output))],
  ];
  return sections.some(Boolean) ? sections : empty("No checks have run", "`--check COMMAND` gives a spawn one to pass.");
}

function changes(spawn, content) {
  if (!content.known) return empty("The change is not known", "It ran outside git, or before changes were recorded.");
  if (!content.diff) return empty(isActive(spawn) ? "No file has changed so far" : "No file changed");
  return [
    content.shared_checkout && h("p.quiet", "It worked in a shared checkout, so this may include others' edits."),
    memo(content.diff, () => diff(content.diff)),
  ];
}
