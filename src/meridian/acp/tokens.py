"""Count the tokens that an ACP agent reports.

The protocol has two forms. A `token_usage` update reports each model call. Older agents instead put one `usage` in
their answer to the prompt, which the SDK's types leave out, so it is read from the raw message.
"""

from contextlib import suppress

from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import ValidationError

from meridian.shapes import as_object
from meridian.worker.channel import Channel


class TokenCounter:
    """Writes an agent's use of tokens and money to the channel, as `usage` events."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._reports_each_call = False
        self._turn_usage: schema.Usage | None = None

    def add_call(self, usage: schema.Usage) -> None:
        self._reports_each_call = True
        self._send(usage)

    def set_session_cost(self, dollars: float) -> None:
        # A cost of zero for the tokens keeps them from being charged again at list prices.
        self._channel.send({"type": "usage", "cost_usd": 0})
        self._channel.send({"type": "session_cost", "cost_usd": dollars})

    def observe(self, event: StreamEvent) -> None:
        """Keep the `usage` of a raw answer to a prompt."""
        result = as_object(event.message.get("result"))
        if event.direction == StreamDirection.INCOMING and "stopReason" in result:
            with suppress(ValidationError):
                self._turn_usage = schema.Usage.model_validate(result.get("usage"))

    def end_turn(self) -> None:
        """Count the usage of the whole turn, unless its calls were counted one by one."""
        if self._turn_usage and not self._reports_each_call:
            self._send(self._turn_usage)

    def _send(self, usage: schema.Usage) -> None:
        total, output = usage.total_tokens, usage.output_tokens or 0
        stated_input = max(0, total - output) if usage.input_tokens is None else usage.input_tokens
        cache_read, cache_written = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
        # Some agents leave cached tokens out of their input, and thinking out of their output. The total has both.
        unexplained = max(0, total - stated_input - output)
        input_tokens = stated_input + min(cache_read + cache_written, unexplained)
        output_tokens = max(output, total - input_tokens)
        self._channel.send(
            {"type": "usage", "input_tokens": input_tokens, "output_tokens": output_tokens, "cached_tokens": cache_read}
        )
