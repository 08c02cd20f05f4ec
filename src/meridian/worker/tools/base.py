"""What a tool is, and what it is given."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, NamedTuple, get_origin

from meridian import json_schema, schema
from meridian.config.sections.worker import Settings
from meridian.errors import MeridianError
from meridian.llm.types import ToolSpec
from meridian.process.sandbox import policy
from meridian.shapes import Json
from meridian.store.project import Project
from meridian.worker.channel import Channel
from meridian.worker.options import Options

Effect = Literal["read", "write", "command", "commit"]

# What models that were trained on other agents' tools call our arguments.
_ALIASES = {
    "file_path": "path", "file": "path", "filename": "path", "cmd": "command", "pattern": "query",
    "old_string": "old", "old_str": "old", "old_text": "old", "new_string": "new", "new_str": "new", "new_text": "new",
    "text": "question",
}  # fmt: skip
# Those tools also take a remark for the user, which changes nothing.
_REMARKS = ("description", "explanation", "justification")


@dataclasses.dataclass
class ToolContext:
    """What every tool is given: where it works, with which settings, and the channel to the user."""

    project: Project
    root: Path
    """The checkout or worktree."""
    options: Options
    settings: Settings
    channel: Channel
    release_model: Callable[[], None]
    """Unloads a local model, so that a child spawn can load one: only one is loaded at a time."""
    cleanup: ExitStack
    may_read: Callable[[str], bool] = lambda name: True
    """Whether the rules on `read_file` let the model see a file, by whatever way it is found."""
    result_tokens: int = 0
    """How many tokens a result may have at this step."""
    questions: list[str] = dataclasses.field(default_factory=list[str])
    """What the model has asked in this step. The turn ends with it."""

    @cached_property
    def scratch(self) -> str:
        """The sandbox's /tmp, which lasts from one command to the next."""
        return self.cleanup.enter_context(TemporaryDirectory(prefix="meridian-worker-", ignore_cleanup_errors=True))

    @cached_property
    def confinement(self) -> policy.Paths | None:
        """What the sandbox of a confined spawn hides and protects. The file tools run outside it, and must agree."""
        handed = policy.Policy.handed()
        return policy.resolve(handed, ()) if handed else None

    def is_hidden(self, name: str) -> bool:
        return self.confinement is not None and self.confinement.hides(os.path.realpath(self.root / name))

    def name_of(self, path: Path) -> str:
        """A path as the model writes it: relative to the root if it is inside it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


class Change(NamedTuple):
    """A file's text before and after a tool changed it."""

    path: str
    old: str
    new: str


class Result(NamedTuple):
    """What a call did. The model sees only `text`."""

    text: str
    failed: bool = False
    change: Change | None = None
    created: bool = False
    """Whether the changed file is new."""
    has_problems: bool = False
    """Whether the checks after the change found a fault in the file."""
    unchanged: bool = False
    """Whether the call wrote what the file already held."""
    exit_code: int | None = None
    """Of a command that was run; negative if it was killed."""


class Denied(MeridianError):
    """A call that is not permitted, as against one that went wrong."""


class Tool(NamedTuple):
    """A tool: what the model is told of it, how to run it, and when to offer it."""

    spec: ToolSpec
    effect: Effect
    run: Callable[[ToolContext, Json], Result | str]
    check: Callable[[Json], Json] = dict
    """Returns the arguments as `run` will get them, which is how rules and hooks must see them."""
    cues: str = ""
    """A regular expression: a task that matches it is likely to need this tool."""
    usable: Callable[[ToolContext], object] = lambda context: True
    common: bool = False
    """Whether it comes before the others where there is room for only some."""

    @property
    def name(self) -> str:
        return self.spec.name


def tool(
    effect: Effect,
    cues: str = "",
    usable: Callable[[ToolContext], object] = lambda context: True,
    *,
    common: bool = False,
) -> Callable[[Callable[..., Result | str]], Tool]:
    """A decorator that makes a `Tool` of a function.

    The function's docstring and annotations are sent to the model with every request, so keep them short.
    """

    def declare(function: Callable[..., Result | str]) -> Tool:
        function.__annotations__ = {
            name: hint if get_origin(hint) is Annotated else Annotated[hint, schema.Arg("")]
            for name, hint in function.__annotations__.items()
            if name not in ("context", "return")
        }
        fields = schema.fields(function)
        parameters = {
            "type": "object",
            "properties": {each.name: _property(each) for each in fields},
            "required": [each.name for each in fields if each.default is schema.REQUIRED],
        }
        spec = ToolSpec(function.__name__, function.__doc__ or "", parameters)

        def run(context: ToolContext, arguments: Json) -> Result | str:
            return function(context, **arguments)

        return Tool(spec, effect, run, partial(_check_arguments, fields), cues, usable, common)

    return declare


def signature(spec: ToolSpec) -> str:
    """A tool in short, such as `read_file(path, start_line?)`."""
    required = spec.parameters.get("required", ())
    names = [name if name in required else f"{name}?" for name in spec.parameters.get("properties", ())]
    return f"{spec.name}({', '.join(names)})"


def _property(described: schema.Field) -> Json:
    """An argument's JSON schema, without limits, defaults and empty descriptions, which would cost tokens each time."""
    full = json_schema.of_field(described)
    return {key: full[key] for key in ("type", "items", "enum", "description") if full.get(key)}


def _check_arguments(fields: Sequence[schema.Field], given: Json) -> Json:
    """Validate a call's arguments.

    What is clear enough is forgiven: another agent's name for an argument, a number in quotes, an empty option.
    """
    by_name = {each.name: _with_help(each) for each in fields}
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in by_name and _ALIASES.get(name) in by_name:
            name = _ALIASES[name]
        field = by_name.get(name)
        if field is None and name in _REMARKS:
            continue
        if field and value == "" and field.default is not schema.REQUIRED:
            continue
        if field and field.kind != "str" and isinstance(value, str):
            value = schema.from_text(field, value, f"'{name}'")
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        values[name] = value
    return schema.check_all(list(by_name.values()), values)


def _with_help(field: schema.Field) -> schema.Field:
    """The field with a description, which the error for a missing argument quotes."""
    return field._replace(arg=field.arg._replace(help=field.arg.help or f"the {field.name}"))
