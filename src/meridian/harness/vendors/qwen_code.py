"""Qwen Code."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from meridian.harness import events, failures, tool_rules
from meridian.harness.base import Command, Footprint, Launch, MovableHome, Quirks, content_text, options
from meridian.shapes import Json, as_number, as_object, as_objects, as_text
from meridian.store import files

_HOME = "${QWEN_HOME:-~/.qwen}"
QUIRKS = Quirks(
    "qwen",
    "npm install -g @qwen-code/qwen-code",
    tested="0.24.4",
    script=r"qwen-code/(.*/)?cli(-entry)?\.js$",
    slash_commands=True,
    side_log=True,
    longest_prompt=8 << 20,
    account_variables=r"QWEN_HOME|(OPENAI|DASHSCOPE|BAILIAN\w*)_(API_KEY|BASE_URL)",
    footprint=Footprint(
        state=[f"{_HOME}/projects/", f"{_HOME}/tmp/"],
        settings=[f"{_HOME}/settings.json", f"{_HOME}/.env", ".qwen/", ".mcp.json"],
        login=[f"{_HOME}/oauth_creds.json", f"{_HOME}/.env", f"{_HOME}/settings.json"],
        hosts=["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "*.dashscope.aliyuncs.com", "*.qwen.ai"],
        address_variables=["OPENAI_BASE_URL"],
        address_files=[f"{_HOME}/settings.json", f"{_HOME}/.env"],
        home=MovableHome("QWEN_HOME", _HOME, unshared=["usage_record.jsonl", "sessions"]),
    ),
)

# In its rules, a name such as `edit` or `read_file` may stand for a whole group of tools.
_TOOLS = {
    "Bash": ["run_shell_command", "monitor"],
    "Read": ["read_file"],
    "Edit": ["edit"],
    "Write": ["write_file"],
    "NotebookEdit": ["notebook_edit"],
    "Grep": ["grep_search"],
    "Glob": ["glob", "list_directory"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["web_search"],
    "Agent": ["agent"],
    "Skill": ["skill"],
    "TodoWrite": ["todo_write"],
    "Workflow": ["workflow"],
}
_SYSTEM_SETTINGS = "QWEN_CODE_SYSTEM_SETTINGS_PATH"


def command(launch: Launch) -> Command:
    # Only a settings file sets the effort. Ours must not take the place of an administrator's.
    takes_effort = not (os.environ.get(_SYSTEM_SETTINGS) or files.names(_system_folder()))
    rules = tool_rules.translate("qwen-code", launch, _TOOLS, applies=["effort"] if takes_effort else [])
    argv = [*(launch.command or ["qwen"]), "--output-format=stream-json", *_permissions(launch, rules)]
    flags = {
        "--model": launch.model,
        "--append-system-prompt": launch.system,
        "--resume": launch.session,
        "--fork-session": launch.fork,
    }
    env = {"QWEN_CODE_SUPPRESS_YOLO_WARNING": "1"}
    written: dict[str, str] = {}
    if launch.effort and takes_effort:
        env[_SYSTEM_SETTINGS] = launch.own_file("qwen-settings.json")
        written[env[_SYSTEM_SETTINGS]] = json.dumps({"model": {"reasoningEffort": launch.effort}})
    if launch.confined:
        env["QWEN_SANDBOX"] = "false"
    return Command([*argv, *options(flags), *launch.extra_args], env, rules.warnings, written)


def _system_folder() -> Path:
    return Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")


def _permissions(launch: Launch, rules: tool_rules.ToolRules) -> list[str]:
    if rules.only_commands is None:
        flags = ["--approval-mode=yolo"]
    else:
        flags = ["--approval-mode=auto-edit" if launch.may_write else "--approval-mode=default"]
        # It offers a shell only if a rule has that tool's own name, although it also takes `Bash`.
        allowed = [*(f"run_shell_command({words} *)" for words in rules.only_commands), "agent", "skill"]
        if launch.may_write:
            allowed.append("web_fetch")
        flags += (f"--allowed-tools={rule}" for rule in allowed)
    # A worktree of its own would take the work to where no diff, check or merge looks.
    denied = [*rules.denied_tools, "enter_worktree", *(f"Bash({words} *)" for words in rules.denied_commands)]
    if not launch.may_write:
        denied.append("Bash(* --output*)")
    flags += (f"--exclude-tools={rule}" for rule in denied)
    return [*flags, *(f"--include-directories={folder}" for folder in launch.writable)]


def account(folder: Path) -> str:
    stray = ", or else the key in OPENAI_API_KEY" if os.environ.get("OPENAI_API_KEY") else ""
    return f"the provider in Qwen Code's settings{stray}"


def parse(event: Json) -> Iterator[events.Event | events.Fragment]:
    message = as_object(event.get("message"))
    match event.get("type"):
        case "system" if event.get("subtype") == "init":
            yield events.Session(as_text(event.get("session_id")))
        case "assistant":
            yield from _assistant(message, nested=bool(event.get("parent_tool_use_id")))
        case "user":
            for block in as_objects(message.get("content")):
                if block.get("type") == "tool_result":
                    yield events.Returned(content_text(block.get("content")))
        case "result":
            yield from _result(event)
        case _:
            pass


def _assistant(reply: Json, *, nested: bool) -> Iterator[events.Event]:
    for block in as_objects(reply.get("content")):
        # It puts the API's errors into the model's mouth.
        if block.get("type") == "text" and not (nested or as_text(block.get("text")).startswith("[API Error: ")):
            yield events.Said(as_text(block.get("text")))
        elif block.get("type") == "tool_use":
            yield events.Called(as_text(block.get("name")), as_object(block.get("input")), as_text(block.get("id")))
    yield _tokens(as_object(reply.get("usage")))._replace(scope="estimate", id=as_text(reply.get("id")))


def _result(event: Json) -> Iterator[events.Event | events.Fragment]:
    if (used := _tokens(as_object(event.get("usage")))).input:
        yield used
    for denial in as_objects(event.get("permission_denials")):
        yield events.CallDenied(as_text(denial.get("tool_use_id")))
    if event.get("is_error"):
        yield failures.failure(as_text(as_object(event.get("error")).get("message") or event.get("subtype")))
    else:
        yield events.Finished(as_text(event.get("result")) or None)


def _tokens(usage: Json) -> events.Used:
    keys = ("input_tokens", "output_tokens", "total_tokens", "cache_read_input_tokens")
    return _used(*(int(as_number(usage.get(key))) for key in keys))


def _used(input_tokens: int, output: int, total: int, cached: int) -> events.Used:
    """Some providers count thinking only in the total."""
    return events.Used("session", input_tokens, max(output, total - input_tokens), cached)


def find_log(session: str) -> Path | None:
    home = os.environ.get("QWEN_RUNTIME_DIR") or os.environ.get("QWEN_HOME") or "~/.qwen"
    top = Path(os.path.expanduser(home), "projects")
    paths = (top / project / "chats" / f"{session}.jsonl" for project in files.names(top))
    return next(filter(os.path.isfile, paths), None)


def subagent_logs(log: Path, session: str) -> Iterable[Path]:
    """None: the session's own log has their calls."""
    return ()


def parse_log(entry: Json, since: str, *, nested: bool) -> Iterator[events.Event]:
    """The usage and the refused requests in a line of the transcript. On stdout it retries in silence.

    A result's totals are this run's calls, of which the transcript lacks some, and the transcript's earlier ones.
    """
    event = as_object(as_object(entry.get("systemPayload")).get("uiEvent"))
    is_earlier = as_text(event.get("event.timestamp")) < since
    if event.get("event.name") == "qwen-code.api_response":
        kinds = ("input", "output", "total", "cached_content")
        used = _used(*(int(as_number(event.get(f"{kind}_token_count"))) for kind in kinds))
        scope = "earlier" if is_earlier else "call"
        yield used._replace(scope=scope, id=as_text(entry.get("uuid")), model=as_text(event.get("model")))
    elif event.get("event.name") == "qwen-code.api_error" and not (is_earlier or event.get("subagent_name")):
        yield failures.retried(as_text(event.get("error_message")), as_number(event.get("status_code")))
