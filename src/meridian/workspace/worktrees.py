"""A folder and a branch of its own for each spawn that asks for one."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.store import files, locks
from meridian.store.project import Project
from meridian.text import encode
from meridian.workspace import combine, commits, copies, git, redirect, snapshot, submodules
from meridian.workspace.git import Repository

PREFIX = "meridian/"
SCRATCH = "scratch-"
"""Begins the name of a worktree that is on no branch and holds no work."""
_SETTLED = 10


class Worktree(NamedTuple):
    path: Path
    branch: str
    base: str
    """The commit at which the branch stood when the worktree was made or reopened."""
    cwd: Path
    """The project's folder in it: `path`, unless the project is a subfolder of its repository."""


def create(project: Project, name: str, *, source: Path, base: str | None = None, copy: Sequence[str] = ()) -> Worktree:
    """Start a branch at `base`, or else at what `source` holds now. A name that is taken gets a number added."""
    main = git.require(project.root, "a worktree")
    origin = git.require(source, "a worktree")
    extras = copies.find(origin, folder_in(project, origin), copy)
    start = _commit_named(main, base) if base else as_seen(origin, source, extras)
    with main.lock("worktrees"):
        offered = (name if number == 1 else f"{name}-{number}" for number in count(1))
        free = next(each for each in offered if not _is_taken(project, main, each))
        repository = register(project, main, free, "--no-track", "-b", PREFIX + free, start)
    fill(repository, origin, extras)
    return Worktree(repository.top, PREFIX + free, start, folder_in(project, repository))


def reopen(project: Project, name: str, *, copy: Sequence[str] = ()) -> Worktree:
    """Return to a worktree, by its name or its branch's. If the folder is gone it is made again from the branch."""
    name = name.removeprefix(PREFIX)
    main, path, branch = git.require(project.root, "a worktree"), path_of(project, name), PREFIX + name
    tip = main.resolve(f"refs/heads/{branch}")
    if not tip:
        raise MeridianError(f"the branch {branch} no longer exists", "Start a new spawn with --worktree.")
    if not path.exists():
        with main.lock("worktrees"):
            # Git still lists a folder that was deleted by hand, and would refuse to use its branch again.
            main.attempt("worktree", "remove", "--force", str(path))
            repository = register(project, main, name, branch)
        fill(repository, main, copies.find(main, project.root, copy))
    else:
        _mend_links(repository := _open(path))
    return Worktree(repository.top, branch, tip, folder_in(project, repository))


def commit(worktree: Worktree, spawn_id: str, message: str) -> str:
    """Commit everything, and return the branch's tip. With nothing to commit, the branch stays where it is."""
    repository, ref = _open(worktree.path), f"refs/heads/{worktree.branch}"
    _mend_links(repository)
    last = commits.read(repository, "-1", ref)[0]
    tip = last.id if last.id == worktree.base else _claim(repository, worktree, last.id, spawn_id)
    with snapshot.staged(repository, worktree.path) as index:
        tree = repository.run("write-tree", env=index)
        if tree != (last.tree if tip == last.id else repository.resolve(f"{tip}^{{tree}}")):
            text = encode(message).decode().strip() or f"Work of {spawn_id}"
            tip = commits.write(repository, tree, [tip], f"{text}\n\n{commits.SPAWN}: {spawn_id}\n")
        if tip != last.id:
            repository.run("update-ref", "-m", f"meridian: {spawn_id}", ref, tip, last.id)
        # A rename needs no index.lock, which a harness that was killed may have left behind.
        os.replace(index["GIT_INDEX_FILE"], repository.git_dir / "index")
    if files.read_text(repository.git_dir / "HEAD") != f"ref: {ref}\n":
        repository.run("symbolic-ref", "HEAD", ref)
    return tip


def set_up_note(worktree: Worktree) -> Path:
    """A file that holds the set-up commands that have succeeded in it. It goes when the folder does."""
    return _open(worktree.path).git_dir / "meridian-setup.json"


