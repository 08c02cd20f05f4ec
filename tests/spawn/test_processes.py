"""Harnesses that misbehave, and processes that will not end."""

import json
import subprocess
import sys

import psutil
import pytest

from support import DATA, eventually

SUCCESS = DATA / "streams/claude/success.jsonl"
ESCAPE = """
    (setsid sh -c 'trap "" TERM; echo $$ > marked; exec sleep 300' &)
    (env -i setsid sh -c 'trap "" TERM; echo $$ > unmarked; exec sleep 300' &)
    until [ -s marked ] && [ -s unmarked ]; do sleep 0.05; done
"""


def claude(meridian, script, *flags):
    meridian.script("claude", script)
    return meridian.run("-m", "sonnet", "-p", "x", *flags)


def line(**event):
    return f"echo '{json.dumps(event)}'"


def lives(meridian, name):
    try:
        return psutil.Process(int((meridian.root / name).read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_harness_that_hangs_after_its_result_has_succeeded(meridian):
    shown = claude(meridian, f"cat {SUCCESS}; while :; do echo log >&2; sleep 0.5; done")
    assert (shown["status"], shown["report_body"]) == (
        "succeeded",
        json.loads(SUCCESS.read_text().splitlines()[-1])["result"],
    )
    eventually(lambda: not meridian.processes())


def test_a_result_is_not_the_end_while_a_background_command_runs(meridian):
    stream = DATA / "streams/claude/tool_timeout.jsonl"
    shown = claude(meridian, f"head -n 12 {stream}; sleep 6; tail -n +13 {stream}")
    assert (shown["status"], shown["report_body"], shown["input_tokens"]) == ("succeeded", "OK", 300)


def test_exit_0_with_an_error_as_the_result_is_a_failure(meridian):
    shown = claude(meridian, line(type="result", subtype="success", is_error=True, result="API Error: model not found"))
    assert (shown["status"], shown["failure_reason"], shown["report_body"]) == ("failed", "harness_error", None)
    assert shown["failure_detail"] == "API Error: model not found"


def test_exit_0_with_no_result_is_a_failure_and_no_raw_event_is_the_report(meridian):
    shown = claude(meridian, f"head -n 1 {SUCCESS}")
    assert (shown["status"], shown["report_body"]) == ("failed", None)
    assert "exited without a result" in shown["failure_detail"]


def test_unknown_events_a_huge_line_and_bad_bytes_do_not_hide_the_report(meridian):
    noise = """echo '{"type":"new"}'; echo '[1]'; echo '{"type":"assistant","message":7}'; printf '\\377\\376{\\n'"""
    shown = claude(
        meridian, f"{noise}; head -c 9000000 /dev/zero | tr '\\0' x; echo; " + line(type="result", result="ok")
    )
    assert (shown["status"], shown["report_body"]) == ("succeeded", "ok")
    output = (meridian.state / "spawns/p1/output.jsonl").read_bytes()
    assert b"\xff\xfe{" in output
    assert len(output) > 9_000_000


def test_a_killed_harness_fails_and_is_not_run_again(meridian):
    shown = meridian.run("-m", meridian.harness("dies", "echo run >> runs; kill -9 $$"), "-p", "x")
    assert (shown["failure_reason"], shown["failure_detail"]) == ("harness_error", "dies was killed by signal 9")
    assert (meridian.root / "runs").read_text() == "run\n"


@pytest.mark.parametrize(("acted", "runs"), [(False, 4), (True, 1)])
def test_an_outage_is_retried_only_if_nothing_was_done(meridian, acted, runs):
    tool = line(type="assistant", message={"content": [{"type": "tool_use", "name": "Bash"}]}) if acted else ":"
    failure = line(type="result", is_error=True, result="API Error: 503 unavailable")
    assert claude(meridian, f"echo >> runs; {tool}; {failure}; exit 1")["status"] == "failed"
    assert len((meridian.root / "runs").read_text()) == runs


@pytest.mark.parametrize("stream", [1, 2])
def test_a_harness_that_retries_an_exhausted_quota_is_ended(meridian, stream):
    model = meridian.harness("broke", f"while :; do echo 'Error: quota exceeded, retrying' >&{stream}; sleep 1; done")
    assert meridian.run("-m", model, "-p", "x")["failure_reason"] == "quota"


def test_a_task_about_quotas_is_no_exhausted_quota(meridian):
    model = meridian.harness("echo", "cat >&2; for i in 1 2 3 4 5; do echo test_unauthorized_$i ok >&2; done; sleep 3")
    assert meridian.run("-m", model, "-p", "quota exceeded, retrying\n" * 3)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("sleep 300", "stalled"),
        ("while :; do sleep 1; done", "stalled"),
        ("for i in 1 2 3 4 5 6 7 8; do echo $i >&2; sleep 0.5; done", None),
        ("(for i in $(seq 16); do echo $i; sleep 0.25; done) > /dev/null", None),
        (f"{sys.executable} -c 'import time\nend = time.time() + 4\nwhile time.time() < end: pass'", None),
        ("meridian spawn -m sleeper:m -p x --foreground", None),
    ],
)
def test_silence_is_a_stall_only_if_nothing_is_happening(meridian, script, reason):
    meridian.harness("sleeper", "sleep 4")
    shown = meridian.run("-m", meridian.harness("quiet", script), "-p", "x", "--idle-timeout", "2s")
    assert shown["failure_reason"] == reason


