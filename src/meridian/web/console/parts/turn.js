// One turn of a chat, folded from the worker's events as they come.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { isActive, output } from "../lib/format.js";
import { edit } from "./diff.js";
import { said, toolCard } from "./transcript.js";
import { statusIcon } from "./widgets.js";

const MOST_KEPT = 200;
const ROLES = { heard: "user", notice: "notice", denied: "error" };
const STEP_STATUSES = { pending: "queued", in_progress: "running", completed: "succeeded", failed: "failed" };

const streams = new Map();

/** What a turn has come to so far. Only its new events are fetched. */
export async function catchUp(id) {
  if (!streams.has(id)) streams.set(id, { cursor: 0, items: [], draft: "", plan: null, ended: false });
  const stream = streams.get(id);
  if (streams.size > MOST_KEPT) streams.delete(streams.keys().next().value);
  if (stream.ended) return stream;
  const after = stream.cursor;
  const page = await api.get(`spawns/${id}/stream`, { after });
  // Another call may have taken in the same events meanwhile.
  if (after !== stream.cursor) return stream;
  for (const event of page.events) apply(stream, event);
  return Object.assign(stream, { cursor: page.cursor, ended: !isActive(page) });
}

function apply(stream, event) {
  const { items } = stream;
  const { type, text } = event;
  if (type === "delta") stream.draft += text;
  else if (type === "plan") stream.plan = event.steps;
  else if (type === "tool_result") Object.assign(items.findLast((item) => item.id === event.id) ?? {}, { result: event });
  else if (type === "tool_call") {
    items.push(event);
    stream.draft = "";
  } else if (type === "text" || type === "result") {
    // The result repeats the last thing said.
    if (text && text !== items.findLast((item) => item.role === "assistant")?.text) items.push({ role: "assistant", text });
    stream.draft = "";
  } else if (text && type in ROLES) {
    const item = { role: ROLES[type], text, isProgress: "fraction" in event };
    if (item.isProgress && items.at(-1)?.isProgress) items.pop();
    items.push(item);
  }
}

/** Without a stream, as for an old turn, only the question and the answer are shown. */
export function turn(record, stream) {
  const { items = [], draft = "" } = stream ?? {};
  const answered = items.some((item) => item.role === "assistant");
  const ending = record.status === "failed" ? `Failed: ${record.failure_detail ?? record.failure_reason}` : "Stopped.";
  const parts = () => [
    record.prompt && said("user", record.prompt),
    items.map((item) => (item.role ? said(item.role, item.text) : call(item))),
    draft && said("assistant", draft),
    record.status === "succeeded" && !answered && record.report && said("assistant", record.report),
    !isActive(record) && record.status !== "succeeded" && said(record.status === "failed" ? "error" : "notice", ending),
  ];
  const isFinal = !isActive(record) && stream?.ended !== false;
  return isFinal ? memo(record.spawn_id, parts) : h("div", { key: `${record.spawn_id} live` }, parts());
}

function call({ name, input, result }) {
  const brief = String(input?.command ?? input?.path ?? input?.query ?? JSON.stringify(input ?? {}));
  const body = result?.diff
    ? memo("edit", () => edit(result.diff))
    : [h("pre.quiet", output(JSON.stringify(input, null, 2))), result?.text && h("pre", output(result.text))];
  // The key changes with the result, so that the card of an edit opens once there is something to see.
  return toolCard({ key: Boolean(result?.diff), name, brief, failed: result?.is_error, open: Boolean(result?.diff) }, body);
}

export function plan(steps) {
  const done = steps.filter((step) => step.status === "completed").length;
  const one = (step) => {
    const parts = step.status === "in_progress" && step.steps?.map((text) => h("span.quiet.note", text));
    return h("li", statusIcon(STEP_STATUSES[step.status] ?? "queued"), h("span", step.text, parts));
  };
  const summary = h("summary", h("strong", "Plan"), h("span.quiet", `${done} of ${steps.length} done`));
  return h("details.plan", { key: "plan", open: true }, summary, h("ol.verdicts", steps.map(one)));
}
