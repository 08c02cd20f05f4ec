"""The inbox lists what needs a person, until it is dealt with in any way."""

import shlex
import subprocess

import pytest

from meridian.ops import context, inbox, spawn_stats
from meridian.records import history, moments
from meridian.records.folder import Folder
from meridian.store import locks
from meridian.workspace.git import Repository

DAY = 86400


def listed(project, **options):
    return {item["id"]: item["kind"] for item in inbox.inbox(project, **options)["items"]}


def record(project, days_ago=0, status="failed", **fields):
    """Write the next spawn straight to the journal. With no status, it has not ended."""
    project.prepare()
    name = f"p{sum(each.number for each in history.select(project, 1)) + 1}"
    when, journal = moments.ago(days_ago * DAY), history.journal(project)
    journal.append(history.event("start", name, status="running", started_at=when, desc="A task", **fields))
    if status:
        journal.append(history.event("finalize", name, status=status, finished_at=when, total_cost_usd=0.25))
    return name


def follow(user, item):
    return user(*shlex.split(item["command"])[1:], "--json")


def test_work_leaves_the_list_however_it_is_dealt_with(agent, project):
    for number in range(1, 8):
        agent.spawn("-p", f"$ seq 3 > {number}.txt", "--worktree")
    agent.spawn("-p", "$ true", "--worktree")
    agent("spawn", "wait")
    assert listed(project) == {f"p{number}": "ready" for number in range(1, 8)}
    shown = agent("inbox").stdout
    assert "  p7 $ seq 3 > 7.txt: not graded; 1 file, 3 lines\n    $ meridian spawn merge p7\n" in shown
    assert "and 2 more" in shown and "8 spawns" in shown

    agent.git("checkout", "-qb", "a-look", "meridian/p7")
    assert "p7" not in listed(project)
    agent.git("checkout", "-q", "main")
    assert agent("spawn", "merge", "p1").exit_code == 0
    agent.git("merge", "--no-edit", "meridian/p2")
    agent.git("merge", "--squash", "meridian/p3")
    agent.git("commit", "-qm", "By hand")
    agent.write("3.txt", "rewritten since\n")
    agent.git("commit", "-qam", "Later")
    assert agent("spawn", "discard", "p4").exit_code == 0
    assert agent("inbox", "dismiss", "p5").exit_code == 0
    later = agent.run("--continue", "p6", "-p", "$ echo 4 >> 6.txt")["spawn_id"]
    assert listed(project) == {later: "ready", "p7": "ready"}
    assert inbox.inbox(project)["items"][0]["desc"] == "$ seq 3 > 6.txt"


def test_the_next_command_is_a_sync_if_a_merge_cannot_work(agent, project, monkeypatch):
    agent.spawn("-p", "$ echo theirs > same.txt", "--worktree")
    agent.spawn("-p", "$ echo new > new.txt", "--worktree", "--check", "test ! -e same.txt")
    agent("spawn", "wait")
    agent.write("same.txt", "mine\n")
    agent.git("add", "same.txt")
    agent.git("commit", "-qm", "Mine")
    second, first = inbox.inbox(project)["items"]
    assert first["command"] == "meridian spawn sync p1" and "same.txt" in first["detail"]
    assert follow(agent, second).json()["status"] == "checks_failed"

    calls, start = [], Repository.start
    monkeypatch.setattr(Repository, "start", lambda *given, **more: calls.append(given[1]) or start(*given, **more))
    assert inbox.inbox(project)["items"][0]["command"] == "meridian spawn sync p2"
    assert calls == ["for-each-ref"]
    with pytest.raises(subprocess.CalledProcessError):
        agent.git("merge", "meridian/p1")
    agent.write("same.txt", "both\n")
    agent.git("commit", "-qam", "Resolved by hand")
    assert listed(project) == {"p2": "ready"}


def test_questions_and_failures_leave_once_they_are_taken_up(agent, project):
    agent.spawn("-p", "$ meridian ask 'Which \033[31mcolour?'", "--desc", "Paint")
    agent.spawn("-p", "$ echo no paint >&2; exit 1")
    agent("spawn", "wait")
    shown = agent("inbox").stdout
    assert 'Questions\n  p1 Paint\n    > Which colour?\n    $ meridian spawn answer p1 "ANSWER"\nFailed\n' in shown
    assert "harness_error; sh exited with code 1: no paint" in shown
    assert "Which colour?" in context.text(context.context(project))
    started = [follow(agent, item).json()["spawn_id"] for item in inbox.inbox(project)["items"]]
    agent("spawn", "wait", *started)
    assert listed(project) == {"p4": "failed"}


