"""`meridian.Meridian`, on real spawns whose harness is a shell."""

import dataclasses
import inspect
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from meridian import Meridian, MeridianError, schema
from meridian.api import Mission, Spawn
from meridian.ops import _operation
from meridian.spawn.request import SpawnRequest
from support import result_classes

# The methods that are not named after the last word of their command.
METHODS = {
    "spawn": Meridian.spawn,
    "spawn approvals": Meridian.approvals,
    "spawn continue": Spawn.continue_,
    "spawn list": Meridian.list_spawns,
    "spawn stats": Meridian.stats,
    "mission list": Meridian.list_missions,
    "mission run": Meridian.mission,
}


@pytest.fixture
def shell(meridian):
    """A model that runs each line of its prompt that starts with `$ `."""
    return meridian.harness("shell", "sed -n 's/^\\$ //p' | sh")


@pytest.fixture
def team(meridian, monkeypatch, tmp_path):
    """The user's project, opened from another folder."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in meridian.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return Meridian(meridian.root)


def test_a_spawn_is_started_followed_and_merged(meridian, team, shell):
    spawn = team.spawn("$ echo one > a.txt; echo Wrote it.", model=shell, worktree=True, checks=["test -e a.txt"])
    result = spawn.wait()
    assert (result.status, result.report, result.changed_files) == ("succeeded", "Wrote it.", ["a.txt"])
    assert [(each.command, each.passed) for each in result.checks] == [("test -e a.txt", True)]
    shown = meridian.show("p1")
    shown["checks"][0]["hidden"] = shown["written_files"] = None  # Keys that the JSON leaves out.
    assert dataclasses.asdict(spawn.show()) == shown
    assert (spawn.report(), spawn.log().messages[-1].content.strip()) == ("Wrote it.", "Wrote it.")
    assert spawn.checks().checks == result.checks
    assert (spawn.children().spawns, spawn.tree().spawns[0].spawn_id) == ([], "p1")
    assert "+one" in spawn.diff().diff and spawn.files().written_files == ["a.txt"]

    later = spawn.continue_("$ echo two > b.txt; echo Again.")
    assert later.wait().continues == "p1" and team.get_spawn("@latest") == later
    assert "+one" in later.diff().diff and "+one" not in later.diff(own=True).diff
    assert later.merge(squash=True, into="both", message="Add two files").target == "both"
    assert meridian.git("log", "--format=%s", "HEAD..both").strip() == "Add two files"
    assert later.merge().status == "merged"
    assert (meridian.root / "b.txt").read_text() == "two\n"
    assert [each.spawn_id for each in team.list_spawns(statuses=["succeeded"]).spawns] == ["p2", "p1"]
    assert (team.stats().by_model[shell].verified, len(team.tree().spawns), team.approvals().approvals) == (2, 2, [])


def test_a_spawn_is_synced_and_discarded(meridian, team, shell):
    spawn = team.spawn("$ echo one > a.txt; echo Wrote it.", model=shell, worktree=True)
    spawn.wait()
    meridian.git("commit", "--allow-empty", "-qm", "Move on")
    synced = spawn.sync(checks=["test -e a.txt"])
    assert (synced.id, synced.wait().status) == ("p2", "succeeded")
    assert synced.discard().spawn_ids == ["p1", "p2"]
    assert "+one" in synced.diff().diff


def test_a_wait_can_run_out_and_a_spawn_can_be_steered_and_stopped(team, shell):
    slow = team.spawn("$ sleep 300", model=shell)
    long = team.spawn("$ seq 10000", model=shell)
    first = team.wait([slow, long], any_one=True)
    assert (first.pending, first.spawns[0].report.split()[-1]) == (["p1"], "10000")
    assert slow.wait("0.1s").status in ("queued", "running")
    assert slow.send("Hurry").status == "queued"
    with pytest.raises(MeridianError, match="not waiting for that approval"):
        slow.approve()
    assert slow.cancel().status == "cancelled"
    assert [(each.spawn_id, each.status) for each in team.wait().spawns] == [("p1", "cancelled")]


def test_a_mission_is_planned_run_resumed_and_merged(meridian, team, shell):
    tasks = [
        {"id": "a", "prompt": "$ echo a > a.txt; echo Done."},
        {"id": "b", "prompt": f"$ cp {meridian.home}/b.txt . && echo Done.", "after": ["a"]},
    ]
    planned = team.plan_mission({"goal": "Two files", "task": tasks}, model=shell)
    assert [(task.id, task.after) for task in planned.tasks] == [("a", []), ("b", ["a"])]
    meridian.write("plan.toml", planned.plan)
    mission = team.mission(Path("plan.toml"))
    assert [task.status for task in mission.wait().tasks] == ["succeeded", "failed"]
    mission.note("The file is there now")
    assert [note.text for note in mission.notes().notes] == ["The file is there now"]
    (meridian.home / "b.txt").write_text("b\n")
    assert (mission.resume().status, mission.wait().status) == ("running", "succeeded")
    assert (mission.cancel().status, team.get_mission("@latest").show().goal) == ("succeeded", "Two files")
    assert (mission.sync().status, mission.wait().status) == ("running", "succeeded")
    assert (team.list_missions().missions[0].merged, mission.merge().status) == (2, "merged")
    assert (meridian.root / "b.txt").exists()
    assert mission.discard().branch not in meridian.git("branch")


def test_each_search_finds_its_own(meridian, team, shell):
    meridian.write("calc.py", "def subtract(a, b):\n    return a - b\n")
    meridian("memory", "add", "Rounding is left to callers")
    team.spawn("$ echo Tokens expire hourly.", model=shell).wait()
    assert [hit.spawn_id for hit in team.search_reports("expire", status="succeeded").results] == ["p1"]
    assert team.search_reports("expire", status="failed").results == []
    assert [hit.spawn_id for hit in team.search_transcripts("hourly").results] == ["p1"]
    assert team.search_code("subtract").results[0].symbol == "subtract"
    assert team.search_memory("rounding").results[0].text == "Rounding is left to callers"


def test_bad_input_is_a_meridian_error_without_a_secret(meridian, team, shell, monkeypatch):
    secret = "made-up-" + "value-1234"
    monkeypatch.setenv("SERVICE_TOKEN", secret)
    for call, message in [
        (lambda: Meridian(meridian.root / "nowhere"), "does not exist"),
        (lambda: team.spawn("Go", model=shell, sandbox="readonly"), "Did you mean read-only"),
        (lambda: team.spawn("Go", model=shell, checks="true"), "must be a list of strings"),
        (lambda: team.spawn("Go", model=shell, check=["true"]), "Did you mean checks"),
        (lambda: team.spawn("Go", model=shell, dry_run=True), "Call `dry_run`"),
        (lambda: team.spawn("Go", model=shell, files=[secret]), r"\*\*\*"),
        (lambda: team.spawn(prompt_file=meridian.root, model=shell), "directory|folder"),
        (lambda: team.get_spawn("p9"), "p9"),
        (lambda: team.get_mission(1), "must be text"),
        (lambda: team.mission(), "either a plan or a goal"),
        (lambda: team.wait([]), "is empty"),
    ]:
        with pytest.raises(MeridianError, match=message) as caught:
            call()
        assert secret not in f"{caught.value} {caught.value.cause}"
    assert team.list_spawns().spawns == []
    assert team.dry_run(f"Use {secret}", model=shell).composed_prompt.endswith("Use ***")


@pytest.mark.parametrize("value", ["a\0b", "\ud800", 7, -1.5, ["a\0b"], {"a": "\0"}, Ellipsis], ids=ascii)
def test_no_value_of_an_option_gives_another_kind_of_error(team, shell, value):
    for field in schema.fields(SpawnRequest):
        with suppress(MeridianError):
            assert team.dry_run(**{"prompt": "Go", "model": shell, field.name: value}).status == "dry-run"


@pytest.mark.quick
def test_every_spawn_and_mission_command_has_a_method():
    for each in _operation.everything():
        group, _, verb = each.name.partition(" ")
        if group in ("spawn", "mission") and each.listed:
            method = METHODS.get(each.name) or getattr(Spawn if group == "spawn" else Mission, verb)
            assert inspect.getdoc(method), each.name


@pytest.mark.quick
def test_the_result_classes_are_current():
    assert result_classes.PATH.read_text() == result_classes.source(), "Run scripts/reference."


@pytest.mark.quick
def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import meridian; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["meridian"]


def test_a_type_checker_sees_options_and_results(tmp_path):
    (tmp_path / "program.py").write_text(
        "from meridian import Meridian\n"
        "spawn = Meridian().spawn('Go', worktree=True, checks=['true'])\n"
        "files: list[str] = spawn.wait().changed_files\n"
        "Meridian().spawn('Go', sandbox='readonly')\n"
        "spawn.wait().reprot\n"
    )
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "program.py"]
    found = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert [each["range"]["start"]["line"] + 1 for each in found["generalDiagnostics"]] == [4, 5]
