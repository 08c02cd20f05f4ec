"""A folder and a branch of its own for each spawn that asks for one.

While an agent works, the branch holds all that it started from, so that git shows it a clean checkout. When the spawn
has ended, the branch holds the work alone, and the user's uncommitted files are uncommitted there too.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.store import files
from meridian.store.project import Project
from meridian.workspace import capture, copies, git, head, lending, places, recording, snapshot, submodules, versions
from meridian.workspace import work as works
from meridian.workspace.git import BRANCH_PREFIX, Repository
from meridian.workspace.recording import Recorded
from meridian.workspace.work import Work

# In a worktree's git folder while its files are being written. It holds the work that they are to be.
_UNFINISHED = "meridian-unfinished.json"
_GIT_COMMANDS_UNDER_WAY = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE"),
    *("rebase-merge", "rebase-apply", "sequencer", "BISECT_LOG", "BISECT_START", "index.lock", "HEAD.lock"),
)


class Worktree(NamedTuple):
    repository: Repository
    work: Work
    cwd: Path
    """The project's folder in it: its top, unless the project is a subfolder of its repository."""

    @property
    def path(self) -> Path:
        return self.repository.top


def create(
    project: Project,
    owner: str,
    *,
    source: Path,
    base: str | None = None,
    copy: Sequence[str] = (),
    named: Sequence[str] = (),
) -> Worktree:
    """Start from the commit `base`, or else from what `source` holds now.

    Files that match `copy` are copied in, and are never work. Those that match `named` are copied if they are ignored.
    """
    main, origin = git.require(project.root, "a worktree"), git.require(source, "a worktree")
    require_prefix(main)
    private = copies.find(origin, folder_in(project, origin), copy)
    start = versions.named(main, base) if base else versions.of_checkout(origin, source, private)
    with main.lock("worktrees"):
        # Another project in the same repository, or an earlier history of this one, may have had the same id.
        offered = (owner if number == 1 else f"{owner}-{number}" for number in count(1))
        name = next(each for each in offered if not _is_taken(project, main, each))
        work = works.begin(name, owner, start, origin.branch())
        works.save(main, work)
    return _make_folder(project, work, origin, [*copy, *named], None)


def reopen(project: Project, work: Work, *, copy: Sequence[str] = (), former: Path | None = None) -> Worktree:
    """Give an existing worktree the files of `work`. If its folder is gone, make it again, at `former` if possible.

    The caller must have recorded what the folder held.
    """
    main = git.require(project.root, "a worktree")
    if repository := find(project, work.name):
        _write_files(main, repository, work)
        return Worktree(repository, work, folder_in(project, repository))
    works.save(main, work)
    return _make_folder(project, work, main, copy, former)


def find(project: Project, name: str) -> Repository | None:
    """The worktree of that name, if it has a folder. One whose making was interrupted is finished or removed first."""
    main, path = git.require(project.root, "a worktree"), places.path_of(project, name)
    if not path:
        return None
    repository = git.registered(main, path)
    if not files.names(path) and not (repository and _was_filled(repository)):
        delete_folder(main, path)
        return None
    if not repository:
        raise MeridianError(
            f"git no longer knows {path} as a worktree", "Move out any files that you need, delete it, and try again."
        )
    if not _was_filled(repository):
        delete_folder(main, path)
        return None
    if not lending.is_lent(repository):
        _mend_links(repository)
    if unfinished := files.read_text(repository.git_dir / _UNFINISHED):
        _write_files(main, repository, works.from_json(unfinished))
    return repository


def look(project: Project, work: Work, subject: str | None = None) -> Recorded:
    """The latest work of a series as its folder, or else its branch, has it now. No file or ref is changed."""
    main, path = git.require(project.root, "a worktree"), places.path_of(project, work.name)
    repository = git.registered(main, path) if path else None
    if repository and _was_filled(repository) and not (repository.git_dir / _UNFINISHED).exists():
        return recording.from_folder(main, repository, work, subject)
    work = work if work.discarded else recording.from_branch(main, work)
    return Recorded(work, work.result.tree)


def record(project: Project, name: str, subject: str | None = None, *, has_ended: bool = True) -> Recorded:
    """Store the latest work of a series as it is now. `subject` is for a commit of what the agent left uncommitted."""
    main = git.require(project.root, "a worktree")
    with main.lock(f"work-{name}"):
        if repository := find(project, name):
            # Only a supervisor that has died leaves a loan. If its commits cannot be had, the files decide.
            with suppress(git.GitError, OSError):
                lending.take_back(repository)
        if not (series := works.series(main, name)):
            raise MeridianError(f"git no longer has the work of {name}", "`meridian spawn diff` may still show it.")
        if repository and subject is None and head.rebase_under_way(repository):
            raise MeridianError(f"a git rebase is under way in {repository.top}", "Finish or abort it; then try again.")
        recorded = look(project, series[-1], subject)
        work = recorded.work
        if repository and recorded.files != work.result.tree:
            _write_files(main, repository, work, present=recorded.files)
        elif work != series[-1]:
            works.save(main, work)
        if has_ended and repository:
            _free_agents_branches(repository, work)
            set_head(repository, work, work.result.committed)
        elif has_ended and not work.discarded:
            _set_branch(main, work)
    return recorded


