"""What the user does with git around Meridian: hooks, stashes, cleaning, and their own settings."""

import subprocess

import pytest

from support import eventually

RULES_OF_0_1_0 = "*\n!/.gitignore\n!/config.toml\n!/models.toml\n!/memory/\n!/memory/**\n"


@pytest.fixture
def model(meridian):
    return meridian.harness("sh", "sed -n 's/^RUN //p' | sh -e && echo Done")


def records(meridian):
    return {
        path: path.read_bytes() for path in [meridian.state / "spawns.jsonl", *meridian.state.glob("spawns/*/*.md")]
    }


def commit_all(meridian):
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "By hand")


def test_a_spawn_from_a_git_hook_inherits_nothing_that_names_the_repository(meridian, model):
    meridian.configure("[hooks]\nspawn_end = ['env > ~/hook.tmp; mv ~/hook.tmp ~/hook']")
    task = "RUN env > ~/agent; touch new; git add new; git commit -qnm New"
    hook = f"""
        #!/bin/sh
        export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD" GIT_OBJECT_DIRECTORY="$PWD/.git/objects"
        meridian spawn -m {model} --worktree --foreground -p '{task}' --check 'env > ~/check'
    """
    (meridian.root / ".git/hooks/pre-commit").symlink_to(meridian.script("pre-commit", hook))
    meridian.write("mine", "x")
    commit_all(meridian)
    assert meridian.git("log", "--format=%s").splitlines() == ["By hand", "Start"]
    assert (meridian.git("ls-files"), meridian.show("p1")["changed_files"]) == ("mine\n", ["new"])
    eventually((meridian.home / "hook").exists)
    unwanted = {*meridian.git("rev-parse", "--local-env-vars").split(), "GIT_AUTHOR_DATE"}
    for name in ("agent", "check", "hook"):
        assert not unwanted & {line.partition("=")[0] for line in (meridian.home / name).read_text().splitlines()}


@pytest.mark.parametrize("made_by", ["this release", "0.1.0", "0.1.0, committed"])
def test_stash_clean_and_checkout_leave_the_records(meridian, model, made_by):
    meridian.git("branch", "before")
    if made_by != "this release":
        meridian.write(".meridian/.gitignore", RULES_OF_0_1_0)
    if made_by == "0.1.0, committed":
        commit_all(meridian)
    meridian.run("-m", model, "-p", "RUN true")
    assert meridian.git("status", "--porcelain") == ""

    meridian.write("draft", "x")
    meridian.git("stash", "-u")
    meridian.run("-m", model, "-p", "RUN true")
    meridian.git("stash", "pop")
    kept = records(meridian)
    for branch in ("before", "main"):
        meridian.git("checkout", "-q", branch)
        meridian.git("clean", "-qfd")
        meridian.git("clean", "-qfd")
        assert (records(meridian), meridian.git("status", "--porcelain")) == (kept, "")

    shared = [".meridian/config.toml", ".meridian/memory/note.md"]
    for name in shared:
        meridian.write(name, "")
    meridian.git("add", "-A")
    assert meridian.git("diff", "--cached", "--name-only").split() == shared


def test_a_branch_that_has_the_rules_committed_can_be_checked_out(meridian, model):
    meridian.git("checkout", "-qb", "old")
    meridian.write(".meridian/.gitignore", RULES_OF_0_1_0)
    commit_all(meridian)
    meridian.git("checkout", "-q", "main")
    meridian.run("-m", model, "-p", "RUN true")
    meridian.git("checkout", "-q", "old")
    assert meridian.git("status", "--porcelain") == ""


def test_a_stash_that_took_the_rules_of_0_1_0_pops(meridian, model):
    meridian.run("-m", model, "-p", "RUN true")
    meridian.write(".meridian/.gitignore", RULES_OF_0_1_0)
    meridian.write(".git/info/exclude", "")
    meridian.git("stash", "-u")
    meridian.run("-m", model, "-p", "RUN true")
    assert meridian.git("status", "--porcelain") == ""
    meridian.git("stash", "pop")


def test_the_records_are_ignored_in_a_repository_made_later(meridian, model):
    subprocess.run(["rm", "-rf", meridian.root / ".git"], check=True)
    meridian.run("-m", model, "-p", "RUN true")
    meridian.git("init", "-q")
    assert meridian.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "setting", [("blame.ignoreRevsFile", ".git-blame-ignore-revs"), ("grep.patternType", "fixed")], ids=lambda s: s[0]
)
def test_why_and_merge_work_whatever_the_users_settings(meridian, model, setting):
    meridian.git("config", "--global", *setting)
    meridian.write("draft", "x")
    meridian.run("-m", model, "-p", "RUN echo words > new", "--worktree")
    meridian("spawn", "merge", "p1")
    assert meridian("why", "new:1").stdout.startswith("p1 (")
    merged = meridian.git("rev-parse", "HEAD")
    assert (meridian("spawn", "merge", "p1").exit_code, meridian.git("rev-parse", "HEAD")) == (0, merged)
