"""What a module here provides, and what it is given."""

import re
import time
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from meridian.harness.base import VENDORS, Command, Launch
from meridian.harness.events import Event
from meridian.shapes import Json, as_text, parse_object
from meridian.store import files

TIME = "%Y-%m-%dT%H:%M:%S"


class UserTyped(NamedTuple):
    """What the person typed."""

    text: str


class Compacted(NamedTuple):
    summary: str


Entry = Event | UserTyped | Compacted


class TranscriptLocator(NamedTuple):
    """How to find the transcripts of one interactive run among all that its harness keeps."""

    folder: str
    """The spawn's folder."""
    home: str = ""
    """Where the harness keeps its transcripts, according to the environment of that run."""
    cwd: str = ""
    since: str = ""
    """When the run began, in UTC and the format `TIME`."""
    session: str = ""
    """The id that is known beforehand, if one is."""
    forked_from: str = ""

    @property
    def name(self) -> str:
        return f"meridian-{Path(self.folder).name}"

    def save(self) -> None:
        files.replace_json(Path(self.folder, "trail.json"), self._asdict())

    @staticmethod
    def load(folder: Path) -> "TranscriptLocator | None":
        stored = files.read_json(folder / "trail.json")
        locator = TranscriptLocator(*(as_text(stored.get(name)) for name in TranscriptLocator._fields))
        try:
            is_whole = time.strptime(locator.since, TIME).tm_year > 2000 and "\0" not in "".join(locator)
        except ValueError:
            return None
        return locator if is_whole else None


class Interactive(Protocol):
    def new_session(self) -> str:
        """An id for a session that is about to begin; empty if the program insists on choosing it."""
        ...

    def command(self, launch: Launch, locator: TranscriptLocator) -> Command:
        """The command for a person's terminal, set up so that `sessions` can find its transcripts."""
        ...

    def home(self) -> Path: ...

    def sessions(self, locator: TranscriptLocator) -> list[str]:
        """The sessions of a run, the one in use last. A person can start several, with /clear or /new."""
        ...

    def read(self, home: Path, session: str, since: str) -> Iterable[Entry]:
        """A session's entries from the time `since` on; none if there is no such session."""
        ...

    def stamp(self, home: Path, session: str) -> object:
        """A value that changes whenever the session does."""
        ...

    def read_file(self, path: Path) -> Iterable[Entry]:
        """The entries of a transcript file; none if it is in another format."""
        ...


HARNESSES = tuple(name for name in VENDORS if Path(__file__).with_name(f"{name}.py").exists())


def load(harness: str) -> Interactive:
    return cast(Interactive, import_module(f"meridian.harness.interactive.{harness}"))


def is_session_id(text: str) -> bool:
    """Whether an id, which an agent could have forged, is safe in a path and on a command line."""
    return re.fullmatch(r"\w[\w-]{0,99}", text, re.ASCII) is not None


def records(path: Path | None, since: str = "") -> Iterator[Json]:
    """The objects in a JSONL file, but for those stamped before `since`."""
    if path and path.is_file():
        with open(path, "rb") as file:
            for record in map(parse_object, file):
                timestamp = as_text(record.get("timestamp"))
                if not timestamp or timestamp >= since:
                    yield record
