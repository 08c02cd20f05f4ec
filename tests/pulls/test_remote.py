import shutil

from meridian.pulls.remote import Remote
from meridian.workspace import git


def test_a_fetch_waits_for_a_worktree_that_is_half_made(meridian, monkeypatch):
    origin = meridian.home / "origin"
    meridian.git("clone", "-q", ".", str(origin))
    meridian.git("commit", "-q", "--allow-empty", "-m", "New", cwd=origin)
    meridian.git("remote", "add", "origin", str(origin))
    # `git worktree add` starts with this record, under our lock.
    record = meridian.write(".git/worktrees/p1/HEAD", "0" * 40 + "\n").parent
    meridian.write(record / "commondir", "../..\n")
    meridian.write(record / "gitdir", f"{meridian.home}/p1/.git\n")
    lock = git.Repository.lock

    def once_it_is_made(repository, purpose):
        shutil.rmtree(record)
        return lock(repository, purpose)

    monkeypatch.setattr(git.Repository, "lock", once_it_is_made)
    fetched = Remote(git.require(meridian.root, "a test")).head("main")
    assert fetched == meridian.git("rev-parse", "main", cwd=origin).strip()
    assert not record.exists()
