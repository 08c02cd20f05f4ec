"""kill -9 loses no finished work, runs nothing twice and reuses no id."""

import itertools
import json
import shutil
import time

import pytest

from support import DATA, REPOSITORY, eventually
from support.crashes import AGENT, faults, supervisors

GATED = "echo started >> runs; until [ -e go ]; do sleep 0.05; done; echo the report"


def kill_supervisor(meridian):
    for process in eventually(lambda: supervisors(meridian)):
        process.kill()
    eventually(lambda: not supervisors(meridian))


def started(meridian, *flags, script=GATED):
    spawn_id = meridian.spawn("-m", meridian.harness("gated", script), "-p", "x", *flags)
    eventually((meridian.root / "runs").exists)
    return spawn_id


@pytest.mark.parametrize("victim", ["launcher", "start", "adopt"])
def test_a_kill_at_each_write(meridian, victim):
    """Kills the launcher, the first supervisor or its successor at its first write, then at its second, and so on."""
    model = meridian.harness("agent", AGENT)
    hooked = {"PYTHONPATH": str(REPOSITORY / "tests/support/killer"), "KILL_LOG": str(meridian.home / "kills")}
    printed = {}
    for point in itertools.count(1):
        env = hooked | {"KILL": f"{victim}:{point}" + ",start:after-harness" * (victim == "adopt")}
        result = meridian("spawn", "-m", model, "-p", f"task-{point}", env=env)
        if result.stdout:
            printed[f"task-{point}"] = result.json()["spawn_id"]
            assert meridian("spawn", "wait", printed[f"task-{point}"], "--timeout", "60s", env=env).exit_code in (0, 1)
        if f"{victim}:{point}" not in (meridian.home / "kills").read_text().split():
            break
    assert point > 8
    assert faults(meridian, printed) == []


def test_a_harness_that_finished_unwatched_is_judged_by_the_next_reader(meridian):
    started(meridian, "--check", "test -e go")
    kill_supervisor(meridian)
    meridian.write("go", "")
    eventually(lambda: not meridian.processes())
    shown = meridian.wait("p1")
    assert (shown["status"], shown["report_body"]) == ("succeeded", "the report")
    assert shown["checks"] == [{"command": "test -e go", "passed": True}]
    assert (meridian.root / "runs").read_text() == "started\n"


def test_a_waiter_adopts_a_live_harness_and_its_timeout_holds(meridian):
    started(meridian, "--timeout", "12s")
    waiter = meridian.start("spawn", "wait", "p1", "--json")
    supervisors(meridian)[0].kill()
    assert json.loads(waiter.communicate()[0])["spawns"][0]["failure_reason"] == "timeout"
    eventually(lambda: not meridian.processes())


def test_cancel_works_with_no_supervisor(meridian):
    started(meridian, script="(setsid sleep 300 &); " + GATED)
    kill_supervisor(meridian)
    assert meridian("spawn", "cancel", "p1").stdout == "p1 cancelled\n"
    eventually(lambda: not meridian.processes())


def test_a_spawn_with_no_result_is_orphaned_and_continue_starts_it_again(meridian):
    started(meridian)
    kill_supervisor(meridian)
    meridian.leave()
    eventually(lambda: not meridian.processes())
    assert meridian.wait("p1")["failure_reason"] == "orphaned"
    meridian.write("go", "")
    assert meridian.run("--continue", "p1")["report_body"] == "the report"


def test_a_successor_starts_no_agent_on_a_readers_credentials(meridian):
    started(meridian, "--check", "false", "--fallback", "gated:other")
    kill_supervisor(meridian)
    assert meridian.show("p1")["status"] == "running"
    eventually(lambda: meridian("spawn", "send", "p1", "hello").exit_code == 1)
    meridian.write("go", "")
    assert meridian.wait("p1")["failure_reason"] == "checks"
    assert (meridian.root / "runs").read_text() == "started\n"


def test_a_reader_in_a_sandbox_reconciles_nothing(meridian):
    started(meridian)
    kill_supervisor(meridian)
    assert "Status: running" in meridian("spawn", "show", "p1", env={"CODEX_SANDBOX_NETWORK_DISABLED": "1"}).stdout
    assert supervisors(meridian) == []


