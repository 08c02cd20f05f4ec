"""Marks that ask Anthropic to cache a prompt up to a point. Its own API and gateways take them in the same form."""

from itertools import pairwise

from meridian.shapes import Json, as_objects


def add(messages: list[Json]) -> None:
    """Mark the system prompt, the end of the previous request and the end of this one.

    The previous end needs a mark because Anthropic looks back only 20 blocks for a cached start. A lone question gets
    none: nothing will follow it, and writing to the cache costs extra.
    """
    if len(messages) < 2:
        return
    system = [message for message in messages[:1] if message["role"] == "system"]
    earlier_ends = [message for message, following in pairwise(messages) if following["role"] == "assistant"]
    for message in (*system, *earlier_ends[-1:], messages[-1]):
        if message["role"] == "assistant" or not message["content"]:
            continue
        *first, last = as_objects(message["content"]) or [{"type": "text", "text": message["content"]}]
        message["content"] = [*first, {**last, "cache_control": {"type": "ephemeral"}}]


def is_in(messages: list[Json]) -> bool:
    return any("cache_control" in block for message in messages for block in as_objects(message["content"]))
