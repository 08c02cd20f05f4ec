// One spawn: its work beside what speaks for it, its report, its transcript, and what its checks printed.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { count, dotted, elapsed, isActive, money, when } from "../lib/format.js";
import { showHit } from "../lib/marks.js";
import { link, withQuery } from "../lib/route.js";
import { cancelButton } from "../parts/actions.js";
import * as cautions from "../parts/cautions.js";
import { workOf } from "../parts/comments.js";
import { decisions, pullOf } from "../parts/decisions.js";
import { checks, evidence } from "../parts/evidence.js";
import { fateOf, statusOf } from "../parts/forest.js";
import * as previews from "../parts/preview.js";
import { prose } from "../parts/prose.js";
import { replyBox, undelivered, unread, wayOf } from "../parts/reply.js";
import { transcript } from "../parts/transcript.js";
import {
  callout,
  empty,
  facts,
  gradePill,
  heading,
  longText,
  pane,
  problem,
  pullLink,
  tabs,
} from "../parts/widgets.js";

const MESSAGES = 300;
const SHORT_REPORT = { characters: 300, lines: 4 };
const TABS = {
  diff: { label: "Work", draw: work },
  report: { label: "Report", draw: report },
  transcript: { label: "Transcript", draw: messages },
  checks: { label: "Checks", draw: checkOutput },
};

export async function load(route) {
  const path = `spawns/${route.id}`;
  const [standing, shown] = await Promise.all([api.read(`${path}/standing`), api.read(path)]);
  const spawn = { ...standing, ...shown };
  const live = isActive(spawn);
  const tab = Object.hasOwn(TABS, route.tab) ? route.tab : live ? "transcript" : "diff";
  const version = dotted(spawn.status, spawn.dealt_with, spawn.continued_by);
  const preview = live && tab !== "diff" ? null : previews.load("spawns", route.id, { version, live });
  return { spawn, tab, content: await contentOf(spawn, tab, route).catch((error) => error), preview: await preview };
}

async function contentOf(spawn, tab, { id, view, query }) {
  if (tab === "transcript") {
    const read = isActive(spawn) ? api.read : api.readOnce;
    return read(`spawns/${id}/messages`, { last: query.whole === id || view === "search" ? 0 : MESSAGES });
  }
  if (tab !== "checks") return null;
  const hasHidden = spawn.examiner || spawn.checks.some((check) => check.hidden);
  const [shown, hidden] = await Promise.all([
    api.read(`spawns/${id}/checks`),
    hasHidden && api.read(`spawns/${id}/checks`, { hidden: true }),
  ]);
  return { output: shown.output, hidden: hidden?.output };
}

/** `more` are further buttons for the heading, and `hit` is a search's hit to scroll to. */
export function draw(data, route, overview, { more, hit } = {}) {
  const { spawn, preview, tab, content } = data;
  const id = spawn.spawn_id;
  const way = wayOf(spawn);
  const warnings = [...cautions.ofSpawn(spawn, preview), undelivered(spawn.undelivered, way && `${way} ${id}`)].filter(
    Boolean,
  );
  const fate = fateOf(preview?.state === "merged" ? { ...spawn, dealt_with: "merged" } : spawn);
  const marks = [gradePill(spawn.proof?.grade), fate && h("span.pill.quiet", fate)];
  const head = { id, title: spawn.work_title, status: statusOf(spawn, overview), marks, actions: [more, actions(data)] };
  const passed = spawn.checks.filter((check) => check.passed).length;
  const badges = {
    diff: [preview?.files?.length || null, warnings.length > 0 && h("span.waiting.toned", " ⚠")],
    checks: spawn.checks.length > 0 && `${passed}/${spawn.checks.length}`,
  };
  const notices = [elsewhere(spawn), cautions.outcome(spawn), warnings];
  const body = content instanceof Error ? problem(content) : TABS[tab].draw({ ...data, notices, hit }, route);
  const follow = tab === "transcript" && isActive(spawn) && !hit;
  return [
    heading(head, summary(spawn), tabs(TABS, tab, badges, route)),
    pane(`${id} ${tab}`, { follow }, body),
    replyBox(spawn),
  ];
}

