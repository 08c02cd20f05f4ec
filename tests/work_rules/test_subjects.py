"""A commit's subject says what changed, comes from the agent, and is written as the repository's others are."""

import pytest

from meridian.workspace import git, subjects

LONG = "Rework the parser so that it reads nested quotes, escaped brackets and trailing commas in every list"
CONVENTIONAL = "feat: add a", "fix(api): mend b", "chore: tidy"


def test_the_agents_line_is_the_subject(desk, kind):
    desk.report("I looked around. Then I wrote it.\n\nCommit: Add the new file\n")
    desk.run("touch new", kind=kind).merges()
    assert desk.subjects("-1 -- new") == ["Add the new file"]


def test_an_agent_in_a_worktree_is_asked_for_one(meridian, model):
    def prompt(*flags):
        return meridian("spawn", "-p", "Do the chore", "--dry-run", *flags).stdout

    assert "Commit: SUBJECT" in prompt("--worktree") and "Commit: SUBJECT" not in prompt()


@pytest.mark.parametrize(
    ("report", "subject"),
    [
        ("I looked around.\r\n\r\n**Commit:** `Add the new file`\r\n", "Add the new file"),
        ("## Summary\n\nAdded util.py to the project. It is empty.", "add util.py to the project"),
        ("Done. All 3 tests pass.", ""),
        ("Do the chore", ""),
    ],
)
def test_a_subject_is_read_from_the_report_and_is_never_the_prompt(report, subject):
    assert subjects.from_report(report, "Do the chore") == subject


@pytest.mark.parametrize(
    ("history", "given", "subject"),
    [
        (CONVENTIONAL, "Fix the parser", "fix: fix the parser"),
        (CONVENTIONAL, "feat(ui): add it", "feat(ui): add it"),
        ((), "feat: add it", "Add it"),
        ((), LONG, "Rework the parser so that it reads nested quotes, escaped brackets"),
        ((), "", "Add new"),
    ],
)
def test_a_subject_is_short_and_in_the_repositorys_style(meridian, project, history, given, subject):
    for earlier in history:
        meridian.git("commit", "--allow-empty", "-m", earlier)
    meridian.write("new", "work")
    meridian.git("add", "new")
    tree, repository = meridian.git("write-tree").strip(), git.require(meridian.root, "a test")
    assert subjects.in_style(repository, given, repository.resolve("HEAD"), tree) == subject
