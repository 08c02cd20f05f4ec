// Messages, as `spawn log` gives them, and the pieces that a chat shares with them.

import { h } from "../lib/dom.js";
import { output } from "../lib/format.js";
import { prose } from "./prose.js";

const LONG_TASK = 1200;

export function said(role, text) {
  if (role === "assistant") return h("div.said.assistant", prose(output(text, 200000)));
  if (role !== "user") return h("div.said", { class: role }, output(text));
  const whole = h("div.said.user", output(text, 200000));
  return text.length < LONG_TASK ? whole : h("details.said.user", h("summary", text.slice(0, 200)), whole);
}

export function toolCard({ key, name, brief, failed, open }, ...body) {
  const summary = h("summary", h("strong", name), h("span.brief", brief.slice(0, 300)));
  return h("details.call", { key, class: failed && "failed", open }, summary, body);
}

export function transcript(messages) {
  // A notice may come between a call and its result.
  const steps = messages.filter(({ role }) => role !== "notice");
  const results = new Map();
  steps.forEach((step, at) => {
    // Results of calls made together cannot be paired with them, so each gets a card of its own.
    const isOnlyCall = step.role === "tool" && steps[at - 1]?.role !== "tool";
    if (isOnlyCall && steps[at + 1]?.role === "result") results.set(step, steps[at + 1]);
  });
  const paired = new Set(results.values());
  return messages.map((message) => {
    const { role, content } = message;
    if (role === "result") {
      return !paired.has(message) && toolCard({ name: "result", brief: content }, h("pre", output(content)));
    }
    if (role !== "tool") return said(role, content);
    const [name, brief] = content.split(/: (.*)/s);
    const result = results.get(message)?.content;
    const body = [brief && h("pre.quiet", output(brief)), result && h("pre", output(result))];
    return toolCard({ name, brief: brief ?? "" }, body);
  });
}
