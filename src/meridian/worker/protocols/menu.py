"""Narrow a constrained model's choices to those that make sense now.

Left to itself, a weak model invents paths, reads one file for ever, or declares an untouched task done. Under a schema
it cannot say what is not on the menu.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from meridian.llm.types import ToolSpec
from meridian.shapes import Json, as_text
from meridian.worker.protocols.dialects import FINISH
from meridian.worker.task import Task
from meridian.worker.transcript import Action
from meridian.workspace import testfiles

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
    """The actions that the model may choose from now, each with the paths that it may name.

    `done` holds the calls made for this piece of work so far.
    """
    last_change, since_change = _split_at_last_change(done)
    menu: list[ToolSpec] = []
    for action in actions:
        if action is FINISH:
            continue
        tried = [each for each in since_change if each.call.name == action.name]
        if action.name == "read_file":
            offered = _narrow_reading(action, tried, done, files)
        elif len(tried) >= _TRIES_WITHOUT_A_CHANGE:
            offered = None
        elif action.name == "write_file":
            offered = _narrow_writing(action, task, done, files, is_tiny=is_tiny)
        else:
            offered = action
        if offered:
            menu.append(offered)
    if task.kind == "other":
        return [*menu, FINISH]
    owes_a_change = last_change is None or last_change.has_problems
    if owes_a_change and any(action.name == "write_file" for action in menu):
        return menu
    return [*menu, _with_properties(FINISH, report={"type": "string", "maxLength": 300})]


def _split_at_last_change(done: Sequence[Action]) -> tuple[Action | None, Sequence[Action]]:
    """The last call that changed a file, if any did, and the calls after it."""
    for index in reversed(range(len(done))):
        if done[index].changed:
            return done[index], done[index + 1 :]
    return None, done


def _narrow_reading(
    action: ToolSpec, tried: Sequence[Action], done: Sequence[Action], files: Sequence[str]
) -> ToolSpec | None:
    """`read_file`, without the files that were read since the last change or have just been written."""
    if not _is_whole_project(files):
        return action
    known = {as_text(each.arguments.get("path")) for each in tried}
    if done:
        known.add(done[-1].changed)
    return _with_paths(action, [name for name in files if name not in known])


def _narrow_writing(
    action: ToolSpec, task: Task, done: Sequence[Action], files: Sequence[str], *, is_tiny: bool
) -> ToolSpec | None:
    """`write_file`, for the files that the task could mean. A tiny model keeps to those that it names."""
    if task.is_question_only:
        return None
    paths = targets(task, done, files)
    if paths is None:
        return action
    if is_tiny:
        named = named_paths(task, files)
        paths = [name for name in paths if name in named] or paths
    last_change, since_change = _split_at_last_change(done)
    if last_change and not last_change.has_problems and not _has_failed_command(since_change):
        paths = [name for name in paths if name != last_change.changed]
    return _with_paths(action, paths)


def targets(task: Task, done: Sequence[Action], files: Sequence[str]) -> list[str] | None:
    """The files that the task could mean to have written, or None if that could be any."""
    read = [as_text(each.arguments.get("path")) for each in done if each.call.name == "read_file" and not each.failed]
    named = named_paths(task, files)
    if task.kind == "test_gen":
        return [name for name in named if testfiles.is_in_suite(name)] or None
    if task.kind in ("feature", "other"):
        return list(dict.fromkeys(named + read)) if named or task.kind == "other" else None
    candidates = [name for name in dict.fromkeys(named + read) if name in files or task.kind == "refactor"]
    every = list(files) if _is_whole_project(files) else []
    if task.kind == "bug_fix":
        # Asked to make a test pass, a weak model rewrites the test.
        for group in (candidates, every):
            if code := [name for name in group if not testfiles.is_in_suite(name)]:
                return code
        if not every:
            return None
    return candidates or every or None


def named_paths(task: Task, files: Sequence[str]) -> list[str]:
    """The paths that the task names. A bare name stands for each file of that name, and `os.path` for none."""
    named: list[str] = []
    for name in task.files:
        in_folders = [] if name in files else [path for path in files if path.endswith(f"/{name}")]
        named += in_folders or [name]
    return [path for path in named if path in files or "/" in path or path.rpartition(".")[2].lower() in _SUFFIXES]


def _has_failed_command(actions: Sequence[Action]) -> bool:
    return any(action.failed and action.call.name == "run_command" for action in actions)


def _is_whole_project(files: Sequence[str]) -> bool:
    return len(files) < _MOST_PATHS


def _with_paths(action: ToolSpec, paths: Sequence[str]) -> ToolSpec | None:
    """The action restricted to these paths, or None if there are none."""
    return _with_properties(action, path={"enum": list(paths)}) if paths else None


def _with_properties(action: ToolSpec, **properties: Json) -> ToolSpec:
    return action._replace(parameters=action.parameters | {"properties": action.parameters["properties"] | properties})