def leave_unused(project: Project, owner: str, branch: str | None) -> None:
    """Take the user's uncommitted files off the branch of a spawn that ended while its worktree was being prepared.

    `branch` is that of the spawn that it continues, if any. No file is touched, since git may be stuck on writing one.
    """
    main = git.require(project.root, "a worktree")
    made = (name for folder in places.folders(project) for name in files.names(folder))
    names = [branch.removeprefix(BRANCH_PREFIX)] if branch else [n for n in made if n.partition("-")[0] == owner]
    for name in names:
        with main.lock(f"work-{name}"):
            latest = next(reversed(works.series(main, name)), None)
            if latest and latest.owner == owner and main.resolve(f"refs/heads/{latest.branch}") == latest.result.id:
                _set_branch(main, latest)


def add_target(main: Repository, name: str, branch: str) -> None:
    """Note a branch that a work is about to be merged into, so that `gc` looks for it there."""
    with main.lock(f"work-{name}"):
        latest = works.series(main, name)[-1]
        if branch not in latest.targets:
            works.save(main, latest._replace(targets=[*latest.targets, branch]))


def set_head(repository: Repository, work: Work, commit: str | None) -> None:
    """Put a worktree on its branch, and the branch and the index at `commit`. The files stay as they are."""
    ref = f"refs/heads/{work.branch}"
    # No agent is at work there, so these are what one left behind.
    for name in _GIT_COMMANDS_UNDER_WAY:
        files.remove_tree(repository.git_dir / name)
    lending.forget(repository)
    repository.set_own_ref(ref, commit)
    if repository.branch() != work.branch:
        repository.run("symbolic-ref", "HEAD", ref)
    with snapshot.scratch_index(repository, source=capture.OWN_INDEX) as index:
        repository.run("read-tree", "--reset", repository.tree_of(commit), env=index)
        os.replace(index["GIT_INDEX_FILE"], repository.git_dir / "index")


def require_prefix(main: Repository) -> None:
    name = BRANCH_PREFIX.rstrip("/")
    if main.resolve(f"refs/heads/{name}"):
        raise MeridianError(
            f"git cannot have the branches {BRANCH_PREFIX}ID beside one named {name}",
            f"Rename it: `git branch -m {name} try-{name}`.",
        )


