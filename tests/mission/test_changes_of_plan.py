"""`mission edit`, follow-up tasks, questions and quotas."""

import json

import pytest

from meridian.errors import MeridianError
from meridian.mission import editing
from meridian.mission.record import MissionSpec
from meridian.ops import _plans
from support import eventually, quotas


def test_a_running_mission_takes_a_new_plan_but_not_for_merged_or_running_tasks(meridian, missions):
    task = missions.task
    merged = task("merged", "touch merged; meridian mission propose 'Write the manual'; ! meridian mission edit m1")
    merged["priority"] = 1
    running, later = task("running", missions.until("go")), task("later", after=["running"])
    missions.start(merged, running, task("failed", "false"), later, task("dropped", after=["running"]))
    eventually(lambda: list(missions.statuses().values())[:3] == ["succeeded", "running", "failed"])
    assert "follow-up-1, by merged: Write the manual" in meridian("mission", "show", "m1").stdout
    assert (
        "Proposed follow-up tasks:\n- follow-up-1: Write the manual"
        in (meridian.state / "spawns/p2/report.md").read_text()
    )

    rest = task("failed"), task("later", "touch changed", after=["running"]), task("follow-up-1")
    refusals = {"'merged' is merged": [running], "'running' is running": [merged, task("running")]}
    for refusal, tasks in refusals.items():
        refused = meridian("mission", "edit", "m1", "--plan", missions.plan(*tasks, *rest))
        assert (refused.exit_code, refusal in refused.stderr) == (1, True), refused.stderr
    assert "dropped" in missions.statuses()
    assert meridian("mission", "edit", "m1", "--plan", missions.plan(merged, running, *rest)).stdout == (
        "Edited m1.\n  added: follow-up-1\n  changed: failed (prompt), later (prompt)\n  dropped: dropped\n"
        "  starts afresh: failed\n"
    )
    eventually(lambda: missions.statuses()["failed"] == "succeeded")
    missions.open("go")
    shown = missions.wait()
    assert (shown["status"], shown["proposals"]) == ("succeeded", [])
    assert missions.files() == ["changed", "failed", "follow-up-1", "merged"]


def test_resume_says_that_the_file_differs_and_edit_applies_it(meridian, missions):
    meridian("mission", "run", missions.plan(missions.task("a", "false")), "--check", "touch $HOME/checked")
    missions.wait()
    assert "No change" in meridian("mission", "edit", "m1").stdout
    missions.plan(missions.task("a"))
    assert "(changed: a (prompt)). `meridian mission edit m1`" in meridian("mission", "resume", "m1").json()["warning"]
    assert missions.wait()["status"] == "failed"
    assert "Next: `meridian mission resume m1`" in meridian("mission", "edit", "m1").stdout
    assert "warning" not in meridian("mission", "resume", "m1").json()
    assert (missions.wait()["status"], (meridian.home / "checked").exists()) == ("succeeded", True)


def test_the_way_that_a_plan_is_written_is_no_change():
    before = {"checks": "x", "task": [{"id": 1, "prompt": "Do\r\nit\n"}, {"id": "b", "prompt": "p", "after": 1}]}
    after = {"checks": ["x"], "task": [{"id": "b", "prompt": "p", "after": ["1"]}, {"id": "1", "prompt": "Do\nit"}]}
    assert not any(editing.compare(before, after))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"max_cost": 1, "checks": ["own"]}, {"max_cost": 2, "checks": ["own  # sandboxed", "flag"]}),
        ({"max_cost": 5, "checks": ["other"]}, {"max_cost": 5, "checks": ["other", "flag"]}),
        ({}, {"max_cost": 2, "checks": ["flag"]}),
    ],
)
def test_flags_outlast_an_edit_unless_it_changes_their_key(new, expected):
    tasks = {"task": [{"id": "a", "prompt": "p"}]}
    running = {"max_cost": 2, "checks": ["own  # sandboxed", "flag"]} | tasks
    spec = MissionSpec(running, written={"max_cost": 1, "checks": ["own"]})
    assert editing.with_flags_of(spec, new | tasks) == expected | tasks


