"""Profiles: an agent's instructions and the settings that it runs with."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

from meridian import schema
from meridian.catalog import discovery, tools
from meridian.catalog.discovery import Dialect, Found, Listing, Source
from meridian.catalog.frontmatter import Document, plain_key
from meridian.catalog.tools import Tools
from meridian.config import spawn_options, trust
from meridian.config.choices import Approval, Effort, Sandbox
from meridian.errors import UsageError, suggest
from meridian.schema import Field
from meridian.shapes import Json, as_list, as_text
from meridian.store.project import Project
from meridian.text import nearest, one_line, some

Choice = TypeVar("Choice", bound=str)

_OPTIONS = spawn_options.fields(lambda scope: scope.profile)
_KEYS = (
    *("name", "description", "tools", "allowed-tools", "disallowed-tools", "mcp-tools", "permissionMode"),
    *("approved-tools", "available-skills", "subagents", "dialect"),
    *(field.name.replace("_", "-") for field in _OPTIONS),
    *(negation.replace("_", "-") for field in _OPTIONS if (negation := spawn_options.negation(field))),
)
# Other programs' keys that limit or equip an agent.
_NOT_APPLIED = ("maxturns", "maxsteps", "steps", "hooks", "mcpservers", "isolation", "permission", "permissions")
_MARS_KEYS = ("modelpolicies", "harnessoverrides")
_ROLES = ("primary", "subagent", "all")
DEFAULT = "subagent"
_RESTRICTION = r"(?im)^[ \t]*(sandbox|approval|permissionMode|checks|(?:(?:dis)?allowed[-_]?)?tools)[ \t]*[:=\uff1a]"
# Claude Code's permission modes, as a sandbox and an approval.
_MODES: dict[str, tuple[Sandbox | None, Approval | None]] = {
    "default": (None, None),
    "plan": ("read-only", None),
    "dontAsk": (None, "confirm"),
    "acceptEdits": (None, "auto"),
    "auto": (None, "auto"),
    "bypassPermissions": (None, "yolo"),
}


class ModelPolicy(NamedTuple):
    """Settings for one model. It is also a model to try, in order, if the profile's own cannot run here."""

    model: str
    """An alias or an id; empty for the user's default."""
    harness: str | None = None
    effort: Effort | None = None
    is_glob: bool = False
    is_fallback: bool = True


class Translation(NamedTuple):
    """A profile's front matter in our own terms, whichever dialect it was written in."""

    document: Document
    """Its keys and values are ours. Those that the fields below stand for are not read again."""
    tools: Tools
    subagents: tuple[str, ...] | None
    policies: tuple[ModelPolicy, ...] = ()
    warnings: tuple[str, ...] = ()
    """What could not be translated."""


class Profile(NamedTuple):
    name: str
    description: str
    path: Path
    source: Source
    body: str
    model: str | None
    harness: str | None
    skills: tuple[str, ...]
    tools: tuple[str, ...]
    """If not empty, the only tools allowed."""
    disallowed_tools: tuple[str, ...]
    mcp_tools: tuple[str, ...]
    sandbox: Sandbox | None
    effort: Effort | None
    approval: Approval | None
    autocompact: int | None
    checks: tuple[str, ...]
    warnings: tuple[str, ...]
    more_options: Mapping[str, Any] = {}
    """The spawn options that it sets and that have no field above."""
    approved_tools: tuple[str, ...] = ()
    available_skills: tuple[str, ...] = ()
    """Skills that the agent is told of, and reads when it needs them."""
    subagents: tuple[str, ...] | None = None
    """The only profiles that it may spawn; None for any."""
    policies: tuple[ModelPolicy, ...] = ()
    dialect: Dialect = "meridian"
    other_names: tuple[str, ...] = ()
    """Its file's name, and the name in its front matter."""
    mode: str | None = None
    """Its author's hint: `primary` if it is for a person's session, `subagent` if it is for spawning."""

    @property
    def limits(self) -> Tools:
        return Tools(self.tools, self.disallowed_tools, self.approved_tools)

    def options(self) -> Json:
        """Every spawn option that it sets."""
        own = {field.name: getattr(self, field.name) for field in _OPTIONS if field.name in self._fields}
        return {name: value for name, value in own.items() if value} | dict(self.more_options)


