// Meridian's own messages. They are written for the command line, and here they lead to the controls that do the same.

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
    follow: ["Mend"],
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

// The flags that have a control, with its label.
const CONTROLS = new Map(
  Object.entries({
    "--base": "“Into the branch” under Pull request",
    "--check": "“A command that must pass”",
    "--continue": "the box at the bottom of a spawn's page",
    "--max-cost": "“Limit in USD”",
    "--max-rounds": "“Most rounds” under Mend",
    "--max-tokens": "“Limit in tokens”",
    "--skip-check": "unticking the check under Merge",
    "--worktree": "“Work in a worktree of its own” under New spawn",
  }),
);
// By verb, the flags that the linked page stands in for. A command with any other flag is left as it is.
const COVERED = new Map(Object.entries({ checks: ["--hidden"], follow: ["--once"], resume: ["--max-cost", "--max-tokens"] }));

const flagsIn = (text) => text.match(/(?<![\w-])--[a-z][a-z-]*[a-z]/g) ?? [];

/** The message with its links, and then a note on where to find each flag that it names outside a command. */
export function advice(text) {
  const flags = [...new Set(flagsIn(text.replace(/`(?!--)[^`\n]+`|`([^`\n]+)`/g, " $1 ")))];
  const one = (flag) => CONTROLS.has(flag) ? `Here, ${flag} is ${CONTROLS.get(flag)}.` : `${flag} is for the command line only.`;
  return [withLinks(text), flags.length > 0 && h("span.quiet.note", flags.map(one).join(" "))];
}

/** Each command becomes a link to the page that does the same, or is said to need a terminal. */
export function withLinks(text) {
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
  const [, verb, id, rest = ""] = command.match(/^meridian (?:spawn |mission |pr )?(\S+) ([pm]\d+)( [^|]*)?$/) ?? [];
  if (!VERBS.has(verb) || !flagsIn(rest).every((flag) => COVERED.get(verb)?.includes(flag))) return null;
  const [label, tab] = VERBS.get(verb);
  return h("a", { href: link({ view: id.startsWith("m") ? "missions" : "spawns", id, tab }) }, `${label} ${id}`);
}
