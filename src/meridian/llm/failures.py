"""Read a model server's refusal: what kind it is, and what the user can do."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from meridian import secrets
from meridian.llm import reset_times
from meridian.llm.providers import Provider
from meridian.llm.types import ModelError, Reason, Usage
from meridian.shapes import as_object, as_text, parse_object
from meridian.text import one_line

# Phrases for a wrong key, which some servers answer with status 400. The last is from a LiteLLM with only a master key.
_AUTH = r"api[ _]key not valid|(invalid|incorrect)[ _](x-)?api[ _-]key|pass a valid api key|no connected db"
_QUOTA = (
    r"insufficient[ _](quota|balance|credits|funds)|credit balance|budget[ _](has been )?exceeded|exceededbudget"
    r"|spending limit"
)
# Phrases of Ollama, llama.cpp and Groq for a tool call that the server could not parse.
_GARBLED = (
    r"error parsing tool call|xml syntax error|expected element type|failed to parse (input at pos|tool call)"
    r"|tool_use_failed|failed_generation"
)
TURN_ORDER = r"(?i)unexpected role '\w+' after role|roles must alternate"
_FILTERED = r"content_filter|content_?policy|responsibleaipolicy"
_OVERFLOW = (
    r"context[ _](length|size|window)|prompt is too long|maximum (prompt length|model length|number of tokens)"
    r"|reduce the length|too many tokens|input is too long|exceed_context|context limit|exceed the configured limit"
    r"|`max_new_tokens` must be|while limit is|maximum input length|n_keep.{0,20}>= ?n_ctx"
)
# One request that exceeds what the account may use in a minute, at OpenAI or Groq. No wait helps it.
_INPUT_RATE = r"request too large for"
OUTPUT_RATE = r"request too large.{0,200}output tokens per min"
_FEATURE = r"\b(tools?|function|response_format|json_schema)"
_UNSUPPORTED = (
    rf"(not support|unsupported|unknown (field|param)|unrecognized).{{0,60}}{_FEATURE}"
    rf"|{_FEATURE}.{{0,60}}(not supported|unsupported|unavailable|requires --)"
    r"|no endpoints found that support|invalid schema for response_format|output_config\.format"
)
_STATED_LIMIT = (
    r'"n_ctx": ?(\d+)|> (\d+) maximum|context (?:length|size|window) (?:is|of)(?: only)? (\d+)'
    r"|(?:prompt length is|limit is|must be <=|configured limit of) (\d+)|tokens allowed \((\d+)\)"
    r"|n_ctx(?:: | \()(\d+)|\(I?TPM\): Limit (\d+)|context limit: \d+ \+ \d+ > (\d+)"
)
_REWORD = "Reword the task, or name another model with --fallback."


class Refusal(ModelError):
    """An error that a server sent, with what is needed to decide on another try."""

    def __init__(self, provider: Provider, status: int, body: str, headers: Mapping[str, str]) -> None:
        self.status = status
        self.body = body[:4000]
        self.retry_after = _retry_after(headers, self.body)
        reason = _reason(status, self.body.lower())
        is_rate_limit = (
            status == 429 and reason == "quota" and not re.search(f"{_QUOTA}|{OUTPUT_RATE}", self.body, re.I)
        )
        self.is_temporary = reason == "outage" or is_rate_limit
        self.is_invalid = status in (400, 422) and reason in ("other", "unsupported")
        """Whether the request itself was at fault, so that one with other fields may pass."""
        # Mask the key, since servers often quote a wrong one. A very short key is a placeholder, and occurs in words.
        own_key = [provider.key] if len(provider.key) > 5 else []
        self.server_message = one_line(secrets.mask(_message(body), [*secrets.known(), *own_key]), 400)
        cause = f"{provider.host} answered {status}: {self.server_message}"
        resets_at = _reset(self.retry_after, headers, self.body) if reason == "quota" else None
        super().__init__(reason, cause, _advice(provider, reason, status), resets_at)

    @property
    def stated_limit(self) -> int | None:
        """The context size, if the server named it."""
        if self.reason != "context_overflow":
            return None
        found = re.search(_STATED_LIMIT, self.body)
        if not found:
            return None
        return int(next(group for group in found.groups() if group))


class Interrupted(ModelError):
    """The server gave no answer, or half of one. `retries` lowers how often the request is tried again."""

    def __init__(self, cause: str, next_step: str, *, retries: int | None = None) -> None:
        super().__init__("outage", cause, next_step)
        self.retries = retries


def unreachable(provider: Provider, error: BaseException) -> Interrupted:
    start = "Start it with `ollama serve`" if provider.kind == "ollama" else "Start the server"
    return Interrupted(f"cannot reach {provider.host}: {error}", f"{start}, or correct its address.", retries=2)


def silent(provider: Provider) -> Interrupted:
    advice = f"If it is only slow, raise timeout under [providers.{provider.name}]."
    return Interrupted(f"{provider.host} was silent for too long", advice, retries=1)


def broken(provider: Provider, error: BaseException) -> Interrupted:
    return Interrupted(f"the connection to {provider.host} broke: {one_line(str(error))}", "Try again.")


def filtered(usage: Usage) -> ModelError:
    """The error for a reply that a content filter stopped. It is paid for all the same."""
    error = ModelError("filtered", "the provider's content filter stopped the reply", _REWORD)
    error.usage = usage
    return error


def _reason(status: int, body: str) -> Reason:
    # First, because such an error quotes what the model wrote, in which any of the other phrases may occur.
    if re.search(_GARBLED, body):
        return "garbled"
    if re.search(_INPUT_RATE, body) and not re.search(OUTPUT_RATE, body):
        return "context_overflow"
    if status in (402, 429) or re.search(_QUOTA, body):
        return "quota"
    if status in (401, 403) or re.search(_AUTH, body):
        return "auth"
    if status == 413 or (re.search(_OVERFLOW, body) and "deadline" not in body):
        return "context_overflow"
    named: dict[Reason, str] = {"turn_order": TURN_ORDER, "filtered": _FILTERED, "unsupported": _UNSUPPORTED}
    for reason, pattern in named.items():
        if re.search(pattern, body):
            return reason
    return "outage" if status == 408 or (status >= 500 and status != 501) else "other"


def _message(body: str) -> str:
    """The human-readable part of an error's body, wherever this server puts it."""
    # Gemini wraps its error in a list.
    document = parse_object(body.strip().removeprefix("[").removesuffix("]"))
    error = document.get("error")
    found = (as_object(error).get("message"), error, document.get("message"), document.get("detail"))
    server_message = next((text for each in found if (text := as_text(each))), body.strip() or "no reason given")
    # OpenRouter's own message is only "Provider returned error".
    return f"{server_message} {as_text(as_object(as_object(error).get('metadata')).get('raw'))}"


