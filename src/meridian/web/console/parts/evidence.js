// What speaks for or against a spawn's work: its proof, checks, examiner, review, race and attempts.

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

function proof({ proof }) {
  if (!proof) return section("Proof", [], "Not graded.");
  const one = ({ kind, path, detail }) => {
    const file = path && h("button.link", { onclick: () => goToFile(path) }, path);
    return line(
      SUPPORTING.includes(kind) ? "succeeded" : "waiting",
      [h("strong", kind.replaceAll("_", " ")), " ", file],
      detail && withLinks(detail),
    );
  };
  const gravestFirst = proof.findings.toSorted((a, b) => SUPPORTING.includes(a.kind) - SUPPORTING.includes(b.kind));
  return section(["Proof ", gradePill(proof.grade)], gravestFirst.map(one), MEANINGS[proof.grade]);
}

export function checks({ checks }) {
  const one = (each) => line(outcome(each.passed), h("code", each.command), each.hidden && "Hidden from the agent");
  return section("Checks", checks.map(one), !checks.length && "None has run.");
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
