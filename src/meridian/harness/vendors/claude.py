"""Claude Code."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from meridian.harness import events, failures
from meridian.harness.base import (
    EDIT_TOOLS,
    READING_COMMANDS,
    Command,
    Footprint,
    Launch,
    Quirks,
    content_text,
    options,
    tool_of,
    without_slash,
)
from meridian.shapes import Json, as_list, as_number, as_object, as_objects, as_text
from meridian.store import files
from meridian.text import one_line

_HOME = "${CLAUDE_CONFIG_DIR:-~/.claude}"
QUIRKS = Quirks(
    "claude",
    "npm install -g @anthropic-ai/claude-code",
    tested="2.1.358",
    steerable=True,
    system_is_fixed=True,
    side_log=True,
    reports_cost=True,
    provider="anthropic",
    account_variables=(
        r"ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL)|CLAUDE_(CODE_OAUTH_TOKEN|CODE_USE_\w+|CONFIG_DIR)|AWS_PROFILE"
    ),
    footprint=Footprint(
        state=[f"{_HOME}/projects/"],
        settings=[".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/", ".mcp.json"],
        login=[f"{_HOME}/.credentials.json"],
        hosts=["api.anthropic.com", "platform.claude.com", "console.anthropic.com"],
        address_variables=["ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"],
        address_files=[f"{_HOME}/settings.json"],
    ),
)

_ASKING_TOOLS = ("Bash", "WebFetch", "WebSearch")
_HARMLESS_TOOLS = ("Read", "Grep", "Glob", "WebFetch", "WebSearch")
_CLOUDS = {
    "BEDROCK": "your AWS account, through Amazon Bedrock",
    "MANTLE": "your AWS account, through Amazon Bedrock",
    "VERTEX": "your Google Cloud project, through Vertex AI",
    "FOUNDRY": "your Azure subscription, through Microsoft Foundry",
    "ANTHROPIC_AWS": "your AWS account",
}
_HTTP_STATUSES = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
# Left alone, Claude Code retries for three minutes. One 401 may only mean that a login needs refreshing, and a few
# 429s are ordinary throttling.
_RETRIES_WORTH_WAITING_FOR = {401: 1, 402: 0, 429: 4}
# Claude Code's own number of retries. We enforce it, since with `_retry_variables` it would retry for hours.
_USUAL_RETRIES = 10
_LONGEST_PAUSE = 120
"""In seconds. A longer one ends the turn, so that a fallback or `--wait-quota` can take over."""


def command(launch: Launch) -> Command:
    argv = [*(launch.command or ["claude"]), "-p", "--verbose", "--replay-user-messages"]
    argv += ["--input-format", "stream-json", "--output-format", "stream-json"]
    if launch.max_cost is not None:
        argv += ["--max-budget-usd", f"{launch.max_cost:.6f}"]
    # Forbid EnterWorktree. It needs no permission, and moves the work to where no diff, check or merge looks.
    launch = launch._replace(disallowed_tools=[*launch.disallowed_tools, "EnterWorktree"])
    argv += [*permissions(launch), *settings(launch)]
    variables = environment(launch) | _retry_variables() | (_confined_variables() if launch.confined else {})
    return Command(argv, variables, unheld_limits(launch))


def _confined_variables() -> dict[str, str]:
    script = os.path.join(os.path.dirname(__file__), "claude_path.sh")
    return {"CLAUDE_ENV_FILE": script, "MERIDIAN_USERS_ENV_FILE": os.environ.get("CLAUDE_ENV_FILE", "")}


def _limited(launch: Launch) -> list[str]:
    """The tools that the profile holds to patterns, among its only tools or its approved ones."""
    listed = [rule for rule in launch.tools if tool_of(rule) not in launch.tools]
    names = dict.fromkeys(tool_of(rule) for rule in (*launch.limited_tools, *listed))
    return [name for name in names if name not in ("Agent", "Task")]  # Their brackets hold sub-agents.


def unheld_limits(launch: Launch) -> list[str]:
    """A warning for each tool that the profile holds to patterns, where Claude Code would not ask about the rest."""
    limited = _limited(launch)
    if launch.approval == "yolo" and launch.may_write:
        return [f"with approval yolo, {tool} is not held to the profile's patterns" for tool in limited]
    unheld = (tool for tool in limited if tool not in _ASKING_TOOLS and (launch.may_write or tool not in EDIT_TOOLS))
    return [f"claude cannot hold {tool} to the profile's patterns" for tool in unheld]


def _retry_variables() -> dict[str, str]:
    """Ask Claude Code to sit out any Retry-After, unless the user has chosen how it retries.

    Only then does it say how long a long one is. It adds up to a quarter, at random.
    """
    is_chosen = any(os.environ.get(f"CLAUDE_CODE_{name}") for name in ("RETRY_WATCHDOG", "MAX_RETRIES"))
    if is_chosen:
        return {}
    # A subscription's limit comes with its reset anyway, so there it should still end its turn at once.
    return {"CLAUDE_CODE_RETRY_WATCHDOG": "1", "CLAUDE_CODE_RETRY_WATCHDOG_MAX_USAGE_LIMIT_WAIT_MS": "1"}


def settings(launch: Launch) -> list[str]:
    """The arguments that a spawn and a primary session share."""
    flags = {
        "--model": launch.model,
        "--effort": launch.effort,
        "--append-system-prompt-file": launch.system_file,
        "--resume": launch.session,
        "--fork-session": launch.fork,
    }
    return [*options(flags), *launch.extra_args]


def environment(launch: Launch) -> dict[str, str]:
    return {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": str(launch.autocompact)} if launch.autocompact else {}


def permissions(launch: Launch) -> list[str]:
    denied, folders = list(launch.disallowed_tools), list(launch.writable)
    limited = [] if launch.approval == "yolo" else _limited(launch)
    if launch.may_write:
        mode = "acceptEdits"
        usual = [tool for tool in _ASKING_TOOLS if tool not in limited]
        allowed = list(dict.fromkeys([*(launch.tools or usual), *launch.approved_tools, *launch.mcp_tools]))
        # A bare rule for an edit tool would open every path to it; the mode already allows the project's.
        allowed = [tool for tool in allowed if tool not in EDIT_TOOLS]
        if launch.may_ask and any(tool.startswith("Bash(") for tool in allowed):
            allowed += shell_rules(["meridian ask"])
    else:
        mode = "dontAsk"
        denied += EDIT_TOOLS
        named = dict.fromkeys([*launch.tools, *launch.approved_tools])
        allowed = [*(tool for tool in named if tool in _HARMLESS_TOOLS), *launch.mcp_tools]
        allowed += shell_rules(READING_COMMANDS)
    if launch.may_write and launch.sandbox == "full-access":
        # Claude Code refuses to bypass permissions as root, so root gets the same reach by rules. So does an agent
        # with a limited tool, since bypassing would lift the limit.
        mode, folders = ("acceptEdits", ["/"]) if os.geteuid() == 0 or limited else ("bypassPermissions", [])
    return [f"--permission-mode={mode}", *tool_flags(launch, allowed, denied), *(f"--add-dir={f}" for f in folders)]


def shell_rules(commands: Sequence[str]) -> list[str]:
    """Permission rules for these commands, with or without arguments."""
    return [f"Bash({words}{rest})" for words in commands for rest in ("", " *")]


def tool_flags(launch: Launch, allowed: Sequence[str], denied: Sequence[str]) -> list[str]:
    built_in = dict.fromkeys(tool_of(tool) for tool in launch.tools if not tool.startswith("mcp__"))
    flags = options({"--allowedTools": ",".join(allowed), "--disallowedTools": ",".join(denied)})
    if launch.tools:
        flags.append(f"--tools={','.join(built_in)}")
    return flags


def home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))


def account(folder: Path) -> str:
    """Who pays. The `env` of a settings file, where Claude Code's wizards put the cloud, wins over the environment."""
    managed = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    in_project = (folder / ".claude" / name for name in ("settings.json", "settings.local.json"))
    variables, places, helper = dict(os.environ), dict[str, str](), None
    for path in (home() / "settings.json", *in_project, Path(managed, "managed-settings.json")):
        given = files.read_json(path)
        for name, value in as_object(given.get("env")).items():
            variables[name], places[name] = str(value), f"{name} in {path}"
        helper = path if given.get("apiKeyHelper") else helper
    for cloud, payer in _CLOUDS.items():
        if variables.get(name := f"CLAUDE_CODE_USE_{cloud}", "").strip().lower() in ("1", "true", "yes", "on"):
            return f"{payer}, as chosen by {places.get(name, name)}"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if variables.get(name):
            return (
                f"the API key in {places.get(name, name)}, not a subscription; unset it to use Claude Code's own login"
            )
    if helper:
        return f"the API key from apiKeyHelper in {helper}, not a subscription"
    if variables.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "the subscription in CLAUDE_CODE_OAUTH_TOKEN"
    return "Claude Code's own login"


