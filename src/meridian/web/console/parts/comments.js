// Comments on lines of a diff. Each is a draft until all of them go to the agent as one message.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { count, revealed } from "../lib/format.js";

const LONGEST_QUOTE = 300;

const start = (work) => `comment ${work} `;

/** The name that comments are kept under. They go with the branch, to whichever spawn works on it next. */
export const workOf = ({ branch, spawn_id }) => branch ?? spawn_id;

/** A comment belongs to a line's text as well as its number, so it never moves to other code. */
export function keyOf(work, path, { kind, before, after, text }) {
  const removed = kind === "removed";
  return (
    start(work) + JSON.stringify({ path, line: removed ? before : after, removed, code: text.slice(0, LONGEST_QUOTE) })
  );
}

/** The comments that have text, in the order of files and lines. */
export function on(work) {
  const read = (key) => ({ key, ...JSON.parse(key.slice(start(work).length)), text: drafts.read(key).trim() });
  const found = drafts
    .keysFrom(start(work))
    .map(read)
    .filter(({ text }) => text);
  return found.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
}

const placeOf = ({ path, line, removed }) => `${revealed(path)}:${line}${removed ? " (a removed line, by its old number)" : ""}`;

/** Give `send` one message, of `text` and the comments on this work. They are kept unless it succeeds. */
export async function sendWith(work, text, lead, send) {
  const sent = on(work);
  const one = (comment) => `${placeOf(comment)}\n> ${comment.code}\n${comment.text}`;
  const message = [text.trim(), sent.length && lead, ...sent.map(one)].filter(Boolean).join("\n\n");
  const result = await send(message.toWellFormed());
  // One that was edited while the message was on its way has more to say.
  for (const { key, text } of sent) if (drafts.read(key)?.trim() === text) remove(key);
  return result;
}

export function remove(key) {
  drafts.fieldOf(key)?.closest(".comment").remove();
  drafts.remove(key);
  api.redraw();
}

/** The box under a line. */
export function box(key) {
  const properties = {
    "aria-label": "Comment",
    placeholder: "Comment on this line",
    "data-draft": key,
    oninput: api.redraw,
  };
  return h("div.comment", h("textarea", properties, drafts.read(key)), removeButton(key));
}

/** The comments that are about to be sent, with those whose lines are out of sight or have changed. */
export function summary(comments, fate) {
  const one = (comment) =>
    h("li", { key: comment.key }, h("span", h("code", placeOf(comment)), " ", comment.text), removeButton(comment.key));
  const title = h("summary", `${count(comments.length, "comment")} on the diff ${fate}`);
  return h("details.attached", title, h("ul.verdicts", comments.map(one)));
}

/** The comments of a page that has no box to send them from. `heir` is the spawn that has the branch now. */
export function unsent(comments, heir) {
  return comments.length > 0 && h("div.composer", summary(comments, heir ? `went with the work to ${heir}` : "could not be sent"));
}

function removeButton(key) {
  return h("button.plain", { type: "button", "aria-label": "Remove the comment", onclick: () => remove(key) }, "×");
}
