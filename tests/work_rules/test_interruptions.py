"""Git that is stuck, killed or out of space loses nothing, and is never read as "no change"."""

import os
import signal
from contextlib import suppress

import pytest

from support import eventually
from work_rules.desk import GIT, LINES, PAUSE, PAUSE_ONCE, change

BOTH = LINES.replace("line 5\n", "five\n").replace("line 30", "unsaved")


def filter_with(desk, command):
    """Have git run a command whenever it is about to write `a.txt`."""
    desk.user.script("smudge", f"{command}\ncat")
    desk.sh("git config filter.slow.smudge smudge; git config filter.slow.clean cat; git config filter.slow.required 1")
    desk.sh("echo 'a.txt filter=slow' > .git/info/attributes")


def remove_filter(desk):
    desk.sh("rm .git/info/attributes")


@pytest.mark.parametrize(("kind", "stop"), [("spawn", signal.SIGINT), ("mission", signal.SIGKILL)])
def test_a_merge_that_is_stopped_as_it_writes_the_users_file_can_be_run_again(desk, kind, stop):
    job = desk.run(f"{change(5, 'five')}; touch 0-first z-last", kind=kind)
    desk.sh(change(30, "unsaved"))
    filter_with(desk, PAUSE_ONCE)
    merging = desk.user.start(kind, "merge", job.id, start_new_session=True)
    desk.until_paused()
    os.killpg(merging.pid, stop)
    desk.release()
    merging.communicate(timeout=200)
    desk.user.leave()
    remove_filter(desk)
    # Git itself tells the user to do this after a kill.
    desk.sh("rm -f .git/index.lock")
    assert job.merge().endswith("merged")
    assert (desk.read("a.txt"), desk.status()) == (BOTH, [" M a.txt"])
    assert desk.files() == ["0-first", "a.txt", "z-last"]


def test_a_merge_that_cannot_write_the_users_file_can_be_run_again(desk):
    job = desk.run(change(5, "five"))
    desk.sh(change(30, "unsaved"))
    filter_with(desk, "echo 'No space left on device' >&2; exit 1")
    assert job.merge() == "error"
    remove_filter(desk)
    assert job.merge().endswith("merged")
    assert (desk.read("a.txt"), desk.status()) == (BOTH, [" M a.txt"])


def test_work_is_stored_although_git_is_killed_once_at_its_end(desk):
    desk.user.script("git", f'rm "$HOME/doom" 2> /dev/null && kill -KILL $$; exec {GIT} "$@"')
    desk.sh("echo private > draft")
    job = desk.run('touch new "$HOME/doom"')
    assert not (desk.user.home / "doom").exists()
    assert job.diff() == ["new"]
    assert desk.sh("git ls-tree --name-only meridian/p1").split() == ["a.txt", "new"]


def test_a_spawn_that_ends_before_its_worktree_is_ready_leaves_no_draft_on_its_branch(desk):
    desk.sh("echo private > draft")
    first = desk.run("touch one")
    desk.user.script("git", f'case "$*" in *"stash list"*) kill -KILL $$ ;; esac; exec {GIT} "$@"')
    for job in (first.go_on("touch two"), desk.start("touch three")):
        assert job.wait().exit_code == 1
    listed = [desk.sh(f"git ls-tree --name-only meridian/{name}").split() for name in ("p1", "p3")]
    assert listed == [["a.txt", "one"], ["a.txt"]]


def test_a_half_made_worktree_is_never_used(desk):
    desk.sh("touch z-last; git add z-last; git commit -m Last")
    first = desk.run("touch one")
    desk.sh(f"rm -rf '{first.worktree()}'")
    filter_with(desk, "kill -KILL $PPID")
    second = first.go_on("touch two")
    assert second.wait().exit_code == 1
    remove_filter(desk)
    second.go_on("touch two").succeeds().merges()
    assert desk.files() == ["a.txt", "one", "two", "z-last"]


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_a_spawn_stops_while_git_is_stuck_and_then_gets_its_worktree(desk, how):
    filter_with(desk, PAUSE)
    job = desk.start("touch early", *(["--timeout", "2s"] if how == "timeout" else []))
    if how == "cancel":
        desk.until_paused()
        job("cancel")
    job.wait()
    shown = job.show()
    assert shown["failure_reason"] == "timeout" if how == "timeout" else shown["status"] == "cancelled"
    eventually(lambda: not desk.user.processes())
    remove_filter(desk)
    job = job.go_on("touch new", "--timeout", "200s").succeeds()
    assert desk.status() == []
    job.merges()
    assert desk.files() == ["a.txt", "new"]


def test_a_spawn_that_was_cancelled_in_the_queue_goes_on_in_a_worktree(desk):
    first = desk.start(PAUSE)
    desk.until_paused()
    queued = desk.start("true", "--after", first.id)
    queued("cancel")
    desk.release()
    job = queued.go_on("touch new").succeeds()
    assert (desk.status(), job.diff()) == ([], ["new"])


def test_a_branch_named_meridian_never_sends_the_agent_to_the_checkout(desk):
    desk.sh("git branch meridian")
    started = desk.launch("touch new")
    said = started.stderr + "".join(desk.user("spawn", "wait")[1:])
    assert "meridian" in said and desk.status() == []
    desk.sh("git branch -D meridian")
    if started.exit_code == 0:
        desk.next_turn("touch new")
        shown = desk.user.run("--continue", "p1", "-p", "Go on")
        assert (shown["status"], desk.status()) == ("succeeded", [])


def test_the_diff_of_a_shared_checkout_survives_pruning(desk):
    desk.sh("echo private > draft")
    desk.next_turn("echo more >> draft; git gc --quiet --prune=now")
    shown = desk.user.run("-m", desk.model, "-p", "Do the chore")
    desk.sh("git gc --quiet --prune=now")
    assert shown["changed_files"] == ["draft"]
    assert " private\n+more\n" in desk.user("spawn", "diff", shown["spawn_id"]).stdout


def test_work_on_a_draft_survives_pruning(desk):
    desk.sh("echo private > draft")
    job = desk.run("echo more >> draft; touch new")
    desk.sh(
        f"rm -rf '{job.worktree()}'; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    job.merges()
    assert (desk.files(), desk.read("draft")) == (["a.txt", "new"], "private\nmore\n")


def test_gc_removes_a_read_only_folder_or_says_that_it_did_not(desk, unprivileged):
    job = desk.run("mkdir locked; touch locked/new; chmod 555 locked")
    job.merges()
    folder = job.worktree()
    answer = desk.user("gc", "--yes", "--older-than", "0s", "--json").json()
    assert (job.id in answer["worktrees"], job.id in answer["kept"]) == (not folder.exists(), folder.exists())
    with suppress(FileNotFoundError):
        (folder / "locked").chmod(0o755)
