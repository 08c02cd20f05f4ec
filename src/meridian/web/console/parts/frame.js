// What surrounds every view.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { LEGEND } from "../lib/keys.js";
import { link } from "../lib/route.js";
import { ask } from "./dialogs.js";
import { statusIcon } from "./widgets.js";

const page = document.documentElement;
page.dataset.theme = localStorage.getItem("theme") ?? "system";

const logo = () => h("img.logo", { src: "icon.svg", alt: "" });

/** `state` says how the server is doing. */
export function topBar(project, state, route, views) {
  const tab = (view, index) => {
    const keys = `${index + 1}${view === "search" ? " /" : ""}`;
    const name = view[0].toUpperCase() + view.slice(1);
    return h(
      "a",
      { href: link({ view }), "aria-current": view === route.view && "page", "aria-keyshortcuts": keys },
      name,
    );
  };
  return h(
    "header",
    h("span.brand", { title: project.root }, logo(), h("strong", "Meridian"), h("span.project", project.name)),
    h("nav.views", { "aria-label": "Views" }, views.map(tab)),
    h("span.pulse", state),
    tool("◐", "Light or dark", "l", switchTheme),
    tool("?", "Keys", "?", showLegend),
  );
}

export function pulse(overview) {
  const busy = ["running", "queued"].filter((status) => overview[status]);
  return busy.length ? busy.map((status) => h("span", statusIcon(status), `${overview[status]} ${status}`)) : "Idle";
}

function tool(symbol, name, key, onclick) {
  return h("button.plain.tool", { onclick, title: name, "aria-label": name, "aria-keyshortcuts": key }, symbol);
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  page.dataset.theme = page.dataset.theme === other ? "system" : other;
  localStorage.setItem("theme", page.dataset.theme);
}

function showLegend() {
  const line = ([keys, meaning]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", meaning),
  ];
  ask({ title: "Keys", body: h("dl.legend", LEGEND.map(line)) });
}

export function signIn() {
  const onsubmit = (event) => {
    event.preventDefault();
    api.setToken(event.target.elements.token.value);
  };
  return h(
    "form.sign-in",
    { onsubmit },
    h("h1.brand", logo(), "Meridian"),
    h(
      "p.quiet",
      "Enter the token that ",
      h("code", "meridian web"),
      " printed, or the value of ",
      h("code", "MERIDIAN_WEB_TOKEN"),
      ".",
    ),
    h("input", { name: "token", type: "password", autocomplete: "off", "aria-label": "Token", "data-focus": true }),
    h("button.primary", "Open the console"),
    api.hasToken() && h("p.complaint", { role: "alert" }, "That token is wrong, or is from an earlier run."),
  );
}
