// Messages, as `spawn log` gives them, and the pieces that a chat shares with them.

import { built, h, memo } from "../lib/dom.js";
import { withoutColours } from "../lib/format.js";
import { showHit } from "../lib/marks.js";
import { prose } from "./prose.js";
import { longText } from "./widgets.js";

const LONG_TASK = 1200;

export function said(role, text) {
  if (role === "assistant")
    return h(
      "div.said.assistant",
      memo(text, () => prose(withoutColours(text))),
    );
  if (role !== "user") return h("div.said", { class: role }, longText(text));
  const whole = h("div.said.user", longText(text, 200000));
  return text.length < LONG_TASK ? whole : h("details.said.user", h("summary", text.slice(0, 200)), whole);
}

export function toolCard({ key, name, brief, failed, open }, ...body) {
  const summary = h("summary", h("strong", name), h("span.brief", brief.slice(0, 300)));
  return h("details.call", { key, class: failed && "failed", open }, summary, body);
}

/** `hit` is a search's hit in these messages, which are then the whole transcript. */
export function transcript(messages, hit) {
  const found = hit && messageOf(messages, hit);
  // A notice may come between a call and its result.
  const steps = messages.filter(({ role }) => role !== "notice");
  const results = new Map();
  steps.forEach((step, at) => {
    // Results of calls made together cannot be paired with them, so each gets a card of its own.
    const isOnlyCall = step.role === "tool" && steps[at - 1]?.role !== "tool";
    if (isOnlyCall && steps[at + 1]?.role === "result") results.set(step, steps[at + 1]);
  });
  const paired = new Set(results.values());
  const draw = (message) => {
    const { role, content } = message;
    if (role === "result") {
      return !paired.has(message) && toolCard({ name: "result", brief: content }, h("pre", longText(content)));
    }
    if (role !== "tool") return said(role, content);
    const [name, brief] = content.split(/: (.*)/s);
    const result = results.get(message)?.content;
    const body = [brief && h("pre.quiet", longText(brief)), result && h("pre", longText(result))];
    return toolCard({ name, brief: brief ?? "" }, body);
  };
  const isHit = (message) => found && !paired.has(message) && [message, results.get(message)].includes(found);
  return messages.map((message) => (isHit(message) ? showHit(built(h("div.hit", draw(message))), hit) : draw(message)));
}

/** A search counts messages from the compaction before them, and counts compactions from the end. */
function messageOf(messages, { segment, message_index }) {
  const starts = [0, ...messages.flatMap(({ role }, at) => (role === "compaction" ? [at] : []))];
  return messages[starts.at(-1 - segment) + message_index - 1];
}