function actions({ spawn, preview }) {
  const { spawn_id: id, branch } = spawn;
  if (isActive(spawn)) return cancelButton("spawns", id);
  if (spawn.mission_id || spawn.continued_by) return null;
  return decisions({
    collection: "spawns", id, branch, preview, grade: spawn.proof?.grade, succeeded: spawn.status === "succeeded",
    needsSync: spawn.needs_sync, pull: pullOf(spawn), cautions: cautions.ofSpawn(spawn, preview),
  });
}

const to = (view, id) => id && h("a", { href: link({ view, id }) }, id);

/** Where the decision is, for a spawn whose own page offers none. */
function elsewhere({ continued_by, mission_id, question }) {
  if (continued_by) return callout(null, [to("spawns", continued_by), " went on with this work. Decide on it there."]);
  return mission_id && !question && callout(null, ["This spawn is part of the mission ", to("missions", mission_id), ". Decide on its work there."]);
}

function summary(spawn) {
  const tokens = spawn.input_tokens + spawn.output_tokens;
  return facts({
    Model: spawn.model,
    Profile: spawn.agent,
    Phase: spawn.phase,
    [spawn.finished_at ? "Ended" : "Started"]: when(spawn.finished_at ?? spawn.started_at),
    Time: elapsed(spawn),
    Cost: money(spawn.cost_usd, spawn.unpriced),
    Tokens: tokens && tokens.toLocaleString("en"),
    Permission: dotted(spawn.sandbox, spawn.confined && "confined"),
    Node: spawn.node,
    Branch: spawn.branch,
    "Pull request": pullLink(pullOf(spawn)?.url),
    Parent: to("spawns", spawn.parent_id),
    Continues: to("spawns", spawn.continues),
    Mission: to("missions", spawn.mission_id),
    Chat: spawn.kind === "chat" && to("chat", spawn.spawn_id),
    "Work item": spawn.work_id,
  });
}

function work({ spawn, preview, notices }, route) {
  const text = spawn.report_body;
  const diff = previews.draw(preview, { isActive: isActive(spawn), commentsFor: wayOf(spawn) && workOf(spawn) });
  const isLong = text?.length > SHORT_REPORT.characters || text?.trim().split("\n").length > SHORT_REPORT.lines;
  const isCut = isLong && preview.files?.length > 0;
  const whole = isCut && h("a", { href: link({ ...route, tab: "report" }) }, "The whole report");
  const said =
    text &&
    h(
      "div.report",
      h(
        "div",
        { class: isCut && "cut" },
        memo(text, () => prose(text)),
      ),
      whole,
    );
  return h(
    "div.work",
    h("div.work-lead", notices, said),
    h("aside.evidence", { "aria-label": "Evidence" }, evidence(spawn)),
    h("div.work-diff", diff || (spawn.question && h("p.quiet", "No file has changed so far."))),
  );
}

function report({ spawn, notices, hit }) {
  const text = spawn.report_body;
  const missing = isActive(spawn) ? empty("No report yet", "It comes when the spawn ends.") : empty("No report");
  const build = () => (hit ? showHit(prose(text), hit) : prose(text));
  return [notices, text ? memo(`${hit?.snippet} ${text}`, build) : missing];
}

function messages({ spawn, content: { messages, total_messages }, notices, hit }, route) {
  const earlier = total_messages - messages.length;
  const whole = withQuery({ ...route, tab: "transcript" }, { whole: route.id });
  const build = () => transcript(messages, hit);
  return [
    notices,
    earlier > 0 && h("a.more", { href: whole }, `Show ${count(earlier, "earlier message")}`),
    isActive(spawn) && !hit ? h("div", { key: "live" }, build()) : memo(`${hit?.snippet} ${messages.length}`, build),
    !messages.length && empty("No messages yet"),
    unread(spawn.unread),
  ];
}

function checkOutput({ spawn, content: { output, hidden } }) {
  if (!output && !spawn.checks.length)
    return empty("No checks have run", "A check is a command that must pass. New spawn asks for one.");
  return [
    h("div.evidence", checks(spawn)),
    output && [h("h2", "The end of their output"), h("pre", longText(output))],
    hidden && [h("h2", "Hidden from the agent"), h("pre", longText(hidden))],
  ];
}
