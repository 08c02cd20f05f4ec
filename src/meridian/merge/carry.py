"""Move a checkout to a new commit, and carry its staged and unstaged changes along as they are.

Git rewrites a file by deleting it first, so an interruption would lose the user's edits to it. Here each new file is
written aside and renamed into place: whenever the process dies, every file is whole, either old or new.
"""

import errno
import os
import shutil
import signal
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.store import files
from meridian.text import one_line
from meridian.workspace import changes, combine, commits, git, letter_case, snapshot
from meridian.workspace.changes import Entry
from meridian.workspace.git import GitError, Repository

SAVED = "refs/meridian/uncommitted"
"""The ref whose history holds the user's uncommitted files from before each merge that changed one of them."""

_OUR_LOCK = b"meridian is merging\n"
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_LOCK_WAIT_SECONDS = 2


class Move(NamedTuple):
    """A planned change of a checkout. `staged` and `files` are each a pair of trees: before and after."""

    staged: tuple[str, str]
    files: tuple[str, str]
    in_the_way: list[str]
    """Files whose uncommitted content the move would destroy. If there are any, the move must not be made."""
    uncommitted: list[str]
    """The files that it changes and that have uncommitted content."""


def plan(repository: Repository, committed: tuple[str, str], seen: tuple[str, str]) -> Move:
    """Work out a move. `committed` is the tree of HEAD, now and afterwards; `seen` is the same for the files."""
    with snapshot.scratch_index(repository) as index:
        staged = repository.run("write-tree", env=index)
    next_staged = combine.trees(repository, committed[0], staged, committed[1])
    entries = changes.entries(repository, *seen, renames=False)
    blocked = set(next_staged.conflicts) or _overwritten(repository, entries)
    dirty = changes.paths(repository, committed[0], seen[0]).intersection(entry.new for entry in entries)
    return Move((staged, next_staged.tree), seen, sorted(blocked), sorted(dirty))


def make(repository: Repository, folder: Path, move: Move, move_head: Callable[[], None]) -> None:
    """Make the move, then call `move_head`. If that fails, the move is taken back."""
    entries = _on_disk(repository, changes.entries(repository, *move.files, renames=False))
    if move.uncommitted:
        _save(repository, move)
    with _staging_folder(repository) as staging:
        _write_aside(repository, move.files[1], entries, staging)
        _require_unchanged(repository, folder, move)
        with _uninterrupted():
            staged = False
            try:
                _put_in_place(repository.top, staging / "new", entries, removing="D")
                _change_index(repository, *move.staged)
                staged = True
                move_head()
            except (MeridianError, OSError):
                _put_in_place(repository.top, staging / "old", entries, removing="A")
                if staged:
                    _change_index(repository, *reversed(move.staged))
                raise
    repository.attempt("update-index", "-q", "--refresh")


def _overwritten(repository: Repository, entries: Sequence[Entry]) -> set[str]:
    """Ignored files that stand where new ones would go. Git itself would overwrite them without a word."""
    leaving = {entry.old for entry in entries if entry.status == "D"}
    found: set[str] = set()
    for entry in entries:
        place = repository.top / entry.new
        if entry.status != "A" or _is_already_there(repository, entry):
            continue
        above = [PurePath(entry.new), *PurePath(entry.new).parents[:-1]]
        found.update(str(each) for each in above if _is_file_or_link(repository.top / each))
        inside = place.rglob("*") if place.is_dir() else ()
        found.update(str(file.relative_to(repository.top)) for file in inside if _is_file_or_link(file))
    if found and letter_case.is_ignored(repository):
        # After a rename by case alone, the file that seems to be in the way is the one that leaves.
        folded = {path.casefold() for path in leaving}
        found = {path for path in found if path.casefold() not in folded}
    return {path for path in found if leaving.isdisjoint([path, *map(str, PurePath(path).parents)])}


def _is_already_there(repository: Repository, entry: Entry) -> bool:
    """Whether a new file exists with the very same content, as after a merge that was killed."""
    place = repository.top / entry.new
    return (
        place.is_file() and not place.is_symlink() and repository.run("hash-object", "--", entry.new) == entry.content
    )


def _is_file_or_link(path: Path) -> bool:
    return path.is_symlink() or (os.path.lexists(path) and not path.is_dir())


def _on_disk(repository: Repository, entries: list[Entry]) -> list[Entry]:
    """Leave out the files that a sparse checkout does not have."""
    absent = {entry.new for entry in entries if entry.status != "A" and not os.path.lexists(repository.top / entry.new)}
    return [entry for entry in entries if entry.new not in absent]


def _save(repository: Repository, move: Move) -> None:
    tip = repository.resolve(SAVED)
    for tree, what in ((move.staged[0], "Staged"), (move.files[0], "Uncommitted")):
        tip = commits.write(repository, tree, [tip] if tip else [], f"{what} files before a merge")
    repository.set_own_ref(SAVED, tip)


