"""Run commands: in the OS's sandbox where there is one, and without our keys."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Annotated

from meridian import schema, secrets
from meridian.config import settings
from meridian.decoding import STRAY_BYTES
from meridian.process import sandbox, tree
from meridian.process.programs import which
from meridian.process.sandbox import Policy, caches
from meridian.schema import Arg
from meridian.text import duration, encode, one_line, plain_newlines, printable
from meridian.worker.channel import Channel
from meridian.worker.tools.base import Denied, Result, ToolContext, tool
from meridian.worker.transcript import sessions_folder

_MOST_OUTPUT = 32 << 20
_LONGEST_ARGUMENT = 100_000
_KEY_SETTINGS = ("api_key_env", "token_env")
_SANDBOX_REFUSAL = (
    r"^.*(Read-only file system|Network is unreachable|failure in name resolution|Could not resolve host).*"
)
_LANDLOCK_REFUSAL = r"^.*Permission denied.*"
_HARMLESS_COMMAND = r"(cat|echo|grep|head|ls|pwd|tail|wc)( [\w ./,:=+*'\"-]*)?"


@tool("command")
def run_command(context: ToolContext, command: str, timeout: Annotated[float, Arg("seconds", low=0)] = 0) -> Result:
    """Run a shell command in the project's root."""
    if context.options.sandbox == "read-only" and not _has_sandbox() and not re.fullmatch(_HARMLESS_COMMAND, command):
        raise Denied(
            "this spawn is read-only, and there is no OS sandbox here to hold a command to that",
            "Use read_file and search_code, or a plain cat, ls, grep, head, tail or wc.",
        )
    if re.search(r"\bmeridian\b.*\b(spawn|mission)\b", command):
        context.release_model()
    seconds = timeout or schema.seconds(context.settings.command_timeout)
    shell = which("bash") or "/bin/sh"
    if len(encode(command)) > _LONGEST_ARGUMENT:
        ran = run_confined(context, [shell, "-c", 'eval "$(cat)"'], seconds, stdin=command)
    else:
        ran = run_confined(context, [shell, "-c", command], seconds)
    return ran._replace(text=ran.text or "[no output]")


def run_confined(context: ToolContext, argv: Sequence[str], seconds: float, *, stdin: str = "") -> Result:
    """Run a program at the spawn's permission level."""
    level = context.options.sandbox
    if level == "full-access" or not _has_sandbox():
        if level == "workspace-write":
            _warn_of_no_sandbox(context.channel)
        return run(context, argv, seconds, stdin=stdin)
    policy = _policy(context)
    if not context.settings.network:
        policy = policy._replace(network=False, hosts=None)
    ran = _run_under(context, policy, argv, seconds, stdin)
    pattern = _LANDLOCK_REFUSAL if sandbox.require("a command").is_partial else _SANDBOX_REFUSAL
    if ran.failed and (refusal := re.search(pattern, ran.text[-4000:], re.M)):
        context.channel.send({"type": "denied", "text": f"the sandbox: {one_line(refusal[0])}"})
        return ran._replace(text=f"{ran.text}\n[A {level} sandbox refused this. Do without it, or say what you need.]")
    return ran


def run_reader(context: ToolContext, argv: Sequence[str]) -> Result:
    """Run a program that only reads. It is confined all the same, since git runs what a repository's config names."""
    if not _has_sandbox():
        return run(context, argv, 60)
    return _run_under(context, _policy(context)._replace(writable=(), network=False, hosts=None), argv, 60, "")


def run_users_command(context: ToolContext, argv: Sequence[str], seconds: float, *, stdin: str = "") -> Result:
    """Run what the user has configured or approved. It is in the sandbox only if the spawn is confined."""
    if policy := Policy.handed():
        return _run_under(context, policy, argv, seconds, stdin)
    return run(context, argv, seconds, stdin=stdin)


def _has_sandbox() -> bool:
    """Whether commands go through the sandbox. Those of a confined spawn do, and fail if it has stopped working."""
    return bool(Policy.handed() or sandbox.available())


