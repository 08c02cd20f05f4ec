"""`--wait-quota`, on scripts, the worker and the real harnesses."""

import re
import time

import pytest

from meridian.spawn.supervisor.quota import next_try
from support.quotas import LIMITED, await_wait, hours_until, sleep, use_laptop

HOUR = 3600
TASK = "RUN: echo $npm_config_fetch_retries-once >> log.txt\nSAY: all done"


@pytest.fixture
def limited(meridian):
    """A model with one slot, whose quota resets in two hours."""
    use_laptop(meridian)
    spend(meridian, "Rate limit reached. Please try again in 2h.")
    return meridian.harness("limited", LIMITED, "slots = 1")


def spend(meridian, words):
    (meridian.home / "spent").write_text(words)


def reset(meridian, after=3 * HOUR):
    (meridian.home / "spent").unlink()
    sleep(meridian, after)


def starts(meridian):
    return (meridian.home / "starts").read_text().split()


def reset_in(shown):
    return hours_until(re.search(r"resets at (\S+Z)", shown["failure_detail"])[1])


@pytest.mark.real
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("harness", "style"),
    [
        ("claude", "retry-after"),
        ("claude", "subscription"),
        ("codex", "subscription"),
        ("opencode", "retry-after"),
        ("worker", "retry-after"),
    ],
)
def test_an_agent_sleeps_until_the_named_reset_and_goes_on_in_its_session(meridian, model_server, harness, style):
    use_laptop(meridian)
    model = meridian.use(harness, model_server)
    meridian.env["npm_config_offline"] = "true"
    if (harness, style) == ("claude", "subscription"):
        meridian.env["CLAUDE_CODE_OAUTH_TOKEN"] = meridian.env.pop("ANTHROPIC_API_KEY")
    model_server.limit(1.8 * HOUR, after=1, style=style)  # Claude Code adds up to a quarter.
    waiting = await_wait(meridian, meridian.spawn("-m", model, "-p", TASK, "--wait-quota", "3h", "--timeout", "1h"))
    assert (waiting["status"], waiting["phase"], hours_until(waiting["resumes_at"])) == ("running", "waiting", 2)
    assert not [each for each in meridian.processes() if "MERIDIAN_SPAWN_ID" in each.environ()]

    model_server.limit(0)
    sleep(meridian, 3 * HOUR)
    shown = meridian.wait("p1")
    # Claude Code closes a turn that was cut short with a reply of its own, at which the model's script ends.
    report = "OK" if (harness, style) == ("claude", "retry-after") else "all done"
    assert (shown["status"], shown["report_body"], shown["resumes_at"]) == ("succeeded", report, None)
    assert all(words in str(model_server.requests()[-1]) for words in ("log.txt", "it has now reset"))
    assert shown["harness_session_id"] == waiting["harness_session_id"] is not None
    assert (meridian.root / "log.txt").read_text() == "-once\n"
    assert (len(shown["attempts"]), shown["input_tokens"]) == (1, 200)


def test_a_pause_that_the_harness_would_sleep_through_is_waited_out_too(meridian, model_server):
    use_laptop(meridian)
    model = meridian.use("worker", model_server)
    model_server.limit(200)
    await_wait(meridian, meridian.spawn("-m", model, "-p", TASK, "--wait-quota", "1h"))
    model_server.limit(0)
    sleep(meridian, HOUR)
    assert meridian.wait("p1")["report_body"] == "all done"


def test_without_the_flag_the_failure_gives_the_reset_and_a_command_that_waits(meridian, limited):
    failed = meridian.run("-m", limited, "-p", "x")
    assert (failed["failure_reason"], reset_in(failed)) == ("quota", 2)
    command = re.search("`meridian (spawn --continue p1 --wait-quota [23]h)`", failed["failure_detail"])[1]
    meridian(*command.split())
    await_wait(meridian, "p2")
    assert starts(meridian) == ["m"]
    reset(meridian)
    assert meridian.wait("p2")["status"] == "succeeded"


def test_a_reset_that_is_later_than_allowed_fails_at_once(meridian, limited):
    failed = meridian.run("-m", limited, "-p", "x", "--wait-quota", "1h")
    assert (failed["failure_reason"], reset_in(failed)) == ("quota", 2)
    assert "later than --wait-quota allows" in failed["failure_detail"]
    assert meridian("spawn", "-m", limited, "-p", "x", "--wait-quota", "soon").exit_code == 2


def test_spawns_on_one_account_wait_together_hold_no_slot_and_can_be_cancelled(meridian, limited):
    first, second, third = (meridian.spawn("-m", limited, "-p", "x", "--wait-quota", "3h") for _ in range(3))
    assert len({await_wait(meridian, each)["resumes_at"] for each in (first, second, third)}) == 1
    assert starts(meridian) == ["m"]
    assert "Waits for a quota until: " in meridian("spawn", "show", first).stdout
    assert "p1 waits for a quota until " in meridian("spawn", "wait", first, "--timeout", "0.1s").stdout
    assert meridian.run("-m", limited, "-p", "x")["failure_reason"] == "quota"
    meridian("spawn", "cancel", second)
    assert (meridian.show(second)["status"], meridian.show(second)["resumes_at"]) == ("cancelled", None)

    reset(meridian)
    assert [meridian.wait(each)["status"] for each in (first, third)] == ["succeeded"] * 2
    assert not list((meridian.home / ".meridian/quotas").iterdir())


