"""Stay with spawns until they end, showing on stderr what they do."""

import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any, NotRequired, TypedDict

from meridian import notice, secrets
from meridian.config import settings
from meridian.config.sections import output
from meridian.harness import events
from meridian.ops import spawn_cancel, spawn_collect
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, Status
from meridian.spawn.output import transcript
from meridian.spawn.output.turns import Tail
from meridian.spawn.running import reconcile, waiting
from meridian.store.project import Project
from meridian.text import cut_middle, one_line, printable

Tick = Callable[[list[Spawn]], None]


class ForegroundOutcome(TypedDict):
    """How a spawn that ran in the foreground ended."""

    status: Status
    model: str
    duration_secs: float | None
    exit_code: int | None
    error: NotRequired[str]
    failure_detail: NotRequired[str]
    question: NotRequired[str]
    report: NotRequired[str]
    branch: NotRequired[str]


class _Terminated(BaseException):
    """Raised on SIGTERM, as KeyboardInterrupt is on SIGINT."""


def verbosity(project: Project, quiet: bool, verbose: bool, stream: bool = False) -> str:
    """The level that the flags ask for, or else the configured one."""
    if stream:
        return "debug"
    if verbose:
        return "verbose"
    if quiet:
        return "quiet"
    return settings.read(project, output.Settings).verbosity


def attend(project: Project, spawn_id: str, level: str) -> ForegroundOutcome:
    """Wait for a spawn and give its outcome. Interrupting the command cancels the spawn."""
    signal_exit_code = None
    try:
        with _raising_on_sigterm(), watching(project, level) as tick:
            ended = waiting.wait(project, [reconcile.find(project, spawn_id)], tick=tick)
            if tick:
                tick(ended)
    except (KeyboardInterrupt, _Terminated) as interruption:
        signal_exit_code = 143 if isinstance(interruption, _Terminated) else 130
        spawn_cancel.cancel(project, spawn_id)
    spawn = reconcile.find(project, spawn_id)
    spawn_collect.collect(project, [spawn.id])
    outcome: ForegroundOutcome = {
        "status": spawn.status,
        "model": spawn.model,
        "duration_secs": spawn.duration_secs,
        "exit_code": signal_exit_code if signal_exit_code and spawn.status == "cancelled" else spawn.exit_code,
    }
    if spawn.error:
        outcome["error"] = spawn.error
    if spawn.detail:
        outcome["failure_detail"] = spawn.detail
    if spawn.error == "blocked" and (question := Folder.of(project, spawn.id).facts().question):
        outcome["question"] = question
    if report := (Folder.of(project, spawn.id).read_report() or "").strip():
        outcome["report"] = report
    if spawn.branch:
        outcome["branch"] = spawn.branch
    return outcome


@contextmanager
def watching(project: Project, level: str) -> Generator[Tick | None, None, None]:
    """Gives a function to call while waiting, which shows the spawns' progress at this level."""
    if level == "debug":
        yield _print_raw_output(project)
    elif level == "verbose":
        yield _print_messages(project, settings.read(project, output.Settings).show)
    elif level == "quiet":
        yield None
    elif sys.stderr.isatty():
        with _progress_bars(project) as tick:
            yield tick
    else:
        yield _print_messages(project, ["notice"])


def _print_raw_output(project: Project) -> Tick:
    tails: dict[str, Tail] = {}

    def tick(spawns: list[Spawn]) -> None:
        for spawn in spawns:
            for line in tails.setdefault(spawn.id, Tail(Folder.of(project, spawn.id).output)).lines(final=spawn.done):
                notice.say(secrets.mask(line.decode("utf-8", "replace").rstrip()))

    return tick


def _print_messages(project: Project, roles: Sequence[str]) -> Tick:
    """Print new messages of these roles. With no roles, print all but the user's."""
    followers: dict[str, transcript.Follower] = {}

    def tick(spawns: list[Spawn]) -> None:
        for spawn in spawns:
            for message in followers.setdefault(spawn.id, transcript.Follower(project)).fresh(spawn):
                if message.role in roles or (not roles and message.role != "user"):
                    notice.say(secrets.mask(f"{spawn.id} {message.role}: {cut_middle(message.text, 2000)}"))

    return tick


@contextmanager
def _progress_bars(project: Project) -> Generator[Tick, None, None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    bars: dict[str, TaskID] = {}
    notices = _print_messages(project, ["notice"])
    columns = TimeElapsedColumn(), BarColumn(20), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as display:

        def tick(spawns: list[Spawn]) -> None:
            notices(spawns)
            for spawn in spawns:
                event = transcript.latest_event(project, spawn)
                fraction = event.fraction if isinstance(event, events.Noted) else None
                text = transcript.latest_words(event)
                label = escape(printable(secrets.mask(f"{spawn.id} {spawn.status} {one_line(text, 70)}")))
                if spawn.id not in bars:
                    bars[spawn.id] = display.add_task(label, total=None)
                display.update(bars[spawn.id], description=label, completed=fraction or 0, visible=not spawn.done)
                display.tasks[bars[spawn.id]].total = None if fraction is None else 1

        yield tick


@contextmanager
def _raising_on_sigterm() -> Generator[None, None, None]:
    def terminate(*_: Any) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
