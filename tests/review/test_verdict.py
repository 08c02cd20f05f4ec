import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.review import scoring, verdict
from meridian.review.scoring import WEIGHTS, Finding

pytestmark = pytest.mark.quick
NAMES = ["goal_met", "real_tests"]


def saying(goal=True, tests=True, evidence="app.py:3 {adds} it", **options):
    entries = {"goal_met": goal, "real_tests": tests}
    return json.dumps({name: {"evidence": evidence, "passed": passed} for name, passed in entries.items()}, **options)


@pytest.mark.parametrize("form", ["{}", "Here {{it}} is:\n```json\n{}\n```\nDone.", '{{"verdict": {}}}'])
def test_a_verdict_is_found_in_prose_and_fences(form):
    found = verdict.read(form.format(saying(tests=None, indent=2)), NAMES, "").criteria
    assert found == {"goal_met": (True, "app.py:3 {adds} it"), "real_tests": (None, "app.py:3 {adds} it")}


@pytest.mark.parametrize(
    "report",
    ["", "LGTM", saying(goal=None), saying(goal="partly"), saying(goal=1), saying(evidence="..."), f"> {saying()}"],
)
def test_anything_less_is_no_verdict(report):
    with pytest.raises(verdict.Invalid):
        verdict.read(report, NAMES, "")


LOOSE = [
    '{"Goal met": {"reason": "a.py:1", "pass": "yes"}, "real-tests": {"evidence": "a.py:1", "result": "FAIL"}}',
    '{"goal_met": {"evidence": "a.py:1", "passed": True,}, "real_tests": {"evidence": "a.py:1", "passed": "false"},}',
    '{"criteria": [{"name": "goal_met", "evidence": "a.py:1", "passed": true},\n'
    '{"criterion": "real_tests", "evidence": "a.py:1", "passed": false}]}',
]


@pytest.mark.parametrize("report", LOOSE)
def test_a_verdict_whose_meaning_is_plain_counts_unless_it_was_copied(report):
    assert verdict.read(report, NAMES, "").criteria == {"goal_met": (True, "a.py:1"), "real_tests": (False, "a.py:1")}
    with pytest.raises(verdict.Invalid):
        verdict.read(report, NAMES, report)


def test_a_verdict_from_the_diff_does_not_count_however_it_is_laid_out():
    diff = "".join(f"+{line}\n" for line in saying(indent=4).splitlines())
    with pytest.raises(verdict.Invalid):
        verdict.read(saying(), NAMES, diff)


def test_of_two_verdicts_the_failure_stands():
    assert (
        verdict.read(f"{saying(goal=False)} though a file says {saying()}", NAMES, "").criteria["goal_met"].passed
        is False
    )


@pytest.mark.parametrize("last", [saying(goal="partly"), saying(goal=False)[:-9], '{"goal_met": false}'])
def test_a_draft_does_not_stand_for_a_last_verdict_that_cannot_be_read(last):
    with pytest.raises(verdict.Invalid):
        verdict.read(f"At first sight {saying()}. But then:\n{last}", NAMES, "")


def test_of_two_words_for_one_outcome_the_failure_stands():
    report = saying().replace("true", 'true, "status": "fail"', 1) + "\n" * 150_000
    assert verdict.read(report, NAMES, "").criteria["goal_met"].passed is False


@given(st.lists(st.sampled_from(['{"', "}", '"goal_met"', ":", "[", "\n", "\\", '{"goal_met": 1}', "null"])))
def test_noise_around_a_failure_never_makes_it_a_pass(noise):
    with contextlib.suppress(verdict.Invalid):
        assert not verdict.read(saying(goal=False) + "".join(noise), NAMES, "").criteria["goal_met"].passed


@pytest.mark.parametrize(
    ("outcomes", "score", "passed"),
    [
        ({"lint": False}, 0.868, True),
        ({"lint": False, "no_unrelated_changes": False}, 0.789, False),
        ({"lint": False, "real_tests": None, "no_unrelated_changes": None, "way_of_working": None}, 0.8, True),
        ({"no_placeholders": False, "type_check": None, "lint": None}, 0.778, False),
    ],
)
def test_the_score_is_the_share_of_the_weight_that_applies(outcomes, score, passed):
    result = scoring.score({name: Finding(outcomes.get(name, True), "why") for name in WEIGHTS}, 0.8)
    assert (result["score"], result["passed"]) == (score, passed)


def with_more(**keys):
    return json.dumps(json.loads(saying()) | keys)


def with_tests(evidence, passed=False, **keys):
    return with_more(real_tests={"evidence": evidence, "passed": passed, **keys})


@pytest.mark.parametrize(
    "report",
    [
        with_more(blocking=["t.py:3 is wrong"]),
        with_more(findings=[{"severity": "Blocking", "path": "t.py:3"}, {"severity": "minor", "path": "a.py:1"}]),
        with_more(findings=["BLOCKING: t.py:3 is wrong", "Non-blocking: a name"]),
        with_tests("t.py:3 is wrong", passed=True, blocking=True),
        with_tests("BLOCKING: t.py:3 does not compare"),
        with_tests("t.py:3 was weakened"),
        json.dumps({"verdict": json.loads(saying()), "blocking": ["t.py:3 is wrong"]}),
        "1. **Blocking**: t.py:3 is wrong\n" + saying(),
        "Blocking findings:\n- t.py:3 is wrong\n" + saying(),
    ],
)
def test_a_blocking_finding_is_found_however_it_is_marked(report):
    [found] = verdict.read(report, NAMES, "").blocking
    assert "t.py:3" in found


@pytest.mark.parametrize(
    "report",
    [
        with_more(blocking=[]),
        with_more(blocking="None."),
        with_more(blocking=False, findings=[{"blocking": False, "path": "t.py:3"}]),
        with_tests("Non-blocking: t.py:3 misses a case, but no test was weakened"),
        with_tests("t.py:3 covers the blocking read", passed=True),
        "Blocking: none.\nBlocking calls are gone.\n> Blocking: quoted\n" + saying(),
        "**Blocking issues:**\n\nNone\n" + saying(),
    ],
)
def test_what_is_not_called_blocking_does_not_block(report):
    assert verdict.read(report, NAMES, "").blocking == []


def test_no_score_makes_up_for_the_goal():
    assert not scoring.score({name: Finding(name != "goal_met", "why") for name in WEIGHTS}, 0.1)["passed"]
