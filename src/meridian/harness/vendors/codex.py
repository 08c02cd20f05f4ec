"""Codex."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from meridian.harness import codex_environment, events, failures
from meridian.harness.base import Command, Footprint, Launch, Quirks, content_text, ignored, options, toml_string
from meridian.shapes import Json, as_number, as_object, as_objects, as_text, parse_object
from meridian.store import files
from meridian.text import one_line

# Its databases usually lie beside its settings, in a folder that a confined Codex cannot write.
_DATABASES = "confined/"
_HOME = "${CODEX_HOME:-~/.codex}"
QUIRKS = Quirks(
    "codex",
    "npm install -g @openai/codex",
    tested="0.177.3",
    system_is_fixed=True,
    side_log=True,
    os_sandbox=True,
    longest_prompt=1_048_576,
    provider="openai",
    account_variables=r"CODEX_(HOME|API_KEY)|OPENAI_(API_KEY|BASE_URL)",
    footprint=Footprint(
        state=[f"{_HOME}/{name}" for name in ("sessions/", "thread-writer-locks/", "installation_id", _DATABASES)],
        settings=[".codex/"],
        login=[f"{_HOME}/auth.json"],
        hosts=["api.openai.com", "auth.openai.com", "chatgpt.com"],
        address_variables=["OPENAI_BASE_URL"],
        address_files=[f"{_HOME}/config.toml"],
    ),
)

_BLOCKED = r"(?m)^.*(Read-only file system|Operation not permitted|rejected[: ]|blocked by policy).*$"
_OLDER_THAN_MAX = r"gpt-5(\.[0-5])?(-|$)|gpt-4|o\d"
"""The models from before GPT-5.6, which brought the effort `max`."""
_ROOTS: dict[Path, str] = {}
"""The answers of `_root_session` so far."""


def command(launch: Launch) -> Command:
    level = launch.sandbox if launch.may_write else "read-only"
    argv = [*(launch.command or ["codex"]), "exec", "--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
    argv += settings(launch._replace(sandbox="full-access" if launch.confined else level))
    if launch.session:
        argv += ["fork" if launch.fork else "resume", launch.session]
    variables = {} if level == "full-access" else {"MERIDIAN_SANDBOXED": "1"}
    if launch.confined:
        variables["CODEX_SQLITE_HOME"] = str(home() / _DATABASES)
    return Command([*argv, "-"], variables, warnings(launch))


def settings(launch: Launch) -> list[str]:
    """The arguments that a spawn and a primary session share. Codex needs them again on each resume."""
    # A login shell would reset PATH, and lose `meridian` and the project's tools.
    argv = ["-c", "allow_login_shell=false", "-s", launch.sandbox.replace("full-access", "danger-full-access")]
    for key, value in (("model_reasoning_effort", _effort(launch)), ("developer_instructions", launch.system)):
        if value:
            argv += ["-c", f"{key}={toml_string(value)}"]
    if launch.sandbox == "workspace-write":
        argv += (f"--add-dir={folder}" for folder in launch.writable)
    argv += [*options({"--model": launch.model}), *launch.extra_args]
    return [*argv, *codex_environment.flags(home(), launch.cwd, launch.extra_args)]


def _effort(launch: Launch) -> str | None:
    """The effort to ask for. Codex passes on any word, also one that the model's API would refuse."""
    return "xhigh" if launch.effort == "max" and re.match(_OLDER_THAN_MAX, launch.model) else launch.effort


def warnings(launch: Launch) -> list[str]:
    lowered = [f"{launch.model} has no effort max; using xhigh"] if _effort(launch) != launch.effort else []
    return [*lowered, *ignored("codex", launch, but=("read_only", "effort"))]


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"))


def account(folder: Path) -> str:
    if os.environ.get("CODEX_API_KEY"):
        return "the API key in CODEX_API_KEY, not a subscription; unset it to use Codex's own login"
    stray = "; OPENAI_API_KEY pays only if that provider names it" if os.environ.get("OPENAI_API_KEY") else ""
    return f"Codex's own login, or the provider in its config{stray}"


def parse(event: Json) -> Iterator[events.Event]:
    match event.get("type"):
        case "thread.started":
            yield events.Session(as_text(event.get("thread_id")))
        case "item.started" | "item.completed":
            yield from _item(as_object(event.get("item")), done=event["type"] == "item.completed")
        case "turn.completed":
            yield _tokens(as_object(event.get("usage")))
            yield events.Finished()
        case "turn.failed":
            text = as_text(as_object(event.get("error")).get("message")) or "the turn failed"
            yield events.Failed(failures.reason(text), _unwrapped(text))
        case "error":
            yield _error(as_text(event.get("message")))
        case _:
            pass


