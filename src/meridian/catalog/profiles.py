"""Profiles: an agent's instructions and the settings that it runs with."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

from meridian import schema
from meridian.catalog import discovery, tools
from meridian.catalog.discovery import Found, Listing, Source
from meridian.catalog.frontmatter import Document, plain_key
from meridian.config import spawn_options, trust
from meridian.config.choices import Approval, Effort, Sandbox
from meridian.errors import UsageError, suggest
from meridian.schema import Field
from meridian.shapes import Json, as_list
from meridian.store.project import Project
from meridian.text import nearest, one_line

Choice = TypeVar("Choice", bound=str)

_OPTIONS = spawn_options.fields(lambda scope: scope.profile)
_KEYS = (
    *("name", "description", "tools", "allowed-tools", "disallowed-tools", "mcp-tools", "permissionMode"),
    *(field.name.replace("_", "-") for field in _OPTIONS),
    *(negation.replace("_", "-") for field in _OPTIONS if (negation := spawn_options.negation(field))),
)
# Other programs' keys that limit or equip an agent.
_NOT_APPLIED = ("maxturns", "maxsteps", "steps", "hooks", "mcpservers", "isolation", "permission", "permissions")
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

    def options(self) -> Json:
        """Every spawn option that it sets."""
        own = {field.name: getattr(self, field.name) for field in _OPTIONS if field.name in self._fields}
        return {name: value for name, value in own.items() if value} | dict(self.more_options)


def load(project: Project, name: str) -> Profile:
    """Load a profile in order to run it. A project's profile needs trust if it raises permissions or runs commands."""
    profile = read(project, name)
    for key, value in guarded(project, profile).items():
        trust.require(project, key, value)
    return profile


def read(project: Project, name: str) -> Profile:
    """Load a profile only to show it, which needs no trust."""
    return _build(discovery.find(project, "agents", name))


def listing(project: Project) -> Listing[Profile]:
    return discovery.listing(project, "agents", _build)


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


def _build(found: Found) -> Profile:
    document = found.document
    allowed, denied = tools.limits(document)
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
        tools=allowed,
        disallowed_tools=denied,
        mcp_tools=tools.names(document, "mcp-tools"),
        sandbox=_choice(document, "sandbox", get_args(Sandbox)) or mode_sandbox,
        effort=_choice(document, "effort", get_args(Effort)),
        approval=_choice(document, "approval", get_args(Approval)) or mode_approval,
        autocompact=_percentage(document, "autocompact"),
        checks=_commands(document, "checks"),
        warnings=tuple(_warnings(document)),
        more_options=_more_options(document),
    )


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
        elif key == "tools" and entry.value == []:
            yield f"{where}: an empty list of tools sets no limit; use disallowed-tools or sandbox: read-only"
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
