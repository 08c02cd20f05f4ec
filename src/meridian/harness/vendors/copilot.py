"""GitHub Copilot CLI."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from meridian.harness import events, failures, tool_rules
from meridian.harness.base import Command, Footprint, Launch, MovableHome, Quirks, options
from meridian.shapes import Json, as_number, as_object, as_text, parse_object

_HOME = "${COPILOT_HOME:-~/.copilot}"
QUIRKS = Quirks(
    "copilot",
    "npm install -g @github/copilot",
    tested="1.0.102",
    forks=False,
    is_told_session=True,
    system_prompt=False,
    slash_commands=True,
    side_log=True,
    account_variables=r"COPILOT_(HOME|GITHUB_TOKEN|GH_HOST|PROVIDER_\w+)|GH_(TOKEN|HOST)|GITHUB_TOKEN",
    footprint=Footprint(
        state=[f"{_HOME}/session-state/", f"{_HOME}/logs/"],
        settings=[f"{_HOME}/config.json", ".github/hooks/", ".github/copilot/", ".github/mcp.json", ".mcp.json"],
        login=[f"{_HOME}/config.json"],
        hosts=["api.github.com", "*.githubcopilot.com"],
        address_variables=["COPILOT_PROVIDER_BASE_URL"],
        home=MovableHome("COPILOT_HOME", _HOME, unshared=["session-store.db*"]),
    ),
)

_TOOLS = {
    "Bash": ["bash"],
    "Read": ["view"],
    "Edit": ["edit", "apply_patch"],
    "Write": ["create"],
    "Grep": ["grep", "rg"],
    "Glob": ["glob"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["web_search"],
    "Agent": ["task"],
    "Skill": ["skill"],
}


def command(launch: Launch) -> Command:
    rules = tool_rules.translate("copilot", launch, _TOOLS, applies=["effort"])
    argv = [*(launch.command or ["copilot"]), "--output-format=json", "--no-ask-user", *_permissions(launch, rules)]
    flags = {
        "--model": launch.model,
        "--reasoning-effort": launch.effort,
        "--resume": launch.session,
        "--session-id": launch.new_session,
        "--excluded-tools": ",".join(rules.denied_tools),
    }
    # That variable would allow every tool, whatever the flags say.
    env = {} if rules.only_commands is None else {"COPILOT_ALLOW_ALL": "false"}
    return Command([*argv, *options(flags), *launch.extra_args], env, rules.warnings)


def _permissions(launch: Launch, rules: tool_rules.ToolRules) -> list[str]:
    if rules.only_commands is None:
        flags = ["--allow-all-tools"]
    else:
        flags = [f"--allow-tool=shell({words}:*)" for words in rules.only_commands]
        flags.append("--allow-tool=write" if launch.may_write else "--deny-tool=write")
    flags += (f"--deny-tool=shell({words}:*)" for words in rules.denied_commands)
    if not launch.may_write:
        return flags
    # It refuses even a command that only reads if that names a path outside its folders.
    if launch.sandbox == "full-access" or launch.confined:
        flags.append("--allow-all-paths")
    return [*flags, "--allow-all-urls", *(f"--add-dir={folder}" for folder in launch.writable)]


def account(folder: Path) -> str:
    if os.environ.get("COPILOT_PROVIDER_BASE_URL"):
        return "the provider in COPILOT_PROVIDER_BASE_URL, not a Copilot plan"
    for name in ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"):
        if os.environ.get(name):
            return f"the Copilot plan of the token in {name}"
    return "Copilot CLI's own login"


def parse(event: Json) -> Iterator[events.Event | events.Fragment]:
    data, is_own = as_object(event.get("data")), not event.get("agentId")
    match event.get("type"):
        case "assistant.turn_start" if is_own:
            yield events.Working()
        case "assistant.message" if is_own:
            yield events.Said(as_text(data.get("content")))
        case "tool.execution_start":
            given = as_object(data.get("arguments")) or {"input": data.get("arguments")}
            yield events.Called(as_text(data.get("toolName")), given, as_text(data.get("toolCallId")))
        case "tool.execution_complete":
            error = as_object(data.get("error"))
            yield events.Returned(as_text(error.get("message") or as_object(data.get("result")).get("content")))
            if error.get("code") == "denied":
                yield events.CallDenied(as_text(data.get("toolCallId")))
        case "model.call_failure" if data.get("source") == "top_level":
            text = as_text(data.get("errorMessage"))
            attempt = int(as_number(data.get("retryAttempt"))) + 1
            text = as_text(parse_object(text).get("message")) or text
            yield failures.retried(text, as_number(data.get("statusCode")), attempt)
        case "session.error" if is_own:
            yield _error(data)
        case "result":
            yield events.Session(as_text(event.get("sessionId")))
            if event.get("exitCode") == 0:
                yield events.Finished()
        case _:
            pass


def _error(data: Json) -> events.Failed:
    statuses = {"authentication": 401, "authorization": 403, "quota": 402, "rate_limit": 429}
    status = statuses.get(as_text(data.get("errorType"))) or as_number(data.get("statusCode"))
    return failures.failure(as_text(data.get("message")), status)._replace(recoverable=True)


def find_log(session: str) -> Path | None:
    home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
    path = Path(home, "session-state", session, "events.jsonl")
    return path if os.path.isfile(path) else None


def subagent_logs(log: Path, session: str) -> Iterable[Path]:
    """None: the session's own log has their calls."""
    return ()


def parse_log(entry: Json, since: str, *, nested: bool) -> Iterator[events.Event]:
    """The usage in a line of the session's log. Stdout has none, and names the session only at the end."""
    data = as_object(entry.get("data"))
    if entry.get("type") == "session.start":
        yield events.Session(as_text(data.get("sessionId")))
    elif entry.get("type") == "session.usage_record" and as_text(entry.get("timestamp")) >= since:
        usage = as_object(data.get("usage"))
        yield events.Used(
            "call",
            input=int(as_number(usage.get("inputTokens"))),
            output=int(as_number(usage.get("outputTokens"))),
            cached=int(as_number(usage.get("cacheReadTokens"))),
            cache_written=int(as_number(usage.get("cacheWriteTokens"))),
            id=as_text(entry.get("id")),
            model=as_text(usage.get("model")),
        )
