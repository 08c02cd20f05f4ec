"""Find and read the transcripts that a harness keeps of an interactive session."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.harness.interactive import base as interactive
from meridian.harness.interactive.base import Entry, Interactive, TranscriptLocator
from meridian.records import sessions
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project


class Source(NamedTuple):
    """The harness's sessions that make up one spawn, and the means to read them."""

    reader: Interactive
    home: Path
    sessions: list[str]
    since: str = ""
    """What a resumed session said before this belongs to an earlier spawn."""

    def read(self, session: str) -> Iterable[Entry]:
        return self.reader.read(self.home, session, self.since)

    def entries(self) -> Iterator[Entry]:
        for session in self.sessions:
            yield from self.read(session)

    def stamp(self) -> str:
        """A value that changes whenever a transcript does."""
        return str([self.reader.stamp(self.home, session) for session in self.sessions])


def is_interactive(project: Project, spawn: Spawn) -> bool:
    """True if the spawn ran in a vendor's own screen. A primary in one of ours has turns, like any other spawn."""
    if spawn.harness not in interactive.HARNESSES:
        return False
    if spawn.kind == "primary":
        return not Folder.of(project, spawn.id).turns.path.exists()
    return TranscriptLocator.load(project.folder(spawn.id)) is not None  # It was taken over with `spawn attach`.


def of(project: Project, spawn: Spawn) -> Source:
    """The transcripts of an interactive spawn."""
    reader = interactive.load(spawn.harness)
    if locator := TranscriptLocator.load(project.folder(spawn.id)):
        found = [each for each in reader.sessions(locator) if interactive.is_session_id(each)]
        return Source(reader, Path(locator.home), found, locator.since)
    # meridian-channel recorded only the id, and for Codex and OpenCode often only with the session.
    session = None if spawn.harness_session_id else sessions.get(project, spawn.chat_id or "")
    known = session.harness_session_id if session else spawn.harness_session_id
    return Source(reader, reader.home(), [known] if known else [])
