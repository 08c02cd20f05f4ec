"""Speculative checks in the merge queue, and the search for regressions at a mission's end."""

from support import eventually

# The queue's checkouts are on no branch, unlike a task's worktree.
IN_A_WORKTREE = "git symbolic-ref -q HEAD"


def checked(meridian):
    """The files of each result that the queue has begun to check."""
    path = meridian.home / "checked"
    return path.read_text().splitlines() if path.exists() else []


def test_results_are_checked_side_by_side_and_after_a_kill_only_the_culprit_is_thrown_out(meridian, missions):
    def in_turn(name, behind):
        return missions.task(name, f"until grep -qs {behind} $HOME/checked; do sleep 0.05; done; touch {name}")

    check = f"{IN_A_WORKTREE} || {{ echo $(ls) >> $HOME/checked; {missions.until('go')}; ! ls bad; }}"
    missions.start(missions.task("a"), in_turn("bad", "a"), in_turn("c", "bad"), checks=[check])
    eventually(lambda: len(checked(meridian)) == 3)
    assert (checked(meridian), missions.files()) == (["a", "a bad", "a bad c"], [])
    missions.kill()
    missions.open("go")
    meridian("mission", "resume", "m1")
    shown = missions.wait()
    assert missions.statuses(shown) == {"a": "succeeded", "bad": "failed", "c": "succeeded"}
    assert sorted(missions.runs()) == ["a", "bad", "bad", "c"]
    assert [missions.files(each) for each in meridian.git("rev-list", "meridian/m1").split()] == [["a", "c"], ["a"], []]
    # The pass on the final tree also serves for the check at the end.
    assert (checked(meridian).count("a c"), shown["regressed"]) == (1, [])
    assert "scratch" not in meridian.git("worktree", "list")
    assert "unknown kind" not in meridian("doctor").stdout


def test_a_commit_that_lands_on_the_branch_during_a_check_has_the_result_checked_again(meridian, missions):
    check = f"{IN_A_WORKTREE} || {{ echo $(ls) >> $HOME/checked; {missions.until('go')}; }}"
    missions.start(missions.task("a"), checks=[check])
    eventually(lambda: checked(meridian))
    meridian.write("mine", "")
    meridian.git("add", "mine")
    meridian.git("commit", "-m", "Add mine")
    meridian.git("update-ref", "refs/heads/meridian/m1", "HEAD")
    missions.open("go")
    assert (missions.wait()["status"], checked(meridian)) == ("succeeded", ["a", "a mine"])


def test_a_task_that_breaks_the_checks_of_an_earlier_one_is_found_even_after_a_cancel(meridian, missions):
    task = missions.task
    check = f"[ ! -e d ] || {{ touch $HOME/in; {missions.until('go')}; }}; test -e a"
    chain = [task("b", after=["a"]), task("c", "rm a; touch c", after=["b"]), task("d", after=["c"])]
    missions.start(task("a", checks=[check]), *chain, parallel=1)
    eventually((meridian.home / "in").exists)
    assert meridian("mission", "cancel", "m1").stdout == "m1 cancelled\n"
    missions.open("go")
    meridian("mission", "resume", "m1")
    shown = missions.wait()
    assert (shown["status"], shown["regressed"]) == ("succeeded", [{"task": "a", "by": "c"}])
    assert "Regressed: c broke the checks of a" in shown["report"]
    assert "c broke the checks of a" in meridian("mission", "merge", "m1").stderr


def test_under_intact_the_task_that_broke_them_gets_them_back(meridian, missions):
    task = missions.task
    breaker = task("b", "if [ -e b ]; then [ ! -e $HOME/go ] || touch a; else rm a; touch b; fi", after=["a"])
    shown = missions.run(task("a", checks=["test -e a"]), breaker, proof="intact", retries=0)
    assert (shown["status"], shown["regressed"]) == ("failed", [{"task": "a", "by": "b"}])
    assert "$ test -e a" in missions.prompt(shown, "b")
    missions.open("go")
    meridian("mission", "resume", "m1")
    shown = missions.wait()
    assert (shown["status"], shown["regressed"], missions.files()) == ("succeeded", [], ["a", "b"])
    assert missions.runs() == ["a", "b", "b", "b"]
