// The tool calls that wait for a person. They stand above every view, in the order in which they appeared.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, revealed } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { attempt } from "./dialogs.js";
import { button, statusIcon } from "./widgets.js";

let order = [];

export function approvalsBanner(approvals) {
  const waiting = new Map(approvals.map((each) => [each.seen, each]));
  order = [...new Set([...order, ...waiting.keys()])].filter((seen) => waiting.has(seen));
  const cards = order.map((seen, at) =>
    card(waiting.get(seen), order.length > 1 && `${at + 1} of ${order.length}`, at === 0),
  );
  return h("aside.approvals", { "aria-live": "polite", "aria-label": "Approvals" }, cards);
}

/** Every argument is shown whole, since this is what the person agrees to. */
function card({ spawn_id, approval_id, seen, tool, input }, position, isFirst) {
  const answer = (allow) => () => attempt(() => api.post(`spawns/${spawn_id}/approvals`, { approval_id, allow, seen }));
  const asker = h("a.id", { href: spawnLink(spawn_id) }, spawn_id);
  return h(
    "div.approval",
    { key: seen, role: "group", "aria-label": "Approval", "aria-keyshortcuts": isFirst && "a", tabindex: -1 },
    h(
      "div.approval-who",
      statusIcon("waiting"),
      asker,
      "asks to use",
      h("strong", tool),
      h("span.quiet.position", position),
    ),
    h("pre", Object.entries(input ?? {}).map(argument)),
    h(
      "div.actions",
      button("Allow", answer(true), { kind: "primary", steady: true }),
      button("Deny", answer(false), { steady: true }),
    ),
  );
}

function argument([name, value]) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  // The box scrolls, so the count tells of lines that are out of sight.
  const length = text.includes("\n") ? `, ${count(text.trimEnd().split("\n").length, "line")}\n` : " ";
  return h("div", h("span.quiet", revealed(name), length), revealed(text));
}
