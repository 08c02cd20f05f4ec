"""The part of Meridian's REST API that a conversation needs."""

import re
from contextlib import suppress
from http import HTTPStatus
from textwrap import shorten
from typing import Any

import aiohttp

from .const import PROFILE

_REPLY_SECONDS = 30
_LONGEST_CAUSE = 160
_STATUSES = {HTTPStatus.UNAUTHORIZED: "invalid_auth", HTTPStatus.FORBIDDEN: "host_refused"}
_REASONS = {"auth": "model_auth", "quota": "model_quota", "timeout": "timeout", "stalled": "stalled"}


class Failure(Exception):
    """`key` names a message in the translations. `detail` is the whole story, for the log."""

    def __init__(self, key: str, detail: str = "", status: int | None = None) -> None:
        super().__init__(detail or key)
        self.key, self.detail, self.status = key, detail, status

    @property
    def cause(self) -> str:
        """Short enough to be read aloud."""
        sentence = re.split(r"\.\s|\n", self.detail.strip(), maxsplit=1)[0]
        return shorten(sentence, _LONGEST_CAUSE, placeholder="").rstrip(".")


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, token: str) -> None:
        self._session, self._url, self._token = session, url, token

    async def check(self) -> str:
        """The name of the project that is served."""
        return (await self._call("project", expect="name"))["name"]

    async def runs_on_worker(self, model: str) -> bool:
        """Only the worker gets the tools of `[mcp_servers]`. A dry run asks no model."""
        body = {"prompt": "Hello", "agent": PROFILE, "model": model, "dry_run": True}
        return (await self._call("spawns", body, expect="harness_id"))["harness_id"] == "worker"

    async def say(self, text: str, model: str | None, earlier: str | None, seconds: int) -> str:
        """Start a turn after the spawn `earlier`, and return its id. Meridian ends it in time even if we are gone."""
        body = {
            "text": text,
            "agent": PROFILE,
            "sandbox": "read-only",
            "attended": False,
            "timeout": f"{seconds}s",
            "model": model,
            "continue_from": earlier,
        }
        try:
            return (await self._call("chat", body, expect="spawn_id"))["spawn_id"]
        except Failure as failure:
            if not earlier or failure.status != HTTPStatus.BAD_REQUEST:
                raise
        # Meridian no longer has the earlier turn. If something else was wrong, it will say so again.
        return await self.say(text, model, None, seconds)

    async def answer(self, spawn_id: str, seconds: int) -> str:
        body = {"timeout": f"{seconds}s", "include_report_body": True}
        waited = await self._call(f"spawns/{spawn_id}/wait", body, expect="spawns", patience=seconds)
        if waited["timed_out"]:
            # The spawn's own limit does not count time in a queue, and no device should move long after the request.
            with suppress(Failure):
                await self._call(f"spawns/{spawn_id}/cancel", {}, expect="status")
            raise Failure("timeout", f"{spawn_id} took more than {seconds} s")
        spawn = waited["spawns"][0]
        if spawn["status"] == "cancelled":
            raise Failure("cancelled", f"{spawn_id} was cancelled")
        if spawn["status"] != "succeeded":
            reason = spawn["failure_reason"]
            raise Failure(_REASONS.get(reason, "failed"), spawn["failure_detail"] or reason)
        return (spawn["report_body"] or "").strip()

    async def _call(
        self, path: str, body: dict[str, Any] | None = None, *, expect: str, patience: int = 0
    ) -> dict[str, Any]:
        """A GET, or with a body a POST. A reply without the key `expect` comes from some other program."""
        if not (self._token.isascii() and self._token.isprintable()):
            raise Failure("invalid_auth")
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                f"{self._url}/api/{path}",
                json=body and {name: value for name, value in body.items() if value is not None},
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=aiohttp.ClientTimeout(total=patience + _REPLY_SECONDS),
                allow_redirects=False,
            ) as response:
                reply = await response.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Failure("cannot_connect", str(error)) from error
        except ValueError:
            reply = None
        if isinstance(reply, dict) and response.ok and expect in reply:
            return reply
        if isinstance(reply, dict) and {"error", "next_step"} <= reply.keys():
            detail = f"{reply['error'].rstrip('.')}. {reply['next_step']}"
            raise Failure(_STATUSES.get(response.status, "failed"), detail, response.status)
        # A proxy in front of a stopped server answers with a page of its own.
        is_down = response.status > HTTPStatus.NOT_IMPLEMENTED
        raise Failure("cannot_connect" if is_down else "not_meridian", f"HTTP {response.status} from {self._url}")
