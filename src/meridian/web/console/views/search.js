// Search reports, transcripts, code and memory. The source of the hit that is chosen stands beside the list.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { dotted } from "../lib/format.js";
import { marked, wordsOf } from "../lib/marks.js";
import { go, link } from "../lib/route.js";
import { choices, empty, problem, showMore, split } from "../parts/widgets.js";
import * as source from "./source.js";
import * as spawn from "./spawn.js";

const PAGE = 40;
// For each source: how a result is listed, and the `id`, `tab` and `at` of the address that shows it.
const SOURCES = {
  reports: (each) => ({ name: each.spawn_id, text: each.snippet, id: each.spawn_id, tab: "report", at: each.spawn_id }),
  transcripts: (each) => ({
    name: each.spawn_id, note: each.role, text: each.snippet,
    id: each.spawn_id, tab: "transcript", at: `${each.spawn_id}:${each.segment}:${each.message_index}`,
  }),
  code: (each) => {
    const at = `${each.path}:${each.start_line}-${each.end_line}`;
    return { name: at, note: each.symbol, text: each.snippet, id: "file", at };
  },
  memory: (each) => ({
    name: each.id,
    note: dotted(each.kind, each.archived && "archived"),
    text: each.text.slice(0, 400),
    id: "note",
    at: each.id,
  }),
};

// A first search may have an index to build, so it runs aside and the page says so meanwhile.
let latest = {};

addEventListener("hashchange", () => {
  if (!location.hash.startsWith("#/search")) latest = {};
});

const sourceOf = ({ query }) => (Object.hasOwn(SOURCES, query.in) ? query.in : "reports");
const limitOf = ({ query }) => Number(query.limit) || PAGE;

export async function load(route) {
  const { id, query } = route;
  const wanted = `${sourceOf(route)} ${query.q}`;
  if (latest.wanted !== wanted || latest.limit !== limitOf(route)) {
    // The hits so far stay on the screen while more are fetched.
    latest = { wanted, limit: limitOf(route), answer: latest.wanted === wanted ? latest.answer : null };
    if (query.q) run(latest, sourceOf(route), query.q);
  }
  const chosen = id === "file" ? source.loadFile(query.at ?? "") : id && id !== "note" && spawn.load(route);
  return { chosen: await Promise.resolve(chosen).catch((error) => error), answer: latest.answer };
}

async function run(search, source, query) {
  // One more than is shown tells whether there are more.
  search.answer = await api.get(`search/${source}`, { query, limit: search.limit + 1 }).catch((error) => error);
  api.redraw();
}

export function draw({ answer, chosen }, route, overview) {
  const meant = Object.values(answer?.corrections ?? {}).flat();
  const words = wordsOf([route.query.q, ...meant].join(" "));
  const hits = (answer?.results ?? []).map((result) => ({ ...SOURCES[sourceOf(route)](result), result }));
  const found = hits.find((each) => each.at === route.query.at);
  return split(route, {
    name: "Results",
    place: latest.wanted,
    tools: form(route),
    rows: results(answer, hits, words, route),
    detail: detail(chosen, found, words, route, overview),
  });
}

function detail(chosen, found, words, route, overview) {
  if (chosen instanceof Error) return problem(chosen);
  if (route.id === "file") return source.file(chosen);
  if (route.id === "note" && found) return source.note(found.result, words);
  if (!chosen) return empty("Search this project", "What agents reported, said and remembered, and the code itself.");
  const hit = found?.tab === route.tab && found ? { ...found.result, words } : undefined;
  return spawn.draw(chosen, route, overview, { hit });
}

function form(route) {
  const { q = "" } = route.query;
  const draft = `search ${q}`;
  const search = (name) => (event) => {
    event.preventDefault();
    const words = drafts.fieldOf(draft).value.trim();
    drafts.remove(draft);
    latest = {};
    if (/^[pmc]\d+$/.test(words)) go({ view: { p: "spawns", m: "missions", c: "chat" }[words[0]], id: words });
    else go({ view: "search", query: { q: words, in: name } });
    api.redraw();
  };
  const box = h("input", {
    key: q,
    type: "search",
    value: drafts.read(draft) ?? q,
    placeholder: 'Words, "a phrase", or an id such as p42',
    autocomplete: "off",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    "data-draft": draft,
    "data-focus": !route.id,
  });
  const sources = Object.keys(SOURCES).map((name) => ({
    label: name[0].toUpperCase() + name.slice(1),
    href: link({ view: "search", query: { q, in: name } }),
    onclick: search(name),
    current: name === sourceOf(route),
  }));
  return h("form.search-form", { role: "search", onsubmit: search(sourceOf(route)) }, box, choices("Source", sources));
}

function results(answer, hits, words, route) {
  if (!route.query.q) return null;
  if (!answer) return h("p.quiet.total", "Searching…");
  if (answer instanceof Error) return problem(answer);
  const one = ({ name, note, text, id, tab, at }) =>
    h(
      "a.result",
      {
        key: at,
        href: link({ ...route, id, tab, query: { ...route.query, at } }),
        class: sourceOf(route),
        "data-row": "opens",
        "aria-current": at === route.query.at,
      },
      h("span", h("span.id", name), note && h("span.quiet", ` ${note}`)),
      h("span.snippet", marked(text, words)),
    );
  return [
    Object.entries(answer.corrections ?? {}).map(([typo, meant]) =>
      h("p.quiet.total", `Read “${typo}” as ${meant.join(" or ")}.`),
    ),
    hits.length
      ? hits.slice(0, limitOf(route)).map(one)
      : empty("Nothing matches", "Try other words, or another source."),
    hits.length > limitOf(route) && showMore(route, limitOf(route) + PAGE),
    answer.may_miss_edits && h("p.quiet.total", "An old report that was just edited by hand may be missed."),
  ];
}