def test_a_copy_of_the_project_leaves_the_originals_processes_alone(meridian):
    started(meridian)
    copy = shutil.copytree(meridian.root, meridian.home / "copy")
    assert meridian("spawn", "wait", "p1", "--json", cwd=copy).json()["spawns"][0]["failure_reason"] == "orphaned"
    meridian.write("go", "")
    assert meridian.wait("p1")["status"] == "succeeded"


@pytest.mark.real
def test_claude_code_is_adopted_and_can_still_be_steered(meridian, model_server):
    meridian.write("gated.sh", GATED)
    meridian.spawn("-m", meridian.use("claude", model_server), "-p", "RUN: sh gated.sh\nSAY: finished")
    eventually((meridian.root / "runs").exists)
    kill_supervisor(meridian)
    assert meridian("spawn", "send", "p1", "One more thing.").stdout == "delivered\n"
    meridian.write("go", "")
    shown = meridian.wait("p1")
    assert (shown["status"], shown["undelivered"]) == ("succeeded", [])
    assert "One more thing." in json.dumps(model_server.requests()[-1])
    eventually(lambda: not meridian.processes())


def test_the_time_before_an_adoption_counts_towards_no_limit(meridian):
    started(meridian, "--timeout", "12s", "--check", "sleep 0.3")
    kill_supervisor(meridian)
    meridian.write("go", "")
    time.sleep(12)
    assert meridian.wait("p1")["status"] == "succeeded"


def test_a_successor_masks_keys_that_only_the_caller_had(meridian):
    key = "a-made-up-value-0123456789"
    model = meridian.harness("leaks", f"{GATED}; echo $MY_TOKEN | tee leaked >&2; echo $MY_TOKEN; exit 1")
    meridian.spawn("-m", model, "-p", "x", env={"MY_TOKEN": key})
    eventually((meridian.root / "runs").exists)
    kill_supervisor(meridian)
    meridian.write("go", "")
    assert meridian.wait("p1")["report_body"] == "the report\n" + "*" * len(key)
    stored = (path for top in (meridian.state, meridian.home) for path in top.rglob("*") if path.is_file())
    assert [path for path in stored if key.encode() in path.read_bytes()] == []


def test_a_failed_turn_stays_failed_when_its_fallback_never_starts(meridian):
    busy = meridian.harness("busy", "sleep 300", "slots = 1")
    meridian.spawn("-m", busy, "-p", "x")
    meridian.spawn("-m", meridian.harness("fails", "echo BROKEN", 'fails_on = "BROKEN"'), "--fallback", busy, "-p", "x")
    eventually(lambda: meridian.show("p2")["model"] == busy)
    kill_supervisor(meridian)
    assert meridian.wait("p2")["failure_detail"] == "BROKEN"


def test_a_harness_that_outlives_its_wrapper_is_followed_but_not_what_it_left_behind(meridian):
    started(meridian, script=f"sleep 300 & kill -9 $PPID; {GATED}")
    meridian.write("go", "")
    shown = meridian.wait("p1")
    assert (shown["failure_reason"], shown["report_body"]) == ("orphaned", "the report")
    eventually(lambda: not meridian.processes())


def test_wait_and_doctor_say_why_no_supervisor_can_start(meridian):
    started(meridian)
    kill_supervisor(meridian)
    # A module that only the supervisor loads is missing.
    broken = meridian.write(
        "broken/sitecustomize.py", "import sys; sys.modules['meridian.spawn.supervisor.feed'] = None"
    )
    env = {"PYTHONPATH": str(broken.parent)}
    waited = meridian("spawn", "wait", "p1", env=env)
    assert waited.exit_code == 1
    assert waited.stderr.startswith("error: no supervisor can run for p1: ModuleNotFoundError: import of meridian.")
    assert "no spawn can run: ModuleNotFoundError" in meridian("doctor", env=env).stdout
    meridian.write("go", "")
    assert meridian.wait("p1")["report_body"] == "the report"


def test_a_message_is_told_again_if_the_harness_was_killed_before_it_took_it_in(meridian):
    replies = f"cat {DATA}/streams/claude/tool_call.jsonl"
    meridian.script("claude", replies)
    meridian.run("-m", "sonnet", "-p", "Round the total")
    meridian.script("claude", "kill -9 $$")
    assert meridian.run("--continue", "p1", "-p", "To the even cent")["status"] == "failed"
    meridian.script("claude", f"head -n 1 > ~/told; {replies}")
    assert meridian.run("--continue", "p2")["status"] == "succeeded"
    assert "To the even cent" in (meridian.home / "told").read_text()