def test_a_blocked_task_holds_up_only_its_dependants_and_an_answer_continues_the_mission(meridian, missions):
    def asker(name):
        return missions.task(name, f"touch {name}; meridian ask {name}?")

    other = missions.task("other", f"{missions.until('go')}; touch other")
    missions.start(asker("early"), asker("late"), missions.task("child", after=["late"]), other)

    def asked():
        tasks = meridian("mission", "show", "m1", "--json").json()["tasks"]
        return {task["question"]: task["spawn_id"] for task in tasks if task["question"]}

    eventually(lambda: len(asked()) == 2)
    early, late = asked().values()
    answered = meridian("spawn", "answer", early, "$ touch early2", "--may-change-tests", "tests/*").json()["spawn_id"]
    assert meridian("spawn", "wait", answered).exit_code == 0
    kept = [json.loads(path.read_text()) for path in meridian.home.glob(".meridian/kept/*")]
    assert [each["may_change_tests"] for each in kept if each["of"][0] == answered] == [["tests/*"]]
    missions.open("go")
    shown = missions.wait()
    assert missions.statuses(shown) == {"early": "succeeded", "late": "failed", "child": "queued", "other": "succeeded"}
    assert (shown["failure_reason"], missions.files()) == ("blocked", ["early", "early2", "other"])
    assert f'Next: `meridian spawn answer {late} "TEXT"` lets late go on; `meridian mission merge' in shown["report"]

    meridian("mission", "resume", "m1")
    assert (missions.wait()["failure_reason"], missions.runs().count("late")) == ("blocked", 1)
    assert meridian("spawn", "answer", late, "Green").json()["mission_id"] == "m1"
    assert "already answered" in meridian("spawn", "answer", late, "Red").stderr
    shown = missions.wait()
    assert (shown["status"], "late" in missions.files()) == ("succeeded", True)
    assert "Task late asked: late?\n> The answer: Green" in missions.prompt(shown, "child")


def test_a_task_that_waits_for_a_quota_lends_its_place_only_to_another_account(meridian, missions):
    quotas.use_laptop(meridian)
    limited = meridian.harness("limited", quotas.LIMITED)
    meridian.write(meridian.home / "spent", "ERROR: usage limit reached. Try again in 3 hours.")
    tasks = [missions.task("a", model=limited), missions.task("same", model=limited), missions.task("other")]
    meridian("mission", "run", missions.plan(*tasks, parallel=1), "--wait-quota", "8h")
    eventually(lambda: missions.statuses() == {"a": "running", "same": "queued", "other": "succeeded"})
    assert "waiting for its quota until" in meridian("mission", "show", "m1").stdout
    (meridian.home / "spent").unlink()
    quotas.sleep(meridian, 4 * 3600)
    assert missions.wait()["status"] == "succeeded"


def test_a_plan_from_a_sandbox_keeps_its_file(meridian, missions):
    missions.plan(missions.task("a", "false"))
    script = """
        export MERIDIAN_SANDBOXED=1
        meridian mission run plan.toml; meridian mission wait m1
        sed -i.old s/false/true/ plan.toml; meridian mission edit m1
        cp plan.toml other.toml; meridian mission edit m1 --plan other.toml
    """
    report = meridian.run("-m", meridian.harness("boss", script), "-p", "x")["report_body"]
    assert "Edited m1." in report
    assert meridian("mission", "show", "m1", "--json").json()["plan_file"] == str(meridian.root / "other.toml")


def test_a_relayed_path_that_holds_something_else_is_not_the_plans_file(meridian, project, monkeypatch):
    plan = {"task": [{"id": "a", "prompt": "Do it"}]}
    other = meridian.write("other.toml", '[[task]]\nid = "b"\nprompt = "Do it"')
    with pytest.raises(MeridianError, match="give the plan once"):
        _plans.read(project, str(other), plan)
    monkeypatch.setenv("MERIDIAN_RELAYED", str(meridian.root))
    for path in (other, meridian.write("notes.txt", "not TOML"), meridian.root / "absent.toml", meridian.root):
        assert _plans.read(project, str(path), plan) == _plans.GivenPlan(plan)
    with pytest.raises(MeridianError, match="must come as a value"):
        _plans.read(project, str(other), None)
