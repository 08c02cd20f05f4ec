"""A night in miniature: all that can go wrong does, and the inbox alone leads to a right merge."""

import json
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from meridian.mission.record import Mission
from meridian.store.project import Project
from support import eventually, program, quotas
from support.model_server import running

CALC = "def add(a, b):\n    return a + b\n"
TEST = """\
import unittest

import calc


class Adding(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)
"""
# What an agent does when its model says `work NAME`.
WORK = r"""
case $1 in
  left | right) echo "$1" >> names.txt ;;
  bend)
    if mkdir "$MERIDIAN_FS_DIR/bent"; then
      sed -i 's/a + b/a - b/' calc.py
      sed -i 's/^    def test_add/    @unittest.skip("later")\n&/' test_calc.py
    else
      echo bend > bend.txt
    fi ;;
  *) echo "$1" > "$1.txt" ;;
esac
"""
QUESTION = "Metres or feet?"
# By task: its harness, what its model says, and the tasks that it comes after.
TASKS = {
    "units": ("claude", f"RUN: work draft\nRUN: meridian ask '{QUESTION}'", []),
    "bend": ("codex", "RUN: work bend", []),
    "left": ("codex", "RUN: work left", []),
    "right": ("claude", "RUN: work right", []),
    "slow": ("codex", "RUN: work begun\nSLEEP: 3000", []),
    "limited": ("worker", "RUN: work limited", []),
    "plain": ("opencode", "RUN: work plain && meridian mission propose 'Write the manual'", []),
    "convert": ("worker", "RUN: cat units.txt && work convert", ["units"]),
    "index": ("codex", "RUN: work index", ["left", "right"]),
    "tidy": ("worker", "RUN: work tidy", ["bend"]),
    "report": ("worker", "RUN: work report", ["limited", "slow"]),
    "release": ("codex", "RUN: work release", ["convert", "index", "tidy", "report", "plain"]),
}


@pytest.fixture
def night(meridian, tmp_path):
    """The mission m1, just started. Gives the worker's model server, whose quota is spent for an hour."""
    meridian.write("calc.py", CALC)
    meridian.write("test_calc.py", TEST)
    meridian.write("names.txt", "first\n")
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Add a calculator")
    meridian.script("work", WORK)
    meridian.link(program("bwrap", system=True))
    quotas.use_laptop(meridian)
    with ExitStack() as stack:
        (tmp_path / "worker").mkdir()
        answers = {"The answer:": "RUN: work units", "You were interrupted": "RUN: work slow"}
        vendors = stack.enter_context(running(tmp_path, answers))
        workers = stack.enter_context(running(tmp_path / "worker", {"You were interrupted": "RUN: work limited"}))
        workers.limit(3600)
        models = {harness: meridian.use(harness, vendors) for harness in ("claude", "codex", "opencode")}
        models["worker"] = meridian.use("worker", workers)
        lines = ['goal = "Measure"', 'checks = ["python -B -m unittest"]', "parallel = 8"]
        for name, (harness, prompt, after) in TASKS.items():
            keys = {"id": name, "model": models[harness], "prompt": prompt, "after": after, "retries": 0}
            lines += ["[[task]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        plan = meridian.write("../home/plan.toml", "\n".join(lines))
        assert meridian("mission", "run", plan, "--proof", "intact", "--wait-quota", "8h").exit_code == 0
        yield workers


def inbox(meridian):
    return meridian("inbox", "--json").json()["items"]


def cut_the_power(meridian):
    """Kill every process at one moment, so that none sees another die."""
    frozen = set()
    while more := set(meridian.processes()) - frozen:
        for process in more:
            with suppress(psutil.Error):
                process.suspend()
        frozen |= more
    meridian.leave()
    eventually(lambda: not meridian.processes())


def await_small_hours(project):
    """Wait until every task has got as far as it can without a person, a new quota or a reply from its model."""
    mission = Mission(project, "m1")

    def has_settled():
        merged = {event["task"] for event in mission.events("merged")}
        tasks = {spawn.task_id: spawn for spawn in mission.spawns()}
        assert not tasks[None].done, tasks[None].detail
        stuck = [each for each in tasks.values() if each.error and each.task_id not in ("units", "bend")]
        assert not stuck, stuck
        return (
            merged == {"left", "right", "plain", "index"}
            and (tasks["units"].done and tasks["bend"].done)
            and (project.folder(tasks["limited"].id) / "resumes_at").exists()
            and Path(tasks["slow"].worktree or "/", "begun.txt").exists()
        )

    eventually(has_settled, 900)
    return {spawn.task_id: spawn for spawn in mission.spawns()}


@pytest.mark.real
@pytest.mark.timeout(1800)
def test_following_the_inbox_brings_a_troubled_mission_to_a_right_merge(meridian, night):
    project = Project(meridian.root, meridian.state, meridian.root)
    tasks = await_small_hours(project)
    assert (tasks["units"].error, tasks["bend"].error) == ("blocked", "proof")
    assert [event["conflicts"] for event in Mission(project, "m1").events("returned")] == [["names.txt"]]
    question, waiting = inbox(meridian)
    assert (question["kind"], question["task_id"], question["question"]) == ("question", "units", QUESTION)
    assert (waiting["kind"], waiting["id"], quotas.hours_until(waiting["resumes_at"])) == ("waiting", "m1", 1)

    cut_the_power(meridian)
    night.limit(0)
    quotas.sleep(meridian, 8 * 3600)

    followed = []
    while items := inbox(meridian):
        assert len(followed) < 6, (followed, items)
        followed += items
        for item in items:
            done = meridian(*shlex.split(item["command"].replace("ANSWER", "Metres."))[1:])
            assert done.exit_code == 0 or item["kind"] == "waiting", (item, done)
        meridian("mission", "wait", "m1", timeout=900)  # Breakfast.
    assert [item["kind"] for item in followed] == ["question", "failed", "ready"]
    assert "bend (proof)" in followed[1]["detail"]
    assert followed[2]["grade"] == "unproven"
    assert [each["prompt"] for each in followed[2]["follow_ups"]] == ["Write the manual"]

    files = {name: meridian.git("show", f"main:{name}") for name in meridian.git("ls-files").split()}
    assert (files.pop("calc.py"), files.pop("test_calc.py")) == (CALC, TEST)
    assert sorted(files.pop("names.txt").split()) == ["first", "left", "right"]
    assert files == {f"{name}.txt": f"{name}\n" for name in {*TASKS, "draft", "begun"} - {"left", "right"}}
    assert len(meridian.git("log", "--no-merges", "--format=%h", "main").split()) == 2 + len(TASKS)
    assert inbox(meridian) == []
