"""A conversation with the worker: a session, and a chain of attended spawns that each continue the one before."""

import json
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from meridian import secrets, work
from meridian.catalog import profiles
from meridian.chat import starting
from meridian.chat.turn import Turn
from meridian.config import choices, settings
from meridian.config.sections import defaults
from meridian.errors import unknown
from meridian.records import conversations, sessions
from meridian.records.folder import Folder
from meridian.records.sessions import Session
from meridian.records.spawn import Spawn
from meridian.search.memory import handoff
from meridian.spawn import prompt
from meridian.spawn.admission import continuation, gather, lineage, route
from meridian.spawn.request import SpawnRequest
from meridian.spawn.running import control, reconcile
from meridian.store.project import Project

StateOfWork = Callable[[Project, str | None], str]
"""Describes the running spawns and the work item of this name, for the model."""


class Server(NamedTuple):
    """An MCP server of this conversation alone. It may hold secrets, so it reaches the worker in memory."""

    command: Sequence[str] = ()
    url: str = ""
    env: Mapping[str, str] = {}
    headers: Mapping[str, str] = {}


class Conversation:
    def __init__(self, project: Project, request: SpawnRequest, *, state_of_work: StateOfWork | None = None) -> None:
        """`request` has the settings of every turn.

        With `state_of_work` it is a primary session: each turn is told that state, and its end leaves a hand-off.
        """
        self.project = project
        self._state_of_work = state_of_work
        reference = request.continue_from or request.fork_from
        self.latest = starting.latest(project, reference) if reference else None
        self._next_turn_forks = bool(request.fork_from and self.latest)
        self.session = None if self._next_turn_forks else _session_of(project, self.latest)
        self.settings: SpawnRequest = _with_defaults(project, request, self.latest)
        self.servers: dict[str, Server | None] = {}
        """These win over configured ones of the same name; None turns one off."""
        self.allowed: set[str] = set()
        self.turn: Turn | None = None
        self._warned: set[str] = set()

    def open(self) -> Session:
        values = {"harness": "worker", "model": self.settings.model, "agent": self.settings.agent}
        if not self.session:
            self.session = sessions.start(self.project, active_work_id=self.settings.work, **values)
        elif self.session.stopped_at:
            self.session = sessions.resume(self.project, self.session, active_work_id=self.settings.work, **values)
        return self.session

    def use_model(self, name: str) -> None:
        route.resolve(self.project, starting.worker_model(self.project, name))
        self.settings = self.settings._replace(model=name)

    def use_approval(self, name: str) -> None:
        """Set the approval mode, and forget the tools that were allowed for good."""
        if name != "confirm" and name != "auto":
            raise unknown("approval", name, ("confirm", "auto"))
        self.settings = self.settings._replace(approval=name)
        self.allowed.clear()

    def say(self, text: str) -> tuple[Turn, Sequence[str]]:
        """Start a turn. Returns it with the warnings that no earlier turn gave."""
        self._catch_up()
        session = self.open()
        earlier = self.latest.id if self.latest else None
        request = self.settings._replace(
            prompt=text,
            continue_from=None if self._next_turn_forks else earlier,
            fork_from=earlier if self._next_turn_forks else None,
            work=session.active_work_id or self.settings.work,
        )
        with _environment({"MERIDIAN_CHAT_ID": session.chat_id, **_server_variables(self.servers)}):
            state = self._state_of_work(self.project, request.work) if self._state_of_work else ""
            briefing = prompt.join(_current_folder_note(self.project), state)
            self.latest, warnings = starting.start(self.project, request, briefing=briefing)
        self.turn = Turn(self.project, self.latest, self.allowed)
        self._next_turn_forks = False
        fresh = [warning for warning in warnings if warning not in self._warned]
        self._warned.update(fresh)
        return self.turn, fresh

    def past(self) -> list[Turn]:
        """Its turns so far, oldest first. The last may still be running."""
        self._catch_up()
        return [Turn(self.project, spawn, self.allowed) for spawn in turns(self.project, self.latest)]

    def close(self) -> None:
        """End the session, and cancel a turn that would otherwise wait for ever on a person who has left."""
        if self.turn and not self.turn.spawn.done:
            control.cancel(self.project, reconcile.find(self.project, self.turn.spawn.id))
        self._catch_up()
        if not self.session or self.session.stopped_at:
            return
        sessions.stop(self.project, self.session)
        if self._state_of_work and self.turn and (work_id := self.session.active_work_id or self.settings.work):
            chain = turns(self.project, self.latest)
            reports = (Folder.of(self.project, each.id).read_report() for each in reversed(chain))
            last_report = next((report for report in reports if report), "")
            handoff.write(self.project, work_id, chain[0], last_report)

    def _catch_up(self) -> None:
        """Read the records again: another program may have taken a turn, or the agent chosen another work item."""
        if self.latest:
            self.latest = starting.latest(self.project, self.latest.id)
        if self.session:
            self.session = sessions.get(self.project, self.session.chat_id)
        known = self.latest.harness_session_id if self.latest else None
        if self.session and known and self.turn and known != self.session.harness_session_id:
            self.session = sessions.update(self.project, self.session, harness_session_id=known)