def _advice(provider: Provider, reason: Reason, status: int) -> str:
    match reason:
        case "auth" if provider.key_variable:
            return f"Put a valid key, with access to this model, in {provider.key_variable}."
        case "auth":
            return f"Name the variable that holds its key: api_key_env under [providers.{provider.name}]."
        case "quota":
            return "Wait, add credit to that account, or name another model with --fallback."
        case "context_overflow":
            return f"Pass a smaller --budget, or set context under [providers.{provider.name}]."
        case "filtered":
            return _REWORD
        case "unsupported" | "garbled" | "turn_order":
            return "Run `meridian models probe` on this model, to find a tool protocol that it accepts."
        case "outage":
            return "Try again later, or name another model with --fallback."
        case "other" if provider.kind == "ollama" and status == 404:
            return "See `ollama list` for the names, or fetch the model with `ollama pull`."
        case "other":
            return "Check the model's name and the server's address, which mostly ends in /v1."


def _reset(retry_after: float | None, headers: Mapping[str, str], body: str) -> float | None:
    """When the quota resets, if the server says."""
    now = time.time()
    if retry_after is not None:
        return now + retry_after
    return reset_times.in_text(body, now) or reset_times.in_headers(headers, now)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """How many seconds the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    # Gemini names the wait only in its message.
    found = re.search(r"retry in ([0-9]{1,9}(\.[0-9]+)?)s", body)
    return float(found[1]) if found else None