def test_another_key_is_another_account(meridian, limited):
    model = "limited:acme/m"
    await_wait(
        meridian, meridian.spawn("-m", model, "-p", "x", "--wait-quota", "3h", env={"ACME_API_KEY": "first-key"})
    )
    (meridian.home / "spent").unlink()
    assert (
        meridian.run("-m", model, "-p", "x", "--wait-quota", "3h", env={"ACME_API_KEY": "other-key"})["exit_code"] == 0
    )


def test_with_no_named_reset_it_backs_off_until_its_time_is_used(meridian, limited):
    spend(meridian, "quota exhausted")
    first = await_wait(meridian, meridian.spawn("-m", limited, "-p", "x", "--wait-quota", "44s"))
    sleep(meridian, HOUR)
    await_wait(meridian, "p1", unlike=first["resumes_at"])
    sleep(meridian, 2 * HOUR)
    failed = meridian.wait("p1")
    assert (failed["failure_reason"], len(starts(meridian))) == ("quota", 3)
    assert "--wait-quota allows no longer" in failed["failure_detail"]


def test_the_back_off_doubles_up_to_a_limit_and_a_reset_in_the_past_is_no_reason_to_hurry():
    assert [next_try(0, None, refusals) for refusals in (1, 2, 3, 7, 5000)] == [15, 30, 60, 900, 900]
    assert [next_try(100, 50, refusals) for refusals in (1, 4, 5000)] == [101, 108, 1000]
    assert next_try(100, 7300, 3) == 7300


def test_fallbacks_go_first_and_then_the_earliest_reset_wins(meridian, model_server):
    use_laptop(meridian)
    model = meridian.use("worker", model_server)
    later = meridian.harness("later", "echo 'usage limit; try again in 5 hours' >&2; exit 1")
    good = meridian.harness("good", "echo fine")
    model_server.limit(2 * HOUR, after=1)
    waiting = await_wait(meridian, meridian.spawn("-m", model, "--fallback", later, "-p", TASK, "--wait-quota", "6h"))
    assert (waiting["model"], hours_until(waiting["resumes_at"])) == (later, 2)
    asked = len(model_server.requests())
    assert meridian.run("-m", model, "--fallback", good, "-p", TASK, "--wait-quota", "6h")["report_body"] == "fine"
    assert len(model_server.requests()) == asked

    model_server.limit(0)
    sleep(meridian, 3 * HOUR)
    shown = meridian.wait("p1")
    assert (shown["model"], shown["report_body"]) == (model, "all done")
    assert [each["failure_reason"] for each in shown["attempts"]] == ["quota", "quota", None]
    assert (meridian.root / "log.txt").read_text() == "-once\n"


def test_a_race_waits_with_its_entrants_and_the_wait_counts_towards_no_limit(meridian, limited):
    began = time.monotonic()
    race = meridian.spawn("--race", limited, "--race", "limited:n", "-p", "x", "--wait-quota", "3h", "--timeout", "1h")
    assert await_wait(meridian, race)["phase"] == "waiting"
    # The monotonic clock cannot be moved, so the time that really passes is compared with the time that was counted.
    time.sleep(2)
    reset(meridian)
    shown = meridian.wait(race)
    assert shown["status"] == "succeeded"
    passed = time.monotonic() - began
    assert all(meridian.show(each)["duration_secs"] <= passed - 2 for each in (race, "p2"))


def test_a_reviewer_waits_too_and_its_author_with_it(meridian, limited):
    author = meridian.harness("author", "echo work > work.txt; echo done")
    waiting = await_wait(meridian, meridian.spawn("-m", author, "-p", "x", "--reviewer", limited, "--wait-quota", "3h"))
    assert waiting["resumes_at"] == meridian.show("p2")["resumes_at"]


def test_a_killed_supervisor_loses_nothing_and_names_the_next_step(meridian, model_server):
    use_laptop(meridian)
    model = meridian.use("worker", model_server)
    model_server.limit(2 * HOUR, after=1)
    waiting = await_wait(meridian, meridian.spawn("-m", model, "-p", TASK, "--wait-quota", "3h", "--worktree"))
    meridian.leave()
    lost = meridian.wait("p1")
    assert (lost["failure_reason"], lost["changed_files"], lost["output_tokens"]) == ("orphaned", ["log.txt"], 20)
    assert waiting["resumes_at"] in lost["failure_detail"]
    assert "meridian spawn --continue p1" in meridian("spawn", "show", "p1").stdout

    assert await_wait(meridian, meridian.spawn("--continue", "p1"))["resumes_at"] == waiting["resumes_at"]
    model_server.limit(0)
    sleep(meridian, 3 * HOUR)
    shown = meridian.wait("p2")
    assert (shown["report_body"], shown["harness_session_id"]) == ("all done", waiting["harness_session_id"])
