"""A model on a server other than Ollama, in whichever API the two have in common."""

import re

from meridian.config.sections.providers import ApiName
from meridian.llm import compatible, output_limit
from meridian.llm.apis.base import Api
from meridian.llm.apis.completions import CompletionsApi
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.llm.tokens import Estimator
from meridian.llm.types import OnText, Reply, Request, ToolProtocol
from meridian.shapes import as_number

_ASSUMED_CONTEXT = 128_000
_TITLES: dict[ApiName, str] = {
    "chat": "Chat Completions",
    "responses": "the Responses API",
    "messages": "the Messages API",
}
# How OpenAI, Azure and gateways refuse Chat Completions for a model, or for tools with reasoning.
_WANTS_RESPONSES = (
    r"v1/responses|responses (api|endpoint)|not a chat model|chatcompletion operation does not work"
    r"|not accessible via the /chat/completions"
)
_WANTS_CHAT = r"not supported (with|in|by) the responses api|only supported in v1/chat|api\.responses\.write"


class ServedModel:
    """A `Model` that learns from the server's refusals: its API, its context and its longest reply."""

    def __init__(self, server: Server, name: str, budget: int | None) -> None:
        self.protocol: ToolProtocol = "native"
        self._server, self._name = server, name
        self._tokens = Estimator()
        self._api_name: ApiName = server.provider.api
        self._given_up: set[ApiName] = set()
        self._has_replied = False
        self._api = self._open(self._api_name)
        self.listing = self._api.listing()
        caps = [
            cap for cap in (budget, server.provider.entry.context or compatible.stated_context(self.listing)) if cap
        ]
        self.context = min(caps, default=_ASSUMED_CONTEXT)
        self.parameters = int(as_number(self.listing.get("n_params")))
        self._longest_reply = compatible.stated_output(self.listing)

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        prompt = self.count(request)
        limit = output_limit.wanted(request, self._server.provider.entry.max_output_tokens)
        limit = output_limit.within(min(limit, self._longest_reply or limit), prompt, self.context)
        while True:
            sent = request._replace(max_tokens=limit)
            try:
                reply = self._api.reply(sent, on_text)
            except Refusal as refusal:
                self.context = min(self.context, refusal.stated_limit or self.context)
                if lower := output_limit.lowered(refusal, limit, prompt, self.context):
                    limit = lower
                    self._note_limit(refusal, limit)
                elif not (self._change_api(refusal) or (refusal.is_invalid and self._api.adapt(refusal, sent))):
                    raise
            else:
                self._has_replied = True
                return self._tokens.calibrate(request, reply)

    def count(self, request: Request) -> int:
        return self._tokens.count(request)

    def unload(self) -> None:
        """The server holds the model, so there is nothing to free."""

    def _note_limit(self, refusal: Refusal, limit: int) -> None:
        """Keep a lowered limit for later requests, unless it came from this request's size."""
        if refusal.reason != "context_overflow":
            self._longest_reply = limit
            self._server.notify(f"{self._name} refuses the output limit; using {limit} tokens")

    def _change_api(self, refusal: Refusal) -> bool:
        """Change to another API, if the refusal calls for one and the user has not chosen. True if so."""
        if self._server.provider.entry.api:
            return False
        said = refusal.server_message.lower()
        if self._api_name == "chat":
            other: ApiName = "responses"
            is_called_for = refusal.status in (400, 404, 422) and re.search(_WANTS_RESPONSES, said)
            if not is_called_for or other in self._given_up:
                return False
        else:
            other = "chat"
            lacks_path = refusal.status in (404, 405, 501) and not re.search(r"\bmodel\b", said)
            if not (re.search(_WANTS_CHAT, said) or (lacks_path and not self._has_replied)):
                return False
            self._given_up.add(self._api_name)
        self._server.notify(f"{refusal.cause}; changing from {_TITLES[self._api_name]} to {_TITLES[other]}")
        self._api_name, self._api, self._has_replied = other, self._open(other), False
        return True

    def _open(self, api: ApiName) -> Api:
        """Import an SDK only when it is used: each takes about a second."""
        if api == "messages":
            from meridian.llm.apis.messages import MessagesApi

            return MessagesApi(self._server, self._name)
        if api == "responses":
            from meridian.llm.apis.responses import ResponsesApi

            return ResponsesApi(self._server, self._name)
        return CompletionsApi(self._server, self._name)
