"""Declare an operation, and find one by its name.

The command `meridian work start` lives in `ops/work_start.py` if there is such a file, and else in `ops/work.py`.
So adding an operation touches one file, and a command imports only its own.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from meridian import schema, secrets
from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import Project

F = TypeVar("F", bound=Callable[..., Any])


class Operation(NamedTuple):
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
        """Run it on named values from any surface. They are checked first, and secrets in the result are masked."""
        values = schema.check_all(self.fields, arguments)
        for name, annotation in self.function.__annotations__.items():
            if name not in ("project", "return") and schema.is_record(annotation):
                values[name] = annotation(**{key: values.pop(key) for key in annotation._fields if key in values})
        return secrets.mask_json(self.function(project, **values))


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

    It returns JSON, which `text` renders (without `text` it prints as one line of JSON, and None prints nothing).
    `tool` is its name as an MCP tool, if it is one. `relayed` lets an agent in a sandbox have its supervisor run it
    (see `spawn.relay`), so the function must be safe on untrusted arguments. `exact` text keeps its control
    characters when it is piped, as a patch must. One that serves only our own programs is not `listed` in help.
    """

    def declare(function: F) -> F:
        _declared[name] = Operation(name, function, text, tool, exit_code, relayed, exact, listed)
        return function

    return declare


def find(name: str, packages: Sequence[str] = ("meridian.ops",)) -> Operation | None:
    words = name.replace("-", "_").split()
    for package in packages:
        present = _modules(package)
        for length in range(len(words), 0, -1):
            if name not in _declared and (module := "_".join(words[:length])) in present:
                import_module(f"{package}.{module}")
    return _declared.get(name)


def everything(packages: Sequence[str] = ("meridian.ops",), group: str = "") -> list[Operation]:
    """All operations, or those whose names go on from the words of `group`."""
    for package in packages:
        for module in _modules(package):
            if not group or module.partition("_")[0] == group.split()[0]:
                import_module(f"{package}.{module}")
    found = [each for each in _declared.values() if each.function.__module__.rpartition(".")[0] in packages]
    return sorted((each for each in found if each.name.startswith(group and f"{group} ")), key=lambda each: each.name)


def _modules(package: str) -> list[str]:
    folder = Path(next(iter(import_module(package).__path__)))
    return [name[:-3] for name in files.names(folder) if name.endswith(".py") and not name.startswith("_")]
