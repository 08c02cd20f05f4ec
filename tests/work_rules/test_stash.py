"""Git has one stash for all worktrees. The user's entries survive whatever agents and checks do with it."""

import pytest

from work_rules.desk import GIT, LINES, PAUSE, change

STASH = f"{change(1, 'stashed')}; echo stashed > draft; git stash --include-untracked"
LISTING = "git stash list --format='%H %gs'"


def test_an_agent_and_its_checks_have_a_stash_of_their_own(desk):
    desk.sh(STASH)
    stashes = desk.sh(LISTING)
    script = f"""
        test -z "$(git stash list)"; git stash; ! git stash pop; git stash clear
        {change(5, "five")}; mkdir sub; echo work > sub/new
        git -c user.name=stash -C sub stash push --include-untracked -m 'two words'
        git diff --quiet; test ! -e sub/new; git stash list | grep 'two words'
        git gc --quiet --prune=now; git diff HEAD 'stash@{{0}}' | grep five
        git stash pop; git commit -am stash
    """
    desk.run(script, "--check", "git stash drop || true").merges()
    assert desk.sh(LISTING) == stashes
    assert (desk.files(), desk.read("a.txt")) == (["a.txt", "sub/new"], LINES.replace("line 5\n", "five\n"))


def test_what_an_agent_leaves_in_its_stash_is_named_and_kept(desk):
    job = desk.start(f"{change(5, 'five')}; git stash; touch new")
    assert "stash" in "".join(job.wait()[1:])
    job.merges()
    assert "stash" in desk.gc().stdout and desk.sh(LISTING) == ""
    job.go_on("git stash pop").succeeds().merges()
    assert "five" in desk.read("a.txt")


def test_an_entry_that_is_popped_by_gits_full_path_is_put_back(desk):
    desk.sh(STASH)
    stashes = desk.sh(LISTING)
    job = desk.start(f"{GIT} stash; {GIT} stash pop; {change(5, 'five')}")
    assert "popped your stash" in "".join(job.wait()[1:])
    assert desk.sh(LISTING) == stashes
    job.merges()
    assert (desk.files(), desk.read("a.txt")) == (["a.txt"], LINES.replace("line 5\n", "five\n"))


@pytest.mark.parametrize(("command", "is_named"), [("pop", False), ("drop", True)])
def test_an_entry_that_the_user_takes_meanwhile_stays_gone(desk, command, is_named):
    desk.sh(STASH)
    job = desk.start(f"touch new; {PAUSE}")
    desk.until_paused()
    desk.sh(f"git stash {command}")
    desk.release()
    assert ("git stash store" in "".join(job.wait()[1:])) == is_named
    assert desk.sh(LISTING) == ""
