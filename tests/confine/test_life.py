"""Children, questions, cancelling and adoption, for a confined spawn; and the ways to turn confinement on."""

import json

import pytest

from support import eventually

ONE = pytest.mark.parametrize("kind", ["landlock"], indirect=True)
TWO = pytest.mark.parametrize("kind", ["bubblewrap", "landlock"], indirect=True)
WAITS = 'echo > "$MERIDIAN_FS_DIR/began"; until [ -e "$HOME/.meridian/go" ]; do sleep 0.1; done'


@TWO
def test_a_child_is_confined_too_and_its_work_merges_into_its_parents_worktree(meridian, kind):
    child = meridian.harness("child", 'cat first; touch "$HOME/planted"; echo b > b; git add b; git commit -qm "Add b"')
    parent = meridian.harness(
        "parent",
        f"""
        set -e
        echo a > first; git add first; git commit -qm "Add first"
        meridian spawn -m {child} -p x --no-confine 2>&1 && exit 1
        meridian spawn -m {child} -p x --worktree > /dev/null
        meridian spawn wait p2 > /dev/null
        for words in "spawn show p2" "spawn show p1" "spawn list" "spawn diff p2" "spawn merge p2"; do
            meridian $words > /dev/null
        done
        test -z "$(git status --porcelain)"
        echo c > c; git add c; git commit -qm "Add c"
        """,
    )
    shown = meridian.run("-m", parent, "-p", "x", "--worktree", "--confine")
    assert shown["status"] == "succeeded", shown["failure_detail"]
    assert "cannot turn confinement off" in shown["report_body"]
    assert meridian.show("p2")["confined"] is True
    assert not (meridian.home / "planted").exists()
    assert meridian.git("log", "--format=%s", "meridian/p1").splitlines() == ["Add c", "Add b", "Add first", "Start"]


@ONE
def test_its_supervisor_does_nothing_for_it_to_other_spawns_or_to_the_users_branch(meridian, kind):
    writer = meridian.harness("writer", "echo a > a; echo done")
    meridian.run("-m", writer, "-p", "x", "--worktree")
    parent = meridian.harness(
        "parent",
        f"""
        exec 2>&1
        meridian spawn --continue p1 -p x; meridian spawn send p1 x; meridian spawn discard p1
        meridian spawn -m {writer} -p x --worktree --foreground > /dev/null; meridian spawn merge p3
        meridian spawn -m {writer} -p x --task-dir .meridian
        true
        """,
    )
    report = meridian.run("-m", parent, "-p", "x", "--confine")["report_body"]
    assert report.count("only on what it has started") == 3
    assert "not that agent's own folder" in report
    assert "merge only into a worktree of its own" in report
    assert meridian.git("log", "--format=%s") == "Start\n"


@ONE
def test_a_child_that_is_continued_stays_in_its_parents_worktree(meridian, kind):
    child = meridian.harness("child", "echo x >> count; echo done")
    spawns = f"meridian spawn -m {child} -p x --foreground; meridian spawn --continue p2 -p x --foreground"
    shown = meridian.run("-m", meridian.harness("parent", spawns), "-p", "x", "--confine", "--worktree")
    assert meridian.git("show", f"{shown['branch']}:count") == "x\nx\n"
    assert not (meridian.root / "count").exists()


@TWO
def test_it_can_ask_and_the_answer_goes_on_confined(meridian, kind):
    model = meridian.harness("asker", 'grep -q blue || meridian ask "Which colour?"; echo done')
    shown = meridian.run("-m", model, "-p", "x", "--confine", "--sandbox", "read-only")
    assert shown["question"] == "Which colour?"
    later = meridian.wait(meridian("spawn", "answer", "p1", "blue").json()["spawn_id"])
    assert (later["status"], later["confined"]) == ("succeeded", True)


