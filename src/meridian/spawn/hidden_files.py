"""What a spawn's agent is not shown. It is kept under the user's home, even after the spawn has ended."""

from pathlib import Path
from typing import NamedTuple

from meridian.records.spawn import Spawn
from meridian.spawn import plan
from meridian.store.project import user_folder


class HiddenFiles(NamedTuple):
    path: Path

    @staticmethod
    def of(process_tag: str) -> "HiddenFiles":
        return HiddenFiles(user_folder() / "hidden" / process_tag)

    @staticmethod
    def of_spawn(spawn: Spawn) -> "HiddenFiles":
        """The files of a recorded spawn. If an agent has damaged its process tag, this is a folder of no spawn."""
        return HiddenFiles.of(spawn.process_tag if spawn.process_tag and plan.is_tag(spawn.process_tag) else "none")

    @property
    def log(self) -> Path:
        """The commands and the output of its hidden checks and of its examiner's tests."""
        return self.path / "checks.log"

    @property
    def exam(self) -> Path:
        """What its examiner was asked, and on which commit."""
        return self.path / "exam.json"

    @property
    def tests(self) -> Path:
        """What its examiner wrote, as a patch."""
        return self.path / "examiner.diff"

    def raw(self) -> list[Path]:
        """The files that `gc` may free: the log, and the examiner's transcript and report."""
        return [self.log, *self.path.glob("examiner-*")]

    def ensure(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
