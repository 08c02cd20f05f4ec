"""A folder of links that stands in for a confined harness's own folder.

Some harnesses cannot start unless they can make locks and other files beside their settings, which a confined one must
not write. In the stand-in they can. What a link leads to is as writable as the sandbox says, and no more.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from meridian.harness.base import MovableHome
from meridian.process.sandbox.policy import STAND_INS, expand
from meridian.store import files


def folder(home: MovableHome, process_tag: str) -> Path:
    """Where a spawn's stand-in lies. That is in the real folder, since a hard link cannot leave its file system."""
    return Path(expand(home.path), STAND_INS, process_tag)


def make(home: MovableHome, process_tag: str, renewable: Collection[str]) -> Path:
    """Make a new stand-in, and return the value for the home's variable. `renewable` are the logins it may write."""
    top, real = folder(home, process_tag), Path(expand(home.path))
    files.remove_tree(top)
    top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    inner = top / home.subfolder
    inner.mkdir(parents=True)
    for name in files.names(real):
        if any(fnmatchcase(name, pattern) for pattern in (STAND_INS, "*.lock", *home.unshared)):
            continue
        # pi locks its login beside the file that a symbolic link leads to.
        if str(real / name) in renewable:
            with suppress(OSError):
                os.link(os.path.realpath(real / name), inner / name)
        if not os.path.lexists(inner / name):
            (inner / name).symlink_to(real / name)
    return top
