"""Whatever the agent does with git, its work is merged, and nothing else is."""

import pytest

from work_rules.desk import LINES, PAUSE, change, commit

DRAFT = f"echo private > draft; {change(30, 'unsaved')}"
HABITS = {
    "amend": "echo work > new; git add -A; git commit --amend --no-edit",
    "reset": "git reset HEAD~1; echo work > new",
    "rename the branch": "git branch -m x; echo work > new",
    "commit all, then untrack": "echo work > new; git add -A; git commit -m A; git rm --cached draft; git commit -m B",
    "wipe the draft": "git reset --hard main; git clean -fd; echo work > new",
}


@pytest.mark.parametrize(("kind", "habit"), [*(("spawn", each) for each in HABITS), ("mission", "amend")])
def test_the_work_is_merged_and_the_users_draft_stays_private(desk, kind, habit):
    desk.sh(DRAFT)
    job = desk.run(HABITS[habit], kind=kind)
    assert "private" not in desk.history() and "unsaved" not in desk.history()
    job.merges()
    assert (desk.files(), desk.read("new")) == (["a.txt", "new"], "work\n")
    assert (desk.status(), desk.read("draft")) == ([" M a.txt", "?? draft"], "private\n")
    assert "private" not in desk.history() and "unsaved" not in desk.history()


def test_a_draft_that_the_agent_ignores_is_not_deleted(desk):
    desk.sh(DRAFT)
    desk.run("echo draft > .gitignore; git rm -q --cached --ignore-unmatch draft").merges()
    assert (desk.files(), desk.read("draft")) == ([".gitignore", "a.txt"], "private\n")


def test_an_ignored_module_that_was_copied_in_stays_private_when_git_rewrites_it(desk):
    desk.sh("echo local.py > .gitignore; echo private > local.py")
    job = desk.run("test -e local.py; rm .gitignore; touch new; git stash --include-untracked; git stash pop")
    assert "local.py" not in job.diff() and "private" not in desk.history()


def test_edits_to_the_users_draft_arrive_uncommitted(desk, kind):
    desk.sh(DRAFT)
    job = desk.run(f"echo finished >> draft; {change(5, 'five')}; git add -A; git commit -m Finish", kind=kind)
    job.merges()
    assert (desk.read("draft"), desk.status()) == ("private\nfinished\n", [" M a.txt", "?? draft"])
    assert desk.sh("git show HEAD:a.txt") == LINES.replace("line 5\n", "five\n")
    assert "private" not in desk.history() and "unsaved" not in desk.history()
    assert job.merge() == "already_merged"
    assert desk.read("draft") == "private\nfinished\n"


def test_the_agents_own_commits_are_kept(desk):
    desk.sh(DRAFT)
    desk.run(f"{commit('one')}; {commit('two')}; echo three > three").merges()
    assert {"Add one", "Add two"} < set(desk.subjects())
    assert desk.files() == ["a.txt", "one", "three", "two"]


def test_a_stale_ref_lock_is_never_read_as_no_change(desk):
    lock = 'touch "$(git rev-parse --git-common-dir)/$(git symbolic-ref HEAD).lock"'
    job = desk.start(f"echo work > new; {lock}")
    if job.wait().exit_code:
        desk.gc()
        desk.sh("find .git/refs -name '*.lock' -delete")
        job = job.go_on("test -e new")
    job.succeeds().merges()
    assert desk.read("new") == "work\n"


@pytest.mark.parametrize(
    ("kind", "path"), [("spawn", "src/lib/util.py"), ("mission", "src/lib/util.py"), ("spawn", ".meridian/notes.md")]
)
def test_a_file_that_git_would_leave_out_is_named_and_kept(desk, kind, path):
    desk.sh("printf 'lib/\\n__pycache__/\\n' > .gitignore; mkdir -p .meridian; echo old > .meridian/notes.md")
    desk.sh("git add -f .gitignore .meridian/notes.md; git commit -m Ignore")
    job = desk.start(f"mkdir -p src/lib __pycache__; echo work > {path}; touch new __pycache__/x.pyc", kind=kind)
    for said in ("".join(job.wait()[1:]), job.merges()):
        assert "__pycache__" not in said
        assert path in said or "src/lib/" in said or path in job.diff()
    desk.gc()
    assert any(
        file.exists() and file.read_text() == "work\n" for file in (desk.user.root / path, job.worktree() / path)
    )


def test_caches_and_build_output_do_not_keep_a_worktree(desk):
    desk.sh(
        "printf 'node_modules/\\n__pycache__/\\ndist/\\n*.o\\n' > .gitignore; git add .gitignore; git commit -m Ignore"
    )
    job = desk.run("mkdir node_modules __pycache__ dist; touch new main.o node_modules/x __pycache__/x.pyc dist/x.js")
    job.merges()
    folder = job.worktree()
    desk.gc()
    assert not folder.exists() and not desk.our_branches()


@pytest.mark.parametrize("then", ["true", "git add -A"])
def test_a_nested_repository_is_merged_as_files(desk, then):
    job = desk.run(f"git init lib; (cd lib; {commit('inner')}); touch new; {then}")
    job.merges()
    assert (desk.files(), desk.read("lib/inner")) == (["a.txt", "lib/inner", "new"], "inner\n")


def test_starting_from_another_branch_does_not_delete_this_ones_files(desk):
    desk.sh(f"git checkout -b feature; {commit('feature')}")
    desk.run(f"git checkout -b fix main; {commit('fix')}").merges()
    assert desk.files() == ["a.txt", "feature", "fix"]


def test_conflict_markers_are_named_and_not_merged(desk):
    job = desk.start(f"{change(5, 'agent')}; git commit -am Mine; {PAUSE}; git merge main || true")
    desk.until_paused()
    desk.sh(f"{change(5, 'user')}; git commit -am Theirs")
    desk.release()
    job.wait()
    before = desk.everything()
    refused = job("merge")
    assert desk.everything() == before
    assert "a.txt" in refused.stderr


def test_a_file_that_cannot_be_read_is_not_merged_as_a_deletion(desk, unprivileged):
    job = desk.start("touch new; chmod 0 a.txt")
    said = "".join((*job.wait()[1:], *job("merge")[1:]))
    assert (desk.read("a.txt"), desk.sh("git show HEAD:a.txt")) == (LINES, LINES)
    assert "a.txt" in said


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_conflict_that_the_agent_resolved_does_not_return(desk, how):
    resolve = f"git show main:a.txt | sed s/user/both/ > a.txt; git add a.txt; GIT_EDITOR=true git {how} --continue"
    job = desk.start(f"{change(5, 'agent')}; git commit -am Mine; {PAUSE}; git {how} main || true; {resolve}")
    desk.until_paused()
    desk.sh(f"{change(5, 'user')}; git commit -am Theirs; {commit('more')}")
    desk.release()
    job.succeeds().merges()
    assert (desk.read("a.txt"), desk.files()) == (LINES.replace("line 5\n", "both\n"), ["a.txt", "more"])