@TWO
def test_cancelling_lets_it_finish_and_ends_all_its_processes(meridian, kind):
    script = f"trap 'sleep 0.2; echo saved > saved; exit' TERM; setsid sleep 300 & {WAITS}"
    spawn_id = meridian.spawn("-m", meridian.harness("slow", script), "-p", "x", "--confine", "--worktree")
    eventually((meridian.state / "fs" / "began").exists)
    assert meridian.show(spawn_id)["confined"] is True
    meridian("spawn", "cancel", spawn_id)
    shown = meridian.wait(spawn_id)
    assert (shown["status"], shown["changed_files"]) == ("cancelled", ["saved"])
    eventually(lambda: not meridian.processes())


@TWO
def test_it_outlives_its_supervisor_and_the_successor_takes_its_commits(meridian, kind):
    script = f'{WAITS}; echo a > a; git add a; git commit -qm "Add a"; echo done'
    flags = ("--confine", "--worktree", "--check", '! touch "$HOME/planted"')
    spawn_id = meridian.spawn("-m", meridian.harness("slow", script), "-p", "x", *flags)
    eventually((meridian.state / "fs" / "began").exists)
    [supervisor] = [each for each in meridian.processes() if "meridian.spawn.supervisor" in each.cmdline()]
    supervisor.kill()
    (meridian.home / ".meridian" / "go").touch()
    shown = meridian.wait(spawn_id)
    assert (shown["status"], shown["confined"], shown["checks"][0]["passed"]) == ("succeeded", True, True)
    assert meridian.git("log", "-1", "--format=%s", "meridian/p1") == "Add a\n"


@ONE
def test_init_turns_it_on_and_a_flag_turns_it_off(meridian, kind):
    meridian("init")
    model = meridian.harness("quiet", "echo done")
    assert meridian.run("-m", model, "-p", "x")["confined"] is True
    assert meridian.run("-m", model, "-p", "x", "--no-confine")["confined"] is False
    assert meridian.run("--continue", "p2", "-p", "x")["confined"] is False


@ONE
def test_a_missions_tasks_and_gates_are_confined(meridian, kind):
    model = meridian.harness("writer", 'echo a > a; touch "$HOME/planted"; echo done')
    plan = f"""
        checks = ['touch "$HOME/planted"; true']
        [[task]]
        id = "a"
        prompt = "x"
        model = "{model}"
        confine = true
    """
    meridian("mission", "run", meridian.write("plan.toml", plan))
    assert meridian("mission", "wait", "m1").exit_code == 0
    assert meridian("mission", "merge", "m1").exit_code == 0
    assert not (meridian.home / "planted").exists()


def test_with_no_sandbox_it_is_refused_and_init_leaves_it_off(meridian):
    meridian.env["MERIDIAN_OS_SANDBOX"] = "none"
    refused = meridian("spawn", "-m", meridian.harness("quiet", "echo done"), "-p", "x", "--confine")
    assert refused.exit_code == 1
    assert "apt install bubblewrap" in refused.stderr
    meridian("init")
    assert "\nconfine = true" not in (meridian.state / "config.toml").read_text()


def test_doctor_tries_the_sandbox_and_lists_its_gaps(meridian, kind):
    found = [each for each in meridian("doctor", "--json").json()["findings"] if each["check"] == "sandbox"]
    assert "works: a command wrote only in its folder" in found[0]["detail"]
    gaps = found[-1]["detail"]
    assert ("write .git and .meridian" in gaps) == ("change the mode" in gaps) == (kind == "landlock-alone")
    assert ("command lines" in gaps) == kind.startswith("landlock")


@ONE
def test_the_entrants_of_a_race_and_their_reviewer_are_confined(meridian, kind):
    passed = {"evidence": "a:1 has it", "passed": True}
    verdict = json.dumps(dict.fromkeys(("goal_met", "no_placeholders", "real_tests", "no_unrelated_changes"), passed))
    reviewer = meridian.harness("reviewer", f"touch ~/planted; echo '{verdict}'")
    writer = meridian.harness("writer", "touch ~/planted; echo a > a; echo done")
    shown = meridian.run("--race", writer, "-p", "x", "--confine", "--check", "test -e a", "--reviewer", reviewer)
    assert (shown["status"], shown["confined"]) == ("succeeded", True), shown["failure_detail"]
    assert shown["review"]
    assert not (meridian.home / "planted").exists()
