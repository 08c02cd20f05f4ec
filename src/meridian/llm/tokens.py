"""Count tokens without a tokenizer."""

import json
import math
import re

from meridian.llm.types import Reply, Request, Usage
from meridian.shapes import Json, as_objects, as_text
from meridian.text import encode

# What tokenizers seldom split further: a short word, a digit, a pair of signs, an indent.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,7}| ?[A-Z]{1,2}| ?[!-/:-@\[-`{-~]{1,2}|\n? {2,16}|[\x00-\x7f]")
_PER_MESSAGE = 6
_ENCRYPTED_CHARACTERS_PER_TOKEN = 6


def estimate(text: str) -> int:
    """Estimate a text's tokens, erring high.

    Prose and code have about four bytes to a token, numbers and hashes far fewer.
    """
    size = len(encode(text))
    beyond_ascii = size - len(text.encode("ascii", "ignore"))
    return math.ceil(max(size / 3.2, len(_PIECE.findall(text)) * 1.1 + beyond_ascii * 0.8))


def estimate_prompt(request: Request) -> int:
    texts = [message.content for message in request.messages]
    texts += (call.id + call.name + call.arguments for message in request.messages for call in message.tool_calls)
    texts += (json.dumps({"type": "function", "function": tool._asdict()}) for tool in request.tools)
    thinking = sum(estimate_echo(message.echo) for message in request.messages if message.echo)
    return sum(estimate(text) + _PER_MESSAGE for text in texts) + thinking + _PER_MESSAGE


def estimate_echo(echo: Json | None) -> int:
    """Estimate the thinking that is sent back with a turn.

    If it is there both as text and in blocks, it counts once.
    """

    def size(value: object) -> int:
        thinking = (block for block in as_objects(value) if block.get("type") != "text")
        return estimate(as_text(value)) + sum(map(_estimate_block, thinking))

    return max(map(size, (echo or {}).values()), default=0)


def _estimate_block(block: Json) -> int:
    """A thinking block's tokens. Where its text is only a summary, the whole is in the encrypted part."""
    text = "".join(as_text(block.get(key)) for key in ("thinking", "text", "summary"))
    encrypted = "".join(as_text(block.get(key)) for key in ("signature", "data", "encrypted_content"))
    return max(estimate(text), len(encrypted) // _ENCRYPTED_CHARACTERS_PER_TOKEN)


def estimate_reply(reply: Reply) -> int:
    return estimate(reply.text + reply.thinking + "".join(call.arguments for call in reply.tool_calls))


class Estimator:
    """Estimates a prompt's tokens, and scales its estimates up when the server's own counts prove higher."""

    def __init__(self) -> None:
        self._factor = 1.0

    def count(self, request: Request) -> int:
        return math.ceil(estimate_prompt(request) * self._factor)

    def calibrate(self, request: Request, reply: Reply) -> Reply:
        """Learn from a reply's usage; if it has none, estimate it, so that token budgets still hold."""
        guess = estimate_prompt(request)
        if not reply.usage.input_tokens:
            return reply._replace(usage=Usage(guess, estimate_reply(reply), cost_usd=reply.usage.cost_usd))
        if reply.finish == "aborted":  # The stream was left before its last count.
            written = max(reply.usage.output_tokens, estimate_reply(reply))
            reply = reply._replace(usage=reply.usage._replace(output_tokens=written))
        # A short prompt is mostly the template's fixed text, which says nothing about the rate.
        if guess > 500:
            self._factor = min(max(reply.usage.input_tokens / guess, 1), 2)
        return reply
