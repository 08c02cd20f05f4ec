"""Start a detached check of every report, which takes too long for a search of a large history to wait for."""

import os
import time
from contextlib import suppress
from pathlib import Path

from meridian.process import entry_points
from meridian.process.detach import detach
from meridian.store.project import Project

_INTERVAL = 10


def start_if_due(project: Project) -> None:
    """Start a sweep unless one has just started. The caller holds the index's lock, so no two start at once."""
    marker = project.cache / "reports.swept"
    with suppress(OSError):
        if 0 <= time.time() - marker.stat().st_mtime < _INTERVAL:
            return
    with suppress(OSError):
        marker.touch()
        detach(entry_points.command("history-index"), os.environ | project.variables(), Path(os.devnull))
