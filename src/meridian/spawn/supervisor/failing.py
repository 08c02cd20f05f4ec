"""Notice that a spawn's supervisors keep failing, and find out why."""

import os
import tempfile
import time
from pathlib import Path

from meridian import secrets
from meridian.errors import MeridianError, from_os_error
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store import files
from meridian.store.project import Project, user_folder
from meridian.text import one_line

# The first loss is that of the original supervisor, so this gives two successors a chance.
_LOSSES_WITH_CAUSE = 3
# Supervisors that leave no trace may have been killed by chance.
_LOSSES_WITHOUT_CAUSE = 15
_SHORTEST_PATIENCE = 1.0
# A supervisor that lived this long did start.
_HEALTHY_LIFE = 30.0


class Losses:
    """Counts how often in a row a spawn was found without a supervisor."""

    def __init__(self, project: Project, spawn: Spawn) -> None:
        self._project, self._spawn_id = project, spawn.id
        self._log = Folder.of(project, spawn.id).supervisor_log
        self._start_again()

    def add(self) -> None:
        """Count one more lost supervisor. Raises MeridianError, with the cause, once it is clear that none can run."""
        if time.monotonic() - self._latest > _HEALTHY_LIFE:
            self._start_again()
        self._count += 1
        self._latest = time.monotonic()
        if self._count < _LOSSES_WITH_CAUSE or self._latest - self._first < _SHORTEST_PATIENCE:
            return
        if error := self._cause():
            raise MeridianError(
                f"no supervisor can run for {self._spawn_id}: {error.cause}",
                f"{error.next_step} Its work is kept, and `meridian spawn wait {self._spawn_id}` then gives a verdict.",
            )

    def _start_again(self) -> None:
        self._count, self._log_size = 0, files.size(self._log)
        self._first = self._latest = time.monotonic()

    def _cause(self) -> MeridianError | None:
        try:
            for folder in (self._log.parent, self._project.state, user_folder()):
                require_room(folder)
            os.close(os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
        except OSError as error:
            return MeridianError(from_os_error(error).cause, "Free some space there, or mend its permissions.")
        if words := last_line(files.read_tail(self._log, 4000, self._log_size)):
            return MeridianError(words, f"Read {self._log}, and run `meridian doctor`.")
        if self._count >= _LOSSES_WITHOUT_CAUSE:
            return MeridianError("each one ends at once without a message", "Check the free memory and `ulimit -a`.")
        return None


def require_room(folder: Path) -> None:
    """Raise OSError unless a small file can be written in the folder."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(4096))
            file.flush()
    except OSError as error:
        error.filename = str(folder)
        raise


def last_line(errors: str) -> str:
    """The last line of what a Python program wrote to stderr, which names the exception that ended it."""
    return one_line(secrets.mask(errors.strip().rpartition("\n")[2]), 300)
