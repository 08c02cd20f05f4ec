"""What a release stored: a project and its user's home, with the answers that the release gave about them."""

import fcntl
import io
import json
import shutil
import sys
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

from support import DATA, REPOSITORY, TOOLS, eventually, tour
from support.forges.gitlab import GitLab
from support.terminal import Terminal
from support.user import User

ARCHIVES = DATA / "released"
# Trust, worktrees and kept checks belong to a path, so an archive is opened where it was made.
PLACE = Path("/var/tmp/meridian-released")
_KEPT = "answers.json", "project", "team", "home/.meridian", "home/.local/state/meridian"
_DISPOSABLE = "/.meridian/cache", "/.git/hooks"
_HARNESSES = "claude", "codex", "opencode"
_DOUBLE = (
    "RUN: echo 'def double(a): return 2 * a' > double.py && "
    "printf 'import unittest, double\\nclass Doubling(unittest.TestCase):\\n"
    "  def test_two(self): self.assertEqual(double.double(2), 4)\\n' > test_double.py"
)


@contextmanager
def user_in_place():
    with open(PLACE.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        user = User(PLACE)
        try:
            yield user
        finally:
            user.leave()
            shutil.rmtree(PLACE, ignore_errors=True)


def make(user, server, archive):
    tour.work(user, server)
    models = {harness: user.use(harness, server) for harness in _HARNESSES}
    later = [f"session log {_primary(user)} -n 0", "session search marmalade"]
    later += [*_leave_decisions(user), _leave_pull_request(user)]
    for harness, model in models.items():
        task = f"RUN: echo {harness} > {harness}.txt\nSAY: Wrote the file of {harness}."
        spawn = user.run("-m", model, "-p", task, "--worktree", "--check", f"test -e {harness}.txt")
        assert spawn["status"] == "succeeded", spawn
        later += (f"spawn {verb} {spawn['spawn_id']}" for verb in ("show", "log", "diff"))
    eventually(lambda: not user.processes())
    seen = tour.run(user, tour.READING + "\n".join(later))
    answers = [{"command": words, "answer": result.json()} for words, result in seen]
    (PLACE / "answers.json").write_text(json.dumps(answers, indent=1))
    with tarfile.open(archive, "w:xz") as tar:
        for name in _KEPT:
            for path in [PLACE / name, *sorted((PLACE / name).rglob("*"))]:
                if not any(part in str(path) for part in _DISPOSABLE):
                    _add(tar, path)


def _leave_decisions(user):
    """Leave proven work and an open question, which a later version must merge and answer. Gives what shows them."""
    checks = "--check", "python -B -m unittest", "--hidden-check", "test -e double.py"
    proven = user.run("-p", _DOUBLE, "--key", "proven", "--worktree", "--proof", "proven", *checks)
    assert proven["status"] == "succeeded", proven
    asking = user.run("-p", "RUN: meridian ask 'Round up or down?'", "--key", "asking", "--worktree")
    assert asking["question"], asking
    assert user("inbox", "dismiss", "p5").exit_code == 0
    return [f"spawn {verb} {each['spawn_id']}" for each in (proven, asking) for verb in ("show", "checks")]


def _leave_pull_request(user):
    """Take an issue to an open pull request, on a forge that is gone afterwards. Gives the command that shows it."""
    (folder := PLACE / "forge").mkdir()
    with closing(GitLab(folder)) as forge:
        forge.attach(user)
        forge.label(forge.open_issue("Say what is new"))
        [(_, taken), (_, shown)] = tour.run(user, f"{tour.INTAKE}\nspawn show @latest")
        assert [each.state for each in forge.pulls()] == ["open"], taken
    user.git("remote", "remove", "origin")
    return f"spawn show {shown.json()['spawn_id']}"


def _primary(user):
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["mock-key"]},
        "projects": {str(user.root): {"hasTrustDialogAccepted": True}},
    }
    (user.home / ".claude.json").write_text(json.dumps(answered))
    terminal = Terminal(user)
    terminal.enter('meridian claude -m sonnet --approval auto; echo "exit=$?"')
    terminal.expect("accept edits on")
    terminal.enter("SAY: Use marmalade tokens.")
    terminal.until(lambda: terminal.screen().count("marmalade") > 1 or terminal.press("Enter"))
    terminal.until(lambda: "[assistant]" in user("session", "log", "c1").stdout)
    terminal.enter("/exit")
    terminal.expect("exit=0")
    terminal.close()
    return "c1"


def _add(tar, path):
    entry = tar.gettarinfo(path, str(path.relative_to(PLACE)))
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    tar.addfile(entry, io.BytesIO(_without_machine(path.read_bytes())) if entry.isfile() else None)


def _without_machine(content):
    """Lengths stay as they are, since records hold offsets into other files."""
    for path in map(str, (TOOLS, REPOSITORY, sys.base_prefix)):
        content = content.replace(path.encode(), b"/".ljust(len(path.encode()), b"x"))
    return content


def restore(user, archive):
    """Gives each command that was put to the release, with its answer."""
    shutil.rmtree(user.root)
    with tarfile.open(archive) as tar:
        tar.extractall(PLACE, filter="tar")
    return [(each["command"], each["answer"]) for each in json.loads((PLACE / "answers.json").read_text())]
