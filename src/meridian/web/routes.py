"""The operations that REST offers. One that is not listed here, such as `trust` or `config set`, cannot be reached."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from meridian import json_schema
from meridian.ops import _operation
from meridian.ops._operation import Operation
from meridian.schema import Arg, Field

REPO_ROOT = Field("repo_root", "str", None, Arg("If given, it must be the project that is served"))


class Route(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    name: str
    """The operation's name."""
    without: tuple[str, ...] = ()
    """Arguments that the path makes needless."""
    defaults: Mapping[str, object] = {}

    @property
    def operation(self) -> Operation:
        found = _operation.find(self.name)
        assert found, self.name
        return found

    @property
    def in_path(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @property
    def fields(self) -> list[Field]:
        """What the query of a GET, or the body of a POST, may hold."""
        left_out = (*self.without, *self.in_path)
        own = [field for field in json_schema.remote(self.operation.fields) if field.name not in left_out]
        own = [field._replace(default=self.defaults.get(field.name, field.default)) for field in own]
        return [*own, REPO_ROOT] if self.method == "POST" else own


_MANY_SPAWNS = ("spawn_ids", "any_one", "poll_interval_secs", "verbose", "quiet")

ROUTES = (
    Route("GET", "/api/spawns", "spawn list", defaults={"view": "all"}),
    Route("POST", "/api/spawns", "spawn"),
    Route("GET", "/api/spawns/{spawn_id}", "spawn show"),
    Route("GET", "/api/spawns/{spawn_id}/tree", "spawn tree", ("limit",)),
    Route("GET", "/api/spawns/{spawn_id}/messages", "spawn log", defaults={"last": 200}),
    Route("POST", "/api/spawns/{spawn_id}/messages", "spawn send"),
    Route("GET", "/api/spawns/{spawn_id}/checks", "spawn checks"),
    Route("GET", "/api/spawns/{spawn_id}/diff", "spawn diff"),
    Route("GET", "/api/spawns/{spawn_id}/preview", "spawn preview"),
    Route("GET", "/api/spawns/{spawn_id}/standing", "spawn standing"),
    Route("POST", "/api/spawns/{spawn_id}/wait", "spawn wait", _MANY_SPAWNS),
    Route("POST", "/api/spawns/{spawn_id}/continue", "spawn continue"),
    Route("POST", "/api/spawns/{spawn_id}/answer", "spawn answer"),
    Route("POST", "/api/spawns/{spawn_id}/approvals", "spawn approve"),
    Route("POST", "/api/spawns/{spawn_id}/cancel", "spawn cancel"),
    Route("POST", "/api/spawns/{spawn_id}/merge", "spawn merge"),
    Route("POST", "/api/spawns/{spawn_id}/sync", "spawn sync"),
    Route("POST", "/api/spawns/{spawn_id}/discard", "spawn discard"),
    Route("GET", "/api/inbox", "inbox"),
    Route("POST", "/api/inbox/{item_id}/dismiss", "inbox dismiss"),
    Route("GET", "/api/overview", "spawn overview"),
    Route("GET", "/api/stats", "spawn stats"),
    Route("GET", "/api/approvals", "spawn approvals"),
    Route("GET", "/api/events", "events"),
    Route("GET", "/api/missions", "mission list"),
    Route("POST", "/api/missions", "mission run"),
    Route("GET", "/api/missions/{mission_id}", "mission show"),
    Route("GET", "/api/missions/{mission_id}/preview", "mission preview"),
    Route("GET", "/api/missions/{mission_id}/evidence", "mission evidence"),
    Route("GET", "/api/missions/{mission_id}/plan", "mission plan show"),
    Route("POST", "/api/missions/{mission_id}/plan", "mission plan change"),
    Route("GET", "/api/missions/{mission_id}/notes", "mission notes"),
    Route("POST", "/api/missions/{mission_id}/notes", "mission note"),
    Route("POST", "/api/missions/{mission_id}/wait", "mission wait"),
    Route("POST", "/api/missions/{mission_id}/resume", "mission resume"),
    Route("POST", "/api/missions/{mission_id}/edit", "mission edit"),
    Route("POST", "/api/missions/{mission_id}/proposals", "mission propose"),
    Route("POST", "/api/missions/{mission_id}/cancel", "mission cancel"),
    Route("POST", "/api/missions/{mission_id}/merge", "mission merge"),
    Route("POST", "/api/missions/{mission_id}/sync", "mission sync"),
    Route("POST", "/api/missions/{mission_id}/discard", "mission discard"),
    Route("POST", "/api/pulls/{item_id}/open", "pr open"),
    Route("POST", "/api/pulls/{item_id}/follow", "pr follow"),
    Route("POST", "/api/pulls/{item_id}/merge", "pr merge"),
    Route("POST", "/api/chat", "chat say"),
    Route("GET", "/api/chat/{spawn_id}/events", "chat events"),
    Route("GET", "/api/sessions", "session list"),
    Route("GET", "/api/sessions/{session_id}", "session show"),
    Route("POST", "/api/sessions/{session_id}/archive", "session archive"),
    Route("GET", "/api/search/reports", "report search"),
    Route("GET", "/api/search/transcripts", "session search"),
    Route("GET", "/api/search/code", "code search"),
    Route("GET", "/api/search/memory", "memory search"),
    Route("GET", "/api/source", "code show"),
    Route("GET", "/api/agents", "agents list"),
)
