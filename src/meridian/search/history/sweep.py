"""Start a detached check of every report, which takes too long for a search of a large history to wait for."""

import os
import sys
import time
from contextlib import suppress

from meridian.store.project import Project

_INTERVAL = 10


def start_if_due(project: Project) -> None:
    """The caller holds the index's lock, so two searches cannot both find it due."""
    mark = project.cache / "reports.swept"
    with suppress(OSError):
        if 0 <= time.time() - mark.stat().st_mtime < _INTERVAL:
            return
    import subprocess

    with suppress(OSError):
        mark.touch()
        subprocess.Popen(
            [sys.executable, "-P", "-m", "meridian.search.history"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | project.variables(),
            start_new_session=True,
        )
