"""One turn of an ACP agent as a harness: the prompt comes on stdin, and the native stream goes to stdout."""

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
from meridian.config.choices import Level
from meridian.errors import MeridianError, suggest
from meridian.harness import failures
from meridian.text import one_line
from meridian.worker.channel import Channel

_GREETING_SECONDS = 120
_AUTH_REQUIRED = -32000
_UNFINISHED = {
    "max_tokens": "the agent ran out of tokens",
    "max_turn_requests": "the agent reached its limit of requests in one turn",
    "refusal": "the agent refused to go on",
    "cancelled": "the agent cancelled its turn",
}

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


class Terms(NamedTuple):
    """What `harness/acp.py` passes on from the spawn's settings."""

    model: str
    effort: str
    level: Level
    writable: Sequence[str]
    session: str
    fork: bool


class Bridge:
    def __init__(self, agent: acp.Agent, listener: Listener, channel: Channel, terms: Terms) -> None:
        self._agent, self._listener, self._channel, self._terms = agent, listener, channel, terms
        self._warnings: list[str] = []

    async def turn(self, prompt: str) -> None:
        capabilities = await self._greet()
        session, options = await self._open(capabilities)
        can = capabilities.session_capabilities
        # With no session on record, a further turn is told the whole task again.
        if capabilities.load_session or (can and can.resume):
            self._channel.send("session", id=session)
        options = await self._set(session, options, "model", self._terms.model)
        await self._set(session, options, "thought_level", self._terms.effort)
        self._listener.session = session
        try:
            block = schema.TextContentBlock(type="text", text=prompt)
            response = await self._agent.prompt(session_id=session, prompt=[block])
        finally:
            self._listener.end_reply()
        self._listener.count(response.usage)
        if cause := _UNFINISHED.get(response.stop_reason):
            raise MeridianError(cause, "Go on with --continue, or choose another model.")
        if not self._listener.has_heard:
            raise MeridianError("the agent ended its turn without a word or a tool call", "Check its model and login.")
        self._channel.send("result", text="")

    async def _greet(self) -> schema.AgentCapabilities:
        about = schema.Implementation(name="meridian", version=__version__)
        greeting = self._agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities(), about)
        try:
            answer = await asyncio.wait_for(greeting, _GREETING_SECONDS)
        except TimeoutError:
            raise MeridianError("the agent did not answer `initialize`", "Check that its command speaks ACP.") from None
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            cause = f"the agent speaks version {answer.protocol_version} of ACP, and Meridian {acp.PROTOCOL_VERSION}"
            raise MeridianError(cause, "Use a release of the agent that speaks ours.")
        return answer.agent_capabilities or schema.AgentCapabilities()

    async def _open(self, capabilities: schema.AgentCapabilities) -> tuple[str, Sequence[Option]]:
        session, cwd = self._terms.session, os.getcwd()
        can = capabilities.session_capabilities or schema.SessionCapabilities()
        if not session:
            answer = await self._agent.new_session(cwd=cwd, mcp_servers=[])
            session = answer.session_id
        elif self._terms.fork and can.fork:
            answer = await self._agent.fork_session(session_id=session, cwd=cwd, mcp_servers=[])
            session = answer.session_id
        elif can.resume and not self._terms.fork:
            answer = await self._agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[])
        elif capabilities.load_session and not self._terms.fork:
            answer = await self._agent.load_session(session_id=session, cwd=cwd, mcp_servers=[])
        else:
            verb = "fork" if self._terms.fork else "load"
            raise MeridianError(f"the agent cannot {verb} a session", "Start a new spawn, with --from.")
        return session, (answer and answer.config_options) or []

    async def _set(self, session: str, options: Sequence[Option], category: str, value: str) -> Sequence[Option]:
        """Returns the options as they then are: another model has other levels of effort."""
        option = next((each for each in options if category in (each.category, each.id)), None)
        if not value or (option and option.current_value == value):
            return options
        name, cause = "model" if category == "model" else "effort", "it has no such setting"
        if option:
            try:
                answer = await self._agent.set_config_option(config_id=option.id, session_id=session, value=value)
                return answer.config_options if answer else options
            except RequestError as error:
                cause = _words(error)
            if name == "model":
                raise MeridianError(f"the agent refused the model '{value}': {cause}", suggest(value, _values(option)))
        self._warnings.append(f"the ACP agent could not be given the {name} '{value}': {cause}")
        self._channel.send("facts", facts={"warnings": self._warnings})
        return options


def _values(option: Option) -> list[str]:
    listed = option.options if isinstance(option, schema.SessionConfigOptionSelect) else []
    groups = (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each] for each in listed)
    return [choice.value for group in groups for choice in group]


def _words(error: RequestError) -> str:
    """Agents often put the cause in `data`, under a message such as "Internal error"."""
    return one_line(f"{error} {json.dumps(error.data, ensure_ascii=False)}" if error.data else str(error), 800)


async def _run(terms: Terms, command: Sequence[str], prompt: str, channel: Channel) -> int:
    listener = Listener(channel, Permissions(terms.level, [Path.cwd(), *map(Path, terms.writable)]))
    started = acp.spawn_agent_process(
        cast(acp.Client, listener), *command, env=os.environ, transport_kwargs={"stderr": None}
    )
    async with started as (agent, process):
        try:
            await Bridge(cast(acp.Agent, agent), listener, channel, terms).turn(prompt)
            return 0
        except ConnectionError:
            pass
        except (RequestError, MeridianError, ValidationError) as error:
            _report(channel, error)
            return 1
    # The agent has gone. The supervisor takes the cause from its exit code and the end of its stderr.
    code = process.returncode or 0
    return 128 - code if code < 0 else code


def _report(channel: Channel, error: Exception) -> None:
    text = _words(error) if isinstance(error, RequestError) else str(error)
    if isinstance(error, ValidationError):
        text = f"the agent's answer is not valid ACP: {one_line(text, 400)}"
    needs_login = isinstance(error, RequestError) and error.code == _AUTH_REQUIRED and "auth" in text.lower()
    channel.send("error", reason="auth" if needs_login else failures.reason(text), text=text)


def main() -> int:
    # The SDK logs a traceback for each update that it does not know, which would bury the agent's own last words.
    logging.disable()
    channel, prompt = Channel((), sys.stdout), sys.stdin.buffer.read().decode("utf-8", "replace")
    try:
        return asyncio.run(_run(Terms(**json.loads(sys.argv[1])), sys.argv[2:], prompt, channel))
    except OSError as error:
        _report(channel, error)
        return 1


if __name__ == "__main__":
    sys.exit(main())
