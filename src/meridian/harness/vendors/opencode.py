"""OpenCode."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from meridian.harness import events, failures
from meridian.harness.base import Command, Footprint, Launch, Quirks, ignored, login_or_keys, options, tool_of
from meridian.harness.tool_rules import READING_SHELL
from meridian.shapes import Json, as_list, as_number, as_object, as_text, parse_object
from meridian.text import one_line

_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"
_CONFIG = "${XDG_CONFIG_HOME:-~/.config}/opencode"
_DATA = "${XDG_DATA_HOME:-~/.local/share}/opencode"
QUIRKS = Quirks(
    "opencode",
    "npm install -g opencode-ai",
    tested="1.19.5",
    reports_cost=True,
    footprint=Footprint(
        state=[f"{_DATA}/", "${XDG_STATE_HOME:-~/.local/state}/opencode/"],
        settings=[
            f"{_DATA}/auth.json",
            f"{_DATA}/snapshot/",
            f"{_DATA}/bin/",
            ".opencode/",
            "opencode.json",
            "opencode.jsonc",
        ],
        needed=dict.fromkeys([f"{_CONFIG}/.gitignore", ".opencode/.gitignore"], _IGNORED),
        login=[f"{_DATA}/auth.json"],
        hosts=[
            *("opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com", "openrouter.ai"),
            "generativelanguage.googleapis.com",
        ],
        address_variables=["OPENCODE_CONFIG_CONTENT"],
        address_files=[f"{_CONFIG}/opencode.{kind}" for kind in ("json", "jsonc")],
    ),
)

# Profiles name tools as Claude Code does. OpenCode has one permission for all its edit tools.
_PERMISSIONS = {
    **{name: name.lower() for name in ("Bash", "Read", "Grep", "Glob", "WebFetch", "WebSearch", "Skill", "TodoWrite")},
    **dict.fromkeys(("Edit", "Write", "MultiEdit", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Task", "Agent"), "task"),
}
# Claude Code's tools that `opencode run` does not have, so denying them takes no rule.
_ABSENT = ("AskUserQuestion", "Workflow")
_REFUSALS = ("rejected permission", "rule which prevents", "unavailable tool")
_PLUGIN = Path(__file__).with_name("opencode_events.mjs")
# OpenCode loads plugins only after it has tried to install their SDK, which ours does not need. With no network, that
# try must end quickly.
_QUICK_INSTALL = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "3000"}
# In seconds. Its own back-off is far shorter, so only a provider's Retry-After asks for more.
_LONGEST_PAUSE = 300


def command(launch: Launch) -> Command:
    # Without a title it spends a model call on one.
    argv = [*(launch.command or ["opencode"]), "run", "--format=json", "--title=meridian", f"--dir={launch.cwd}"]
    # It retries in silence, except in its error log.
    argv += ["--print-logs", "--log-level=ERROR"]
    argv += options({"--variant": launch.effort, "--auto": launch.may_write and launch.sandbox == "full-access"})
    unapplied = warnings(launch)
    if _is_pure(launch) and (launch.max_cost is not None or launch.max_tokens is not None):
        unapplied.append("with --pure, opencode's sub-agents are not counted")
    return Command([*argv, *settings(launch)], environment(launch), unapplied)


def _is_pure(launch: Launch) -> bool:
    """Whether it loads no plugin, and so not ours either."""
    return bool(os.environ.get("OPENCODE_PURE")) or "--pure" in launch.extra_args


def on_change(action: str) -> Json:
    """Rules that apply `action` to all but reading."""
    return {"edit": action, "bash": {"*": action, **allowing(READING_SHELL), "*>*": action, "*--output*": action}}


def allowing(commands: Sequence[str]) -> Json:
    return {pattern: "allow" for words in commands for pattern in (words, f"{words} *")}


def model(launch: Launch) -> str:
    """The model's name for OpenCode, which needs a provider before it."""
    name = launch.model.removeprefix("opencode-")
    return f"google/{name}" if name.startswith("gemini") and "/" not in name else name


def settings(launch: Launch) -> list[str]:
    """The arguments that a spawn and a primary session share."""
    flags = {"--model": model(launch), "--session": launch.session, "--fork": launch.fork}
    return [*options(flags), *launch.extra_args]


def environment(launch: Launch) -> dict[str, str]:
    given = config(launch)
    # Otherwise one refused request ends the run, with exit 0 and no report.
    given["experimental"] = {"continue_loop_on_deny": True} | as_object(given.get("experimental"))
    if launch.confined:
        given["snapshot"] = False  # Snapshots are git repositories, whose settings the user's own sessions would obey.
    if _is_pure(launch):
        return variables(given, permission(launch))
    given["plugin"] = [*as_list(given.get("plugin")), _PLUGIN.as_uri()]
    return variables(given, permission(launch)) | _QUICK_INSTALL


def config(launch: Launch) -> Json:
    """The config that the user gave in the environment, with our instructions added."""
    given = parse_object(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))
    instructions = as_list(given.get("instructions"))
    if launch.system_file:
        instructions.append(launch.system_file)
    return given | {"instructions": instructions}


def variables(content: Json, rules: Json) -> dict[str, str]:
    rules = parse_object(os.environ.get("OPENCODE_PERMISSION", "")) | rules
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(content), "OPENCODE_PERMISSION": json.dumps(rules)}


