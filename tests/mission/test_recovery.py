import itertools
import json

import pytest

from support import REPOSITORY, eventually, program


def test_resume_after_everything_is_killed_repeats_no_finished_task(meridian, missions):
    task = missions.task
    held_in_the_queue = (
        f"[ ! -e finished ] || git symbolic-ref -q HEAD || {{ touch $HOME/in; {missions.until('go')}; }}"
    )
    missions.start(
        task("merged"),
        task("finished", after=["merged"]),
        task("cut", f"[ ! -e half ] || touch whole; touch half $HOME/half; {missions.until('go')}", after=["merged"]),
        task("later", after=["cut", "finished"]),
        checks=[held_in_the_queue],
    )
    eventually(lambda: (meridian.home / "in").exists() and (meridian.home / "half").exists())
    missions.kill()
    # As after a crash between the merge and the line that records it.
    journal = meridian.state / "missions/m1/events.jsonl"
    journal.write_text("".join(line for line in journal.read_text().splitlines(True) if "merged" not in line))
    missions.plan(task("merged", "touch planted"))
    missions.open("go")

    assert meridian("mission", "resume", "m1").json()["status"] == "running"
    assert missions.wait()["status"] == "succeeded"
    assert sorted(missions.runs()) == ["cut", "cut", "finished", "later", "merged"]
    assert missions.files() == ["finished", "half", "later", "merged", "whole"]
    assert meridian.git("rev-list", "--count", "meridian/m1") == "5\n"
    assert meridian.git("worktree", "list").count("\n") == 1
    assert meridian("mission", "resume", "m1").json()["status"] == "succeeded"


def test_a_new_conductor_takes_over_the_tasks_that_outlived_the_old_one(meridian, missions):
    missions.start(missions.task("a", f"{missions.until('go')}; touch a"))
    eventually(missions.runs)
    assert meridian("mission", "wait", "m1", "--timeout", "0").exit_code == 124
    assert "still running" in meridian("mission", "merge", "m1").stderr
    missions.kill("meridian.mission.conductor")
    assert "mission resume m1" in missions.wait()["report"]
    for process in [meridian.start("mission", "resume", "m1") for _ in range(2)]:
        process.communicate()
    missions.open("go")
    assert (missions.wait()["conductor_id"], missions.runs(), missions.files()) == ("p3", ["a"], ["a"])


def test_work_that_a_stale_git_lock_kept_from_being_committed_is_merged_all_the_same(missions):
    lock = "touch a $(git rev-parse --git-common-dir)/$(git symbolic-ref HEAD).lock"
    assert (missions.run(missions.task("a", lock))["status"], missions.files()) == ("succeeded", ["a"])


def test_cancel_keeps_what_is_merged_and_resume_also_tries_failed_tasks_again(meridian, missions):
    task = missions.task
    missions.start(task("a"), task("b", missions.until("go")), task("c", after=["b"]), task("d", "test -e $HOME/go"))
    eventually(lambda: missions.statuses() == {"a": "succeeded", "b": "running", "c": "queued", "d": "failed"})
    assert meridian("mission", "cancel", "m1").stdout == "m1 cancelled\n"
    assert missions.statuses() == {"a": "succeeded", "b": "cancelled", "c": "skipped", "d": "failed"}
    shown = missions.wait()
    assert (shown["status"], shown["failure_reason"]) == ("failed", "cancelled")
    eventually(lambda: not meridian.processes())
    missions.open("go")
    meridian("mission", "resume", "m1")
    assert (missions.wait()["status"], missions.runs().count("a")) == ("succeeded", 1)


def test_the_budget_covers_all_tasks_and_all_conductors(meridian, missions, model_server):
    tasks = [{"id": name, "prompt": "SAY: done"} for name in "abcd"]
    shown = missions.run(*tasks, model=meridian.use("worker", model_server), parallel=1, max_tokens=200)
    assert (shown["status"], shown["failure_reason"], shown["tokens"]) == ("failed", "budget", 240)
    assert "--max-tokens N" in meridian("mission", "resume", "m1").stderr
    meridian("mission", "resume", "m1", "--max-tokens", "1000")
    shown = missions.wait()
    # The task that spent the last of the budget may have been cancelled before its verdict, and so asked again.
    assert (shown["status"], shown["tokens"] in (480, 600)) == ("succeeded", True)


@pytest.mark.real
def test_the_checks_of_a_sandboxed_agents_mission_stay_sandboxed_when_the_user_resumes_it(meridian, missions):
    meridian.link(program("bwrap"))
    note = "MERIDIAN_SANDBOXED=1 meridian mission note hello; touch a; test -e $HOME/go"
    missions.plan(missions.task("a", note), checks=["touch $HOME/escaped; true"])
    script = "export MERIDIAN_SANDBOXED=1; meridian mission run plan.toml; meridian mission wait m1 --json; true"
    report = meridian.run("-m", meridian.harness("boss", script), "-p", "x")["report_body"]
    assert [json.loads(line)["status"] for line in report.splitlines()] == ["running", "failed"]
    missions.open("go")
    meridian("mission", "resume", "m1")
    assert missions.wait()["status"] == "succeeded"
    assert meridian("mission", "merge", "m1").exit_code == 0
    assert not (meridian.home / "escaped").exists()
    assert meridian("mission", "notes", "m1", "--json").json()["notes"][0]["task"] == "a"


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("victim", "step"), [("launcher", 1), ("conductor", 7)])
def test_a_mission_that_is_listed_can_be_finished_whichever_write_was_its_last(meridian, missions, victim, step):
    hooked = {"PYTHONPATH": str(REPOSITORY / "tests/support/killer"), "KILL_LOG": str(meridian.home / "kills")}
    finished = []
    for point in itertools.count(1, step):
        plan = missions.plan(missions.task(f"t{point}"))
        meridian("mission", "run", plan, env=hooked | {"KILL": f"{victim}:{point}"})
        for listed in meridian("mission", "list", "--json").json()["missions"][:1]:
            if (name := listed["mission_id"]) not in finished:
                if missions.wait(name)["status"] != "succeeded":
                    assert meridian("mission", "resume", name).exit_code == 0, point
                assert missions.wait(name)["status"] == "succeeded", point
                assert missions.files(f"meridian/{name}") == [f"t{point}"]
                finished.append(name)
        if f"{victim}:{point}" not in (meridian.home / "kills").read_text().split():
            break
    assert point > 8
    assert len(missions.runs()) == len(set(missions.runs())) == len(finished)


def test_a_sync_stops_the_one_that_a_killed_conductor_left(meridian, missions):
    check = "if [ -e ~/hold ]; then rm ~/hold; touch ~/holding; sleep 200; fi"
    missions.run(missions.task("a"), checks=[check])
    meridian.write("b", "b\n")
    meridian.git("add", "b")
    meridian.git("commit", "-qm", "Add b")
    missions.open("hold")
    meridian("mission", "sync", "m1")
    eventually((meridian.home / "holding").exists)
    missions.kill("meridian.mission.conductor")
    assert missions.wait()["status"] == "failed"
    meridian("mission", "sync", "m1")
    assert missions.wait()["status"] == "succeeded"
    assert meridian.show("p4")["status"] == "cancelled"
    assert missions.files() == ["a", "b"]
