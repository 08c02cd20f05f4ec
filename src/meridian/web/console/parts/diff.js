// A unified diff, a file at a time, with line numbers.

import { h } from "../lib/dom.js";
import { count, revealed } from "../lib/format.js";

const LINES_AT_ONCE = 1500;
const LINES_OF_AN_EDIT = 30;
const CONTEXT = 2;
const KINDS = { "+": "added", "-": "removed" };
const SIGNS = { added: "+", removed: "−" };

export function diff(text) {
  let room = LINES_AT_ONCE;
  return parse(text).map((file) => {
    const shown = Math.max(0, room);
    room -= file.lines.length;
    const tally = (kind) => file.lines.filter((line) => line.kind === kind).length;
    const sizes = [h("span.plus", `+${tally("added")}`), h("span.minus", `−${tally("removed")}`)];
    const summary = h("summary", h("span.path", revealed(file.path)), h("span.quiet", file.notes.join(", ")), sizes);
    return h("details.file", { open: true }, summary, h("div.lines", lines(file.lines, shown)));
  });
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
    ...as(null, old.slice(0, head).slice(-CONTEXT)),
    ...as("removed", old.slice(head, old.length - tail)),
    ...as("added", fresh.slice(head, fresh.length - tail)),
    ...as(null, old.slice(old.length - tail).slice(0, CONTEXT)),
  ];
  return h("div.lines.edit", lines(all, LINES_OF_AN_EDIT));
}

function lines(all, limit) {
  const one = ({ kind, before, after, text }) => {
    const numbers = [h("span.number", before), h("span.number", after)];
    return h("div.line", { class: kind }, numbers, h("span.sign", SIGNS[kind]), h("span", revealed(text)));
  };
  const rest = all.slice(limit);
  const onclick = (event) => event.target.replaceWith(...lines(rest, LINES_AT_ONCE));
  const more = rest.length ? [h("button.more", { onclick }, `Show more (${count(rest.length, "line")} left)`)] : [];
  return [...all.slice(0, limit).map(one), ...more];
}

function parse(text) {
  const files = [];
  let file, before, after;
  for (const line of text.trimEnd().split(/\r?\n/)) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (!file || line.startsWith("diff --git ")) {
      files.push((file = { path: line.match(/ "?b\/(.*?)"?$/)?.[1] ?? "Changes", notes: [], lines: [] }));
    }
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line });
    } else if (!file.lines.length) {
      file.notes.push(...(line.match(/^(?:new file|deleted|rename from .*|new mode \d+|Binary|GIT binary)/) ?? []));
    } else if (/^[-+ ]/.test(line)) {
      const [kind, text] = [KINDS[line[0]], line.slice(1)];
      file.lines.push({ kind, before: kind !== "added" && before++, after: kind !== "removed" && after++, text });
    } else file.lines.push({ kind: "hunk", text: line });
  }
  return files;
}
