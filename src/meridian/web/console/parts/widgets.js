import { h } from "../lib/dom.js";
import { link } from "../lib/route.js";
import { inline } from "./prose.js";

// Each status has a shape as well as a colour. The ring around it is drawn by the style sheet.
const SHAPES = {
  succeeded: "M4.6 8.3l2.3 2.3 4.5-4.9",
  failed: "M5.4 5.4l5.2 5.2m0-5.2l-5.2 5.2",
  cancelled: "M4.5 11.5l7-7",
  skipped: "M5 8h6",
  waiting: "M8 4.4v4.2m0 2.8v.1",
};

export function statusIcon(status) {
  const shape = h("svg", { viewBox: "0 0 16 16" }, h("path", { d: SHAPES[status] }));
  return h("span.status-icon", { class: status, role: "img", "aria-label": status, title: status }, shape);
}

export function button(label, onclick, { key, kind } = {}) {
  const hint = key && h("kbd", { "aria-hidden": true }, key);
  return h("button", { key: label, type: "button", class: kind, onclick, "aria-keyshortcuts": key }, label, hint);
}

/** Links of which one is chosen. Each choice is `{label, href, current}`. */
export function choices(name, items) {
  const one = ({ label, href, current }) => h("a", { href, "aria-current": current }, label);
  return h("nav.choices", { "aria-label": name }, items.map(one));
}

/** Labelled values. Those that are empty are left out. */
export function facts(values) {
  const shown = Object.entries(values).filter(([, value]) => value);
  return h("dl.facts", shown.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))));
}

export const empty = (title, hint, ...more) => h("div.empty", h("h2", title), hint && h("p", inline(hint)), more);

export const problem = (error) => empty(error.message, error.nextStep);

/** A list beside the item that is chosen in it. A narrow window shows one or the other. */
export function split(route, { name, tools, rows, detail }) {
  const back = h("a.back", { href: link({ ...route, id: null }), "aria-keyshortcuts": "Escape" }, `← ${name}`);
  return [
    h("section.list", { key: "list", "aria-label": name }, h("div.toolbar", tools), h("div.scroll", rows)),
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
    h("span.row-side", side.map((each) => h("span", each || "\u00a0"))),
  );
}

export function heading({ id, title, status, actions }, ...more) {
  const name = h("h1", h("span.id", id), " ", title);
  const pill = h("span.pill", { class: status }, status);
  return h("div.heading", h("div.heading-line", name, pill, h("div.actions", actions)), more);
}
