import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { revealed } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { attempt } from "./dialogs.js";
import { button, statusIcon } from "./widgets.js";

/** Every argument is shown whole, since this is what the person agrees to. */
export function approvalCard({ spawn_id, approval_id, tool, input }) {
  const answer = (allow) => () => attempt(() => api.post(`spawns/${spawn_id}/approvals`, { approval_id, allow }));
  const asker = h("a.id", { href: spawnLink(spawn_id) }, spawn_id);
  return h(
    "div.approval",
    { key: `${spawn_id} ${approval_id}`, role: "group", "aria-label": "Approval", "aria-keyshortcuts": "a", tabindex: -1 },
    h("div.approval-who", statusIcon("waiting"), asker, "asks to use", h("strong", tool)),
    h("div.actions", button("Allow", answer(true), { kind: "primary" }), button("Deny", answer(false))),
    h("pre", Object.entries(input ?? {}).map(argument)),
  );
}

function argument([name, value]) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return h("div", h("span.quiet", `${revealed(name)}${text.includes("\n") ? "\n" : " "}`), revealed(text));
}

export function approvalsBanner(approvals) {
  return h("aside.approvals", { "aria-live": "polite", "aria-label": "Approvals" }, approvals.map(approvalCard));
}
