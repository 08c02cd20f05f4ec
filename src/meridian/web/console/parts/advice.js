// Meridian's own messages. They name commands, and here each command is a link to the page that does the same.

import { h } from "../lib/dom.js";
import { link } from "../lib/route.js";

// By the command's verb: what the link says before the id, and the tab that it opens.
const VERBS = new Map(
  Object.entries({
    "--continue": ["Continue"],
    answer: ["Answer"],
    cancel: ["Cancel"],
    checks: ["The check output of", "checks"],
    diff: ["The diff of", "diff"],
    discard: ["Discard"],
    edit: ["Edit the tasks of", "tasks"],
    log: ["The transcript of", "transcript"],
    merge: ["Merge", "diff"],
    open: ["Open a pull request for", "diff"],
    resume: ["Resume"],
    send: ["Steer"],
    show: ["The page of"],
    sync: ["Sync"],
    wait: ["Wait for"],
  }),
);
const PAGES = new Map([
  ["meridian spawn list", ["The list of spawns", "spawns"]],
  ["meridian spawn approvals", ["The approvals that wait, at the top of the inbox", "inbox"]],
  ["meridian mission list", ["The list of missions", "missions"]],
  ["meridian session list", ["The list of sessions", "chat"]],
]);

export function advice(text) {
  return text.split(/((?:\b(?:[Rr]un|[Uu]se|[Ss]ee) )?`[^`\n]+`)/).map((part, index) => {
    if (index % 2 === 0) return part;
    const [lead, code] = part.split("`");
    const where = code.startsWith("meridian ") && " (in a terminal)";
    return linkFor(code) ?? [lead, h("code", code), where];
  });
}

function linkFor(command) {
  const [page, view] = PAGES.get(command.replace(/ --.*/, "")) ?? [];
  if (page) return h("a", { href: link({ view }) }, page);
  const [, verb, id] = command.match(/^meridian (?:spawn |mission |pr )?(\S+) ([pm]\d+)(?: [^|]*)?$/) ?? [];
  if (!VERBS.has(verb)) return null;
  const [label, tab] = VERBS.get(verb);
  return h("a", { href: link({ view: id.startsWith("m") ? "missions" : "spawns", id, tab }) }, `${label} ${id}`);
}
