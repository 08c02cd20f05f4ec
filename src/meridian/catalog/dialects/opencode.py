"""OpenCode's agents: `tools` as switches, and `permission` as a map or, from its version 2, a list."""

from collections.abc import Iterator
from typing import NamedTuple

from meridian.catalog import tools
from meridian.catalog.dialects import rules
from meridian.catalog.dialects.rules import EVERY_TOOL, Rule
from meridian.catalog.frontmatter import Document
from meridian.catalog.profiles import ModelPolicy, Translation, as_written
from meridian.config.choices import EFFORTS
from meridian.shapes import as_object, as_objects, as_text

_TOOLS = {
    **{name.lower(): name for name in ("Bash", "Edit", "Glob", "Grep", "LSP", "Read", "Skill", "Task", "TodoWrite")},
    **{name.lower(): name for name in ("WebFetch", "WebSearch", "Write")},
    "*": EVERY_TOOL,
    "shell": "Bash",
    "subagent": "Task",
    "question": "AskUserQuestion",
}
# Each goes with another of its tools, and has no switch of its own here.
_COVERED = ("patch", "multiedit", "list", "todoread")
_ANYTHING = ("*", "**", "**/*")
_PERMISSION_KEYS = ("permission", "permissions")


class _Setting(NamedTuple):
    """One switch or permission, as it is written."""

    key: str
    name: str
    pattern: str
    state: object


def translate(document: Document) -> Translation:
    if "true" in (document.text("disable").lower(), document.text("disabled").lower()):
        key = "disable" if document.text("disable") else "disabled"
        raise document.error(key, "this agent is disabled", "Remove that line to use it.")
    settings = list(_settings(document))
    found = _rules(document, settings)
    tasks = [rule for rule in found if rule.tool == "Task"]
    combined = rules.combine([rule for rule in found if rule not in tasks] + _task_tool(tasks))
    # OpenCode has no list of tools. One that is there is Claude Code's, and names the only tools.
    translated = ("tools", *_PERMISSION_KEYS) if as_object(document.value("tools")) else _PERMISSION_KEYS
    document_of_ours = _with_model(document).without(*translated)
    written = as_written(document_of_ours)
    denied = (*combined.denied, *written.tools.denied)
    return written._replace(
        tools=combined._replace(only=combined.only or written.tools.only, denied=denied),
        subagents=_subagents(tasks),
        policies=_without_opencode(document_of_ours.text("model")),
        warnings=tuple(dict.fromkeys(_warnings(document, settings, tasks))),
    )


def _settings(document: Document) -> Iterator[_Setting]:
    switches = as_object(document.value("tools"))
    yield from (_Setting("tools", name.lower(), "", state) for name, state in switches.items())
    for key in _PERMISSION_KEYS:
        value = document.value(key)
        if value and isinstance(value, str):
            yield _Setting(key, "*", "", value)
        for each in as_objects(value):
            yield _Setting(key, as_text(each.get("action")).lower(), as_text(each.get("resource")), each.get("effect"))
        for name, given in as_object(value).items():
            for pattern, state in (as_object(given) or {"": given}).items():
                yield _Setting(key, name.lower(), pattern, state)


def _rules(document: Document, settings: list[_Setting]) -> list[Rule]:
    switched_off: set[str] = set()
    found: list[Rule] = []
    for setting in settings:
        allows = tools.is_allowing(document, setting.key, setting.name, setting.state)
        pattern = "" if setting.pattern in _ANYTHING else setting.pattern
        for tool in _tools_of(setting, pattern, {each.name for each in settings}):
            if setting.key == "tools" and not allows and tool != EVERY_TOOL:
                switched_off.add(tool)
            if not (allows and tool in switched_off):
                # In a rule of Claude Code, an absolute path starts with two slashes.
                is_absolute = pattern.startswith("/") and tool in ("Edit", "Read")
                found.append(Rule(tool, f"/{pattern}" if is_absolute else pattern, allows))
    if Rule(EVERY_TOOL, "", False) in found:
        return found
    # Allowing a pattern limits nothing there, unless the rest of the tool is denied.
    return [Rule(rule.tool, "", True) for rule in found if rule.pattern and rule.allows] + found


def _tools_of(setting: _Setting, pattern: str, named: set[str]) -> list[str]:
    """The tools that a setting is about. `named` has the names in all of the agent's settings."""
    if setting.name in ("edit", "write") and pattern:
        return ["Edit"]  # A rule on a path covers every tool that edits.
    if setting.name == "edit" and (setting.key != "tools" or "write" not in named):
        return ["Edit", "Write"]
    if setting.name.endswith("*") and (server := setting.name.rstrip("*_")):
        return [f"mcp__{server}__*"]
    return [_TOOLS[setting.name]] if setting.name in _TOOLS else []


def _subagents(tasks: list[Rule]) -> tuple[str, ...] | None:
    """The agents that `task` is held to, or None if it may start any."""
    whole = [rule for rule in tasks if not rule.pattern]
    if not whole or whole[-1].allows:
        return None
    return tuple(rule.pattern.rpartition("/")[2] for rule in tasks if rule.pattern and rule.allows)


def _task_tool(tasks: list[Rule]) -> list[Rule]:
    return [Rule("Task", "", _subagents(tasks) != ())] if tasks else []


def _with_model(document: Document) -> Document:
    """The document with a variant such as `#high`, or the key `reasoningEffort`, as our `effort`."""
    model, _, variant = document.text("model").partition("#")
    if variant:
        document = document.with_value("model", model)
    for key, effort in (("model", variant), *((key, document.text(key)) for key in ("variant", "reasoningEffort"))):
        if effort in EFFORTS:
            return document.with_value("effort", effort, at=key).without("reasoningEffort")
    return document


def _without_opencode(model: str) -> tuple[ModelPolicy, ...]:
    """Where OpenCode is not installed, the model's maker's own program may run it."""
    provider, _, name = model.partition("/")
    return (ModelPolicy(name),) if provider in ("anthropic", "openai") and name else ()


def _warnings(document: Document, settings: list[_Setting], tasks: list[Rule]) -> Iterator[str]:
    for setting in settings:
        if str(setting.state).lower() == "ask":
            yield document.at(setting.key, "what it must ask for is denied, since a spawn has nobody to ask")
        is_unknown = setting.name not in _COVERED and not _tools_of(setting, "", set())
        if is_unknown and not tools.is_allowing(document, setting.key, setting.name, setting.state):
            yield document.at(setting.key, f"the limit on {setting.name} is not applied")
    if _subagents(tasks) is None and (barred := [rule.pattern for rule in tasks if not rule.allows and rule.pattern]):
        key = next(setting.key for setting in settings if setting.pattern == barred[0])
        yield document.at(key, f"the ban on starting {', '.join(barred)} is not applied")
