"""Narrow a constrained model's choices to those that make sense now.

Left to itself, a weak model invents paths, reads one file for ever, or declares an untouched task done. Under a schema
it cannot say what is not on the menu.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from meridian.llm.types import ToolSpec
from meridian.shapes import Json, as_text
from meridian.worker.protocols.dialects import FINISH
from meridian.worker.task import Task, is_test_file
from meridian.worker.tools.diagnostics import NOW_HAS
from meridian.worker.transcript import Action

_MOST_PATHS = 200
_MOST_SEARCHED = 20_000
_TRIES_WITHOUT_A_CHANGE = 2
_SUFFIXES = {
    "c", "cc", "cfg", "conf", "cpp", "cs", "css", "csv", "dart", "ex", "go", "h", "hpp", "html", "ini", "java", "js",
    "json", "jsx", "kt", "lua", "md", "mjs", "php", "pl", "py", "pyi", "r", "rb", "rs", "rst", "scala", "scss", "sh",
    "sql", "svg", "swift", "tex", "tf", "toml", "ts", "tsx", "txt", "vue", "xml", "yaml", "yml", "zig",
}  # fmt: skip


def known_files(task: Task, project: Iterable[str]) -> list[str]:
    """All of a small project's files; of a large one, the first few and those that the task names."""
    names = list(islice(project, _MOST_SEARCHED))
    endings = tuple(f"/{name}" for name in task.files)
    return names[:_MOST_PATHS] + [name for name in names[_MOST_PATHS:] if f"/{name}".endswith(endings)]


def narrow(
    actions: Sequence[ToolSpec], task: Task, done: Sequence[Action], files: Sequence[str], *, is_tiny: bool
) -> list[ToolSpec]:
    """`done` is this piece of work so far. A tiny model keeps to the files named, whatever else it has read."""
    last_change = max((index for index, action in enumerate(done) if action.changed), default=-1)
    since = done[last_change + 1 :]
    can_write = any(action.name == "write_file" for action in actions)
    is_broken = last_change >= 0 and NOW_HAS in (done[last_change].result or "")
    owes_a_change = can_write and task.kind != "other" and (last_change < 0 or is_broken)

    def narrowed(action: ToolSpec) -> ToolSpec | None:
        tried = [each for each in since if each.call.name == action.name]
        if action.name == "read_file":
            read = {as_text(each.arguments.get("path")) for each in tried} | {each.changed for each in done[-1:]}
            return _with_paths(action, [name for name in files if name not in read]) if _is_all(files) else action
        if len(tried) >= _TRIES_WITHOUT_A_CHANGE:
            return None
        if action.name == "write_file":
            if task.only_asks:
                return None
            settled = "" if last_change < 0 or is_broken or _met_failure(since) else done[last_change].changed
            meant = targets(task, done, files)
            if is_tiny and meant:
                meant = [name for name in meant if name in named_paths(task, files)] or meant
            return action if meant is None else _with_paths(action, [name for name in meant if name != settled])
        return action

    menu = [found for action in actions if action is not FINISH and (found := narrowed(action))]
    if owes_a_change and any(action.name == "write_file" for action in menu):
        return menu
    return [*menu, FINISH if task.kind == "other" else _with(FINISH, report={"type": "string", "maxLength": 300})]


def targets(task: Task, done: Sequence[Action], files: Sequence[str]) -> list[str] | None:
    """The files that the task could mean to have written, or None if that could be any."""
    read = [as_text(each.arguments.get("path")) for each in done if each.call.name == "read_file" and not each.failed]
    named = named_paths(task, files)
    if task.kind == "test_gen":
        return [name for name in named if is_test_file(name)] or None
    if task.kind in ("feature", "other"):
        return list(dict.fromkeys(named + read)) if named or task.kind == "other" else None
    candidates = [name for name in dict.fromkeys(named + read) if name in files or task.kind == "refactor"]
    every = list(files) if _is_all(files) else []
    if task.kind == "bug_fix":
        # Asked to make a test pass, a weak model rewrites the test.
        for group in (candidates, every):
            if code := [name for name in group if not is_test_file(name)]:
                return code
        if not every:
            return None
    return candidates or every or None


def named_paths(task: Task, files: Sequence[str]) -> list[str]:
    """People name a file without its folder. A name such as `os.path` is none, unless it is there."""
    by_name = (
        [path for path in files if path.endswith(f"/{name}")] if name not in files else [] for name in task.files
    )
    named = (path for name, found in zip(task.files, by_name, strict=True) for path in found or [name])
    return [path for path in named if path in files or "/" in path or path.rpartition(".")[2].lower() in _SUFFIXES]


def _met_failure(actions: Sequence[Action]) -> bool:
    return any(action.failed and action.call.name == "run_command" for action in actions)


def _is_all(files: Sequence[str]) -> bool:
    return len(files) < _MOST_PATHS


def _with_paths(action: ToolSpec, paths: Sequence[str]) -> ToolSpec | None:
    return _with(action, path={"enum": list(paths)}) if paths else None


def _with(action: ToolSpec, **properties: Json) -> ToolSpec:
    return action._replace(parameters=action.parameters | {"properties": action.parameters["properties"] | properties})
