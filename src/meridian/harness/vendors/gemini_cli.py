"""Gemini CLI."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from meridian.harness import events, failures, tool_rules
from meridian.harness.base import Command, Footprint, Launch, MovableHome, Quirks, options, toml_string
from meridian.shapes import Json, as_number, as_object, as_text, parse_object
from meridian.store import files

_HOME = "${GEMINI_CLI_HOME:-~}/.gemini"
QUIRKS = Quirks(
    "gemini",
    "npm install -g @google/gemini-cli",
    tested="0.72.0",
    system_prompt=False,
    slash_commands=True,
    side_log=True,
    retries_on_stderr=True,
    longest_prompt=8 << 20,
    provider="gcp.gemini",
    account_variables=r"GEMINI_(API_KEY|CLI_HOME)|GOOGLE_(API_KEY|CLOUD_PROJECT|GEMINI_BASE_URL|GENAI_USE_\w+)",
    footprint=Footprint(
        state=[f"{_HOME}/tmp/", f"{_HOME}/history/"],
        settings=[f"{_HOME}/.env", ".gemini/"],
        login=[f"{_HOME}/oauth_creds.json", f"{_HOME}/gemini-credentials.json", f"{_HOME}/.env"],
        hosts=[f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "aiplatform")],
        address_variables=["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
        address_files=[f"{_HOME}/.env"],
        home=MovableHome("GEMINI_CLI_HOME", _HOME, ".gemini", unshared=["projects.json"]),
    ),
)

_SHELL = "run_shell_command"
_TOOLS = {
    "Bash": [_SHELL],
    "Read": ["read_file", "read_many_files"],
    "Edit": ["replace"],
    "Write": ["write_file"],
    "Grep": ["grep_search"],
    "Glob": ["glob", "list_directory"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["google_web_search"],
    "Agent": ["invoke_agent"],
    "Skill": ["activate_skill"],
    "TodoWrite": ["write_todos"],
}
_PAYERS = {
    "oauth-personal": "Gemini CLI's Google login",
    "gemini-api-key": "the Gemini API key in GEMINI_API_KEY, or the one that Gemini CLI has stored",
    "vertex-ai": "your Google Cloud project, through Vertex AI",
}


def command(launch: Launch) -> Command:
    rules = tool_rules.translate("gemini-cli", launch, _TOOLS)
    # Without --skip-trust it refuses any folder that a person has not approved, and so every worktree.
    argv = [*(launch.command or ["gemini"]), "--output-format=stream-json", "--skip-trust"]
    argv.append("--approval-mode=yolo" if launch.may_write else "--approval-mode=default")
    # To allow some commands is to deny the others, in any mode.
    argv += (f"--allowed-tools={_SHELL}({words})" for words in rules.only_commands or ())
    argv += (f"--include-directories={folder}" for folder in launch.writable)
    policy = launch.own_file("gemini-policy.toml")
    argv += [f"--admin-policy={policy}", *options({"--model": launch.model}), *_session(launch), *launch.extra_args]
    # Otherwise it starts itself a second time, only to have a larger heap.
    env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    if launch.confined:
        env["GEMINI_SANDBOX"] = "false"
    return Command(argv, env, rules.warnings, {policy: _policy(launch, rules)})


def _session(launch: Launch) -> list[str]:
    """The arguments that resume or fork a session. It resumes only those of its folder, but can import any."""
    if not launch.session:
        return []
    log = find_log(launch.session)
    began_in = files.read_text(log.parents[1] / ".project_root") if log else None
    has_moved = began_in is not None and os.path.realpath(began_in.strip()) != os.path.realpath(launch.cwd)
    if launch.fork or has_moved:
        return [f"--session-file={log or launch.session}"]
    return [f"--resume={launch.session}"]


def _policy(launch: Launch, rules: tool_rules.ToolRules) -> str:
    """What is denied, as a file for its policy engine."""
    # In plan mode it would write a plan instead of doing the task.
    tools = [*rules.denied_tools, "enter_plan_mode"]
    if rules.only_commands == []:
        tools.append(_SHELL)
    conditions = [f"toolName = {json.dumps(tools)}"]
    conditions += (f'toolName = "{_SHELL}"\ncommandPrefix = {toml_string(words)}' for words in rules.denied_commands)
    if not launch.may_write:
        conditions.append(f'toolName = "{_SHELL}"\nargsPattern = "--output"')
    return "\n".join(f'[[rule]]\n{condition}\ndecision = "deny"\npriority = 999\n' for condition in conditions)


def _home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), ".gemini")


def account(folder: Path) -> str:
    for settings in (folder / ".gemini/settings.json", _home() / "settings.json"):
        chosen = as_object(as_object(files.read_json(settings).get("security")).get("auth")).get("selectedType")
        if chosen:
            return _PAYERS.get(as_text(chosen), f"the login that {settings} selects")
    if os.environ.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return _PAYERS["vertex-ai"]
    return "the API key in GEMINI_API_KEY" if os.environ.get("GEMINI_API_KEY") else "Gemini CLI's own login"


def parse(event: Json) -> Iterator[events.Event | events.Fragment]:
    match event.get("type"):
        case "init":
            yield events.Session(as_text(event.get("session_id")))
        case "message" if event.get("role") == "assistant":
            yield events.Piece(as_text(event.get("content")))
        case "tool_use":
            given = as_object(event.get("parameters"))
            yield events.Called(as_text(event.get("tool_name")), given, as_text(event.get("tool_id")))
        case "tool_result":
            error = as_object(event.get("error"))
            yield events.Returned(as_text(event.get("output") or error.get("message")))
            if error.get("type") in ("policy_violation", "tool_not_registered", "path_not_in_workspace"):
                yield events.CallDenied(as_text(event.get("tool_id")))
        case "error" if event.get("severity") == "error":
            yield failures.failure(as_text(event.get("message")))._replace(recoverable=True)
        case "error":
            yield events.Noted(as_text(event.get("message")))
        case "result":
            yield from _result(event)
        case _:
            pass


def _result(event: Json) -> Iterator[events.Event]:
    stats = as_object(event.get("stats"))
    yield _tokens(stats.get("input_tokens"), stats.get("total_tokens"), stats.get("cached"))
    if event.get("status") == "success":
        yield events.Finished()
    elif text := as_text(as_object(event.get("error")).get("message")):
        yield failures.failure(text)


def _tokens(prompt: object, total: object, cached: object) -> events.Used:
    """Its own count of output leaves out thinking, which is paid for too. The total has it."""
    input_tokens = int(as_number(prompt))
    return events.Used("step", input_tokens, max(0, int(as_number(total)) - input_tokens), int(as_number(cached)))


def parse_stderr(line: str) -> Iterator[events.Event]:
    if not (found := re.match(r"Attempt (\d{1,6}) failed( with status \d{3})?[.:] (.*)", line)):
        return
    attempt, text = int(found[1]), found[3]
    if found[2]:
        body = as_object(parse_object(text[max(0, text.find("{")) :]).get("error"))
        yield failures.retried(as_text(body.get("message")) or text, int(found[2][-3:]), attempt)
    elif failures.reason(text) == "quota":
        # The API has named a short pause. Its words for a limit per minute are those of a spent quota.
        yield events.Throttled(text, attempt)


def find_log(session: str) -> Path | None:
    """The session's transcript, under tmp/PROJECT/chats. Its name has only the start of the id."""
    top = _home() / "tmp"
    for project in files.names(top):
        for name in files.names(top / project / "chats"):
            if name.endswith(f"-{session[:8]}.jsonl"):
                return top / project / "chats" / name
    return None


def subagent_logs(log: Path, session: str) -> Iterable[Path]:
    return (log.parent / session).rglob("*.jsonl")


def parse_log(entry: Json, since: str, *, nested: bool) -> Iterator[events.Event]:
    """The usage in a line of a transcript. Stdout has usage only at the end."""
    if (tokens := as_object(entry.get("tokens"))) and as_text(entry.get("timestamp")) >= since:
        used = _tokens(tokens.get("input"), tokens.get("total"), tokens.get("cached"))
        yield used._replace(scope="call", id=as_text(entry.get("id")), model=as_text(entry.get("model")))