@contextmanager
def _staging_folder(repository: Repository) -> Generator[Path, None, None]:
    """An empty folder from which files can be renamed into the checkout."""
    is_same_disk = repository.git_dir.stat().st_dev == repository.top.stat().st_dev
    staging = repository.git_dir / "meridian-move" if is_same_disk else repository.top / ".meridian-move"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        files.replace(staging / ".gitignore", "*\n")
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write_aside(repository: Repository, tree: str, entries: Sequence[Entry], staging: Path) -> None:
    """Write the new files to `new/`, through git's filters, and copy the present ones to `old/`."""
    wanted = [entry.new for entry in entries if entry.status != "D"]
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", "--no-sparse-checkout", tree, env=index)
        repository.run("checkout-index", f"--prefix={staging}/new/", "-z", "--stdin", stdin=git.join(wanted), env=index)
    for entry in entries:
        new, present, old = (top / entry.new for top in (staging / "new", repository.top, staging / "old"))
        if new.is_file() and not new.is_symlink():
            with open(new, "rb") as file:
                os.fsync(file.fileno())
        if _is_file_or_link(present) and present.parent.resolve() == present.parent:
            old.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(present, old, follow_symlinks=False)


def _require_unchanged(repository: Repository, folder: Path, move: Move) -> None:
    """Have git confirm that each file to be replaced is still as it was when the move was planned."""
    with snapshot.staged(repository, folder) as index:
        repository.attempt("update-index", "-q", "--refresh", env=index)
        code, _, complaint = repository.attempt("read-tree", "-m", "-u", "--dry-run", *move.files, env=index)
    if code and not complaint:
        raise repository.failure("read-tree", complaint)
    if code:
        raise MeridianError(
            f"a file in {repository.top} is in the way, so nothing was changed: {one_line(complaint, 200)}",
            "If it is marked skip-worktree or assume-unchanged (`git ls-files -v`), unmark it. Then merge again.",
        )


def _put_in_place(top: Path, source: Path, entries: Sequence[Entry], removing: str) -> None:
    """Remove the files whose status is `removing`, then rename into `top` those that `source` has."""
    for entry in entries:
        if entry.status == removing:
            _remove(top, top / entry.new)
    for entry in entries:
        staged, place = source / entry.new, top / entry.new
        if _is_file_or_link(staged) and staged.parent.resolve() == staged.parent:
            place.parent.mkdir(parents=True, exist_ok=True)
            if place.is_dir() and not place.is_symlink():
                _remove_empty_folders(place)
            _rename(staged, place)
        elif staged.is_dir() and entry.status != removing:
            if _is_file_or_link(place):
                place.unlink()
            place.mkdir(parents=True, exist_ok=True)  # A submodule.


def _rename(staged: Path, place: Path) -> None:
    try:
        os.replace(staged, place)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A folder of the checkout is mounted from elsewhere.
        beside = place.with_name(f".{place.name}.{os.urandom(4).hex()}.tmp")
        shutil.copy2(staged, beside, follow_symlinks=False)
        os.replace(beside, place)


def _remove(top: Path, place: Path) -> None:
    """Remove a file, and the folders that this leaves empty."""
    if place.parent.resolve() != place.parent:
        return
    if _is_file_or_link(place):
        place.unlink()
    with suppress(OSError):
        for folder in (place, *place.parents):
            if folder not in (top, Path.cwd()) and folder.is_relative_to(top) and folder.exists():
                folder.rmdir()


def _remove_empty_folders(folder: Path) -> None:
    for inner, _, _ in os.walk(folder, topdown=False):
        os.rmdir(inner)


def _change_index(repository: Repository, old: str, new: str) -> None:
    with _index_lock(repository), snapshot.scratch_index(repository) as index:
        repository.run("read-tree", "-m", "-i", old, new, env=index)
        os.replace(index["GIT_INDEX_FILE"], repository.git_dir / "index")


@contextmanager
def _index_lock(repository: Repository) -> Generator[None, None, None]:
    """Take git's lock on the index ourselves, so that the next merge can tell one that a killed merge left."""
    lock, deadline = repository.git_dir / "index.lock", time.monotonic() + _LOCK_WAIT_SECONDS
    with suppress(FileNotFoundError):
        if lock.read_bytes() == _OUR_LOCK:
            lock.unlink()
    while True:
        try:
            descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                next_step = "If no git command is running there, delete that file. Then merge again."
                raise GitError(f"another git holds {lock}, so nothing was changed", next_step) from None
            time.sleep(0.05)
    try:
        os.write(descriptor, _OUR_LOCK)
        yield
    finally:
        os.close(descriptor)
        lock.unlink(missing_ok=True)


@contextmanager
def _uninterrupted() -> Generator[None, None, None]:
    """Put off Ctrl-C and the like until the block ends."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
