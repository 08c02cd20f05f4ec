// Where a hit in the code or in memory leads: the file at those lines, or the whole note.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { revealed, when } from "../lib/format.js";
import { showHit } from "../lib/marks.js";
import { spawnLink } from "../lib/route.js";
import { coloured, languageOf } from "../lib/syntax.js";
import { prose } from "../parts/prose.js";
import { facts, heading, pane } from "../parts/widgets.js";

const LINES_AT_ONCE = 1000;

/** `at` is PATH:FIRST-LAST. */
export async function loadFile(at) {
  const [, path = at, first, last] = at.match(/^(.*):(\d+)-(\d+)$/s) ?? [];
  return { ...(await api.read("source", { path })), at, first: Number(first ?? 1), last: Number(last ?? 0) };
}

export function file({ path, text, at, first, last }) {
  const build = () => {
    const all = text.replace(/\r?\n$/, "").split(/\r?\n/);
    const line = (code, number) =>
      h(
        "div.line",
        { class: number >= first && number <= last && "found", "data-reveal": number === first && at },
        h("span.gutter", h("span.number", number)),
        h("span.code", code),
      );
    const lines = (from, to) =>
      coloured(all.slice(from, to).map(revealed), languageOf(path)).map((code, index) => line(code, from + index + 1));
    const more = (label, next) => h("button.more", { onclick: (event) => event.target.replaceWith(...next()) }, label);
    const earlier = (to) => {
      const from = Math.max(0, to - LINES_AT_ONCE);
      return to > 0 ? [more("Show earlier lines", () => [...earlier(from), ...lines(from, to)])] : [];
    };
    const later = (from) =>
      from < all.length
        ? [more("Show later lines", () => [...lines(from, from + LINES_AT_ONCE), ...later(from + LINES_AT_ONCE)])]
        : [];
    const [from, to] = [Math.max(0, first - LINES_AT_ONCE), first + LINES_AT_ONCE];
    return h("div.source", earlier(from), lines(from, to), later(to));
  };
  return [heading({ title: h("span.mono", revealed(path)) }), pane(at, {}, memo(`${at} ${text}`, build))];
}

export function note({ id, kind, text, spawns, updated, archived, path }, words) {
  const summary = facts({
    Kind: archived ? `${kind}, archived` : kind,
    Updated: when(updated),
    From: spawns.length > 0 && spawns.map((each) => [h("a", { href: spawnLink(each) }, each), " "]),
    File: path,
  });
  return [
    heading({ id, title: "A note in memory" }, summary),
    pane(
      id,
      {},
      memo(`${words} ${text}`, () => showHit(prose(text), { words, snippet: "" })),
    ),
  ];
}
