"""Whatever the user does meanwhile, a merge brings what was shown and checked."""

import pytest

from work_rules.desk import LINES, PAUSE, change, commit

# What the user does on `feature`, whose last commit added `second`, and the files that then remain.
REWRITES = {
    "drop a commit": ("git reset --hard HEAD~1", ["first"]),
    "amend": ("git mv second amended; git commit --amend --no-edit", ["amended", "first"]),
    "rebase": ("git rebase --onto main HEAD~1", ["second"]),
    "change branch": ("git checkout main", []),
}


@pytest.mark.parametrize(("kind", "rewrite"), [("spawn", each) for each in REWRITES] + [("mission", "amend")])
def test_only_the_works_own_change_is_merged_after_a_rewrite(desk, kind, rewrite):
    script, remaining = REWRITES[rewrite]
    desk.sh(f"git checkout -b feature; {commit('first')}; {commit('second')}")
    job = desk.run(commit("work"), kind=kind)
    dropped = desk.sh("git rev-parse HEAD")
    desk.sh(script)
    job.merges()
    assert (desk.files(), desk.status()) == (["a.txt", *remaining, "work"], [])
    assert dropped not in desk.sh("git rev-list HEAD")


def test_an_edit_in_the_finished_worktree_is_shown_checked_and_merged(desk):
    job = desk.run("echo work > new", "--check", "! grep -r wrong new")
    desk.sh("echo wrong >> new; touch extra", cwd=job.worktree())
    assert job.diff() == ["extra", "new"]
    assert job.merge() == "checks_failed"
    desk.sh("echo right > new", cwd=job.worktree())
    job.merges()
    assert (desk.files(), desk.read("new")) == (["a.txt", "extra", "new"], "right\n")
    desk.sh("echo later > new", cwd=job.worktree())
    desk.gc()
    assert (job.worktree() / "new").read_text() == "later\n"


def test_diff_shows_all_that_a_continued_spawn_brings(desk):
    first = desk.run("echo 1 > one")
    second = first.go_on("echo 2 > two").succeeds()
    assert (first.diff(), second.diff(), second.diff("--own")) == (["one"], ["one", "two"], ["two"])
    assert second.show()["changed_files"] == ["two"]
    first.merges()
    assert desk.files() == ["a.txt", "one"]
    desk.sh("echo mine > one; git commit -am Mine")
    second.merges()
    assert (desk.files(), desk.read("one")) == (["a.txt", "one", "two"], "mine\n")


CHECKS_THAT_WRITE = {
    "mends": "echo mended > new",
    "restores": "git checkout main -- a.txt",
}


@pytest.mark.parametrize(("kind", "check"), [("spawn", "mends"), ("spawn", "restores"), ("mission", "mends")])
def test_what_lands_is_what_passed_though_a_check_changes_files(desk, kind, check):
    command = f'{CHECKS_THAT_WRITE[check]} && cat a.txt new > "$HOME/passed"'
    job = desk.start(f"echo untidy > new; {change(5, 'five')}", "--check", command, kind=kind)
    job.wait()
    if job.merge() == "merged":
        assert desk.sh("git show HEAD:a.txt HEAD:new") == (desk.user.home / "passed").read_text()
    else:
        assert check == "restores"
        assert (desk.files(), desk.status()) == (["a.txt"], [])


def test_a_rebase_that_begins_during_the_checks_refuses_the_merge(desk):
    job = desk.run("touch new")
    tip = desk.sh("git rev-parse main")
    assert job.merge_while("git rebase --exec false HEAD~1 || true") == 1
    assert desk.sh("git rev-parse main") == tip
    desk.sh("git rebase --continue")
    job.merges()


def test_a_commit_and_an_edit_made_during_the_checks_are_kept_and_checked(desk):
    job = desk.run(change(5, "five"))
    check = 'ls > "$HOME/passed"'
    if job.merge_while(f"{commit('late')}; {change(30, 'unsaved')}", then=check):
        job.merges("--check", check)
    assert (desk.user.home / "passed").read_text().split() == desk.files() == ["a.txt", "late"]
    assert desk.read("a.txt") == LINES.replace("line 5\n", "five\n").replace("line 30", "unsaved")


def test_merge_says_when_the_checks_saw_uncommitted_files(desk):
    desk.sh("touch draft")
    job = desk.run("touch new", "--check", "test -e draft")
    assert job.merge("--into", "elsewhere") == "checks_failed"
    assert "uncommitted" in job.merges()


def test_work_is_merged_when_its_content_is_on_the_target(desk):
    job = desk.run("echo work > new")
    [branch] = desk.our_branches()
    desk.sh(f'git init --bare "$HOME/remote"; git remote add origin "$HOME/remote"; git push -u origin {branch}')
    desk.gc()
    assert desk.our_branches() == [branch]
    desk.sh(f"git merge --squash {branch}; git commit -m 'By hand'; {commit('later')}")
    assert job.merge() == "already_merged"
    desk.gc()
    assert (desk.our_branches(), len(desk.sh("git worktree list").splitlines())) == ([], 1)


def test_a_merge_that_the_user_undid_can_be_made_again(desk):
    job = desk.run("echo work > new")
    job.merges()
    desk.sh("git reset --hard main@{1}")
    desk.gc()
    job.merges()
    assert desk.read("new") == "work\n"


def test_everything_goes_on_when_the_project_is_renamed(desk, kind):
    job = desk.start(f"echo work > new; {PAUSE}", "--check", "test ! -e wrong", kind=kind)
    desk.until_paused()
    desk.rename()
    desk.release()
    job.wait()
    if kind == "spawn":
        job = job.go_on("touch wrong", "--retries=0")
        job.wait()
        assert job.show()["failure_reason"] == "checks"
        job = job.go_on("rm wrong")
    elif job.show()["status"] != "succeeded":
        job("resume")
    assert "1 check passed" in job.succeeds().merges()
    assert (desk.files(), desk.read("new")) == (["a.txt", "new"], "work\n")
    desk.gc()
    assert (desk.our_branches(), len(desk.sh("git worktree list").splitlines())) == ([], 1)
    assert not desk.user.root.with_name("project").exists()


def test_a_cancelled_mission_resumes_in_a_renamed_project(desk):
    job = desk.start(f"echo 1 > one; {PAUSE}", kind="mission")
    desk.until_paused()
    job("cancel")
    desk.rename()
    desk.next_turn("echo 2 > two")
    job("resume")
    job.succeeds().merges()
    assert desk.files() == ["a.txt", "one", "two"]


def test_a_copy_of_the_project_leaves_the_originals_worktree_alone(desk):
    job = desk.run("echo work > new")
    folder, original = job.worktree(), desk.user.root
    desk.sh('cp -Rp . "$HOME/project"')
    desk.user.root = desk.user.home / "project"
    job("discard")
    desk.run("echo copy > other").merges()
    desk.gc()
    desk.user.root = original
    assert (folder / "new").read_text() == "work\n"
    desk.run("echo original > other").merges()
    job.merges()
    assert (desk.files(), desk.read("other")) == (["a.txt", "new", "other"], "original\n")
