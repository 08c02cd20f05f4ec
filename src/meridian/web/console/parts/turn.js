// One turn of a chat, drawn from its events as they come.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { isActive } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { edit } from "./diff.js";
import { said, toolCard } from "./transcript.js";
import { longText, statusIcon } from "./widgets.js";

const MOST_KEPT = 200;
const STEP_STATUSES = { pending: "queued", in_progress: "running", completed: "succeeded", failed: "failed" };

const streams = new Map();

/** What a turn has come to so far. Only its new events are fetched. */
export async function catchUp(id) {
  if (!streams.has(id)) streams.set(id, { cursor: 0, items: [], plan: null, ended: false });
  const stream = streams.get(id);
  if (streams.size > MOST_KEPT) streams.delete(streams.keys().next().value);
  if (stream.ended) return stream;
  const after = stream.cursor;
  const page = await api.get(`chat/${id}/events`, { after });
  // Another call may have taken in the same events meanwhile.
  if (after !== stream.cursor) return stream;
  for (const event of page.events) apply(stream, event);
  return Object.assign(stream, { cursor: page.cursor, ended: !isActive(page) });
}

function apply(stream, event) {
  const { items } = stream;
  const last = items.at(-1);
  if (event.type === "plan") stream.plan = event.steps;
  else if (event.type === "tool_result") items.findLast((item) => item.number === event.number).result = event;
  else if (event.type === "assistant" && last?.ends === false)
    Object.assign(last, event, { text: last.text + event.text });
  else if (Number.isFinite(event.fraction) && Number.isFinite(last?.fraction)) Object.assign(last, event);
  else items.push(event);
}

/** Without a stream, as for an old turn, only the question and the answer are shown. */
export function turn(record, stream) {
  const ending = record.status === "failed" ? `Failed: ${record.failure_detail ?? record.failure_reason}` : "Stopped.";
  const steps = h("a.note", { href: spawnLink(record.spawn_id, "transcript") }, "Its steps");
  const parts = () => [
    stream
      ? stream.items.map((item) => (item.type === "tool_call" ? call(item) : said(item.type, item.text)))
      : [record.prompt && said("user", record.prompt), record.report && said("assistant", record.report), steps],
    !isActive(record) && record.status !== "succeeded" && said(record.status === "failed" ? "error" : "notice", ending),
  ];
  const isFinal = !isActive(record) && stream?.ended !== false;
  return isFinal ? memo(record.spawn_id, parts) : h("div", { key: `${record.spawn_id} live` }, parts());
}

function call({ tool, subject, input, result }) {
  const body = result?.diff
    ? memo("edit", () => edit(result.diff))
    : [h("pre.quiet", longText(JSON.stringify(input, null, 2))), result?.text && h("pre", longText(result.text))];
  // The key changes with the result, so that the card of an edit opens once there is something to see.
  const isEdit = Boolean(result?.diff);
  return toolCard({ key: isEdit, name: tool, brief: subject, failed: result?.failed, open: isEdit }, body);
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
