// What a person must not miss about a spawn or a mission. It comes from the results that the CLI prints its own from.

import { h } from "../lib/dom.js";
import { count, isActive, when, withoutColours } from "../lib/format.js";
import { advice, withLinks } from "./advice.js";
import { callout } from "./widgets.js";

// The failures whose detail is what another program said, where a flag is not one of ours.
const QUOTE_OUTPUT = ["checks", "harness_error", "review"];

/** A callout with a line for each item, or nothing if there is no item. */
function listed(title, items, draw = (item) => item) {
  return (
    items.length > 0 &&
    callout(
      "waiting",
      title,
      h(
        "div.items",
        items.map((item) => h("p", draw(item))),
      ),
    )
  );
}

/** Why a spawn stopped short. */
export function outcome(spawn) {
  const { status, failure_reason, failure_detail, question } = spawn;
  if (question)
    return callout(
      "waiting",
      spawn.dealt_with === "answered" ? "It asked, and was answered" : "Blocked on a question",
      h("p", question),
    );
  if (spawn.resumes_at) return callout("waiting", `Waiting for a quota until ${when(spawn.resumes_at)}`);
  if (status !== "failed" && !failure_detail) return null;
  const title =
    status === "failed" ? `Failed: ${(failure_reason ?? "no reason is recorded").replaceAll("_", " ")}` : "Stopped";
  return callout("failed", title, failure_detail && failure(spawn));
}

/** What stopped a mission, unless that is only the failures and questions of its tasks. */
export function missionOutcome(mission) {
  const { status, stopped_early, failure_reason, failure_detail, tasks } = mission;
  if (status !== "failed" || !failure_detail || ["cancelled", "blocked"].includes(failure_reason)) return null;
  if (!stopped_early && tasks.some((task) => task.status === "failed")) return null;
  return callout("failed", `Stopped: ${failure_reason.replaceAll("_", " ")}`, failure(mission));
}

function failure({ failure_reason, failure_detail }) {
  const text = withoutColours(failure_detail);
  return h("p", QUOTE_OUTPUT.includes(failure_reason) ? withLinks(text) : advice(text));
}

export function ofSpawn(spawn, preview) {
  const hasWork = preview?.files?.length > 0 || spawn.changed_files.length > 0;
  const changedNothing = spawn.changes_known && !spawn.changed_files.length && spawn.sandbox !== "read-only";
  const remarks = [
    changedNothing &&
      spawn.kind === "child" &&
      !isActive(spawn) &&
      !spawn.question &&
      (hasWork ? "This spawn itself changed no file." : "No file changed."),
    spawn.shared_checkout && hasWork && "It worked in a shared checkout, so its change may include others' edits.",
    spawn.needs_sync &&
      preview?.state === "open" &&
      "Its checks failed on the merged result. Sync gives that to its agent.",
    spawn.examiner?.problem && `The examiner did not judge the change: ${spawn.examiner.problem}`,
  ];
  return [
    ofPreview(preview, [...remarks.filter(Boolean), ...spawn.warnings]),
    // A proof has judged these changes, and says so itself if one weakens a test.
    listed("Tests changed or deleted", spawn.proof ? [] : spawn.tests_touched),
    listed("Not on the branch, since it is ignored by git or in a submodule", spawn.not_on_branch),
    listed("Merged without these checks", spawn.skipped_checks),
    listed("Denied", spawn.denials),
  ]
    .flat()
    .filter(Boolean);
}

/** The tasks that a mission has ended without. */
export function missingTasks(mission) {
  const missing = mission.tasks.filter((task) => task.status !== "succeeded").map((task) => task.id);
  if (isActive(mission) || !missing.length) return null;
  return listed(`This work lacks ${count(missing.length, "task")}`, [missing.join(", ")]);
}

export function ofMission({ tasks, regressed }, preview) {
  const merged = tasks.filter((task) => task.status === "succeeded");
  const named = (title, chosen) => listed(title, chosen.length ? [chosen.map((task) => task.id).join(", ")] : []);
  const paths = (key, chosen) => chosen.flatMap((task) => task[key].map((path) => `${path} (${task.id})`));
  return [
    ofPreview(preview, []),
    listed(
      "Regressed",
      regressed,
      ({ task, by }) => `${by ?? "A commit that no task made"} broke the checks of ${task}`,
    ),
    named(
      "Weakened tests",
      merged.filter((task) => task.grade === "weakened"),
    ),
    named(
      "Unproven",
      merged.filter((task) => task.grade === "unproven"),
    ),
    named(
      "No file changed",
      tasks.filter((task) => task.changed_nothing),
    ),
    listed(
      "Tests changed or deleted",
      paths(
        "tests_touched",
        tasks.filter((task) => !task.grade),
      ),
    ),
    listed("Left in a worktree, since it is ignored by git or in a submodule", paths("not_on_branch", tasks)),
  ]
    .flat()
    .filter(Boolean);
}

function ofPreview(preview, warnings) {
  return [
    listed(`It conflicts with ${preview?.target}, or with your uncommitted files`, preview?.conflicts ?? []),
    listed("Warnings", [...new Set([...warnings, ...(preview?.warnings ?? [])])], advice),
  ];
}
