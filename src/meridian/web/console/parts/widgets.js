import { h } from "../lib/dom.js";
import { count, withoutColours } from "../lib/format.js";
import { link, withQuery } from "../lib/route.js";
import { advice } from "./advice.js";

const LONG_TEXT = 20000;

// Each status has a shape as well as a colour. The ring around it is drawn by the style sheet.
const SHAPES = {
  succeeded: "M4.6 8.3l2.3 2.3 4.5-4.9",
  failed: "M5.4 5.4l5.2 5.2m0-5.2l-5.2 5.2",
  cancelled: "M4.5 11.5l7-7",
  skipped: "M5 8h6",
  waiting: "M8 4.4v4.2m0 2.8v.1",
  blocked: "M6 6.2a2 2 0 1 1 3 1.7c-.7.4-1 .7-1 1.3m0 2.5v.1",
};

export function statusIcon(status) {
  const shape = h("svg", { viewBox: "0 0 16 16" }, h("path", { d: SHAPES[status] }));
  return h("span.status-icon", { class: status, role: "img", "aria-label": status, title: status }, shape);
}

export const gradePill = (grade) => (grade ? h("span.pill", { class: grade }, grade) : null);

/** `steady` is for a button that acts without asking; see steady.js. `label` is what a screen reader says. */
export function button(text, onclick, { key, kind, steady, label, hint } = {}) {
  const shortcut = key && h("kbd", { "aria-hidden": true }, key);
  const properties = { key: text, type: "button", class: kind, onclick, title: hint, "data-steady": steady };
  return h("button", { ...properties, "aria-label": label, "aria-keyshortcuts": key }, text, shortcut);
}

/** Links of which one is chosen. Each choice is `{label, href, current}`. */
export function choices(name, items) {
  const one = ({ label, href, onclick, current }) => h("a", { href, onclick, "aria-current": current }, label);
  return h("nav.choices", { "aria-label": name }, items.map(one));
}

/** Labelled values. Those that are empty are left out. */
export function facts(values) {
  const shown = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.facts",
    shown.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))),
  );
}

export const empty = (title, hint, ...more) => h("div.empty", h("h2", title), hint && h("p", advice(hint)), more);

export const problem = (error) => empty(advice(error.message), error.nextStep);

export const callout = (kind, title, ...body) => h("div.callout", { class: kind }, h("strong", title), body);

export const showMore = (route, limit) => h("a.more", { href: withQuery(route, { limit }), rel: "next" }, "Show more");

export function keyHints() {
  const hint = (key, meaning) => h("span", h("kbd", key), meaning);
  return h("p.hints", hint("j", "next"), hint("n", "new"), hint("/", "search"), hint("?", "all keys"));
}

/** The address comes from a forge, by way of a record that an agent can write, so only a web address is a link. */
export function pullLink(url) {
  if (!/^https?:\/\//.test(url ?? "")) return url;
  return h("a", { href: url, target: "_blank", rel: "noreferrer" }, url.replace(/^https?:\/\//, ""));
}

/** A program's output. The middle of a very long one is folded away. */
export function longText(text, limit = LONG_TEXT) {
  const plain = withoutColours(text);
  if (plain.length <= limit) return plain;
  const middle = h(
    "details.folded",
    h("summary", `${count(plain.length - limit, "character")} more`),
    plain.slice(limit / 2, -limit / 2),
  );
  return [plain.slice(0, limit / 2), middle, plain.slice(-limit / 2)];
}

/** The part of a page that scrolls. With `follow` it stays at its end, unless the reader scrolls up. */
export function pane(place, { follow }, ...content) {
  return h("div.scroll.pane", { key: place, tabindex: 0, "data-place": place, "data-follow": follow }, content);
}

/** `all` has a `label` for each tab. A tab's key is its name's first letter, unless it has a `key`. */
export function tabs(all, chosen, badges, route) {
  const one = ([tab, { label, key = tab[0] }]) => {
    const badge = [badges[tab]].flat().filter(Boolean);
    const properties = { href: link({ ...route, tab }), "aria-current": tab === chosen, "aria-keyshortcuts": key };
    return h("a", properties, label, badge.length > 0 && h("span.badge", badge));
  };
  return h("nav.tabs", { "aria-label": "Parts" }, Object.entries(all).map(one));
}

/** A list beside the item that is chosen in it. A narrow window shows one or the other. `place` names the list's page. */
export function split(route, { name, place = "", tools, rows, detail }) {
  const back = h("a.back", { href: link({ ...route, id: null }), "aria-keyshortcuts": "Escape" }, `← ${name}`);
  return [
    h(
      "section.list",
      { key: "list", "aria-label": name },
      h("div.toolbar", tools),
      h("div.scroll", { "data-place": `${name} ${place}` }, rows),
    ),
    h("section.detail", { key: `detail ${route.id}` }, route.id && back, detail),
  ];
}

export function row(route, id, { status, title, under, side, depth = 0 }) {
  const href = link({ ...route, id });
  return h(
    "a.row",
    { key: id, href, "data-row": "opens", "aria-current": id === route.id, style: { "--depth": Math.min(depth, 6) } },
    statusIcon(status),
    h("span.row-main", h("span.row-title", h("span.id", id), " ", title), h("span.row-under", under)),
    h(
      "span.row-side",
      side.map((each) => h("span", each || "\u00a0")),
    ),
  );
}

export function heading({ id, title, status, marks, actions }, ...more) {
  const name = h("h1", { title: typeof title === "string" && title }, id && h("span.id", id), " ", title);
  const pill = status && h("span.pill", { class: status }, status);
  // On a phone, the heading's facts show only while this is open.
  const about = h("details.about", h("summary", "Details"));
  return h("div.heading", about, h("div.heading-line", name, pill, marks, h("div.actions", actions)), more);
}
