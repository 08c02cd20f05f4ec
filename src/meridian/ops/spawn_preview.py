"""What merging a spawn would bring."""

from typing import Annotated

from meridian.errors import MeridianError
from meridian.ops import _changes, _merges, _previews, spawn_merge
from meridian.ops._operation import operation
from meridian.ops._previews import OnlyFile, Preview
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn import gates
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.workspace import file_diffs, git, lookup, submodules, worktrees
from meridian.workspace.file_diffs import FileDiff
from meridian.workspace.recording import Recorded


@operation("spawn preview", listed=False)
def preview(
    project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)], only_file: OnlyFile = None
) -> Preview:
    """Give a spawn's change file by file, with all that a merge of it would run into or warn of."""
    spawn = reconcile.find(project, spawn_id)
    if spawn.branch and git.locate(project.root):
        found = lookup.of_spawn(project, spawn) if spawn.done else lookup.of_running_spawn(project, spawn)
        if found.series:
            return _of_worktree(project, spawn, found, only_file)
    return _as_recorded(project, spawn, only_file)


def _of_worktree(project: Project, spawn: Spawn, found: lookup.Found, only_file: int | None) -> Preview:
    *earlier, stored = found.series
    latest = worktrees.look(project, stored) if found.is_latest else Recorded(stored, stored.result.tree)
    latest = latest._replace(work=latest.work._replace(discarded=found.discarded))
    shown = _previews.of_work(project, earlier, latest, only_file)
    if not spawn.done or found.discarded:
        return shown
    folder = worktrees.find(project, stored.name) if found.is_latest else None
    left = {*latest.left_out, *(submodules.stranded(folder) if folder else ())}
    # `show` names the others.
    if since := sorted(left.difference(Folder.of(project, spawn.id).facts().not_on_branch)):
        shown["warnings"].append(_merges.unmerged_files_warning(spawn, since))
    if shown["state"] == "open":
        spawn_merge.proof_of(project, spawn, latest.work, shown["warnings"])
        shown["warnings"] += spawn_merge.never_judged_warnings(project, spawn)
        try:
            shown["checks"] = list(gates.of_spawn(project, spawn).commands)
        except MeridianError as error:
            shown["warnings"].append(error.cause)
    return shown


def _as_recorded(project: Project, spawn: Spawn, only_file: int | None) -> Preview:
    """A change that no branch holds. It comes from git while git has it, since the stored diff may be cut short."""
    if spawn.status == "queued":
        return _previews.of_files("unknown", [], only_file)
    facts, main = Folder.of(project, spawn.id).facts(), git.locate(project.root)
    if main and facts.base and facts.head and not spawn.branch:
        before, after = (main.resolve(f"{each}^{{tree}}") for each in (facts.base, facts.head))
        if before and after:
            return _previews.of_trees(project, before, after, only_file)
    change = _changes.of(project, spawn, own=False)
    files = file_diffs.of_text(change["diff"])
    # `changed_files` are relative to the project, which may be a folder inside the repository.
    prefix = project.root.resolve().relative_to(main.top) if main else ""
    in_diff = {path for file in files for path in (file.old_path, file.path)}
    cut_off = [path for path in change["changed_files"] if not in_diff & {path, f"{prefix}/{path}"}]
    files += (FileDiff(path, path, "M", None, None, None) for path in cut_off)
    return _previews.of_files("recorded" if change["known"] else "unknown", files, only_file)
