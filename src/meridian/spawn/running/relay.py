"""An agent in a sandbox cannot start a process that lasts, so it asks its supervisor, through a file.

Other agents can write the same folder. So a request is signed with a pass that only this spawn's environment and its
first supervisor's memory hold.
"""

import json
import os
import time
from pathlib import Path
from typing import Any

from meridian.errors import LimitReached, MeridianError
from meridian.process.programs import in_sandbox
from meridian.records.folder import Folder
from meridian.records.spawn import is_spawn_id
from meridian.shapes import Json, as_object, as_text, parse_object
from meridian.spawn.starting.environment import PASS, RELAYED
from meridian.store import files, locks
from meridian.store.project import Project

ASKED, ANSWERED = ".request", ".answer"
_WAYS_OUT = (
    "Do the work yourself, or ask the user to start you with `meridian` or `meridian spawn` at workspace-write, "
    "to add the MCP server `meridian serve`, or to let this command run outside the sandbox."
)


def needed() -> bool:
    """True if this process must ask a supervisor to start things for it."""
    return in_sandbox()


def is_relayed() -> bool:
    """Whether this process acts for an agent in a sandbox, and so must not trust its arguments."""
    return bool(os.environ.get(RELAYED))


def ask(project: Project, operation: str, arguments: Json) -> Any:
    """Have the caller's supervisor run an operation that is declared `relayed`, and return its result."""
    spawn_id = os.environ.get("MERIDIAN_SPAWN_ID", "")
    folder = Folder.of(project, spawn_id)
    if not (is_spawn_id(spawn_id) and os.environ.get(PASS) and locks.is_held(folder.lock)):
        raise MeridianError(f"`{operation}` cannot work in a sandbox that has no supervisor outside it", _WAYS_OUT)
    name = os.urandom(8).hex()
    body = json.dumps({"name": name, "operation": operation, "arguments": arguments})
    request, answer = folder.requests / f"{name}{ASKED}", folder.requests / f"{name}{ANSWERED}"
    try:
        files.replace(request, json.dumps({"body": body, "signature": _sign(body)}))
    except OSError:
        raise MeridianError(f"`{operation}` cannot work in a read-only sandbox", _WAYS_OUT) from None
    while not answer.exists():
        if not locks.is_held(folder.lock):
            raise MeridianError("this spawn's supervisor ended before it answered", "Report what is left to do.")
        time.sleep(0.02)
    reply = files.read_json(answer)
    answer.unlink()
    if "result" in reply:
        return reply["result"]
    cause = as_text(reply.get("cause"))
    error = (
        LimitReached(reply["code"], cause) if reply.get("code") else MeridianError(cause, reply.get("next_step", ""))
    )
    error.exit_code = reply.get("exit_code", 1)
    raise error


def read(request: Path) -> tuple[str, Json]:
    """The operation and arguments of a request, if this spawn's agent made it."""
    import hmac

    stored = files.read_json(request) if request.is_file() else {}
    body = as_text(stored.get("body"))
    asked = parse_object(body)
    signed = hmac.compare_digest(_sign(body).encode(), as_text(stored.get("signature")).encode("utf-8", "replace"))
    if not signed or asked.get("name") != request.stem:
        raise MeridianError("the request was not signed by this spawn", "Run the `meridian` command to make one.")
    return as_text(asked.get("operation")), as_object(asked.get("arguments"))


def answer(request: Path, result: object) -> None:
    reply: Json = {"result": result}
    if isinstance(result, MeridianError):
        reply = {"cause": result.cause, "next_step": result.next_step, "exit_code": result.exit_code}
        reply["code"] = result.code if isinstance(result, LimitReached) else None
    files.replace_json(request.with_suffix(ANSWERED), reply)
    request.unlink(missing_ok=True)


def _sign(body: str) -> str:
    import hmac

    return hmac.digest(os.environ[PASS].encode(), body.encode("utf-8", "replace"), "sha256").hex()
