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
from meridian.chat import leaving
from meridian.chat.conversation import Conversation, recent_chats
from meridian.errors import MeridianError, NotFound, UsageError, explained, unknown
from meridian.ops import _titles
from meridian.records import conversations, history, sessions
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project, find_project
from meridian.text import one_line

_PAGE_SIZE = 50
_INVALID_PARAMS = -32602
_NOT_FOUND = -32002
_INTERNAL = -32603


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
    leaving.on_signal(listening.cancel)
    await listening


class Server:
    """The ACP agent that an editor talks to. The SDK finds these methods by name, and refuses other requests."""

    def __init__(self, request: SpawnRequest) -> None:
        self._request = request
        self._sessions: dict[str, Session] = {}
        self._wants_token_usage = False

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: object
    ) -> schema.InitializeResponse:
        supported = client_capabilities.session if client_capabilities else None
        self._wants_token_usage = supported is not None and supported.token_usage is not None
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
        with _as_request_errors():
            conversation = Conversation(_project(cwd), self._request)
            name = _session_id(conversation.project.root, conversation.open().chat_id)
            self._register(name, conversation, mcp_servers)
            modes, settings = options.modes(conversation), options.settings(conversation)
        return schema.NewSessionResponse(session_id=name, modes=modes, config_options=[*settings])

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] = (), **_: object
    ) -> schema.LoadSessionResponse:
        with _as_request_errors():
            known = self._sessions.get(session_id)
            conversation = known.conversation if known else _reopen(_project(cwd), session_id, self._request)
            await self._register(session_id, conversation, mcp_servers).replay()
            modes, settings = options.modes(conversation), options.settings(conversation)
        return schema.LoadSessionResponse(modes=modes, config_options=[*settings])

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> schema.ListSessionsResponse:
        with _as_request_errors():
            if cursor and not (cursor.isdecimal() and len(cursor) < 20):
                raise UsageError(f"'{one_line(cursor, 40)}' is not a cursor", "Use the nextCursor of the last page.")
            project = _project(cwd) if cwd else find_project()
            start = int(cursor or 0)
            found = recent_chats(project)
            # An editor keeps only the sessions whose folder is the one that it asked for.
            page = [
                _session_info(project, each, cwd or str(project.root)) for each in found[start : start + _PAGE_SIZE]
            ]
        next_cursor = str(start + _PAGE_SIZE) if len(found) > start + _PAGE_SIZE else None
        return schema.ListSessionsResponse(sessions=page, next_cursor=next_cursor)

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: object) -> schema.PromptResponse:
        with _as_request_errors():
            return await self._session(session_id).prompt(incoming.text(prompt))

    async def cancel(self, session_id: str, **_: object) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> schema.SetSessionModeResponse:
        with _as_request_errors():
            options.choose(self._session(session_id).conversation, "mode", mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: object
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_request_errors():
            conversation = self._session(session_id).conversation
            options.choose(conversation, config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=[*options.settings(conversation)])

    def close(self) -> None:
        for session in self._sessions.values():
            try:
                session.conversation.close()
            except (MeridianError, OSError) as error:
                notice.warn(str(error))

    def _register(self, name: str, conversation: Conversation, servers: Sequence[object]) -> Session:
        conversation.servers = {**incoming.servers(servers)}
        session = Session(name, conversation, self._editor, wants_token_usage=self._wants_token_usage)
        return self._sessions.setdefault(name, session)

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


def _session_id(root: Path, chat_id: str) -> str:
    """The id that editors get. It includes the project, since each counts from c1 and a server may serve several."""
    return f"{chat_id}-{zlib.crc32(bytes(root)):08x}"


def _session_info(project: Project, found: conversations.Conversation, cwd: str) -> schema.SessionInfo:
    first, last = found.turns[0], found.turns[-1]
    session = sessions.get(project, first.chat_id or "")
    name = _session_id(project.root, session.chat_id) if session and session.harness == "worker" else first.id
    title, updated = _titles.of(project, first), last.finished_at or last.started_at
    return schema.SessionInfo(session_id=name, cwd=cwd, title=title, updated_at=updated)


def _reopen(project: Project, name: str, request: SpawnRequest) -> Conversation:
    """An earlier conversation, found by its session id or by the id of one of its spawns."""
    reference = name.partition("-")[0]
    session = sessions.get(project, reference)
    exists = session.harness == "worker" if session else history.get(project, name) is not None
    if not exists:
        raise NotFound(f"there is no session '{one_line(name, 60)}' in {project.root}", "Start a new one.")
    turns = history.select(project, kind=["chat"], chat_id=[reference]) if session else []
    # An editor still has the earlier id after the project is moved. The turns tell where it was.
    roots = {project.root, *(Path(turn.execution_cwd) for turn in turns if turn.execution_cwd)}
    if name != reference and all(name != _session_id(root, reference) for root in roots):
        raise NotFound(
            f"the session '{one_line(name, 60)}' belongs to another project than {project.root}",
            "Open that project, or start a new session.",
        )
    if session and not turns:
        conversation = Conversation(project, request)  # Nothing was said in it.
        conversation.session = session
        return conversation
    return Conversation(project, request._replace(continue_from=reference))


@contextmanager
def _as_request_errors() -> Generator[None, None, None]:
    """Turn our errors into the protocol's."""
    try:
        yield
    except (MeridianError, OSError) as caught:
        error = explained(caught)
        raise RequestError(_error_code(error), secrets.mask(str(error))) from None


def _error_code(error: MeridianError) -> int:
    if isinstance(error, UsageError):
        return _INVALID_PARAMS
    if isinstance(error, NotFound):
        return _NOT_FOUND
    return _INTERNAL
