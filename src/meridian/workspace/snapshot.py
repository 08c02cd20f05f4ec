"""What a checkout holds right now, as a git tree. The user's index is only ever copied.

`git add` is avoided: it looks into nested repositories with their own configuration, which can name commands to run.
"""

import os
import stat
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian.shapes import as_list
from meridian.store import files
from meridian.workspace import git
from meridian.workspace.git import GitError, Repository

COPIED = "meridian-copied.json"
"""In a worktree's git folder: the paths that were copied in, which no snapshot of it holds."""

_LITTER = "meridian-litter.json"
_CACHES = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".coverage"),
    *(".venv/", "node_modules/", ".eslintcache", ".DS_Store", ".aider.tags.cache.v*/"),
)
UNTRACKED = ("--others", "--exclude-standard", *(f"--exclude={name}" for name in (".meridian/", *_CACHES)))
# Each snapshot would read a stray data set again, and store it in the user's repository.
_LARGEST_STRAY = 50 << 20


def take(checkout: Path, litter: Path | None = None) -> str | None:
    """The tree that the caller sees, without ignored files and what `noting_litter` wrote to `litter`.

    None outside git, and where git refuses to work.
    """
    if repository := git.locate(checkout):
        with suppress(GitError, OSError):
            return tree_of(repository, checkout, litter=litter)
    return None


def tree_of(repository: Repository, folder: Path, *, litter: Path | None = None, without: Collection[str] = ()) -> str:
    with staged(repository, folder, litter=litter, without=without) as index:
        return repository.run("write-tree", env=index)


@contextmanager
def staged(
    repository: Repository, folder: Path, *, litter: Path | None = None, without: Collection[str] = ()
) -> Generator[dict[str, str], None, None]:
    """A scratch index with every change in it."""
    copied = copied_into(repository)
    changed = _pending(repository, folder, _litter_file(repository, litter)) - {*without, *copied}
    gone = {path for path in changed if not _is_storable(repository.top, path)}
    with scratch_index(repository) as index:
        for options, paths in (
            (["--force-remove"], gone | copied),
            (["--add", "--remove", "--replace"], changed - gone),
        ):
            if paths:
                repository.run("update-index", *options, "-z", "--stdin", stdin=git.join(sorted(paths)), env=index)
        yield index


@contextmanager
def scratch_index(repository: Repository, *, empty: bool = False) -> Generator[dict[str, str], None, None]:
    """The variable that makes git use a copy of the checkout's index."""
    path = repository.git_dir / f"meridian-index-{os.urandom(6).hex()}"
    try:
        if not empty:
            with suppress(FileNotFoundError), open(repository.git_dir / "index", "rb") as real:
                path.write_bytes(real.read())
                # Git reads a file again if it is no older than the index, so the copy must not look newer.
                written = os.fstat(real.fileno()).st_mtime_ns
                os.utime(path, ns=(written, written))
        yield {"GIT_INDEX_FILE": str(path)}
    finally:
        with suppress(OSError):
            path.unlink()


@contextmanager
def noting_litter(checkout: Path, litter: Path | None = None) -> Generator[None, None, None]:
    """Keep the files that change during the block out of later snapshots, for as long as nobody edits them.

    A worktree keeps this note itself. A shared checkout needs `litter`, since the note holds for one spawn only.
    """
    repository = git.locate(checkout)
    note = repository and _litter_file(repository, litter)
    before = None
    if repository and note:
        with suppress(GitError):
            before = _pending(repository, checkout, note)
    yield
    if repository and note and before is not None:
        with suppress(GitError):
            if left := _pending(repository, checkout, note) - before:
                files.replace_json(note, files.read_json(note) | {path: stamp(repository.top / path) for path in left})


def noted(repository: Repository) -> set[str]:
    """The litter in one of our worktrees."""
    return set(files.read_json(repository.git_dir / _LITTER))


def count_as_work(repository: Repository, paths: Collection[str]) -> None:
    """Let those of a worktree's litter that git tracks be in its snapshots after all."""
    if paths and (tracked := set(paths) & set(git.split(repository.run("ls-files", "-z")))):
        note = repository.git_dir / _LITTER
        files.replace_json(note, {path: mark for path, mark in files.read_json(note).items() if path not in tracked})


def copied_into(repository: Repository) -> set[str]:
    return set(as_list(files.read_json(repository.git_dir / COPIED).get("paths"))) if repository.ours else set()


def is_state(path: str) -> bool:
    return "/.meridian/" in f"/{path}"


def _litter_file(repository: Repository, named: Path | None) -> Path | None:
    return repository.git_dir / _LITTER if repository.ours else named


def _pending(repository: Repository, folder: Path, litter: Path | None) -> set[str]:
    """The paths that differ from the index."""
    inner = "." if repository.ours else os.path.relpath(folder.resolve(), repository.top)
    listed = git.split(repository.run("ls-files", "-z", "-t", "--modified", *UNTRACKED, "--", inner))
    if inner != ".":
        if repository.attempt("check-ignore", "--quiet", f"./{inner}/", env={"GIT_LITERAL_PATHSPECS": "0"})[0] == 0:
            raise GitError(f"the repository at {repository.top} ignores {folder}", "Run `git init` in the project.")
        # Untracked files count only inside the project: the repository around it may be a whole home folder.
        listed += git.split(repository.run("ls-files", "-z", "-t", "--modified"))
    untracked = [path for entry in listed if entry[0] == "?" for path in _unfold(repository, entry[2:])]
    paths = {entry[2:] for entry in listed if entry[0] != "?"}
    paths.update(path for path in untracked if repository.ours or stamp(repository.top / path)[1] < _LARGEST_STRAY)
    left = files.read_json(litter) if litter else {}
    return {
        path
        for path in paths
        if not is_state(path) and not (path in left and left[path] == stamp(repository.top / path))
    }


def _unfold(repository: Repository, path: str) -> list[str]:
    """Git lists a nested repository as `name/`. Its files count as ordinary ones; another worktree's do not."""
    if not path.endswith("/"):
        return [path]
    if not (repository.top / path / ".git").is_dir():
        return []
    with scratch_index(repository, empty=True) as index:
        inside = repository._replace(top=repository.top / path, ours=True).run("ls-files", "-z", *UNTRACKED, env=index)
    return [each for name in git.split(inside) for each in _unfold(repository, path + name)]


def _is_storable(top: Path, path: str) -> bool:
    """False for what makes git give up: an unreadable file, a pipe, or a path that now leads through a link."""
    file = top / path
    try:
        mode = file.lstat().st_mode
    except OSError:
        return False
    readable = stat.S_ISLNK(mode) or stat.S_ISDIR(mode) or (stat.S_ISREG(mode) and os.access(file, os.R_OK))
    return readable and ("/" not in path or os.path.realpath(file.parent) == str(file.parent))


def stamp(file: Path) -> list[int]:
    try:
        status = file.lstat()
    except OSError:
        return [0, 0]
    return [status.st_mtime_ns, status.st_size]