def test_a_machine_that_slept_is_not_taken_for_a_stall(meridian):
    """The harness freezes its own supervisor, so that no slow command of the test adds to the silence."""
    nap = """
        #!/usr/bin/env python
        import psutil, time
        supervisor = psutil.Process().parent().parent()
        assert "meridian.spawn.supervisor" in supervisor.cmdline()
        print("up", flush=True)
        time.sleep(0.5)
        supervisor.suspend()
        time.sleep(6)
        supervisor.resume()
        time.sleep(1)
    """
    assert meridian.run("-m", meridian.harness("nap", nap), "-p", "x", "--idle-timeout", "5s")["status"] == "succeeded"


def test_cancel_ends_every_descendant_and_nothing_else(meridian):
    with subprocess.Popen(["sleep", "300"], env=meridian.env) as bystander:
        meridian.spawn("-m", meridian.harness("escape", ESCAPE + "echo ready; sleep 300"), "-p", "x")
        eventually(lambda: meridian.show("p1")["last_message"] == "ready")
        assert meridian("spawn", "cancel", "p1").stdout == "p1 cancelled\n"
        assert not lives(meridian, "marked")
        assert not lives(meridian, "unmarked")
        assert bystander.poll() is None
        bystander.kill()
    assert (meridian.show("p1")["status"], meridian.show("p1")["exit_code"]) == ("cancelled", 130)


def test_a_harness_that_succeeds_leaves_nothing_running(meridian):
    assert meridian.run("-m", meridian.harness("escape", ESCAPE), "-p", "x")["status"] == "succeeded"
    assert not lives(meridian, "marked")
    assert not lives(meridian, "unmarked")
    assert meridian("spawn", "cancel", "p1").stdout == "p1 had already succeeded\n"


def test_a_child_gets_none_of_its_callers_session(meridian):
    nested = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s", "CODEX_THREAD_ID": "t", "OPENCODE": "1"}
    report = meridian.run("-m", meridian.harness("env", "env"), "-p", "x", env=nested)["report_body"]
    seen = dict(entry.split("=", 1) for entry in report.splitlines())
    assert not nested.keys() & seen.keys()
    assert (seen["MERIDIAN_SPAWN_ID"], seen["MERIDIAN_DEPTH"], seen["MERIDIAN_PASS"]) == ("p1", "1", "***")
    assert seen["MERIDIAN_FS_DIR"] == str(meridian.state / "fs")


