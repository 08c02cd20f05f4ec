"""One review, from the measurements to the score."""

from meridian.review import inspection, prompt, reviewer, scoring, screenshots, tools
from meridian.review.case import Case
from meridian.review.scoring import Finding
from meridian.review.verdict import Verdict
from meridian.shapes import Json


def review(case: Case) -> Json:
    measured = _measure(case)
    pages = screenshots.take(case)
    asked = [name for name in prompt.QUESTIONS if name not in measured]
    opinion = reviewer.consult(case, prompt.write(case, asked, measured, pages), asked, pages)
    verdict = opinion.verdict or Verdict(dict.fromkeys(asked, Finding(False, "no verdict")))
    result = scoring.score(measured | verdict.criteria, case.settings.threshold, verdict.blocking) | {
        "reviewer_spawn": opinion.spawn_id,
        "reviewer_model": opinion.model,
        "screenshots": [str(page.picture) for page in pages if page.picture],
        "verdict_missing": not opinion.verdict,
    }
    return result if opinion.verdict else result | {"score": None, "findings": opinion.problem}


def _measure(case: Case) -> dict[str, Finding]:
    """What is settled without a reviewer. A scan can prove a placeholder or an empty test, but not their absence."""
    found = {"type_check": tools.run(case, "typecheck"), "lint": tools.run(case, "lint")}
    if not case.changes.files:
        found |= dict.fromkeys(("no_placeholders", "no_unrelated_changes"), Finding(None, "no file changed"))
    elif stubs := inspection.placeholders(case):
        found["no_placeholders"] = Finding(False, "; ".join(stubs[:10]))
    if not (case.code_files or case.changes.tests_touched):
        found["real_tests"] = Finding(None, "no code changed")
    elif hollow := inspection.hollow_tests(case):
        found["real_tests"] = Finding(False, "; ".join(hollow[:10]))
    if not case.guides():
        found["way_of_working"] = Finding(None, "the project has no AGENTS.md, CLAUDE.md, CONTRIBUTING.md or documents")
    return found
