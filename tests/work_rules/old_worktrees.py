"""A project with worktrees, branches and missions as 0.1.0 left them, stored in an archive.

To make the archive again, run this module from `tests/` with the path of a `meridian` of that version.
"""

import fcntl
import shutil
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from support import eventually, user
from work_rules.desk import PAUSE, Desk, change, commit

ARCHIVE = Path(__file__).with_suffix(".tar.xz")
# That version ties worktrees and kept checks to a path, so the archive is opened where it was made.
PLACE = Path("/var/tmp/meridian-old-worktrees")
CHECK = "--check", "test ! -e wrong"


@contextmanager
def desk_in_place():
    with open(PLACE.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        desk = Desk(user.User(PLACE))
        try:
            yield desk
        finally:
            desk.user.leave()
            shutil.rmtree(PLACE, ignore_errors=True)


def restore(desk):
    shutil.rmtree(desk.user.root)
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(PLACE, filter="tar")


def make(desk):
    desk.run("touch merged").merges()
    desk.run(f"{change(5, 'agent')}; touch clean", *CHECK)
    desk.sh("echo private > draft")
    desk.run(f"{commit('committed')}; echo finished >> draft", *CHECK)
    desk.run("touch amended; git add -A; git commit --amend --no-edit", *CHECK)
    desk.run("touch first", *CHECK).go_on("touch second").succeeds()
    shutil.rmtree(desk.run("touch folderless", *CHECK).worktree())
    desk.run("touch task", *CHECK, kind="mission")
    cancelled = desk.start(f"touch begun; {PAUSE}", *CHECK, kind="mission")
    desk.until_paused()
    cancelled("cancel")
    eventually(lambda: not desk.user.processes())
    desk.sh('rm -rf .git/hooks .meridian/cache "$HOME/.meridian/cache"')
    with tarfile.open(ARCHIVE, "w:xz") as tar:
        for name in ("project", "home/.meridian"):
            tar.add(PLACE / name, name)


if __name__ == "__main__":
    user.MERIDIAN = Path(sys.argv[1])
    with desk_in_place() as in_place:
        make(in_place)
