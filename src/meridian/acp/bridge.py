"""One turn of an ACP agent as a harness: the prompt comes on stdin, and the worker's kind of events go to stdout."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import acp
from acp import RequestError, schema
from pydantic import ValidationError

from meridian import __version__
from meridian.acp.listener import Listener
from meridian.acp.permissions import Permissions
from meridian.acp.tokens import TokenCounter
from meridian.config.choices import Level
from meridian.errors import MeridianError, suggest
from meridian.harness import failures
from meridian.text import one_line
from meridian.worker.channel import Channel

_INITIALIZE_SECONDS = 120
_AUTH_REQUIRED = -32000
_CAUSES_BY_STOP_REASON = {
    "max_tokens": "the agent ran out of tokens",
    "max_turn_requests": "the agent reached its limit of requests in one turn",
    "refusal": "the agent refused to go on",
    "cancelled": "the agent cancelled its turn",
}

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


class TurnSettings(NamedTuple):
    """What `harness/acp.py` passes on from the spawn's settings."""

    model: str
    effort: str
    level: Level
    writable: Sequence[str]
    session: str
    fork: bool


class Bridge:
    """Drives an agent through one turn: initialize, open a session, set its options, send the prompt."""

    def __init__(self, agent: acp.Agent, listener: Listener, channel: Channel, settings: TurnSettings) -> None:
        self._agent = agent
        self._listener = listener
        self._channel = channel
        self._settings = settings
        self._warnings: list[str] = []

    async def turn(self, prompt: str) -> None:
        capabilities = await self._initialize()
        session, options = await self._open_session(capabilities)
        supported = capabilities.session_capabilities or schema.SessionCapabilities()
        # Only a session that can be reopened is recorded. Without one, a further turn is told the whole task again.
        if capabilities.load_session or supported.resume:
            self._channel.send({"type": "session", "id": session})
        options = await self._set_option(session, options, "model", self._settings.model)
        await self._set_option(session, options, "thought_level", self._settings.effort)
        self._listener.session = session
        try:
            block = schema.TextContentBlock(type="text", text=prompt)
            response = await self._agent.prompt(session_id=session, prompt=[block])
        finally:
            self._listener.end_turn()
        if cause := _CAUSES_BY_STOP_REASON.get(response.stop_reason):
            raise MeridianError(cause, "Go on with --continue, or choose another model.")
        if not self._listener.has_output:
            raise MeridianError("the agent ended its turn without a word or a tool call", "Check its model and login.")
        self._channel.send({"type": "result", "text": ""})

    async def _initialize(self) -> schema.AgentCapabilities:
        about = schema.Implementation(name="meridian", version=__version__)
        session = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
        request = self._agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities(session=session), about)
        try:
            answer = await asyncio.wait_for(request, _INITIALIZE_SECONDS)
        except TimeoutError:
            raise MeridianError("the agent did not answer `initialize`", "Check that its command speaks ACP.") from None
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            cause = f"the agent speaks version {answer.protocol_version} of ACP, and Meridian {acp.PROTOCOL_VERSION}"
            raise MeridianError(cause, "Use a release of the agent that speaks ours.")
        return answer.agent_capabilities or schema.AgentCapabilities()

    async def _open_session(self, capabilities: schema.AgentCapabilities) -> tuple[str, Sequence[Option]]:
        """Make, fork or reopen the session. Returns its id and the options that it offers."""
        session, cwd = self._settings.session, os.getcwd()
        supported = capabilities.session_capabilities or schema.SessionCapabilities()
        if not session:
            answer = await self._agent.new_session(cwd=cwd, mcp_servers=[])
            session = answer.session_id
        elif self._settings.fork and supported.fork:
            answer = await self._agent.fork_session(session_id=session, cwd=cwd, mcp_servers=[])
            session = answer.session_id
        elif supported.resume and not self._settings.fork:
            answer = await self._agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[])
        elif capabilities.load_session and not self._settings.fork:
            answer = await self._agent.load_session(session_id=session, cwd=cwd, mcp_servers=[])
        else:
            verb = "fork" if self._settings.fork else "load"
            raise MeridianError(f"the agent cannot {verb} a session", "Start a new spawn, with --from.")
        options = answer.config_options if answer else None
        return session, options or []

    async def _set_option(self, session: str, options: Sequence[Option], category: str, value: str) -> Sequence[Option]:
        """Set the model or the effort, and return the options offered afterwards, which depend on the model."""
        option = next((each for each in options if category in (each.category, each.id)), None)
        if not value or (option and option.current_value == value):
            return options
        name = "model" if category == "model" else "effort"
        cause = "it has no such setting"
        if option:
            try:
                answer = await self._agent.set_config_option(config_id=option.id, session_id=session, value=value)
                return answer.config_options if answer else options
            except RequestError as error:
                cause = _describe(error)
            if name == "model":
                raise MeridianError(f"the agent refused the model '{value}': {cause}", suggest(value, _values(option)))
        self._warnings.append(f"the ACP agent could not be given the {name} '{value}': {cause}")
        self._channel.send({"type": "facts", "facts": {"warnings": self._warnings}})
        return options


def _values(option: Option) -> list[str]:
    """The values that an option accepts, from all of its groups."""
    listed = option.options if isinstance(option, schema.SessionConfigOptionSelect) else []
    groups = (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each] for each in listed)
    return [choice.value for group in groups for choice in group]


def _describe(error: RequestError) -> str:
    """The error's message with its `data`, where agents often put the cause of an "Internal error"."""
    return one_line(f"{error} {json.dumps(error.data, ensure_ascii=False)}" if error.data else str(error), 800)


async def _run(settings: TurnSettings, command: Sequence[str], prompt: str, channel: Channel) -> int:
    """Start the agent, run one turn, and return the exit code for the bridge."""
    tokens = TokenCounter(channel)
    listener = Listener(channel, Permissions(settings.level, [Path.cwd(), *map(Path, settings.writable)]), tokens)
    started = acp.spawn_agent_process(
        cast(acp.Client, listener),
        *command,
        env=os.environ,
        transport_kwargs={"stderr": None},
        observers=[tokens.observe],
    )
    async with started as (agent, process):
        try:
            await Bridge(cast(acp.Agent, agent), listener, channel, settings).turn(prompt)
            return 0
        except ConnectionError:
            pass
        except (RequestError, MeridianError, ValidationError) as error:
            _report_failure(channel, error)
            return 1
    # The agent has gone. The supervisor takes the cause from its exit code and the end of its stderr.
    code = process.returncode or 0
    return 128 - code if code < 0 else code  # A negative code is a signal, which a shell reports as 128 + N.


def _report_failure(channel: Channel, error: Exception) -> None:
    text = _describe(error) if isinstance(error, RequestError) else str(error)
    if isinstance(error, ValidationError):
        text = f"the agent's answer is not valid ACP: {one_line(text, 400)}"
    needs_login = isinstance(error, RequestError) and error.code == _AUTH_REQUIRED and "auth" in text.lower()
    channel.send({"type": "error", "reason": "auth" if needs_login else failures.reason(text), "text": text})


def main() -> int:
    # Silence the SDK. It logs a traceback for each update that it does not know, which would bury the agent's errors.
    logging.disable()
    channel = Channel((), sys.stdout)
    prompt = sys.stdin.buffer.read().decode("utf-8", "replace")
    try:
        return asyncio.run(_run(TurnSettings(**json.loads(sys.argv[1])), sys.argv[2:], prompt, channel))
    except OSError as error:
        _report_failure(channel, error)
        return 1


if __name__ == "__main__":
    sys.exit(main())
