"""Chat Completions, which nearly every server speaks. Local servers do too, so no SDK is loaded for it."""

import re

import httpx

from meridian.llm import chat, compatible
from meridian.llm.apis import cache_marks
from meridian.llm.apis.base import Efforts
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.llm.types import OnText, Reply, Request
from meridian.shapes import Json

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_OPTIONAL_FIELDS = (
    *_LIMIT_FIELDS,
    "stream_options",
    "temperature",
    "reasoning_content",
    "thinking_blocks",
    "reasoning_details",
)


class CompletionsApi:
    """An `Api` that learns from the server's refusals which fields to leave out."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self._name = server, name
        self._efforts = Efforts(name, server.notify)
        self._refused: set[str] = set()
        """The fields that this model does not take."""
        self._marks_cache = "claude" in name.lower()
        """Gateways cache for Claude only what is marked. Other models cache by themselves."""
        self._needs_thinking = False
        """DeepSeek wants thinking in each past turn."""
        self._needs_effort_none = False
        """OpenAI's newest want tools to come with an effort of `none`."""
        self._refuses_effort_none = False
        self._has_replied = False

    def listing(self) -> Json:
        return compatible.listing(self._server, self._name)

    def reply(self, request: Request, on_text: OnText | None) -> Reply:
        url = compatible.endpoint(self._server.provider, "chat/completions", self._name)
        reply = self._server.stream(url, self._body(request), lambda response: self._read(response, on_text))
        self._has_replied = True
        return reply

    def adapt(self, refusal: Refusal, request: Request) -> bool:
        said, body = refusal.body.lower(), self._body(request)
        sent = {field for holder in (body, *body["messages"]) for field in holder}
        if "reasoning_content" in said and re.search("passed back|missing", said):
            self._needs_thinking = True
        elif "verified to stream" in said:
            self._refused.update(("stream", "stream_options"))
        elif named := [field for field in _OPTIONAL_FIELDS if field in sent and field in said]:
            self._refused.update(named)
        elif self._efforts.lower(refusal, request.effort):
            return True
        elif body.get("reasoning_effort") == "none" and re.search("reasoning|effort", said):
            self._refuses_effort_none = True
        elif "reasoning_effort to 'none'" in said and not self._needs_effort_none:
            self._needs_effort_none = True
            self._server.notify(f"{self._name} takes tools here only with reasoning off; see `-- --protocol text`")
        elif refusal.reason == "other":
            self._leave_out_extras(body)
        return self._body(request) != body

    def _leave_out_extras(self, body: Json) -> None:
        """After a refusal that names no cause, do without the cache marks, or else without the output limit."""
        if cache_marks.is_in(body["messages"]):
            self._marks_cache = False
        elif not self._has_replied:
            self._refused.update(_LIMIT_FIELDS)

    def _read(self, response: httpx.Response, on_text: OnText | None) -> Reply:
        reply = chat.read(self._server.objects(response), on_text)
        if reply is None:
            raise self._server.cut_short()
        return reply

    def _body(self, request: Request) -> Json:
        """The request's JSON, adjusted for what this model has refused."""
        body = chat.body(self._name, request._replace(effort=self._efforts.usable(request.effort)))
        if request.tools and self._needs_effort_none and not self._refuses_effort_none:
            body.setdefault("reasoning_effort", "none")
        if "max_tokens" in self._refused and "max_tokens" in body:
            body["max_completion_tokens"] = body["max_tokens"]
        for holder in (body, *body["messages"]):
            if self._needs_thinking and holder.get("role") == "assistant":
                holder.setdefault("reasoning_content", " ")
            for field in self._refused.intersection(holder):
                del holder[field]
        if self._marks_cache:
            cache_marks.add(body["messages"])
        return body