def reason_to_keep(project: Project, name: str) -> str | None:
    """The work that removing a worktree and its branch would lose, if any."""
    name = name.removeprefix(PREFIX)
    main, path, branch = git.require(project.root, "a worktree"), path_of(project, name), PREFIX + name
    if name.startswith(SCRATCH):
        return f"{path} is in use" if locks.is_held(main.lock_file(name)) else None
    tip = main.resolve(f"refs/heads/{branch}")
    if path.exists() and (unsaved := _unsaved(main, path, tip)):
        return f"{path} {unsaved}"
    # A mission's branch has no folder, and each branch of its tasks holds its commits.
    is_safe = not tip or combine.is_merged_anywhere(main, branch, but="" if path.exists() else f"{PREFIX}*")
    return None if is_safe else f"{branch} has commits that are not merged"


def remove(project: Project, name: str, *, force: bool = False) -> str | None:
    """Delete a worktree and its branch, or say why they are kept. `force` discards the work, as for a race's loser."""
    name = name.removeprefix(PREFIX)
    if not force and (reason := reason_to_keep(project, name)):
        return reason
    main = git.require(project.root, "a worktree")
    _discard(main, path_of(project, name))
    if not name.startswith(SCRATCH) and main.resolve(f"refs/heads/{PREFIX}{name}"):
        with main.lock("worktrees"):
            main.run("branch", "--quiet", "-D", PREFIX + name)
    for lock in (main.merge_lock_file(PREFIX + name), *[main.lock_file(name)] * name.startswith(SCRATCH)):
        lock.unlink(missing_ok=True)
    return None


def names(project: Project) -> list[str]:
    """Of all that have a folder or a branch, and of the scratch ones."""
    if not (main := git.locate(project.root)):
        return files.names(project.state / "worktrees")
    branches = main.attempt("for-each-ref", "--format=%(refname:lstrip=3)", f"refs/heads/{PREFIX}")[1]
    return sorted({*files.names(project.state / "worktrees"), *branches.split(), *scratch_names(project, main)})


def scratch_names(project: Project, main: Repository) -> set[str]:
    """The lock file is made first and deleted last, so it is there whenever the process was killed."""
    found = {name for name in files.names(project.state / "worktrees") if name.startswith(SCRATCH)}
    for lock in main.common.glob(main.lock_file(f"{SCRATCH}*").name):
        # A new one may be about to be taken.
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > _SETTLED:
                found.add(lock.stem.removeprefix("meridian-"))
    return found


def require_prefix(main: Repository) -> None:
    if main.resolve(f"refs/heads/{PREFIX[:-1]}"):
        raise MeridianError(
            f"git cannot have the branches {PREFIX}ID beside one named {PREFIX[:-1]}",
            f"Rename it: `git branch -m {PREFIX[:-1]} try-{PREFIX[:-1]}`.",
        )


def path_of(project: Project, name: str) -> Path:
    if "/" in name or name.startswith((".", "-")) or not name:
        raise MeridianError(f"'{name}' cannot name a worktree", "Use letters, digits, dashes and underscores.")
    return project.state / "worktrees" / name


def folder_in(project: Project, repository: Repository) -> Path:
    """Where the project's own folder is in one of its repository's checkouts."""
    return repository.top / project.root.resolve().relative_to(git.require(project.root, "a worktree").top)


def register(project: Project, main: Repository, name: str, *start: str) -> Repository:
    """Add an empty worktree. The caller holds the lock: git trips over another's half-written record."""
    project.prepare()
    path = path_of(project, name)
    code, _, complaint = main.attempt("worktree", "add", "--quiet", "--no-checkout", *start[:-1], str(path), start[-1])
    if code:
        require_prefix(main)
        raise main.failure("worktree", complaint)
    repository = git.registered(main, path)
    assert repository
    folder_in(project, repository).mkdir(parents=True, exist_ok=True)
    return repository


def fill(repository: Repository, origin: Repository, extras: Sequence[str]) -> None:
    repository.run("read-tree", "--reset", "-u", "HEAD")
    submodules.fill(repository, origin.top)
    if extras:
        files.replace_json(repository.git_dir / snapshot.COPIED, {"paths": copies.make(origin, repository, extras)})
    redirect.link_packages(repository)


