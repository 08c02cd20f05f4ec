"""The limit on a reply's length. Without one, some providers cut replies short and others reserve their maximum."""

import re

from meridian.llm.failures import OUTPUT_RATE, Refusal
from meridian.llm.types import Request

_DEFAULT = 32_000
_DEFAULT_AT_TOP_EFFORT = 64_000
_LEAST = 256
_MODEST = 4096
_LEAST_STATED = 512
"""A smaller number in a refusal is no model's maximum."""
_FIELD = r"max[_ ]?(completion_|output_|new_)?tokens|(completion|output) tokens"
_UNKNOWN_FIELD = (
    r"(unsupported|unknown|unrecognized|unexpected) (request )?(param|field|arg|key)|not (permitted|supported)"
)
# Not the date in a model's name.
_NUMBER = r"(?<![\w-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?![\w-])"


def wanted(request: Request, configured: int | None) -> int:
    """The limit that a request would have if the model set no bounds. Thinking counts towards it."""
    if request.max_tokens:
        return min(request.max_tokens, configured or request.max_tokens)
    return configured or (_DEFAULT_AT_TOP_EFFORT if request.effort in ("xhigh", "max") else _DEFAULT)


def within(limit: int, prompt: int, context: int) -> int:
    """The limit, lowered to the room that the prompt leaves. If that is next to none, the server is left to judge."""
    return min(limit, max(context - prompt, _LEAST))


def lowered(refusal: Refusal, limit: int, prompt: int, context: int) -> int | None:
    """The limit to try after a refusal; None if the limit was not its cause, or cannot usefully be lower."""
    said = refusal.server_message.lower()
    numbers = [int(number.replace(",", "")) for number in re.findall(_NUMBER, said)]
    # A server quotes the limit, or its sum with the prompt.
    is_quoted = any(limit <= number <= limit + 2 * prompt + 100 for number in numbers)
    if affordable := re.search(r"can only afford (\d[\d,]{0,9})", said):
        # What is left shrinks with each request, so some of it is spared.
        found = int(affordable[1].replace(",", "")) * 9 // 10
    elif refusal.reason == "context_overflow":
        found = _after_overflow(refusal, is_quoted, limit, prompt, context)
    elif _is_too_high(refusal, said, is_quoted):
        stated = (number for number in numbers if _LEAST_STATED <= number < limit and f"requested {number}" not in said)
        found = max(stated, default=limit // 2)
    else:
        return None
    return found if _LEAST <= found < limit else None


def _after_overflow(refusal: Refusal, is_quoted: bool, limit: int, prompt: int, context: int) -> int:
    """The limit to try when prompt and limit together were too much; 0 if it is the prompt that must shrink."""
    if refusal.stated_limit is None:
        return _MODEST if prompt < limit else 0
    if not is_quoted:
        return 0
    room = context - prompt
    # If the limit seemed to fit, the prompt has more tokens than we estimated.
    return room if room < limit else limit // 2


def _is_too_high(refusal: Refusal, said: str, is_quoted: bool) -> bool:
    if re.search(OUTPUT_RATE, said):
        return True
    if refusal.status not in (400, 416, 422) or refusal.reason != "other" or re.search(_UNKNOWN_FIELD, said):
        return False
    return is_quoted or bool(re.search(_FIELD, said) or re.search(r'"param": ?"max_', refusal.body))
