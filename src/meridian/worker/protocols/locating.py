"""Find the files that a task means when it names code and no file. A small model searches badly."""

import re
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.search.code import lookup
from meridian.worker.task import Task
from meridian.worker.tools.base import ToolContext
from meridian.workspace import testfiles

_KINDS = r"(?:function|method|class)"
# A word counts as code by its spelling, or by what stands next to it: many a plain word is also some function's name.
_CODE_NAME = re.compile(
    rf"`(\w+)|(\w+)(?:\(| {_KINDS}\b)|(?<![\w./])(\w+_\w+|\w*[a-z][A-Z]\w*)\b(?!\.\w)|{_KINDS} (?=(\w+))"
)
_RENAMED = re.compile(rf"(?:please )?rename (?:the )?(?:{_KINDS} )?`?(\w+)(?![\w/]|\.\w)", re.I)
_MOST_NAMES = 8
_MOST_FILES = 8


def located(task: Task, context: ToolContext) -> Task:
    """The task with the file that defines the first name in it. For a renaming, the files that use the name follow."""
    renamed = _RENAMED.match(task.text)
    if task.kind in ("other", "test_gen") or (task.files and not renamed):
        return task
    names = [renamed[1]] if renamed else dict.fromkeys("".join(groups) for groups in _CODE_NAME.findall(task.text))
    with suppress(MeridianError, OSError):
        for name in list(names)[:_MOST_NAMES]:
            if path := _only_definition(context, name):
                if not renamed:
                    return task._replace(files=[path])
                files = list(dict.fromkeys([path, *(use.path for use in lookup.callers(context.project, name).items)]))
                return task._replace(files=files, old_name=name) if len(files) <= _MOST_FILES else task
    return task


def _only_definition(context: ToolContext, name: str) -> str | None:
    found = {each.path for each in lookup.symbols(context.project, name).items if each.name == name}
    paths = [path for path in found if not testfiles.is_in_suite(path) and context.may_read(path)]
    return paths[0] if len(paths) == 1 else None
