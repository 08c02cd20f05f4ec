// What a person can do with finished work. Each request carries the stamp of the diff that is on the screen.
//
// A `subject` is a spawn or a mission: `{collection, id, branch, preview, succeeded, needsSync, pull, grade, cautions}`.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, revealed } from "../lib/format.js";
import { openSpawn } from "../lib/route.js";
import * as comments from "./comments.js";
import { ask, attempt, dollarsField, field, numberField, tick, toast } from "./dialogs.js";
import { noteOf } from "./diff.js";
import { reload, size } from "./preview.js";
import { button, gradePill, pullLink } from "./widgets.js";

/** The pull request of a spawn or of a mission's conductor, if its work has one. */
export function pullOf({ pull_url, earlier_pull_url, dealt_with }) {
  const url = pull_url ?? earlier_pull_url;
  return url && { url, isPushed: Boolean(pull_url), isMerged: dealt_with === "merged" };
}

export function decisions(subject) {
  const { preview, succeeded, pull } = subject;
  const discard = button("Discard", () => askToDiscard(subject), { hint: "Throw this work away" });
  if (preview.state === "empty") return discard;
  if (preview.state !== "open") return null;
  if (pull?.isMerged) return h("span.quiet", "Merged on the forge. ", h("code", "git pull"), ` brings it into your ${preview.target}.`);
  const sync = (kind) => button("Sync", () => askToSync(subject), { kind, hint: "Bring this work up to date with your branch" });
  if (pull) return [discard, sync(), ...pullDecisions(subject)];
  const needsSync = subject.needsSync || preview.conflicts.length > 0;
  return [
    discard,
    sync(needsSync && "primary"),
    button("Pull request", () => askToPush(subject)),
    button("Merge", () => askToMerge(subject), { key: "m", kind: succeeded && !needsSync && "primary" }),
  ];
}

/** Work that has a pull request is merged there, since a merge here would leave that and its issue open. */
function pullDecisions(subject) {
  const { succeeded, pull } = subject;
  return [
    button("Mend", () => askToMend(subject), { hint: "Have the agent see to failed CI, review comments and conflicts" }),
    button("Update pull request", () => askToPush(subject), { kind: succeeded && !pull.isPushed && "primary" }),
    button("Merge pull request", () => askToMergePull(subject), { key: "m", kind: succeeded && pull.isPushed && "primary" }),
  ];
}

export function dismissButton(id) {
  const dismiss = async () => {
    await api.post(`inbox/${id}/dismiss`);
    return `Took ${id} off the inbox. Its work is kept.`;
  };
  return button("Dismiss", () => attempt(dismiss), { steady: true, kind: "aside", hint: "Take it off the inbox, and keep its work" });
}

/** Whatever comes of it, the page then shows the work as it is. A dialog that is open keeps its own stamp. */
function decide(path, { preview }, body) {
  return api.post(path, { ...body, seen: preview.seen }).finally(reload);
}

function whatItIs({ id, branch, preview, succeeded, grade, cautions }) {
  const unsent = comments.on(branch).length;
  return [
    h("p", size(preview), " ", gradePill(grade)),
    h(
      "ul.paths",
      preview.files.map((file) => h("li", revealed(file.path), " ", h("span.quiet", noteOf(file)))),
    ),
    !succeeded && h("p.complaint", `${id} did not succeed, so its work may be unfinished.`),
    unsent > 0 && h("p.waiting.toned", `You have not sent ${count(unsent, "comment")} on this diff.`),
    cautions,
  ];
}

function askToMerge(subject) {
  const { collection, id, branch, preview } = subject;
  const check = (command, at) => tick(h("code", command), { name: `check ${at}`, checked: true, "data-fresh": true });
  const checks = preview.checks.length
    ? h(
        "div.field",
        h("span", "These must pass on the merged result. One that you untick is recorded as skipped."),
        preview.checks.map(check),
      )
    : h("p.quiet", "It has no checks of its own.");
  const options = h(
    "details",
    h("summary.quiet", "Options"),
    field("One more check", h("input.mono", { name: "checks" })),
    field("The commit's message", h("textarea", { name: "message", rows: 2 })),
    tick("Make one commit of it", { name: "squash" }),
  );
  ask({
    title: `Merge ${id} into ${preview.target}?`,
    body: [
      h("p", h("code", branch), " goes into ", h("code", preview.target), "."),
      whatItIs(subject),
      checks,
      options,
    ],
    verb: `Merge ${id}`,
    draft: `merge ${id}`,
    async act(values) {
      const skip_checks = preview.checks.filter((_, at) => !(`check ${at}` in values));
      const body = { checks: values.checks, message: values.message, squash: "squash" in values, skip_checks };
      return merged(id, await decide(`${collection}/${id}/merge`, subject, body).catch(withOwnAdvice));
    },
  });
}