def message(message_id: str, text: str) -> Json:
    return {"type": "user", "uuid": message_id, "message": {"role": "user", "content": without_slash(text)}}


def parse(event: Json) -> Iterator[events.Event]:
    match event.get("type"), event.get("subtype"):
        case "system", "init":
            yield events.Session(as_text(event.get("session_id")))
            yield events.Working()
        case "system", "background_tasks_changed":
            yield events.Busy(len(as_list(event.get("tasks"))))
        case "system", "api_retry":
            yield from _retry(event)
        case "rate_limit_event", _:
            limit = as_object(event.get("rate_limit_info"))
            if limit.get("status") == "rejected" and (resets_at := as_number(limit.get("resetsAt"))):
                yield events.Resets(resets_at)
        case "assistant", _ if not event.get("error"):
            yield from _assistant(as_object(event.get("message")), nested=bool(event.get("parent_tool_use_id")))
        case "user", _ if event.get("isReplay"):
            yield events.Heard(as_text(event.get("uuid")))
        case "user", _:
            for block in as_objects(as_object(event.get("message")).get("content")):
                if block.get("type") == "tool_result":
                    yield events.Returned(content_text(block.get("content")))
        case "result", _:
            yield from _result(event)
        case _:
            pass


def _retry(event: Json) -> Iterator[events.Event]:
    status = _HTTP_STATUSES.get(as_text(event.get("error"))) or int(as_number(event.get("error_status")))
    text = f"the API answered {event.get('error_status')} ({event.get('error')})"
    pause = as_number(event.get("retry_delay_ms")) / 1000
    if status == 429:
        yield events.Pausing(pause)
    is_too_long = status in _RETRIES_WORTH_WAITING_FOR and pause > _LONGEST_PAUSE
    if is_too_long or as_number(event.get("attempt")) > _RETRIES_WORTH_WAITING_FOR.get(status, _USUAL_RETRIES):
        yield failures.failure(text, status)._replace(hopeless=True)
    else:
        yield events.Noted(f"{text}; retrying")