def load(project: Project, name: str) -> Profile:
    """Load a profile in order to run it. A project's profile needs trust if it raises permissions or runs commands."""
    return _trusted(project, read(project, name))


def load_default(project: Project) -> Profile:
    """The profile of a spawn that names none. It is never a package's, so that an install does not change it."""
    return _trusted(project, build(discovery.find(project, "agents", DEFAULT, packaged=False)))


def _trusted(project: Project, profile: Profile) -> Profile:
    for key, value in guarded(project, profile).items():
        trust.require(project, key, value)
    return profile


def read(project: Project, name: str) -> Profile:
    """Load a profile only to show it, which needs no trust."""
    return build(discovery.find(project, "agents", name))


def locate(project: Project, name: str) -> Path:
    return discovery.find(project, "agents", name).document.path


def listing(project: Project) -> Listing[Profile]:
    return discovery.listing(project, "agents", build)


def guarded(project: Project, profile: Profile) -> dict[str, object]:
    """The profile's values that need trust, by the names under which it is recorded."""
    if profile.source != "project":
        return {}
    options, path = profile.options(), profile.path.relative_to(project.root)
    found: dict[str, object] = {}
    for field in _OPTIONS:
        if field.name in options and _is_guarded(field, options[field.name]):
            found[f"{field.name} in {path}"] = options[field.name]
    return found


def _is_guarded(field: Field, value: object) -> bool:
    guarded = field.arg.guarded
    return value in guarded if isinstance(guarded, tuple) else guarded


def as_written(document: Document) -> Translation:
    """Read front matter in our own dialect."""
    subagents = tools.names(document, "subagents") if document.value("subagents") not in (None, "") else None
    return Translation(document, tools.limits(document), subagents)


def _translate(dialect: Dialect, document: Document) -> Translation:
    if dialect == "meridian":
        return as_written(document)
    from meridian.catalog import dialects

    return dialects.translate(dialect, document)


def build(found: Found) -> Profile:
    stated = (each for each in get_args(Dialect) if each == found.document.value("dialect"))
    dialect: Dialect = next(stated, None) or found.dialect or "meridian"
    translation = _translate(dialect, found.document)
    document, limits = translation.document, translation.tools
    mode_sandbox, mode_approval = _MODES[_choice(document, "permissionMode", tuple(_MODES)) or "default"]
    model = document.text("model")
    return Profile(
        name=found.name,
        description=document.text("description"),
        path=document.path,
        source=found.source,
        body=document.body,
        model=None if model.lower() in ("", "inherit") else model,
        harness=document.text("harness") or None,
        skills=tools.names(document, "skills"),
        tools=limits.only,
        disallowed_tools=limits.denied,
        mcp_tools=tools.names(document, "mcp-tools"),
        sandbox=_choice(document, "sandbox", get_args(Sandbox)) or mode_sandbox,
        effort=_choice(document, "effort", get_args(Effort)),
        approval=_choice(document, "approval", get_args(Approval)) or mode_approval,
        autocompact=_percentage(document, "autocompact"),
        checks=_commands(document, "checks"),
        warnings=(*_warnings(document), *translation.warnings, *_tool_warnings(translation, dialect)),
        more_options=_more_options(document),
        approved_tools=limits.approved,
        available_skills=tools.names(document, "available-skills"),
        subagents=translation.subagents,
        policies=translation.policies,
        dialect=dialect,
        other_names=(document.path.stem, as_text(document.value("name"))),
        mode=next((each for each in _ROLES if each == document.value("mode")), None),
    )


