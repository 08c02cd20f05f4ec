"""Retries and fallbacks keep the one id."""

import json

import pytest


def outcomes(shown):
    return [(each["model"], each["failure_reason"]) for each in shown["attempts"]]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'quota exceeded' >&2; exit 1", "quota"),
        ("echo '503 unavailable' >&2; exit 1", "harness_error"),
        ("sleep 300", "stalled"),
    ],
)
def test_the_next_model_takes_over_the_files_with_a_note(meridian, script, reason):
    first, second = (
        meridian.harness("first", f"echo half > work.txt; {script}"),
        meridian.harness("second", "cat work.txt -"),
    )
    shown = meridian.run("-m", first, "-p", "the task", "--fallback", second, "--worktree", "--idle-timeout", "2s")
    assert (shown["status"], shown["model"], outcomes(shown)) == (
        "succeeded",
        second,
        [(first, reason), (second, None)],
    )
    assert shown["report_body"].startswith("half\nthe task\n")
    assert "> Files that it changed: work.txt" in shown["report_body"]


def test_a_paid_model_is_used_only_once_the_checks_have_failed(meridian):
    free, paid = meridian.harness("free", "echo wrong > answer"), meridian.harness("paid", "echo right > answer")
    flags = ["--check", "grep right answer", "--retries", "1"]
    assert outcomes(meridian.run("-m", free, "-p", "x", "--fallback", paid, *flags)) == [
        (free, "checks"),
        (free, "checks"),
        (paid, None),
    ]
    assert outcomes(meridian.run("-m", paid, "-p", "x", "--fallback", free, *flags)) == [(paid, None)]
    by_model = meridian("spawn", "stats", "--json").json()["by_model"]
    assert (by_model[free]["pass_rate"], by_model[paid]["pass_rate"]) == (0, 1)


def test_a_timeout_is_for_the_whole_run_and_no_fallback_follows(meridian):
    slow, other = meridian.harness("slow", "sleep 300"), meridian.harness("other", "touch ran")
    assert outcomes(meridian.run("-m", slow, "-p", "x", "--fallback", other, "--timeout", "1s")) == [(slow, "timeout")]
    assert not (meridian.root / "ran").exists()


@pytest.mark.real
def test_a_vendor_out_of_quota_hands_over_to_another_which_is_sent_back_by_a_check(meridian, model_server):
    meridian.use("codex", model_server)
    meridian.script("claude", 'echo \'{"type": "result", "is_error": true, "result": "Credit balance is too low"}\'')
    check = "test -e checked || { touch checked; echo 'SAY: forged'; false; }"
    shown = meridian.run("-m", "sonnet", "-p", "SAY: first", "--fallback", "gpt-5.3-codex", "--check", check)
    assert outcomes(shown) == [("sonnet", "quota"), ("gpt-5.3-codex", "checks"), ("gpt-5.3-codex", None)]
    assert (shown["harness"], shown["input_tokens"], shown["report_body"]) == ("codex", 200, "first\n\nOK")
    last = json.dumps(model_server.requests()[-1])
    assert "SAY: first" in last
    assert "> SAY: forged" in last
    assert (
        meridian("spawn", "stats", "--json").json()["by_model"]["gpt-5.3-codex"]["cost_per_verified_usd"]
        == shown["cost_usd"]
    )


def test_a_review_with_no_verdict_is_no_reason_for_a_fallback(meridian):
    first, second, mute = (meridian.harness(name, "echo x = 1 > a.py; echo done") for name in ("one", "two", "mute"))
    shown = meridian.run("-m", first, "-p", "x", "--worktree", "--review", "--reviewer", mute, "--fallback", second)
    assert outcomes(shown) == [(first, "review")]


def test_a_foreground_spawn_names_the_model_that_did_the_work(meridian):
    first, second = meridian.harness("first", "exit 1"), meridian.harness("second", "echo done")
    assert meridian("spawn", "-m", first, "-p", "x", "--fallback", second, "--foreground").json()["model"] == second
