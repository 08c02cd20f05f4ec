"""One editor session: relay each turn as it happens, and put its questions to the editor."""

import asyncio
from collections.abc import Iterable
from typing import Literal

import acp
from acp import RequestError, schema
from pydantic import ValidationError

from meridian.acp import updates
from meridian.acp.updates import Translator, Update
from meridian.chat.conversation import Conversation
from meridian.chat.turn import Call, Event, Turn
from meridian.errors import MeridianError
from meridian.records.spawn import Spawn
from meridian.spawn.running import waiting

_POLL_SECONDS = 0.05


class _PromptResponse(schema.PromptResponse):
    """The answer to a prompt, with the `usage` that editors read if they do not know `token_usage` updates."""

    usage: schema.Usage | None = None


class Session:
    """A conversation with the worker, as an editor sees it."""

    def __init__(self, name: str, conversation: Conversation, editor: acp.Client, *, wants_token_usage: bool) -> None:
        self.conversation = conversation
        self._name = name
        self._editor = editor
        self._wants_token_usage = wants_token_usage
        self._turn: Turn | None = None
        self._one_at_a_time = asyncio.Lock()
        self._has_offered_commands = False

    async def replay(self) -> None:
        """Send the editor all earlier turns of the conversation."""
        for turn in self.conversation.past():
            await self._relay(Translator(turn), turn.replay())
            await self._announce(())

    async def prompt(self, text: str) -> schema.PromptResponse:
        # An editor may send its next prompt as soon as it has sent a cancel.
        async with self._one_at_a_time:
            self._turn, warnings = self.conversation.say(text)
            turn = self._turn
            try:
                await self._announce(warnings)
                await self._follow(turn)
            finally:
                self.cancel()  # The turn still runs if the request itself was cancelled, or the editor has gone.
                self._turn = None
        usage = _usage(turn.spawn)
        if usage and self._wants_token_usage:
            await self._send(schema.SessionUpdateTokenUsage(session_update="token_usage", usage=usage))
        return _PromptResponse(stop_reason=_stop_reason(turn.spawn, was_cancelled=turn.is_stopping), usage=usage)

    def cancel(self) -> None:
        if self._turn and not self._turn.spawn.done:
            self._turn.stop()

    async def _announce(self, warnings: Iterable[str]) -> None:
        """Send the warnings and, the first time, the slash commands, which are of no use before the first turn."""
        if not self._has_offered_commands:
            self._has_offered_commands = True
            await self._send(updates.commands())
        for warning in warnings:
            await self._send(updates.aside(f"warning: {warning}"))

    async def _follow(self, turn: Turn) -> None:
        translator = Translator(turn)
        while True:
            await self._relay(translator, turn.fresh())
            if turn.spawn.done:
                return
            if call := turn.question:
                await self._ask(turn, translator, call)
            await asyncio.sleep(_POLL_SECONDS)

    async def _ask(self, turn: Turn, translator: Translator, call: Call) -> None:
        """Ask the editor to approve a call. The request is withdrawn if it is answered elsewhere or the turn ends."""
        asking = asyncio.create_task(self._choice(translator.question(call), call.name))
        try:
            while turn.question is call:
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
                if asking.done():
                    break
                await self._relay(translator, turn.fresh())
            if turn.question is call:
                choice = asking.result()
                is_allowed = choice in ("allow", "always")
                turn.answer(is_allowed, always=choice == "always")
                if is_allowed:
                    await self._send(translator.allowed(call))
        finally:
            asking.cancel()

    async def _choice(self, call: schema.ToolCallUpdate, tool: str) -> str:
        offered = [
            schema.PermissionOption(option_id="allow", name="Allow", kind="allow_once"),
            schema.PermissionOption(option_id="always", name=f"Always allow {tool}", kind="allow_always"),
            schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
        ]
        try:
            answer = await self._editor.request_permission(session_id=self._name, tool_call=call, options=offered)
        except (RequestError, ValidationError, ConnectionError):
            return "reject"
        return answer.outcome.option_id if isinstance(answer.outcome, schema.AllowedOutcome) else "reject"

    async def _relay(self, translator: Translator, events: Iterable[Event]) -> None:
        for event in events:
            if update := translator.update(event):
                await self._send(update)

    async def _send(self, update: Update) -> None:
        await self._editor.session_update(session_id=self._name, update=update)


def _stop_reason(spawn: Spawn, *, was_cancelled: bool) -> Literal["cancelled", "end_turn"]:
    """Why a turn ended. A failure is raised, since the protocol reports it as an error."""
    if was_cancelled or spawn.status == "cancelled":
        return "cancelled"
    if spawn.status == "failed":
        raise MeridianError(
            f"{spawn.id} failed ({spawn.error}): {spawn.detail}", f"See `meridian spawn log {spawn.id}`."
        )
    return "end_turn"


def _usage(spawn: Spawn) -> schema.Usage | None:
    """The tokens of a turn. None when this server runs inside a spawn, whose tree already counts them."""
    if waiting.caller():
        return None
    read, written = spawn.input_tokens or 0, spawn.output_tokens or 0
    return schema.Usage(total_tokens=read + written, input_tokens=read, output_tokens=written)
