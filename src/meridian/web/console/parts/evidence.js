// What speaks for or against work: its proof, checks, examiner, review, race and attempts.

import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { spawnLink } from "../lib/route.js";
import { withLinks } from "./advice.js";
import { goToFile } from "./diff.js";
import { gradePill, statusIcon } from "./widgets.js";

const MEANINGS = {
  proven: "Something that failed on the old code passes on the new, and no existing test was disarmed.",
  unproven: "The checks would have passed without the change, or may not test it.",
  weakened: "The checks pass only because a test, or what runs it, was bent, skipped or removed.",
};
const SUPPORTING = ["fixed", "new_test", "new_name"];
// A task that was not graded has no grade.
const WEAKEST_FIRST = ["weakened", "unproven", undefined, "proven"];
const MOST_OPEN = 3;

const outcome = (passed) => (passed === null ? "skipped" : passed ? "succeeded" : "failed");
const line = (status, what, note) => h("li", statusIcon(status), h("span", what, note && h("span.quiet.note", note)));
const section = (title, items, lead) =>
  h("section", h("h2", title), lead && h("p.quiet", lead), h("ul.verdicts", items));
const toSpawn = (id) => id && h("a", { href: spawnLink(id) }, id);
const percent = (share) => `${Math.round(share * 100)}%`;

export function evidence(spawn) {
  return [
    proof(spawn),
    checks(spawn),
    spawn.examiner && examiner(spawn.examiner),
    review(spawn.review),
    spawn.race.length > 0 && section("Race", spawn.race.map(entrant)),
    spawn.attempts.length > 1 &&
      section(
        "Attempts",
        spawn.attempts.map((each) => line(each.status, dotted(each.model, each.failure_reason))),
      ),
  ];
}

/** `mission` is what the server says of a mission's evidence, and `preview` names the checks that a merge would run. */
export function missionEvidence(mission, preview) {
  const hasRun = (command) => mission.checks.some((each) => each.command === command);
  const toRun = preview.state === "open" ? preview.checks.filter((command) => !hasRun(command)) : [];
  const own = [...mission.checks.map(check), ...toRun.map((command) => line("queued", h("code", command), "Runs when you merge"))];
  const rank = (task) => WEAKEST_FIRST.indexOf(task.proof?.grade);
  const tasks = mission.tasks.toSorted((a, b) => rank(a) - rank(b));
  const byGrade = Map.groupBy(tasks, (task) => task.proof?.grade ?? "not graded");
  const counts = dotted(...[...byGrade].map(([grade, each]) => `${each.length} ${grade}`));
  return [
    section("The mission's checks", own, !own.length && "None has run."),
    section("Proof of each task", tasks.map((task, at) => ofTask(task, at < MOST_OPEN)), counts || "No task is merged yet."),
  ];
}

function ofTask(task, open) {
  const grade = task.proof?.grade;
  const summary = h("summary", h("span.task-id", task.id), " ", gradePill(grade) ?? h("span.quiet", "not graded"));
  const details = h(
    "div.evidence",
    grade && h("p.quiet", MEANINGS[grade]),
    h("ul.verdicts", task.proof && findings(task.proof), task.checks.map(check)),
    task.review && review(task.review),
    h("a", { href: spawnLink(task.spawn_id) }, `Open ${task.spawn_id}, with its own diff`),
  );
  return h("li", { key: task.id }, h("details", { open }, summary, details));
}

function proof({ proof }) {
  if (!proof) return section("Proof", [], "Not graded.");
  return section(["Proof ", gradePill(proof.grade)], findings(proof), MEANINGS[proof.grade]);
}

function findings(proof) {
  const one = ({ kind, path, detail }) => {
    const file = path && h("button.link", { onclick: () => goToFile(path) }, path);
    return line(
      SUPPORTING.includes(kind) ? "succeeded" : "waiting",
      [h("strong", kind.replaceAll("_", " ")), " ", file],
      detail && withLinks(detail),
    );
  };
  const gravestFirst = proof.findings.toSorted((a, b) => SUPPORTING.includes(a.kind) - SUPPORTING.includes(b.kind));
  return gravestFirst.map(one);
}

export function checks({ checks }) {
  return section("Checks", checks.map(check), !checks.length && "None has run.");
}

function check({ command, passed, hidden }) {
  return line(outcome(passed), h("code", command), hidden && "Hidden from the agent");
}

function examiner({ spawn_id, model, passed, failed, set_aside, problem }) {
  const counts = dotted(
    failed && `${failed} failed`,
    passed && `${passed} passed`,
    set_aside && `${set_aside} set aside`,
  );
  const status = failed ? "failed" : passed && !problem ? "succeeded" : "waiting";
  return section(
    "Examiner",
    line(status, problem ?? (counts || "Its tests were not run"), [toSpawn(spawn_id), ` ${model}`]),
  );
}

function review(given) {
  if (!given) return section("Review", [], "Not reviewed.");
  const { passed, score, threshold, criteria = [], blocking = [], findings } = given;
  const verdict = typeof score === "number" ? `${passed ? "passed" : "failed"}, ${percent(score)}` : "no verdict";
  const items = [
    blocking.map((text) => line("failed", h("strong", "Blocking"), text)),
    criteria.map((each) => line(outcome(each.passed), each.name.replaceAll("_", " "), each.evidence)),
    findings && !criteria.length && line(outcome(Boolean(passed)), findings),
  ];
  const lead = [
    toSpawn(given.reviewer_spawn),
    " ",
    dotted(given.reviewer_model, threshold && `${percent(threshold)} is needed`),
  ];
  return section(["Review ", h("span.pill", { class: outcome(Boolean(passed)) }, verdict)], items, lead);
}

function entrant({ spawn_id, model, status, grade, picked, trials }) {
  const trial = (each) =>
    dotted(`Tests of ${each.tests_of}: ${each.outcome.replaceAll("_", " ")}`, each.failed.join(", "));
  return line(status, [toSpawn(spawn_id), " ", dotted(model, grade, picked && "picked")], trials.map(trial).join("\n"));
}