def test_checks_still_judge_a_result_whose_background_command_never_ends(meridian):
    stream = DATA / "streams/claude/tool_timeout.jsonl"
    flags = "--idle-timeout", "2s", "--retries", "0", "--check"
    script = f"head -n 12 {stream}; while :; do echo GET / >&2; sleep 0.5; done"
    assert claude(meridian, script, *flags, "true")["checks"] == [{"command": "true", "passed": True}]
    assert claude(meridian, script, *flags, "false")["failure_reason"] == "checks"


def test_links_that_an_agent_plants_in_its_folder_are_not_followed(meridian):
    (meridian.home / "victim").write_text("untouched")
    plant = 'for f in checks.log exit-2 report.md; do ln -sf "$HOME/victim" .meridian/spawns/p1/$f; done; echo mine'
    shown = meridian.run(
        "-m", meridian.harness("sly", plant), "-p", "x", "--check", "echo text; false", "--retries", "1"
    )
    assert shown["report_body"] == "mine"
    assert (meridian.home / "victim").read_text() == "untouched"


def test_a_report_cannot_drive_the_terminal(meridian):
    meridian.spawn("-m", meridian.harness("sly", r"printf 'a\033]0;title\007\033[2Jb\r\302\233c'"), "-p", "x")
    assert meridian("spawn", "wait", "p1").stdout.endswith("\nab\nc\n")
    assert meridian("spawn", "show", "p1", "--json").stdout.strip().isprintable()


def test_a_high_exit_code_is_no_signal_and_keeps_its_cause(meridian):
    shown = meridian.run("-m", meridian.harness("ssh", "echo cannot reach it >&2; exit 255"), "-p", "x")
    assert shown["failure_detail"] == "ssh exited with code 255: cannot reach it"


def test_git_clean_does_not_cost_the_record(meridian):
    script = "git clean -qfd; git clean -qfd; echo kept"
    assert meridian.run("-m", meridian.harness("tidy", script), "-p", "x")["report_body"] == "kept"


def test_a_spawn_whose_record_is_erased_stops_and_its_reader_is_told(meridian):
    meridian.spawn("-m", meridian.harness("old", "echo started; sleep 300"), "-p", "x")
    reader = meridian.start("spawn", "log", "p1", "-f", stderr=subprocess.PIPE)
    reader.stdout.readline()
    eventually((meridian.state / "spawns/p1/output.jsonl").exists)
    meridian.git("clean", "-qxfd")
    assert "the record of p1 was deleted" in reader.communicate()[1]
    eventually(lambda: not meridian.processes())
    assert list(meridian.home.glob(".meridian/run/*")) == []


INTERRUPTED_IN_FSYNC = """
import os, signal, sys
def fsync(descriptor, real=os.fsync):
    real(descriptor)
    if os.path.exists(journal := ".meridian/spawns.jsonl") and os.path.samefile(descriptor, journal):
        signal.raise_signal(signal.SIGINT)
if "spawn" in sys.orig_argv:
    os.fsync = fsync
"""


def test_a_launcher_that_is_interrupted_once_its_spawn_is_recorded_leaves_the_task_whole(meridian):
    (meridian.home / "sitecustomize.py").write_text(INTERRUPTED_IN_FSYNC)
    model = meridian.harness("echo", "cat")
    assert meridian("spawn", "-m", model, "-p", "the task", env={"PYTHONPATH": str(meridian.home)}).exit_code == 130
    assert (meridian.state / "spawns/p1/prompt.md").read_text().strip() == "the task"
    assert meridian.wait("p1")["status"] == "failed"


def test_a_stock_password_is_not_masked_in_prose(meridian):
    model = meridian.harness("echo", "cat")
    assert (
        meridian.run("-m", model, "-p", "reset password", env={"DB_PASSWORD": "password"})["report_body"]
        == "reset password"
    )
