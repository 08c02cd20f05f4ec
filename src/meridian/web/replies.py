"""Results and errors, as JSON."""

import json
import os
import traceback
from collections.abc import Mapping

from fastapi import Response

from meridian import notice, secrets
from meridian.errors import LimitReached, MeridianError, NotFound, UsageError, from_os_error

_STATUSES = ((UsageError, 400), (NotFound, 404), (LimitReached, 429), (MeridianError, 409))


class Refusal(MeridianError):
    """An error that only HTTP has."""

    def __init__(self, status: int, cause: str, next_step: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause, next_step)
        self.status, self.headers = status, headers


def dumps(value: object) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        # What an agent prints may hold NaN, which no strict reader accepts.
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value) + "\n", status, headers, "application/json")


def failure(error: Exception) -> Response:
    refusal = _as_refusal(from_os_error(error) if isinstance(error, OSError) else error)
    body = secrets.mask_json({"error": refusal.cause, "next_step": refusal.next_step})
    return reply(body, refusal.status, refusal.headers)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return Refusal(status, error.cause, error.next_step)
    told = "".join(traceback.format_exception(error)) if os.environ.get("MERIDIAN_DEBUG") else repr(error)
    notice.warn(secrets.mask(f"internal fault: {told}"))
    return Refusal(500, f"internal fault: {error!r}", "Run the server with MERIDIAN_DEBUG=1 and report what it prints.")
