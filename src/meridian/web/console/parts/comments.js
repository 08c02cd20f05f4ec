// Comments on lines of a spawn's diff. Each is a draft until all of them go to the agent as one message.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { count } from "../lib/format.js";

const LONGEST_QUOTE = 300;

const start = (id) => `comment ${id} `;

/** A comment belongs to a line's text as well as its number, so it never moves to other code. */
export function keyOf(id, path, { kind, before, after, text }) {
  const removed = kind === "removed";
  return (
    start(id) + JSON.stringify({ path, line: removed ? before : after, removed, code: text.slice(0, LONGEST_QUOTE) })
  );
}

/** The comments that have text, in the order of files and lines. */
export function on(id) {
  const read = (key) => ({ key, ...JSON.parse(key.slice(start(id).length)), text: drafts.read(key).trim() });
  const found = drafts
    .keysFrom(start(id))
    .map(read)
    .filter(({ text }) => text);
  return found.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
}

const placeOf = ({ path, line, removed }) => `${path}:${line}${removed ? " (a removed line, by its old number)" : ""}`;

export function asMessage(comments) {
  const one = (comment) => `${placeOf(comment)}\n> ${comment.code}\n${comment.text}`;
  return ["Comments on lines of your change:", ...comments.map(one)].join("\n\n");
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

function removeButton(key) {
  return h("button.plain", { type: "button", "aria-label": "Remove the comment", onclick: () => remove(key) }, "×");
}