def recent_chats(project: Project) -> list[conversations.Conversation]:
    """The chats that a person may want to go on with, the latest first."""
    return [each for each in conversations.every(project) if each.turns[0].kind == "chat" and not each.archived]


def turns(project: Project, spawn: Spawn | None) -> list[Spawn]:
    """All turns of the conversation that it belongs to, oldest first."""
    return conversations.find(project, spawn.id).turns if spawn and spawn.kind == "chat" else []


def _session_of(project: Project, spawn: Spawn | None) -> Session | None:
    session = sessions.get(project, spawn.chat_id or "") if spawn and spawn.kind == "chat" else None
    return session if session and session.harness == "worker" else None


def _with_defaults(project: Project, request: SpawnRequest, earlier: Spawn | None) -> SpawnRequest:
    """The request with its model, level and approval filled in, so that a screen can show them and change one."""
    named = choices.level(request.sandbox) if request.sandbox else None
    asked = request.approval
    if earlier:
        before = continuation.inherit(project, SpawnRequest(), earlier)
        kept = before._replace(harness=None, model=before.model if earlier.harness == "worker" else None, checks=())
        request = SpawnRequest(**kept.arguments() | request.arguments())
    model = starting.worker_model(project, request.model, request.agent)
    request = gather.with_environment(request._replace(model=model))
    configured = settings.read(project, defaults.Settings)
    profile = profiles.load(project, name) if (name := request.agent or configured.agent) else None
    approval = "yolo" if request.yolo else request.approval or (profile and profile.approval) or configured.approval
    usual = (profile and profile.sandbox) or (None if approval == "yolo" else configured.sandbox)
    return request._replace(
        continue_from=None,
        fork_from=None,
        yolo=False,
        # A chat asks before each change by default, since a person is there to answer.
        approval="confirm" if approval == "default" and not asked else approval,
        sandbox=lineage.level(lineage.parent(project), named, choices.level(request.sandbox or usual or "full-access")),
        work=work.slug(request.work) if request.work else work.active(project),
    )


def _current_folder_note(project: Project) -> str:
    """Tell the worker where the person is, since its own paths start at the top of the project."""
    is_below = project.cwd != project.checkout and project.cwd.is_relative_to(project.checkout)
    return f"The user is in the folder {project.cwd.relative_to(project.checkout)}/." if is_below else ""


def _server_variables(servers: Mapping[str, Server | None]) -> dict[str, str]:
    """The variables that describe the servers. Each secret gets one more, so that the spawn knows to mask it."""
    described = {
        name: {"entry": {"command": server.command, "url": server.url, "env": server.env}, "headers": server.headers}
        if server
        else None
        for name, server in servers.items()
    }
    hidden = [
        value
        for server in filter(None, servers.values())
        for value in (*secrets.known(server.env), *(each.removeprefix("Bearer ") for each in server.headers.values()))
    ]
    masks = {f"MERIDIAN_CHAT_SECRET_{number}": value for number, value in enumerate(hidden)}
    return {"MERIDIAN_CHAT_SERVERS": json.dumps(described), **masks}


@contextmanager
def _environment(added: Mapping[str, str]) -> Generator[None, None, None]:
    """Add variables for the length of the block. A supervisor inherits them, and never stores them."""
    before = {name: os.environ[name] for name in added if name in os.environ}
    try:
        os.environ.update(added)
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
        os.environ.update(before)