def _discard(main: Repository, path: Path) -> None:
    """Delete a worktree's folder and git's record of it. Git's own command would run `status` inside it."""
    import shutil

    repository = git.registered(main, path)
    shutil.rmtree(path, ignore_errors=True)
    if repository:
        with main.lock("worktrees"):
            shutil.rmtree(repository.git_dir, ignore_errors=True)
    elif (
        path.name.startswith(SCRATCH)
        and not (record := main.common / "worktrees" / path.name).joinpath("gitdir").exists()
    ):
        shutil.rmtree(record, ignore_errors=True)


def _open(path: Path) -> Repository:
    if (repository := git.locate(path)) and repository.ours and path.is_dir():
        return repository
    raise MeridianError(
        f"git no longer knows {path} as a worktree", "Move out any files that you need, delete it, and try again."
    )


def _is_taken(project: Project, main: Repository, name: str) -> bool:
    path = path_of(project, name)
    return bool(os.path.lexists(path) or git.registered(main, path) or main.resolve(f"refs/heads/{PREFIX}{name}"))


def _commit_named(main: Repository, revision: str) -> str:
    if found := main.resolve(f"{revision}^{{commit}}"):
        return found
    raise MeridianError(f"there is no commit '{revision}' to start a worktree from", "See `git branch --all`.")


def as_seen(origin: Repository, source: Path, without: Sequence[str] = ()) -> str:
    """HEAD, or a commit on top of it that holds the uncommitted changes."""
    head = origin.attempt("rev-parse", "HEAD", "HEAD^{tree}", "--")
    found = [] if head[0] else head[1].split()
    tree = snapshot.tree_of(origin, source, without=without)
    if found and tree == found[1]:
        return found[0]
    message = f"Uncommitted changes that a spawn started from\n\n{commits.SNAPSHOT}: true\n"
    return commits.write(origin, tree, found[:1], message)


def _claim(repository: Repository, worktree: Worktree, tip: str, spawn_id: str) -> str:
    """Give the commits that the agent made itself our trailer, and take any copied files out of them."""
    others = (f"--exclude={PREFIX}*", "--branches", "--remotes")
    own = commits.read(repository, "--topo-order", "--reverse", tip, "--not", worktree.base, *others)
    copied = snapshot.copied_into(repository)
    renamed: dict[str, str] = {}
    for each in own:
        parents = [renamed.get(parent, parent) for parent in each.parents]
        is_ours = each.trailer(commits.SPAWN) or each.trailer(commits.SNAPSHOT)
        if parents != each.parents or not is_ours:
            message = each.message if is_ours else commits.with_trailer(each.message, commits.SPAWN, spawn_id)
            tree = _without(repository, each.tree, copied) if copied else each.tree
            renamed[each.id] = commits.write(repository, tree, parents, message, each.author)
    return renamed.get(tip, tip)


def _without(repository: Repository, tree: str, paths: set[str]) -> str:
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", tree, env=index)
        repository.run("update-index", "--force-remove", "-z", "--stdin", stdin=git.join(paths), env=index)
        return repository.run("write-tree", env=index)


def _mend_links(repository: Repository) -> None:
    """Make the folder and git's record name each other again, so that the user's own git is safe to run there."""
    link = repository.top / ".git"
    for pointer, text in ((link, f"gitdir: {repository.git_dir}\n"), (repository.git_dir / "gitdir", f"{link}\n")):
        if pointer.is_dir() and not pointer.is_symlink():
            import shutil

            shutil.rmtree(pointer)
        if not pointer.is_file() or pointer.read_bytes() != os.fsencode(text):
            files.replace(pointer, os.fsencode(text))


def _unsaved(main: Repository, path: Path, tip: str | None) -> str | None:
    repository = git.registered(main, path)
    if not repository or not tip:
        return "is not a worktree on a branch of its own"
    if snapshot.tree_of(repository, path) != main.resolve(f"{tip}^{{tree}}"):
        return "has uncommitted changes"
    return "has work in a submodule" if submodules.stranded(repository) else None