function askToMergePull(subject) {
  const { id, pull, preview } = subject;
  const mergeHere = (event) => {
    event.target.closest("dialog").close();
    askToMerge(subject);
  };
  ask({
    title: `Merge the pull request of ${id}?`,
    body: [
      h("p", "The forge merges ", pullLink(pull.url), ", if no CI has failed and the checks pass on the merged result."),
      !pull.isPushed && h("p.complaint", `The pull request lacks the work of ${id}. Choose “Update pull request” first.`),
      whatItIs(subject),
      tick("Make one commit of it", { name: "squash" }),
      h("p", button(`Merge into your own ${preview.target} instead`, mergeHere, { kind: "link" })),
    ],
    verb: `Merge ${id}`,
    async act(values) {
      const { status, number, base } = await decide(`pulls/${id}/merge`, subject, { squash: "squash" in values });
      return status === "merged" ? `Merged pull request #${number} into ${base}.` : `Pull request #${number} is merged already.`;
    },
  });
}

function withOwnAdvice(error) {
  if (error.body?.status === "checks_failed") {
    error.quotesOutput = true;
    const others = error.body.checked_with;
    error.nextStep = "Sync gives the failure to an agent. If a check fails without this work too, untick it.";
    if (others.length) error.nextStep += ` The checks also saw your uncommitted files: ${others.join(", ")}.`;
  }
  throw error;
}

function merged(id, result) {
  const { status, target, commit, checks } = result;
  if (status !== "merged") return `Nothing to merge: ${target} already has the work of ${id}.`;
  const remarks = {
    "Merged without these checks": result.skipped_checks.map((command) => `\`${command}\``),
    "The checks also saw your uncommitted files": result.checked_with,
    "Its edits to your uncommitted files are left uncommitted": result.left_uncommitted,
    "Merged without these tasks": result.missing ?? [],
  };
  for (const [label, names] of Object.entries(remarks))
    if (names.length) toast(`${label}: ${names.join(", ")}.`, null, "waiting");
  if (result.left_uncommitted.length) toast("`git show refs/meridian/uncommitted:PATH` has your earlier version of each such file.", null, "waiting");
  const checked = checks.length ? `${count(checks.length, "check")} passed on the result` : "no check was run";
  return `Merged ${id} into ${target}${commit ? ` as ${commit.slice(0, 10)}` : ""}; ${checked}.`;
}

function askToSync(subject) {
  const { collection, id, preview } = subject;
  ask({
    title: `Bring ${id} up to date with ${preview.target}?`,
    body: h(
      "p",
      "The work moves onto your branch as it is now, and its checks run. An agent runs only if there is a conflict or a failed check to mend.",
    ),
    verb: `Sync ${id}`,
    async act() {
      const { spawn_id } = await decide(`${collection}/${id}/sync`, subject);
      if (spawn_id) openSpawn(spawn_id);
      return `Bringing ${id} up to date${spawn_id ? `, as ${spawn_id}` : ""}.`;
    },
  });
}

function askToPush(subject) {
  const { id, pull } = subject;
  const title = field("Title", h("input", { name: "title", placeholder: pull ? "As it is" : "From the work" }));
  const base = !pull && field("Into the branch", h("input.mono", { name: "base", placeholder: "The default one" }));
  ask({
    title: `${pull ? "Update the" : "Open a"} pull request for ${id}?`,
    body: [
      h("p", "The work is checked, and pushed to your remote."),
      whatItIs(subject),
      h("div.pair", title, base),
      tick("As a draft", { name: "draft" }),
    ],
    verb: `Push ${id}`,
    draft: `pull ${id}`,
    async act(values) {
      const { status, number, draft, checks } = await decide(`pulls/${id}/open`, subject, {
        ...values,
        draft: "draft" in values,
      });
      for (const { command } of checks.filter((each) => !each.passed))
        toast(`\`${command}\` failed on what was pushed.`, null, "waiting");
      return `${status === "opened" ? "Opened" : "Updated"} pull request #${number}${draft ? ", as a draft" : ""}.`;
    },
  });
}

function askToMend({ id }) {
  const usual = { placeholder: "The default" };
  ask({
    title: `Mend the pull request of ${id}?`,
    body: [
      h("p", "Its failed CI, review comments and conflicts go to the agent, and the mends are pushed. This is one round, and can take minutes."),
      h("div.pair", numberField("Most rounds", "max_rounds", usual), dollarsField(usual)),
      h("p.quiet", "The limits include earlier rounds. A limit in USD also includes the first work."),
    ],
    verb: `Mend ${id}`,
    draft: `mend ${id}`,
    async act(limits) {
      const result = await api.post(`pulls/${id}/follow`, limits);
      const { number, state, rounds } = result;
      const detail = result.detail.replace(/\.$/, "");
      // The dialog stays, since a higher limit may be all that it needs.
      if (state === "stopped") throw new Error(`Pull request #${number}: ${detail}.`);
      const soFar = rounds ? `${count(rounds, "round")} of mending so far` : "nothing needed mending";
      return `Pull request #${number}: ${state}; ${detail || soFar}.`;
    },
  });
}

function askToDiscard(subject) {
  const { collection, id, branch } = subject;
  const worktrees = collection === "missions" ? "the worktrees of its tasks" : "its worktree";
  ask({
    title: `Discard the work of ${id}?`,
    body: [
      h("p", "This removes ", h("code", branch), ` and ${worktrees}. The diff can still be read.`),
      subject.pull && h("p", "This does not close its pull request. To give the work up, close that on the forge."),
      whatItIs({ ...subject, succeeded: true }),
    ],
    verb: `Discard ${id}`,
    danger: true,
    async act() {
      await decide(`${collection}/${id}/discard`, subject);
      return `Discarded the work of ${id}.`;
    },
  });
}
