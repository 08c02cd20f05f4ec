"""What a harness module provides, and what it is given."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from meridian.config.choices import Level
from meridian.harness.events import Event
from meridian.shapes import Json


class Quirks(NamedTuple):
    """How harnesses differ. The supervisor reads these, and never compares names."""

    program: str = ""
    """A vendor's executable, which must be on PATH."""
    install: str = ""
    structured: bool = True
    """Its stdout is JSON events; otherwise stdout is the report."""
    sessions: bool = True
    steerable: bool = False
    """It reads further messages from stdin while it works. The module then has `message(id, text)`."""
    system_prompt: bool = True
    """It takes instructions apart from the task; otherwise they go before the task."""
    os_sandbox: bool = False
    longest_prompt: int = 16_000_000


class Launch(NamedTuple):
    """One run of a harness."""

    model: str = ""
    cwd: str = ""
    sandbox: Level = "workspace-write"
    approval: str = "default"
    effort: str | None = None
    session: str | None = None
    """The harness's session to resume."""
    fork: bool = False
    system_file: str = ""
    """A file of instructions to add to the system prompt; empty if there are none."""
    prompt_file: str = ""
    writable: Sequence[str] = ()
    """Folders outside `cwd` that the agent must be able to write."""
    tools: Sequence[str] = ()
    """If not empty, the only tools allowed, by Claude Code's names."""
    disallowed_tools: Sequence[str] = ()
    mcp_tools: Sequence[str] = ()
    autocompact: int | None = None
    max_cost: float | None = None
    """What is left of the tree's budget."""
    max_tokens: int | None = None
    context_budget: int | None = None
    vram: float | None = None
    attended: bool = False
    """A person is watching, so the agent may ask for approval and should stream its text."""
    command: Sequence[str] = ()
    """From `[harnesses.NAME]`: the program to run."""
    fails_on: str = ""
    extra_args: Sequence[str] = ()


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    """Each setting that this harness cannot honour."""


class Harness(Protocol):
    QUIRKS: Quirks

    def command(self, launch: Launch) -> Command:
        """Has no side effects: `--dry-run` calls it too."""
        ...

    def parse(self, event: Json) -> Iterable[Event]:
        """Translate one line of stdout. A line of an unknown kind yields nothing."""
        ...


class Steerable(Harness, Protocol):
    def message(self, message_id: str, text: str) -> Json: ...


def load(adapter: str) -> Harness:
    return cast(Harness, import_module(f"meridian.harness.{adapter}"))


def adapters() -> list[str]:
    """The modules here, among them this one and other helpers. A harness is one that has `QUIRKS`."""
    return [path.stem for path in Path(__file__).parent.glob("[a-z]*.py")]


def ignored(harness: str, **settings: object) -> list[str]:
    """A warning for each of the given settings that is set, since a restriction must never be dropped in silence."""
    return [f"{harness} cannot apply {name.replace('_', '-')}" for name, value in settings.items() if value]
