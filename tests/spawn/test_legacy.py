"""A `.meridian/` that meridian-channel 0.0.11 wrote."""

import fcntl
import json
import shutil

import pytest

from support import DATA


@pytest.fixture
def old(meridian):
    shutil.copytree(DATA / "legacy/dot-meridian", meridian.state)
    (meridian.state / "dot-gitignore").rename(meridian.state / ".gitignore")
    return meridian


@pytest.mark.quick
def test_every_record_reads_as_it_did(old):
    expected = json.loads((DATA / "legacy/expected.json").read_text())
    # It was cancelled, and that program then overwrote the verdict. Here the first one stands.
    expected["p5"] |= {"status": "cancelled", "exit_code": 130, "failure_reason": "cancelled"}
    for shown in old("--json", "spawn", "show", *expected).json():
        wanted = expected[shown["spawn_id"]]
        assert {key: shown["report_body" if key == "report" else key] for key in wanted} == wanted


def test_it_takes_new_spawns_and_only_appends(old):
    before = (old.state / "spawns.jsonl").read_bytes()
    shown = old.run("-m", old.harness("echo", "cat"), "-p", "go on", "--from", "p2")
    assert shown["spawn_id"] == "p11"
    assert "> JWT decision: RS256" in shown["report_body"]
    after = (old.state / "spawns.jsonl").read_bytes()
    assert after.startswith(before)
    assert after.count(b'"event":"start"') == 11


def test_its_sessions_can_be_continued(old):
    old.script("claude", "exit 1")
    for flag, reference in (("--continue", "p1"), ("--fork", "c1")):
        command = old("spawn", flag, reference, "-p", "x", "--dry-run").json()["cli_command"]
        assert "--resume=00000000-0000-4000-8000-000000000001" in command


def test_a_spawn_that_the_old_program_still_runs_is_left_alone(old):
    with open(old.state / "sessions/c10.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert old.show("p10")["status"] == "running"


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        ([], []),
        (["--all"], [10, 9, 8, 7, 6]),
        (["--failed"], [10, 8, 4]),
        (["--view", "cancelled"], [9, 5]),
        (["--view", "completed", "--limit", "2"], [7, 6]),
        (["--status", "succeeded", "--model", "fast"], [2]),
    ],
)
def test_list(old, flags, numbers):
    assert [each["spawn_id"] for each in old("spawn", "list", *flags, "--format", "json").json()["spawns"]] == [
        f"p{n}" for n in numbers
    ]


def test_the_old_keys_are_all_there(old):
    keys = {
        "spawn show p1": "spawn_id status model harness parent_id work_id desc started_at finished_at duration_secs "
        "exit_code failure_reason input_tokens output_tokens cost_usd report_path report_summary report_body "
        "harness_session_id last_message log_path",
        "spawn wait p1": "spawns total_runs succeeded_runs failed_runs cancelled_runs any_failed "
        "spawn_id status exit_code",
        "spawn children p1": "spawns truncated",
        "spawn cancel p1": "spawn_id status",
        "spawn files p1": "spawn_id written_files",
        "spawn log p3": "spawn_id messages showing total_messages",
        "spawn stats": "total_runs succeeded failed cancelled running total_duration_secs total_cost_usd models",
        "spawn report show --spawn p1": "spawn_id report_path report",
        "spawn report create text --spawn p8": "command status spawn_id report_path bytes_written",
    }
    for command, wanted in keys.items():
        assert set(wanted.split()) <= old("--json", *command.split()).json().keys(), command
    assert old("spawn", "wait", "p1", "@last-failed").exit_code == 1
    assert old("spawn", "log", "p3").stdout.endswith("[assistant] Review: clock skew is not handled.\n")