def _assistant(reply: Json, *, nested: bool) -> Iterator[events.Event]:
    for block in as_objects(reply.get("content")):
        if block.get("type") == "text" and not nested:
            yield events.Said(as_text(block.get("text")))
        elif block.get("type") == "tool_use":
            yield events.Called(as_text(block.get("name")), as_object(block.get("input")))
    if usage := as_object(reply.get("usage")):
        yield _tokens(usage)._replace(scope="estimate", id=as_text(reply.get("id")))


def _tokens(usage: Json) -> events.Used:
    kinds = ("input", "cache_creation_input", "cache_read_input", "output")
    fresh, written, read, output = (int(as_number(usage.get(f"{kind}_tokens"))) for kind in kinds)
    return events.Used("step", fresh + written + read, output, read, cache_written=written)


def _result(event: Json) -> Iterator[events.Event]:
    yield events.Session(as_text(event.get("session_id")))
    yield _usage(event)
    for denial in as_objects(event.get("permission_denials")):
        given = as_object(denial.get("tool_input"))
        subject = as_text(given.get("command") or given.get("file_path") or given.get("url"))
        yield events.Denied(one_line(f"{denial.get('tool_name')}: {subject}", 200))
    subtype, ending = as_text(event.get("subtype")), as_text(event.get("terminal_reason"))
    text = as_text(event.get("result")) or "; ".join(map(str, as_list(event.get("errors"))))
    if subtype == "error_max_budget_usd":
        yield events.Failed("budget", text or "the cost budget is spent")
    elif event.get("is_error") or subtype.startswith("error") or ending.startswith(("aborted", "api_error")):
        # On an API error `subtype` stays "success".
        yield failures.failure(text or ending or subtype, as_number(event.get("api_error_status")))
    else:
        yield events.Finished(text or None)


def _usage(result: Json) -> events.Used:
    """The usage in a result: since the last result where it says so, or else the totals of the whole session."""
    recent = result.get("model_usage_since_last_result")
    models = as_objects(list(as_object(result.get("modelUsage") if recent is None else recent).values()))
    if not models and recent is None:
        return _tokens(as_object(result.get("usage")))._replace(cost=as_number(result.get("total_cost_usd")))
    keys = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens", "costUSD")
    fresh, written, read, output, cost = (sum(as_number(model.get(key)) for model in models) for key in keys)
    scope = "session" if recent is None else "step"
    return events.Used(scope, int(fresh + written + read), int(output), int(read), cost, cache_written=int(written))


def find_log(session: str) -> Path | None:
    top = home() / "projects"
    return next(filter(os.path.isfile, (top / name / f"{session}.jsonl" for name in files.names(top))), None)


def subagent_logs(log: Path, session: str) -> Iterable[Path]:
    return (log.parent / session / "subagents").rglob("*.jsonl")


def parse_log(entry: Json, since: str, *, nested: bool) -> Iterator[events.Event]:
    """The usage in a line of a transcript. Before a result, stdout has no true count of the output."""
    reply = as_object(entry.get("message"))
    if entry.get("type") == "assistant" and as_text(entry.get("timestamp")) >= since:
        used = _tokens(as_object(reply.get("usage")))
        yield used._replace(scope="call", id=as_text(reply.get("id")), model=as_text(reply.get("model")))
