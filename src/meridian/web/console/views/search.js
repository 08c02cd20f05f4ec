// Search reports, transcripts, code and memory.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, spawnLink, withQuery } from "../lib/route.js";
import { choices, empty, problem } from "../parts/widgets.js";

const SOURCES = {
  reports: (each) => ({ name: each.spawn_id, href: spawnLink(each.spawn_id, "report"), text: each.snippet }),
  transcripts: (each) => ({
    name: each.spawn_id,
    href: spawnLink(each.spawn_id, "transcript"),
    note: each.role,
    text: each.snippet,
  }),
  code: (each) => ({ name: `${each.path}:${each.start_line}-${each.end_line}`, note: each.symbol, text: each.snippet }),
  memory: (each) => ({ name: each.id, note: each.kind, href: each.spawn_id && spawnLink(each.spawn_id), text: each.text }),
};

// A first search may have an index to build, so it runs aside and the page says so meanwhile.
let latest = {};

const sourceOf = ({ query }) => (Object.hasOwn(SOURCES, query.in) ? query.in : "reports");

export async function load(route) {
  if (latest.hash !== route.hash) {
    const search = (latest = { hash: route.hash });
    if (route.query.q) run(search, sourceOf(route), route.query.q);
  }
  return latest;
}

async function run(search, source, query) {
  search.answer = await api.get(`search/${source}`, { query, limit: 40 }).catch((error) => error);
  api.changed();
}

export function draw({ answer }, route) {
  const { q = "" } = route.query;
  const onsubmit = (event) => {
    event.preventDefault();
    const words = event.target.elements.q.value.trim();
    latest = {};
    if (/^[pmc]\d+$/.test(words)) go({ view: { p: "spawns", m: "missions", c: "chat" }[words[0]], id: words });
    else go({ ...route, query: { ...route.query, q: words } });
    api.changed();
  };
  const box = h("input", {
    key: q,
    name: "q",
    type: "search",
    value: q,
    placeholder: 'Words, "a phrase", or an id such as p42',
    autocomplete: "off",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    "data-focus": true,
  });
  const sources = Object.keys(SOURCES).map((name) => ({
    label: name[0].toUpperCase() + name.slice(1),
    href: withQuery(route, { in: name }),
    current: name === sourceOf(route),
  }));
  const form = h("form.search-form", { role: "search", onsubmit }, box, choices("Source", sources));
  return h("section.search", form, h("div.scroll", h("div.results", results(answer, sourceOf(route), q))));
}

function results(answer, source, query) {
  if (!query) return empty("Search this project", "What agents reported, said and remembered, and the code itself.");
  if (!answer) return h("p.quiet", "Searching…");
  if (answer instanceof Error) return problem(answer);
  if (!answer.results.length) return empty("Nothing matches", "Try other words, or another source.");
  const corrections = Object.entries(answer.corrections ?? {});
  const words = [...(query.match(/[\p{L}\p{N}]{2,}/gu) ?? []), ...corrections.flatMap(([, meant]) => meant)];
  const one = ({ name, href, note, text }) =>
    h(
      "a.result",
      { href, class: source, tabindex: 0, "data-row": true },
      h("span", h("span.id", name), note && h("span.quiet", ` ${note}`)),
      h("span.snippet", marked(text, words)),
    );
  return [
    corrections.map(([typo, meant]) => h("p.quiet", `Read “${typo}” as ${meant.join(" or ")}.`)),
    answer.results.map(SOURCES[source]).map(one),
  ];
}

function marked(text, words) {
  if (!words.length) return text;
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[^\p{L}\p{N}]/gu, ".")).join("|")})`, "giu");
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", part) : part));
}