def _tool_warnings(translation: Translation, dialect: Dialect) -> Iterator[str]:
    limits, path = translation.tools, translation.document.path
    # Whoever writes a profile for this project knows its MCP servers. A package's author does not.
    has_own_servers = dialect == "meridian" and any(tool.startswith("mcp__") for tool in limits.only)
    if limits.has_none_built_in and not has_own_servers:
        others = [tool for tool in limits.only if tool not in tools.NONE]
        yield f"{path}: this agent has no tools" + (f" but {some(others)}, which may not exist here" if others else "")
    if translation.subagents and not limits.can_spawn:
        yield f"{path}: it has no shell for `meridian spawn`, and a harness's own agent tool is not held to its list"


def _more_options(document: Document) -> Json:
    values = {field.name: _option(document, field) for field in _OPTIONS if field.name not in Profile._fields}
    return {name: value for name, value in values.items() if value is not None}


def _option(document: Document, field: Field) -> object:
    """The value of a spawn option, read by the type that is declared for it. None if the profile does not set it."""
    key = field.name.replace("_", "-")
    if field.kind == "list":
        return _commands(document, key) or None
    negation = spawn_options.negation(field)
    if negation and document.text(negation):
        return not _typed(document, field, negation)
    return _typed(document, field, key)


def _typed(document: Document, field: Field, key: str) -> object:
    if not (text := document.text(key)):
        return None
    try:
        return schema.from_text(field, text, key)
    except UsageError as error:
        raise document.error(key, error.cause, error.next_step) from None


def _choice(document: Document, key: str, choices: tuple[Choice, ...]) -> Choice | None:
    if not (text := document.text(key)):
        return None
    if chosen := next((choice for choice in choices if plain_key(choice) == plain_key(text)), None):
        return chosen
    raise document.error(key, f"{key} cannot be '{one_line(text, 60)}'", suggest(text, choices))


def _percentage(document: Document, key: str) -> int | None:
    if not (text := document.text(key).removesuffix("%").strip()):
        return None
    if not (text.isdecimal() and len(text) <= 3 and 1 <= int(text) <= 100):
        raise document.error(key, f"{key} cannot be '{one_line(text, 60)}'", "It is a percentage, from 1 to 100.")
    return int(text)


def _commands(document: Document, key: str) -> tuple[str, ...]:
    value = document.entries[key].value if key in document.entries else ""
    commands = [value] if isinstance(value, str) else as_list(value)
    if isinstance(value, dict) or not all(isinstance(command, str) for command in commands):
        raise document.error(key, f"{key} must be a command or a list of them", "Put each command in quotes.")
    return tuple(command.strip() for command in commands if command.strip())


def _warnings(document: Document) -> Iterator[str]:
    known = {plain_key(key) for key in _KEYS}
    yield from _misplaced_restrictions(document)
    for entry in document.replaced:
        if plain_key(entry.key) in known:
            yield f"{document.path}:{entry.line}: {entry.key} is not applied, since it is set again below"
    for key, entry in document.entries.items():
        where = f"{document.path}:{entry.line}"
        if key in _NOT_APPLIED:
            yield f"{where}: {entry.key} is not applied"
        elif key in _MARS_KEYS:
            yield f"{where}: {entry.key} is not applied without `dialect: mars`"
        elif key == "tools" and entry.value == []:
            yield f"{where}: an empty list of tools sets no limit; use disallowed-tools or sandbox: read-only"
        elif key == "mode" and entry.value in _ROLES:
            continue
        elif key not in known and (close := nearest(entry.key, _KEYS, 0.75)):
            yield f"{where}: unknown key '{entry.key}' is not applied; did you mean {close[0]}?"


def _misplaced_restrictions(document: Document) -> Iterator[str]:
    """A warning for each restriction that was typed into another key's value, or into the instructions."""
    first_lines = "\n".join(document.body.split("\n", 12)[:12])
    if not document.entries and (found := re.search(_RESTRICTION, first_lines)):
        yield f"{document.path}: {found[1]} is not applied: put it between two lines of --- at the top of the file"
    for entry in document.entries.values():
        rest = entry.value.partition("\n")[2] if isinstance(entry.value, str) else ""
        if rest and (found := re.search(_RESTRICTION, rest)):
            yield (
                f"{document.path}:{entry.line}: {found[1]} is not applied, since it reads as part of {entry.key}: "
                f"start its line with '{found[1]}:'"
            )