def users_checkout_of(main: Repository, branch: str) -> Path | None:
    """Where the user has checked out one of our branches, if anywhere. It must not be moved under their files."""
    with main.lock("worktrees"):
        path = main.run("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    holder = git.locate(Path(path)) if path and os.path.isdir(path) else None
    return holder.top if holder and not holder.ours else None


def folder_in(project: Project, repository: Repository) -> Path:
    """Where the project's own folder is in one of its repository's checkouts."""
    return repository.top / project.root.resolve().relative_to(git.require(project.root, "a worktree").top)


def add(project: Project, path: Path, commit: str, origin: Repository, copy: Sequence[str]) -> Repository:
    """Make a worktree at a commit, on no branch, with the files of `origin` that `copy` names."""
    main = git.require(project.root, "a worktree")
    extras = copies.find(origin, folder_in(project, origin), copy)
    # Git trips over a record that another git has half written, and over one whose folder was deleted by hand.
    with main.lock("worktrees"):
        _forget_folder(main, path)
        main.run("worktree", "add", "--quiet", "--no-checkout", "--detach", str(path), commit)
    repository = git.registered(main, path)
    assert repository
    folder_in(project, repository).mkdir(parents=True, exist_ok=True)
    # git-crypt looks for its key in each worktree's own git folder.
    if (main.git_dir / "git-crypt").is_dir():
        (repository.git_dir / "git-crypt").symlink_to(os.path.relpath(main.git_dir / "git-crypt", repository.git_dir))
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", "--reset", "-u", commit, env=index)
        submodules.fill(repository, origin.top, index)
        if made := copies.make(origin, repository, extras):
            snapshot.note_copies(repository, made)
        # Last, since having an index is what makes a worktree whole.
        shutil.copy2(index["GIT_INDEX_FILE"], repository.git_dir / f"{capture.OWN_INDEX}.new")
        os.replace(index["GIT_INDEX_FILE"], repository.git_dir / "index")
        os.replace(repository.git_dir / f"{capture.OWN_INDEX}.new", repository.git_dir / capture.OWN_INDEX)
    return repository


def delete_folder(main: Repository, path: Path) -> None:
    """Delete a worktree's folder and git's record of it. Git's own command would run `status` inside it."""
    # Renamed first, so that a folder that is half deleted is never read as work.
    trash = path.with_name(f".{path.name}.deleted")
    files.remove_tree(trash)
    if os.path.lexists(path):
        path.rename(trash)
    with main.lock("worktrees"):
        _forget_folder(main, path)
    files.remove_tree(trash)


def _make_folder(
    project: Project, work: Work, origin: Repository, copy: Sequence[str], former: Path | None
) -> Worktree:
    main = git.require(project.root, "a worktree")
    require_prefix(main)
    # Use the former folder if possible, since a harness finds a session by its folder.
    can_return = former and former.name == work.name and former.parent in places.folders(project)[1:]
    path = former if former and can_return else places.new_path(project, work.name)
    if holder := users_checkout_of(main, work.branch):
        raise MeridianError(f"{work.branch} is checked out in {holder}", "Switch to another branch there first.")
    repository = add(project, path, work.result.id, origin, copy)
    repository.set_own_ref(f"refs/heads/{work.branch}", work.result.id)
    repository.run("symbolic-ref", "HEAD", f"refs/heads/{work.branch}")
    return Worktree(repository, work, folder_in(project, repository))


def _write_files(main: Repository, repository: Repository, work: Work, present: str | None = None) -> None:
    """Store a work, and give the worktree its files. If this is interrupted, `find` does it again.

    `present` is the tree that the worktree has, if that is not the stored result.
    """
    note = repository.git_dir / _UNFINISHED
    present = present or next((each.result.tree for each in reversed(works.series(main, work.name))), None)
    with snapshot.scratch_index(repository, source=capture.OWN_INDEX) as index:
        if not note.exists():
            repository.run("read-tree", "--reset", present or work.result.tree, env=index)
            repository.attempt("update-index", "-q", "--refresh", env=index)
            shutil.copy2(index["GIT_INDEX_FILE"], repository.git_dir / f"{capture.OWN_INDEX}.new")
            os.replace(repository.git_dir / f"{capture.OWN_INDEX}.new", repository.git_dir / capture.OWN_INDEX)
            files.replace(note, works.to_json(work))
        else:
            present = None
        works.save(main, work)
        if present != work.result.tree:
            is_untouched = not submodules.stranded(repository)
            repository.run("read-tree", "--reset", "-u", work.result.tree, env=index)
            if is_untouched:
                submodules.fill(repository, main.top, index)
            os.replace(index["GIT_INDEX_FILE"], repository.git_dir / capture.OWN_INDEX)
    set_head(repository, work, work.result.id)
    note.unlink()


def _set_branch(main: Repository, work: Work) -> None:
    """Put a work's branch at its result, and touch no folder."""
    ref = f"refs/heads/{work.branch}"
    if main.resolve(ref) != work.result.committed and not users_checkout_of(main, work.branch):
        main.set_own_ref(ref, work.result.committed)


def _free_agents_branches(repository: Repository, work: Work) -> None:
    """Take the user's uncommitted files out of the branches that the agent began on top of them."""
    if work.before.is_clean or not repository.resolve("HEAD"):
        return
    listing = ("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", "refs/heads/")
    holding = repository.run(*listing, "--contains", work.before.id, "--merged", "HEAD").split("\n")
    for line in {*holding, *repository.run(*listing, "--points-at", "HEAD").split("\n")} - {""}:
        ref, tip, checked_out = line.split(" ", 2)
        if ref.startswith(f"refs/heads/{BRANCH_PREFIX}") or checked_out not in ("", str(repository.top)):
            continue
        positions = repository.run("log", "--walk-reflogs", "--format=%H", ref, "--").split()
        if positions and versions.snapshots_in(repository, positions[-1]):
            repository.set_own_ref(ref, work.before.committed if tip == work.before.id else work.result.committed)


def _was_filled(repository: Repository) -> bool:
    return any((repository.git_dir / name).exists() for name in ("index", capture.OWN_INDEX))


def _is_taken(project: Project, main: Repository, name: str) -> bool:
    has_refs = main.resolve(f"refs/heads/{BRANCH_PREFIX}{name}") or works.series(main, name)
    return bool(has_refs or places.path_of(project, name))


def _forget_folder(main: Repository, path: Path) -> None:
    """Delete git's record of a folder that is gone. The caller holds the lock."""
    if repository := git.registered(main, path):
        files.remove_tree(repository.git_dir)
    elif not (record := main.common / "worktrees" / path.name).joinpath("gitdir").exists():
        files.remove_tree(record)


def _mend_links(repository: Repository) -> None:
    """Make the folder and git's record name each other again, so that the user's own git is safe to run there."""
    link = repository.top / ".git"
    for pointer, text in ((link, f"gitdir: {repository.git_dir}\n"), (repository.git_dir / "gitdir", f"{link}\n")):
        if pointer.is_dir() and not pointer.is_symlink():
            files.remove_tree(pointer)
        if not pointer.is_file() or pointer.read_bytes() != os.fsencode(text):
            files.replace(pointer, os.fsencode(text))