def _policy(context: ToolContext) -> Policy:
    """A confined spawn's policy, or else that of the permission level."""
    if policy := Policy.handed():
        return policy
    writable = [str(context.root), *context.options.writable] if context.options.sandbox == "workspace-write" else []
    protected = [str(sessions_folder(context.project))]
    variables = caches.bypassing(context.scratch, is_offline=not context.settings.network)
    return Policy(str(context.root), writable, protected, tmp=context.scratch, network=True, variables=variables)


def _run_under(context: ToolContext, policy: Policy, argv: Sequence[str], seconds: float, stdin: str) -> Result:
    env = {**environment(context), **policy.variables}
    return run(context, sandbox.wrap(argv, policy), seconds, stdin=stdin, env=env)


def run(
    context: ToolContext, argv: Sequence[str], seconds: float, *, stdin: str = "", env: Mapping[str, str] | None = None
) -> Result:
    """Run a program outside the sandbox, for at most `seconds` (0 is no limit).

    Output goes to a file, because a process left in the background would hold a pipe open.
    """
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(encode(stdin))
        given.seek(0)
        process = subprocess.Popen(
            [encode(word).replace(b"\0", b"") for word in argv],
            cwd=context.root,
            env=environment(context) if env is None else env,
            stdin=given,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        ending = _wait_for(process, output, seconds, context.channel)
        output.seek(0)
        printed = output.read(_MOST_OUTPUT).decode("utf-8", STRAY_BYTES)
    text = secrets.mask(printable(plain_newlines(printed)))
    if ending:
        return Result(f"{text.rstrip()}\n[{ending}]".lstrip("\n"), failed=True, exit_code=process.returncode)
    return Result(text, exit_code=0)


def environment(context: ToolContext) -> dict[str, str]:
    """The environment for commands: ours without its secrets.

    Since it has no keys, a `meridian spawn` among those commands must go through our supervisor, sandbox or not.
    """
    keys = {value.value for value in settings.stored(context.project) if value.field.name in _KEY_SETTINGS}
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in ("MERIDIAN_PASS", *context.settings.pass_env) or not (name in keys or _is_secret(name, value))
    }
    path = kept.get("PATH", os.defpath)
    if not which("meridian", path):
        path += os.pathsep + str(Path(sys.executable).parent)
    # No bytecode: Python checks it by size and whole seconds, so after a quick edit it could run the old code.
    quiet = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    return kept | quiet | {"PATH": path, "MERIDIAN_SANDBOXED": "1"}


def _is_secret(name: str, value: str) -> bool:
    # Git refuses to run if GIT_CONFIG_COUNT promises a GIT_CONFIG_KEY_n that is missing.
    by_name = secrets.is_secret_name(name) and not name.startswith("GIT_CONFIG_KEY_")
    return by_name or (name.startswith("LLM_") and "@" in value) or any(secrets.spans(value, []))


def _wait_for(process: "subprocess.Popen[bytes]", output: IO[bytes], seconds: float, channel: Channel) -> str:
    """Wait for a process, ending it at a limit. Returns what went wrong, or nothing if it succeeded."""
    deadline = time.monotonic() + (seconds or float("inf"))
    bytes_seen = 0
    while True:
        try:
            code = process.wait(min(0.5, max(0, deadline - time.monotonic())))
        except subprocess.TimeoutExpired:
            size = os.fstat(output.fileno()).st_size
        else:
            return f"exit code {code}" if code else ""
        if size > _MOST_OUTPUT or time.monotonic() >= deadline:
            tree.kill_group(process.pid)
            process.wait()
            return "stopped: too much output" if size > _MOST_OUTPUT else f"timed out after {duration(seconds)}"
        if size > bytes_seen:
            channel.pulse()
        bytes_seen = size


@cache
def _warn_of_no_sandbox(channel: Channel) -> None:
    channel.notice(f"There is no OS sandbox here, so commands can write outside the project. {sandbox.INSTALL}")
