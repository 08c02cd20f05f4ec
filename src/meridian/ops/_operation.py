"""Declare an operation, and find one by its name.

The command `meridian work start` lives in `ops/work_start.py` if there is such a file, and else in `ops/work.py`.
So adding an operation touches one file, and a command imports only its own.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from meridian import schema, secrets
from meridian.errors import UsageError, suggest
from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line

F = TypeVar("F", bound=Callable[..., Any])


class Operation(NamedTuple):
    """One thing that a user can do. `operation` explains the fields."""

    name: str
    function: Callable[..., Any]
    text: Callable[[Any], str] | None
    tool: str
    exit_code: Callable[[Any], int] | None
    relayed: bool
    exact: bool
    listed: bool

    @property
    def fields(self) -> Sequence[schema.Field]:
        return schema.fields(self.function)

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").strip().partition("\n")[0]

    def call(self, project: Project, arguments: Json) -> Any:
        """Check the arguments, run the function, and mask the secrets in its result. Every surface comes through here.

        The fields of a record, such as `SpawnRequest`, are given side by side with the other arguments.
        """
        values = schema.check_all(self.fields, arguments)
        for name, record in self._records().items():
            values[name] = record(**{key: values.pop(key) for key in record._fields if key in values})
        result: Any = self.function(project, **values)
        if isinstance(result, Iterator):
            return map(secrets.mask_json, cast(Iterator[Any], result))
        return secrets.mask_json(result)

    def call_from_python(self, project: object, arguments: Json) -> Any:
        """Like `call`, for values from Python code, which may be paths, sets or any mapping."""
        if not isinstance(project, Project):
            raise UsageError(
                f"'project' must be a Project, not {one_line(repr(project), 60)}",
                "Get one from meridian.store.project.find_project(PATH).",
            )
        lists = {field.name for field in self.fields if field.kind == "list"}
        for name, value in arguments.items():
            if name in lists and isinstance(value, str):
                shown = one_line(repr(value), 60)
                raise UsageError(f"'{name}' must be a list of strings, not {shown}", f"Write it as [{shown}].")
        return self.call(project, {name: _as_json(value) for name, value in arguments.items()})

    def named_arguments(self, positional: Sequence[object], keywords: Json) -> Json:
        """The arguments of a Python call of the function by name, with each record replaced by its fields."""
        code = self.function.__code__
        if len(positional) > code.co_argcount:
            raise UsageError(f"`{self.name}` was given too many arguments", "Give them by name.")
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        named: Json = dict(zip(parameters, positional, strict=False))
        for name, value in keywords.items():
            if name not in parameters:
                raise UsageError(f"`{self.name}` has no parameter '{name}'", suggest(name, parameters))
            if name in named:
                raise UsageError(f"'{name}' is given twice", "Give it once.")
            named[name] = value
        for name, record in self._records().items():
            given = named.pop(name, record())
            if not isinstance(given, record):
                raise UsageError(
                    f"'{name}' must be a {record.__name__}, not {one_line(repr(given), 60)}",
                    f"Import it from {self.function.__module__}.",
                )
            named |= {field: getattr(given, field) for field in record._fields}
        return named

    def _records(self) -> dict[str, Any]:
        """The type of each parameter that is a record."""
        return {
            name: annotation
            for name, annotation in self.function.__annotations__.items()
            if name not in ("project", "return") and schema.is_record(annotation)
        }


def _as_json(value: object) -> object:
    """A path as text, a mapping as a dictionary, and any other collection as a list."""
    if isinstance(value, os.PathLike):
        return os.fspath(cast(os.PathLike[str], value))
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in cast(Mapping[object, object], value).items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_as_json(item) for item in cast(Iterable[object], value)]
    return value


_declared: dict[str, Operation] = {}


def operation(
    name: str,
    *,
    text: Callable[[Any], str] | None = None,
    tool: str = "",
    exit_code: Callable[[Any], int] | None = None,
    relayed: bool = False,
    exact: bool = False,
    listed: bool = True,
) -> Callable[[F], F]:
    """Make a function a command. Its first parameter is `project`; the others are annotated with `Arg`.

    It returns a TypedDict. Calling it from Python checks the arguments and masks the result, as every surface does.

    text: renders the result. Without it the result prints as one line of JSON, and None prints nothing.
    tool: its name as an MCP tool, if it is one.
    exit_code: gives the command's exit code from the result; else that is 0.
    relayed: an agent in a sandbox may have its supervisor run it (see `spawn.running.relay`), so the function must be
        safe on untrusted arguments.
    exact: its text keeps control characters when it is piped, as a patch must.
    listed: whether help shows it. Some serve only our own programs.
    """

    def declare(function: F) -> F:
        declared = _declared[name] = Operation(name, function, text, tool, exit_code, relayed, exact, listed)

        @wraps(function)
        def checked(*positional: object, **keywords: object) -> Any:
            arguments = declared.named_arguments(positional, keywords)
            return declared.call_from_python(arguments.pop("project", None), arguments)

        return cast(F, checked)

    return declare


def find(name: str, packages: Sequence[str] = ("meridian.ops",)) -> Operation | None:
    """The operation of this name. Only the modules that could hold it are imported."""
    words = name.replace("-", "_").split()
    for package in packages:
        if name in _declared:
            break
        present = _modules(package)
        for length in range(len(words), 0, -1):
            if name not in _declared and (module := "_".join(words[:length])) in present:
                import_module(f"{package}.{module}")
                if " ".join(words[:length]) in _declared:
                    break  # The other words are that operation's arguments, or name one in the same module.
    return _declared.get(name)


def everything(packages: Sequence[str] = ("meridian.ops",), group: str = "") -> list[Operation]:
    """All operations by name, or only those of a group such as `spawn` or `models config`."""
    for package in packages:
        for module in _modules(package):
            if not group or module.partition("_")[0] == group.split()[0]:
                import_module(f"{package}.{module}")
    found = [each for each in _declared.values() if each.function.__module__.rpartition(".")[0] in packages]
    if group:
        found = [each for each in found if each.name.startswith(f"{group} ")]
    return sorted(found, key=lambda each: each.name)


def _modules(package: str) -> list[str]:
    folder = Path(next(iter(import_module(package).__path__)))
    return [name[:-3] for name in files.names(folder) if name.endswith(".py") and not name.startswith("_")]
