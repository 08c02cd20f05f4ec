"""The path that macOS takes: no subreaper, no counters of writes, and no sight of a system program's environment."""

import json
import resource
import subprocess
import sys

import pytest

from meridian.process import sandbox
from support import DATA, REPOSITORY, eventually
from support.crashes import supervisors

SUCCESS = DATA / "streams/claude/success.jsonl"
# One stays a child, one is orphaned in a process group of its own, and one leaves the session but shows its mark.
FAMILY = """
    sh -c 'trap "" TERM; touch a; while :; do sleep 300 & wait; done' &
    python -c 'import subprocess; subprocess.Popen(["sleep", "300"], process_group=0)'
    python -c 'import os, time; os.fork() and os._exit(0); os.setsid(); open("b", "w"); time.sleep(300)'
    until [ -e a ] && [ -e b ]; do sleep 0.05; done; touch ready; sleep 300
"""


@pytest.fixture(autouse=True)
def like_macos(meridian):
    meridian.env["PYTHONPATH"] = str(REPOSITORY / "tests/support/like_macos")


def kill_supervisor(meridian):
    assert sys.platform != "linux" or (meridian.home / "like-macos").exists()
    supervisors(meridian)[0].kill()
    eventually(lambda: not supervisors(meridian))


@pytest.mark.parametrize("adopted", [False, True])
def test_cancel_ends_the_tree_and_nothing_else(meridian, adopted):
    meridian.spawn("-m", meridian.harness("family", FAMILY), "-p", "x")
    eventually((meridian.root / "ready").exists)
    mark = next((meridian.home / ".meridian/run").iterdir()).name
    if adopted:
        kill_supervisor(meridian)
    with subprocess.Popen(["sh", "-c", f"read x # MERIDIAN_MARK={mark}"], stdin=subprocess.PIPE) as bystander:
        assert meridian("spawn", "cancel", "p1").stdout == "p1 cancelled\n"
        assert bystander.poll() is None
    eventually(lambda: not meridian.processes())


def test_what_a_harness_or_a_check_leaves_in_the_background_is_ended(meridian):
    shown = meridian.run("-m", meridian.harness("leaves", "sleep 300 & echo done"), "-p", "x", "--check", "sleep 300 &")
    assert shown["status"] == "succeeded"
    eventually(lambda: not meridian.processes())


@pytest.mark.parametrize("adopted", [False, True])
def test_a_harness_that_takes_messages_sees_the_end_of_its_input(meridian, adopted):
    script = f"touch ready; until [ -e go ]; do sleep 0.05; done; cat {SUCCESS}; cat > /dev/null; touch closed"
    meridian.script("claude", script)
    meridian.spawn("-m", "sonnet", "-p", "x")
    eventually((meridian.root / "ready").exists)
    if adopted:
        kill_supervisor(meridian)
    meridian.write("go", "")
    assert meridian.wait("p1")["status"] == "succeeded"
    assert (meridian.root / "closed").exists()
    eventually(lambda: not meridian.processes())


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("while :; do sleep 1; done", "stalled"),
        ("(for i in $(seq 16); do echo $i; sleep 0.25; done) > build.log", None),
    ],
)
def test_silence_is_a_stall_only_if_nothing_is_happening(meridian, script, reason):
    shown = meridian.run("-m", meridian.harness("quiet", script), "-p", "x", "--idle-timeout", "2s")
    assert shown["failure_reason"] == reason
    eventually(lambda: not meridian.processes())


def test_the_work_of_short_lived_processes_is_no_stall(meridian):
    """They count only when a look catches them running, so the limit must leave time for several looks."""
    burn = "python -Sc 'import time\nwhile time.process_time() < 0.2: pass'"
    script = f"end=$(($(date +%s) + 10)); while [ $(date +%s) -lt $end ]; do {burn}; done"
    shown = meridian.run("-m", meridian.harness("busy", script), "-p", "x", "--idle-timeout", "8s")
    assert shown["status"] == "succeeded"


def test_a_wait_needs_few_descriptors(meridian):
    model = meridian.harness("gated", "until [ -e go ]; do sleep 0.05; done")
    ids = [meridian.spawn("-m", model, "-p", "x") for _ in range(3)]
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))}
    waiter = meridian.start("spawn", "wait", *ids, "--json", **few)
    meridian.write("go", "")
    assert json.loads(waiter.communicate()[0])["succeeded_runs"] == 3


def test_the_seatbelt_profile_leaves_a_project_under_tmp_read_only(tmp_path, monkeypatch):
    project = tmp_path.resolve() / 'a "project"'
    (project / ".git/private").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def last_rule(path, writable):
        argv = sandbox.wrap(["true"], sandbox.Policy(str(project), writable), sandbox.Sandbox("seatbelt"))
        assert str(project) not in argv[2]
        named = dict(word[2:].split("=", 1) for word in argv[3:-2])
        rules = [(line.split()[0], named[line.split('"')[1]]) for line in argv[2].splitlines() if "* (sub" in line]
        return [verb for verb, folder in rules if path.is_relative_to(folder)][-1]

    assert last_rule(tmp_path.resolve() / "scratch", []) == "(allow"
    assert last_rule(project / "file", []) == "(deny"
    assert last_rule(project / "file", [project]) == "(allow"
    assert last_rule(project / ".git/config", [project]) == "(deny"
    assert last_rule(project / ".git/private/index", [project, project / ".git/private"]) == "(allow"


def test_the_seatbelt_profile_allows_loopback_and_sockets_in_writable_folders_only(tmp_path):
    policy = sandbox.Policy(str(tmp_path), [str(tmp_path)])
    argv = sandbox.wrap(["true"], policy, sandbox.Sandbox("seatbelt"))
    named = dict(word[2:].split("=", 1) for word in argv[3:-2])
    loopback, sockets = [line for line in argv[2].splitlines() if "network-outbound" in line]
    assert loopback == '(allow network-outbound (remote ip "localhost:*"))'
    assert named[sockets.split('"')[1]] == str(tmp_path.resolve())
