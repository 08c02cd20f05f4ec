// A change, a file at a time, with line numbers and syntax colours.

import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { count, revealed } from "../lib/format.js";
import { parsePatch } from "../lib/hunks.js";
import { coloured, colouredExcerpt, languageOf } from "../lib/syntax.js";
import * as comments from "./comments.js";
import { attempt } from "./dialogs.js";
import { button } from "./widgets.js";

const LINES_AT_ONCE = 1500;
const LINES_OF_AN_EDIT = 30;
const LONGEST_LINE = 1000;
const FEW_FILES = 10;
const CONTEXT = 2;
const SIGNS = { added: "+", removed: "−" };
const STATUSES = { A: "new", D: "deleted", T: "another kind of file" };

/**
 * Every file is listed. The first ones and those with comments are open, and the others are drawn when they are opened.
 * `readWhole(file)` gives a patch that was left out. With `commentsFor`, the name of the work, lines take comments.
 */
export function diff(files, { readWhole, commentsFor }) {
  let room = LINES_AT_ONCE;
  const commented = new Set(commentsFor ? comments.on(commentsFor).map(({ path }) => path) : []);
  const drawn = files.map((file) => {
    const isOpen = (room > 0 || commented.has(file.path)) && file.patch !== null;
    if (isOpen) room -= file.added + file.removed + 10;
    const body = h("div.lines");
    const fill = (patch) => body.replaceChildren(...linesOf(file, patch, commentsFor));
    const ontoggle = async ({ target }) => {
      if (!target.open || body.hasChildNodes()) return;
      body.append(h("p.remark", "Reading…"));
      if (await attempt(async () => fill(file.patch ?? (await readWhole(file))))) return;
      body.replaceChildren();
      target.open = false;
    };
    if (isOpen) fill(file.patch);
    return h("details.file", { open: isOpen, "data-path": file.path, ontoggle }, summary(file), body);
  });
  return [files.length > FEW_FILES && fileFilter(files, drawn), drawn];
}

/** A box that narrows the elements `drawn`, one for each of the `files`, and a button that opens those that are left. */
function fileFilter(files, drawn) {
  const tally = h("span.quiet", { role: "status" });
  const oninput = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    files.forEach((file, at) => {
      const text = `${file.path} ${noteOf(file)}`.toLowerCase();
      drawn[at].hidden = !words.every((word) => text.includes(word));
    });
    tally.textContent = target.value && `${drawn.filter((each) => !each.hidden).length} of ${files.length}`;
  };
  const openAll = () => files.forEach(({ patch }, at) => (drawn[at].open ||= !drawn[at].hidden && patch !== null));
  const label = "Search the files' names";
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "f", oninput });
  return h("div.file-filter", box, tally, button("Open all", openAll));
}

/** Open a file of the diff that is shown, and scroll to it. */
export function goToFile(path) {
  const file = [...document.querySelectorAll(".file")].find((each) => each.dataset.path === path);
  if (!file) return;
  Object.assign(file, { open: true, hidden: false });
  file.scrollIntoView();
}

/** What happened to a file, unless it was only edited. */
export const noteOf = ({ status, old_path }) => (status === "R" ? `was ${revealed(old_path)}` : (STATUSES[status] ?? ""));

function summary(file) {
  const { path, added, removed } = file;
  const note = noteOf(file);
  const sizes =
    added === null
      ? h("span.plus.quiet", "large or binary")
      : [h("span.plus", `+${added}`), h("span.minus", `−${removed}`)];
  return h("summary", h("span.path", revealed(path)), note && h("span.quiet.fate", note), sizes);
}

function linesOf({ path }, patch, commentsFor) {
  if (patch === null) return [h("p.remark", "This file's change is too large to show here, or was not stored.")];
  const { lines, remarks } = parsePatch(patch);
  const remark = remarks.length ? remarks.join(" ") : !lines.length && "No line changed.";
  return [remark && h("p.remark", remark), ...page(lines, LINES_AT_ONCE, path, commentsFor)].filter(Boolean);
}

