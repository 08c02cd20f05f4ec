"""One editor session: relay each turn as it happens, and put its questions to the editor."""

import asyncio
from collections.abc import Iterable

import acp
from acp import RequestError, schema
from pydantic import ValidationError

from meridian.acp import updates
from meridian.acp.updates import Translator, Update
from meridian.errors import MeridianError
from meridian.ops._conversation import Conversation
from meridian.ops._turn import Call, Event, Turn
from meridian.records.spawn import Spawn
from meridian.spawn import waiting

_TICK = 0.05


class Session:
    def __init__(self, name: str, conversation: Conversation, editor: acp.Client) -> None:
        self.conversation = conversation
        self._name, self._editor = name, editor
        self._turn: Turn | None = None
        self._one_at_a_time = asyncio.Lock()
        self._has_commands = False

    async def replay(self) -> None:
        for turn in self.conversation.past():
            await self._relay(Translator(turn), turn.replay())
            await self._greet(())

    async def prompt(self, text: str) -> schema.PromptResponse:
        # An editor may send its next prompt as soon as it has sent a cancel.
        async with self._one_at_a_time:
            self._turn, warnings = self.conversation.say(text)
            turn = self._turn
            try:
                await self._greet(warnings)
                await self._follow(turn)
            finally:
                self.cancel()  # The request itself was cancelled, or the editor has gone.
                self._turn = None
        return _response(turn.spawn, was_cancelled=turn.is_stopping)

    def cancel(self) -> None:
        if self._turn and not self._turn.spawn.done:
            self._turn.stop()

    async def _greet(self, warnings: Iterable[str]) -> None:
        """The commands need an earlier turn, so they are offered along with the first, live or replayed."""
        if not self._has_commands:
            self._has_commands = True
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
            await asyncio.sleep(_TICK)

    async def _ask(self, turn: Turn, translator: Translator, call: Call) -> None:
        """The request is withdrawn if the question is answered elsewhere first, or the turn ends."""
        asking = asyncio.create_task(self._choice(translator.question(call), call.name))
        try:
            while turn.question is call and not (await asyncio.wait([asking], timeout=_TICK))[0]:
                await self._relay(translator, turn.fresh())
            if turn.question is call:
                choice = asking.result()
                turn.answer(choice in ("allow", "always"), always=choice == "always")
                if choice in ("allow", "always"):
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
        for update in filter(None, map(translator.update, events)):
            await self._send(update)

    async def _send(self, update: Update) -> None:
        await self._editor.session_update(session_id=self._name, update=update)


def _response(spawn: Spawn, *, was_cancelled: bool) -> schema.PromptResponse:
    if spawn.status == "failed" and not was_cancelled:
        raise MeridianError(
            f"{spawn.id} failed ({spawn.error}): {spawn.detail}", f"See `meridian spawn log {spawn.id}`."
        )
    read, written = spawn.input_tokens or 0, spawn.output_tokens or 0
    # Under a spawn, each turn is a child of that spawn, and its tokens must not count twice in their tree.
    usage = (
        None
        if waiting.caller()
        else schema.Usage(total_tokens=read + written, input_tokens=read, output_tokens=written)
    )
    is_cancelled = was_cancelled or spawn.status == "cancelled"
    return schema.PromptResponse(stop_reason="cancelled" if is_cancelled else "end_turn", usage=usage)