def _error(text: str) -> events.Event:
    """A hopeless failure if the error is one, or else a note."""
    # The first attempt to reconnect may be all that an expired login needs.
    if text.startswith("Reconnecting... 1/") and failures.reason(text) == "auth":
        return events.Noted(text)
    cause = re.sub(r"^Reconnecting\S* \S+ \((.*)\)$", r"\1", text)
    return failures.futile(cause) or events.Noted(text)


def _unwrapped(text: str) -> str:
    """The message in the JSON body of an API's error, which Codex passes on as it came. Other text is kept."""
    body = parse_object(text)
    return as_text(body.get("detail") or as_object(body.get("error")).get("message")) or text


def _item(item: Json, *, done: bool) -> Iterator[events.Event]:
    match item.get("type"), done:
        case "agent_message", True:
            yield events.Said(as_text(item.get("text")))
        case "command_execution", False:
            yield events.Called("shell", {"command": item.get("command")})
        case "command_execution", True:
            yield events.Returned(as_text(item.get("aggregated_output")))
            if item.get("status") == "declined":
                yield events.Denied(one_line(as_text(item.get("command")), 200))
        case "file_change", True:
            yield events.Called("edit", {"paths": [change.get("path") for change in as_objects(item.get("changes"))]})
        case "mcp_tool_call", False:
            yield events.Called(f"{item.get('server')}.{item.get('tool')}", as_object(item.get("arguments")))
        case "mcp_tool_call", True:
            error = as_text(as_object(item.get("error")).get("message"))
            yield events.Returned(error or content_text(as_object(item.get("result")).get("content")))
        case "collab_tool_call", False:
            yield events.Called(as_text(item.get("tool")), {"agents": item.get("receiver_thread_ids")})
        case "web_search", True:
            yield events.Called("web_search", {"query": item.get("query")})
        case _:
            pass


def _tokens(usage: Json) -> events.Used:
    return events.Used(
        "session",
        input=int(as_number(usage.get("input_tokens"))),
        output=int(as_number(usage.get("output_tokens"))),
        cached=int(as_number(usage.get("cached_input_tokens"))),
        cache_written=int(as_number(usage.get("cache_write_input_tokens"))),
    )


def find_log(session: str, under: Path | None = None) -> Path | None:
    """The session's rollout file."""
    found = (day / name for day, name in _rollouts((under or home()) / "sessions") if name.endswith(f"{session}.jsonl"))
    return next(found, None)


def _rollouts(top: Path) -> Iterator[tuple[Path, str]]:
    """The folder and name of each file under YEAR/MONTH/DAY, newest day first."""
    for year in reversed(files.names(top)):
        for month in reversed(files.names(top / year)):
            for day in reversed(files.names(top / year / month)):
                folder = top / year / month / day
                yield from ((folder, name) for name in files.names(folder))


def subagent_logs(log: Path, session: str) -> Iterator[Path]:
    """The rollouts that began no earlier than the session's own, and name it as their root."""
    began = log.name.removesuffix(f"{session}.jsonl")
    for day, name in _rollouts(log.parents[3]):
        if day < log.parent:
            return
        if name >= began and name != log.name and _root_session(day / name) == session:
            yield day / name


def _root_session(log: Path) -> str:
    """The session to which a rollout belongs; empty while its first line is not yet written."""
    if log not in _ROOTS and files.size(log):
        with suppress(OSError), open(log, "rb") as file:
            if first := parse_object(file.readline(1 << 20)):
                _ROOTS[log] = as_text(as_object(first.get("payload")).get("session_id"))
    return _ROOTS.get(log, "")


def parse_log(entry: Json, since: str, *, nested: bool) -> Iterator[events.Event]:
    """The usage, denials and resets in a line of a rollout. Stdout has only the main agent's usage, at the end."""
    payload = as_object(entry.get("payload"))
    if as_text(entry.get("timestamp")) < since:
        return
    if entry.get("type") == "token_usage_record":
        used = _tokens(as_object(payload.get("usage")))
        yield used._replace(scope="call", id=as_text(payload.get("response_id")), model=as_text(payload.get("model")))
    windows = as_objects(list(as_object(payload.get("rate_limits")).values()))
    resets = [as_number(each.get("resets_at")) for each in windows if as_number(each.get("used_percent")) >= 100]
    if any(resets):
        yield events.Resets(max(resets))
    usage = as_object(payload.get("info")).get("total_token_usage")
    if payload.get("type") == "token_count" and usage and not nested:
        yield _tokens(as_object(usage))
    elif as_text(payload.get("type")).endswith("_call_output"):
        text = content_text(payload.get("output"))
        if "exited with code 0" not in text[:200] and (blocked := re.search(_BLOCKED, text[-2000:])):
            yield events.Denied(one_line(blocked[0], 200))