/** One edit of the worker's, which comes as the text before and after. */
export function edit(change) {
  const [old, fresh] = [change.old, change.new].map((text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []));
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const as = (kind, texts) => texts.map((text) => ({ kind, text }));
  const all = [
    ...as("kept", old.slice(0, head).slice(-CONTEXT)),
    ...as("removed", old.slice(head, old.length - tail)),
    ...as("added", fresh.slice(head, fresh.length - tail)),
    ...as("kept", old.slice(old.length - tail).slice(0, CONTEXT)),
  ];
  return h("div.lines.edit", page(all, LINES_OF_AN_EDIT, change.path));
}

/** The first lines, and a button for the rest. */
function page(all, limit, path, commentsFor) {
  const [shown, rest] = [all.slice(0, limit), all.slice(limit)];
  const code = colours(shown, languageOf(path));
  const one = (line) =>
    row(line, code.get(line), commentsFor && line.kind !== "hunk" && comments.keyOf(commentsFor, path, line));
  const onclick = (event) => event.target.replaceWith(...page(rest, LINES_AT_ONCE, path, commentsFor));
  const more = rest.length ? [h("button.more", { onclick }, `Show more (${count(rest.length, "line")} left)`)] : [];
  const rows = shown.flatMap(one);
  // Tab stops once in these lines, and the arrows go on from there.
  rows.find((each) => each.querySelector("button.gutter"))?.firstChild.removeAttribute("tabindex");
  return [...rows, ...more];
}

function stepThroughLines(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const all = [...document.querySelectorAll(".file[open]:not([hidden]) button.gutter")];
  all[all.indexOf(event.target) + step]?.focus();
}

/** The nodes of each line. The old and the new text of each hunk are coloured apart, since each is code by itself. */
function colours(lines, language) {
  const hunks = [[]];
  for (const line of lines) {
    if (line.kind === "hunk") hunks.push([]);
    else hunks.at(-1).push(line);
  }
  const found = new Map();
  for (const hunk of hunks) {
    for (const without of ["added", "removed"]) {
      const side = hunk.filter((line) => line.kind !== without);
      const isAtTop = side[0]?.before === 1 || side[0]?.after === 1;
      const nodes = (isAtTop ? coloured : colouredExcerpt)(
        side.map((line) => revealed(startOf(line.text))),
        language,
      );
      side.forEach((line, at) => found.set(line, nodes[at]));
    }
  }
  return found;
}

const startOf = (text) => text.slice(0, LONGEST_LINE).replace(/[\ud800-\udbff]$/, "");

/** A button for what is left out of a very long line, which would otherwise fill many screens. */
function restOf(text) {
  const rest = text.slice(startOf(text).length);
  const onclick = (event) => event.target.replaceWith(revealed(rest));
  return rest && h("button.link.rest", { onclick }, `Show ${count(rest.length, "more character")}`);
}

function row({ kind, before, after, text, marksCrlf }, code, commentKey) {
  const numbers = [h("span.number", before), h("span.number", after), h("span.sign", SIGNS[kind])];
  const onclick = () => {
    if (!drafts.fieldOf(commentKey)) line.after(comments.box(commentKey));
    drafts.fieldOf(commentKey).focus();
  };
  const label = `Comment on ${kind === "removed" ? `removed line ${before}` : `line ${after}`}`;
  const gutter = commentKey
    ? h("button.gutter", { onclick, onkeydown: stepThroughLines, tabindex: -1, "aria-label": label, title: label }, numbers)
    : h("span.gutter", numbers);
  const ending = marksCrlf && h("span.ending", "CRLF");
  const line = h("div.line", { class: kind }, gutter, h("span.code", code ?? revealed(startOf(text)), restOf(text), ending));
  return commentKey && drafts.read(commentKey) ? [line, comments.box(commentKey)] : [line];
}