@pytest.mark.parametrize("filler", [0, 60], ids=["from the journal", "from the index"])
def test_what_is_old_is_left_out_unless_it_is_a_question(project, filler):
    for _ in range(filler):
        record(project, 30, "succeeded")
    asked, old, recent = record(project, 20, error="blocked"), record(project, 8), record(project, 2)
    record(project, 0, "cancelled")
    record(project, 0, auxiliary=True)
    record(project, 0, kind="primary")
    assert listed(project) == {asked: "question", recent: "failed"}
    assert listed(project, since="10d") == {recent: "failed", old: "failed"}
    history.update(project, f"p{filler + 4}", total_cost_usd=1)
    night = inbox.inbox(project)
    assert (night["spawns"], night["cost_usd"]) == (3, 1.5)
    assert [spawn_stats.stats(project, since=since)["total_runs"] for since in ("1h", "3d", None)] == [3, 4, filler + 6]
    assert inbox.inbox(project, since="10d", limit=1)["truncated"] == ["failed"]


def test_an_agent_answers_for_its_children_and_a_dismissed_wait_is_no_dismissed_outcome(project):
    parent = record(project, status=None)
    folder = Folder.of(project, parent)
    folder.ensure()
    with locks.locked(folder.lock):
        record(project, parent_id=parent, collected=True)
        unheard = record(project, parent_id=parent, collected=False, error="blocked")
        assert listed(project) == {}
        folder.resumes_at.write_text("2031-01-01T04:00:00Z")
        assert listed(project) == {parent: "waiting"}
        inbox.dismiss(project, parent)
        assert listed(project) == {}
        history.journal(project).append(history.event("finalize", parent, status="failed"))
    assert listed(project) == {unheard: "question", parent: "failed"}


def run_mission(user, **prompts):
    tasks = (f"[[task]]\nid = '{name}'\nprompt = '{prompt}'" for name, prompt in prompts.items())
    plan = user.write("../home/plan.toml", "\n".join(["goal = 'Paint'", *tasks]))
    user("mission", "wait", user("mission", "run", plan).json()["mission_id"])


def test_a_mission_is_one_entry_plus_its_questions(agent, project):
    run_mission(agent, wall="$ echo white > wall.txt", door="$ meridian ask Colour?")
    question, mission = inbox.inbox(project)["items"]
    assert (question["mission_id"], question["task_id"], mission["kind"]) == ("m1", "door", "waiting")
    assert mission["detail"] == f"1 of 2 tasks done; the rest waits for the answer to {question['id']}"
    assert "meridian inbox dismiss m1" in agent("inbox", "dismiss", "p1").stderr
    inbox.dismiss(project, "m1")
    assert listed(project) == {}
    assert agent("spawn", "answer", question["id"], "Red.\n$ echo red > door.txt").exit_code == 0
    agent("mission", "wait", "m1")
    assert listed(project) == {"m1": "ready"}
    agent.git("merge", "--squash", "meridian/m1")
    agent.git("commit", "-qm", "Paint")
    assert listed(project) == {}

    run_mission(agent, roof="$ echo too high >&2; exit 1", gate="$ meridian ask Colour?")
    question, mission = inbox.inbox(project)["items"]
    assert mission["command"] == "meridian mission resume m2" and "too high" in mission["detail"]
    assert agent("mission", "discard", "m2").exit_code == 0
    assert listed(project) == {}
    assert "discarded" in agent("spawn", "answer", question["id"], "Blue").stderr


def test_bad_input_is_refused_and_an_empty_inbox_says_so(meridian):
    assert meridian("inbox").stdout.startswith("Nothing needs you.")
    assert "--since cannot be 'dawn'" in meridian("inbox", "--since", "dawn").stderr
    assert "no spawn 'p9'" in meridian("inbox", "dismiss", "p9").stderr
    assert "no mission 'm9'" in meridian("inbox", "dismiss", "m9").stderr
