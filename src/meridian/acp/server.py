"""`meridian acp`: the protocol's requests, each mapped onto a conversation."""

import asyncio
import sys
import zlib
from collections.abc import Generator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import cast

import acp
from acp import RequestError, schema

from meridian import __version__, notice, secrets
from meridian.acp import incoming, options
from meridian.acp.session import Session
from meridian.errors import MeridianError, NotFound, UsageError, explained, unknown
from meridian.ops import _conversation, _leaving, _titles
from meridian.ops._conversation import Conversation
from meridian.records import conversations, history, sessions
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project, find_project
from meridian.text import one_line

_PAGE = 50
_INVALID_PARAMS, _NOT_FOUND, _INTERNAL = -32602, -32002, -32603


def serve(request: SpawnRequest) -> None:
    server = Server(request)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_listen(server))
    finally:
        server.close()


async def _listen(server: "Server") -> None:
    try:
        reader, writer = await acp.stdio_streams()
    except ValueError:
        raise UsageError("stdin and stdout must be pipes", "Have an editor start `meridian acp`.") from None
    sys.stdout = sys.stderr  # From here on, only the protocol can reach the editor.
    listening = asyncio.create_task(acp.run_agent(cast(acp.Agent, server), writer, reader))
    _leaving.on_signal(listening.cancel)
    await listening


class Server:
    """The SDK finds these methods by name, and refuses a request for any other."""

    def __init__(self, request: SpawnRequest) -> None:
        self._request = request
        self._sessions: dict[str, Session] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, **_: object) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True),
            session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
        )
        about = schema.Implementation(name="meridian", title="Meridian", version=__version__)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=about, auth_methods=[]
        )

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] = (), **_: object) -> schema.NewSessionResponse:
        with _refusing():
            conversation = Conversation(_project(cwd), self._request)
            name = _session_id(conversation.project, conversation.open().chat_id)
            self._adopt(name, conversation, mcp_servers)
            modes, settings = options.modes(conversation), options.settings(conversation)
        return schema.NewSessionResponse(session_id=name, modes=modes, config_options=[*settings])

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] = (), **_: object
    ) -> schema.LoadSessionResponse:
        with _refusing():
            known = self._sessions.get(session_id)
            conversation = known.conversation if known else _reopened(_project(cwd), session_id, self._request)
            await self._adopt(session_id, conversation, mcp_servers).replay()
            modes, settings = options.modes(conversation), options.settings(conversation)
        return schema.LoadSessionResponse(modes=modes, config_options=[*settings])

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> schema.ListSessionsResponse:
        with _refusing():
            if cursor and not (cursor.isdecimal() and len(cursor) < 20):
                raise UsageError(f"'{one_line(cursor, 40)}' is not a cursor", "Use the nextCursor of the last page.")
            project, start = _project(cwd) if cwd else find_project(), int(cursor or 0)
            found = _conversation.listed(project)
            # An editor keeps only the sessions whose folder is the one that it asked for.
            page = [_described(project, each, cwd or str(project.root)) for each in found[start : start + _PAGE]]
        following = str(start + _PAGE) if found[start + _PAGE :] else None
        return schema.ListSessionsResponse(sessions=page, next_cursor=following)

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: object) -> schema.PromptResponse:
        with _refusing():
            return await self._session(session_id).prompt(incoming.text(prompt))

    async def cancel(self, session_id: str, **_: object) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> schema.SetSessionModeResponse:
        with _refusing():
            options.choose(self._session(session_id).conversation, "mode", mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: object
    ) -> schema.SetSessionConfigOptionResponse:
        with _refusing():
            conversation = self._session(session_id).conversation
            options.choose(conversation, config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=[*options.settings(conversation)])

    def close(self) -> None:
        for session in self._sessions.values():
            try:
                session.conversation.close()
            except (MeridianError, OSError) as error:
                notice.warn(str(error))

    def _adopt(self, name: str, conversation: Conversation, servers: Sequence[object]) -> Session:
        conversation.servers = {**incoming.servers(servers)}
        return self._sessions.setdefault(name, Session(name, conversation, self._editor))

    def _session(self, name: str) -> Session:
        if name not in self._sessions:
            raise unknown("session", name, self._sessions, "Send session/new or session/load first.")
        return self._sessions[name]


def _project(cwd: str) -> Project:
    """The project around the editor's folder, wherever this server was started."""
    folder = Path(cwd)
    if not (folder.is_absolute() and folder.is_dir()):
        raise UsageError(f"cwd '{one_line(cwd)}' is not the absolute path of a folder", "Open a project first.")
    with chdir(folder):
        found = find_project()
    return found if found.cwd.is_relative_to(found.root) or found.cwd.is_relative_to(found.state) else find_project(cwd)


def _session_id(project: Project, chat_id: str) -> str:
    """Each project counts from c1, and one server may serve several."""
    return f"{chat_id}-{zlib.crc32(bytes(project.root)):08x}"


def _described(project: Project, found: conversations.Conversation, cwd: str) -> schema.SessionInfo:
    first, last = found.turns[0], found.turns[-1]
    session = sessions.get(project, first.chat_id or "")
    name = _session_id(project, session.chat_id) if session and session.harness == "worker" else first.id
    title, updated = _titles.of(project, first), last.finished_at or last.started_at
    return schema.SessionInfo(session_id=name, cwd=cwd, title=title, updated_at=updated)


def _reopened(project: Project, name: str, request: SpawnRequest) -> Conversation:
    """By the id that we gave it, or by that of one of its spawns."""
    reference = name.partition("-")[0]
    session = sessions.get(project, reference)
    if not (session.harness == "worker" if session else history.get(project, name)):
        raise NotFound(f"there is no session '{one_line(name, 60)}' in {project.root}", "Start a new one.")
    if session and not history.select(project, 1, kind=["chat"], chat_id=[reference]):
        conversation = Conversation(project, request)  # Nothing was said in it.
        conversation.session = session
        return conversation
    return Conversation(project, request._replace(continue_from=reference))


@contextmanager
def _refusing() -> Generator[None, None, None]:
    try:
        yield
    except (MeridianError, OSError) as caught:
        error = explained(caught)
        code = (
            _INVALID_PARAMS
            if isinstance(error, UsageError)
            else _NOT_FOUND
            if isinstance(error, NotFound)
            else _INTERNAL
        )
        raise RequestError(code, secrets.mask(str(error))) from None