def permission(launch: Launch) -> Json:
    """OpenCode's permission rules for this run. In a table of patterns, the last match wins."""
    rules: Json = {}
    if launch.writable:
        rules["external_directory"] = {f"{folder}/*": "allow" for folder in launch.writable}
    if not launch.may_write:
        rules |= on_change("deny")
    allowed = {_PERMISSIONS.get(tool_of(tool)) for tool in launch.tools}
    # Denying only notebooks must not take the one permission from an agent that is approved to edit.
    may_edit = not {"Edit", "Write"}.isdisjoint(launch.approved_tools)
    denied = [tool for tool in launch.disallowed_tools if not (may_edit and tool == "NotebookEdit")]
    for name, key in _PERMISSIONS.items():
        if name in denied or (launch.tools and key not in allowed):
            rules[key] = "deny"
    # A key that ends in * adds to the rules for its permission, where the plain key would replace the user's.
    return rules | {f"{key}*": table for key, table in _patterns(launch).items() if rules.get(key) != "deny"}


def _patterns(launch: Launch) -> dict[str, Json]:
    """For each permission, the profile's patterns: first those that it is held to, then those denied."""
    tables: dict[str, Json] = {}
    for action, given in (("allow", launch.limited_tools), ("deny", launch.disallowed_tools)):
        for rule in filter(_is_pattern_rule, given):
            name, _, pattern = rule.removesuffix(")").partition("(")
            key = _PERMISSIONS[name]
            if action == "allow" and key == "bash" and not launch.may_write:
                continue  # Read-only has its own list of commands, to which a profile cannot add.
            table = tables.setdefault(key, {"*": "deny"} if action == "allow" else {})
            pattern = f"{pattern[:-2]} *" if pattern.endswith(":*") else pattern.replace("**/", "*")
            table[pattern[1:] if pattern.startswith("//") else pattern] = action
    return tables


def _is_pattern_rule(rule: str) -> bool:
    """Whether it is a rule with a pattern that OpenCode can match."""
    return rule.startswith(("Bash(", "Edit(", "Read(", "Skill("))


def warnings(launch: Launch) -> list[str]:
    patterns = [tool for tool in launch.tools if "(" in tool and tool not in launch.approved_tools]
    ruled = [tool for tool in (*launch.disallowed_tools, *launch.limited_tools) if not _is_pattern_rule(tool)]
    unmapped = [tool for tool in ruled if tool not in (*_PERMISSIONS, *_ABSENT)]
    return [
        *(f"opencode cannot apply the tool rule {tool}" for tool in (*patterns, *unmapped)),
        *ignored("opencode", launch, but=("read_only", "effort", "tools", "disallowed_tools", "limited_tools")),
    ]


def account(folder: Path) -> str:
    return login_or_keys("OpenCode")


def parse(event: Json) -> Iterator[events.Event]:
    part = as_object(event.get("part"))
    yield events.Session(as_text(event.get("sessionID")))
    match event.get("type"):
        case "step_start":
            yield events.Working()
        case "text" if part.get("synthetic"):
            # OpenCode's own words to the model, after a compaction: the text before was a summary, not the report.
            yield events.Working()
        case "text":
            yield events.Said(as_text(part.get("text")))
        case "tool_use":
            yield from parse_tool(part)
        case "step_finish":
            yield usage(part)
            # Some providers say `stop` with a tool call too.
            if part.get("reason") == "stop":
                yield events.Stopped()
            elif part.get("reason") == "length":
                yield events.Failed("harness_error", "the reply was cut at the model's output limit", recoverable=True)
        case "subagent_step":
            yield usage(part)
        case "subagent_tool":
            yield from parse_tool(part)
        case "retry":
            yield from _retry(as_text(event.get("message")), as_number(event.get("seconds")))
        case "error":
            yield _error(as_object(event.get("error")))
        case _:
            pass


def _retry(text: str, seconds: float) -> Iterator[events.Event]:
    """A pause that our plugin reports. It has no status code, so a long one that is no outage counts as a quota's."""
    is_long = seconds > _LONGEST_PAUSE
    is_quota = failures.reason(text) == "quota" or (is_long and not failures.is_outage(text))
    if is_quota:
        yield events.Pausing(seconds)
    if is_quota and is_long:
        yield events.Failed("quota", text, hopeless=True)
    else:
        yield events.Noted(f"{text}; retrying")


def _error(error: Json) -> events.Event:
    name, data = as_text(error.get("name")), as_object(error.get("data"))
    text = as_text(data.get("message")) or name or "unknown error"
    if name == "UnknownError" and data.get("ref"):
        # It then exits with 1, and only stderr has the cause, such as an unknown model.
        return events.Noted(text)
    failure = failures.failure(text, 401 if name == "ProviderAuthError" else as_number(data.get("statusCode")))
    return failure._replace(recoverable=name == "ContextOverflowError")


def parse_tool(part: Json) -> Iterator[events.Event]:
    tool, state = as_text(part.get("tool")), as_object(part.get("state"))
    given = as_object(state.get("input"))
    error = as_text(state.get("error"))
    if tool == "invalid" and not error:  # It stands in for a tool that the agent does not have.
        error = as_text(given.get("error"))
    yield events.Called(tool, given)
    yield events.Returned(error or as_text(state.get("output")))
    if any(words in error for words in _REFUSALS):
        subject = as_text(given.get("command") or given.get("filePath"))
        yield events.Denied(one_line(f"{given.get('tool', tool)}: {subject}", 200))


def usage(part: Json) -> events.Used:
    tokens = as_object(part.get("tokens"))
    cache = as_object(tokens.get("cache"))
    read = as_number(cache.get("read"))
    input_tokens = as_number(tokens.get("input")) + read + as_number(cache.get("write"))
    output_tokens = as_number(tokens.get("output")) + as_number(tokens.get("reasoning"))
    # Its cost is 0 for a model whose price it does not know.
    cost = as_number(part.get("cost")) or None
    written = int(as_number(cache.get("write")))
    return events.Used("step", int(input_tokens), int(output_tokens), int(read), cost, cache_written=written)
