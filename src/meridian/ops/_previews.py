"""What a merge would bring, file by file, for a person who is to decide on it."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from meridian.errors import NotFound
from meridian.merge import landing, seen, targets
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import some
from meridian.workspace import file_diffs, flaws, git, pending, snapshot
from meridian.workspace.file_diffs import FileDiff
from meridian.workspace.recording import Recorded
from meridian.workspace.work import Work

OnlyFile = Annotated[int | None, Arg("Give only the file with this `number`, with its patch however long", low=0)]
WorkState = Literal["open", "merged", "empty", "discarded", "recorded", "unknown"]


class PreviewFile(TypedDict):
    number: int
    path: str
    old_path: str
    status: str
    """Git's letter: A, D, M, R or T."""
    added: int | None
    removed: int | None
    patch: str | None
    """Null if it was left out for its size."""


class Preview(TypedDict):
    state: WorkState
    """`recorded` is a change that no branch holds, such as one in a shared checkout."""
    target: str | None
    """The branch that a merge would go to."""
    seen: str | None
    """Given to a merge, a discard or a pull request, this has it refused if what is shown here has changed."""
    files: list[PreviewFile]
    conflicts: list[str]
    checks: list[str]
    """Those that a merge would run."""
    warnings: list[str]


def of_work(project: Project, earlier: Sequence[Work], latest: Recorded, only_file: int | None) -> Preview:
    """The preview of the last work of a series. Work that is merged already is shown as it was."""
    main, here = git.require(project.root, "a diff"), git.require(project.checkout, "a diff")
    work, target, tip = latest.work, targets.current(project), here.resolve("HEAD")
    users_files = None if work.base.is_clean else snapshot.tree_of(here, project.checkout)
    rest = pending.on(main, [*earlier, work], tip, users_files)
    state = _state(work, rest)
    start = work.base if rest.is_empty else rest.base
    preview = of_trees(project, start.tree, work.result.tree, only_file)
    preview["state"], preview["target"], preview["seen"] = state, target, seen.stamp(work, target, tip)
    if state == "open":
        preview["conflicts"] = landing.plan(main, rest, tip, users_files).conflicts
        preview["warnings"] = flaws.warnings(main, work, latest.unreadable)
        if marked := flaws.conflict_markers(main, rest):
            preview["warnings"].append(f"it cannot be merged while it has conflict markers in {some(marked)}")
    return preview


def of_trees(project: Project, before: str, after: str, only_file: int | None) -> Preview:
    main = git.require(project.root, "a diff")
    files = file_diffs.between(main, before, after)
    if only_file is not None and only_file < len(files):
        files[only_file] = file_diffs.whole(main, before, after, files[only_file])
    return of_files("recorded", files, only_file)


def of_files(state: WorkState, files: Sequence[FileDiff], only_file: int | None) -> Preview:
    shown = [_shown(number, file) for number, file in enumerate(files) if only_file in (None, number)]
    if only_file is not None and not shown:
        raise NotFound(f"the change has no file number {only_file}", "Look at the diff again.")
    return {"state": state, "target": None, "seen": None, "files": shown, "conflicts": [], "checks": [], "warnings": []}


def _state(work: Work, rest: Work) -> WorkState:
    if work.is_empty and not work.discarded:
        return "empty"
    if rest.is_empty and not work.is_empty:
        return "merged"
    return "discarded" if work.discarded else "open"


def _shown(number: int, file: FileDiff) -> PreviewFile:
    return {
        "number": number,
        "path": file.path,
        "old_path": file.old_path,
        "status": file.status,
        "added": file.added,
        "removed": file.removed,
        "patch": file.patch,
    }
