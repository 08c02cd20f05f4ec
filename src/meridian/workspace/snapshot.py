"""What a checkout holds right now, as a git tree. The user's index is only ever copied.

`git add` is avoided: it looks into nested repositories with their own configuration, which can name commands to run.
"""

import os
import stat
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian.shapes import as_list
from meridian.store import files
from meridian.workspace import git, leftovers
from meridian.workspace.git import GitError, Repository

UNTRACKED = ("--others", "--exclude-standard", *(f"--exclude={name}" for name in (".meridian", *leftovers.CACHES)))

# In a worktree's git folder: the paths that were copied in, and the by-products with their stamps.
_COPIED, _BYPRODUCTS = "meridian-copied.json", "meridian-litter.json"
# In the user's checkout, larger untracked files are left out. Each snapshot would read and store them again.
_LARGEST_UNTRACKED = 50 << 20


def take(checkout: Path, byproducts: Path | None = None) -> str | None:
    """The tree that the caller sees, without ignored files and those that `noting_byproducts` wrote to `byproducts`.

    None outside git, and where git refuses to work.
    """
    if repository := git.locate(checkout):
        with suppress(GitError, OSError):
            return tree_of(repository, checkout, byproducts=byproducts)
    return None


def tree_of(
    repository: Repository, folder: Path, *, byproducts: Path | None = None, without: Collection[str] = ()
) -> str:
    with staged(repository, folder, byproducts=byproducts, without=without) as index:
        return repository.run("write-tree", env=index)


def tracked_tree(worktree: Repository, known: str) -> str:
    """The tree `known`, with each of its files as one of our worktrees has it now. New files are left out."""
    with scratch_index(worktree) as index:
        worktree.run("read-tree", "--reset", known, env=index)
        if not (modified := git.split(worktree.run("ls-files", "-z", "--modified", env=index))):
            return known
        stage(worktree, modified, index)
        return worktree.run("write-tree", env=index)


@contextmanager
def staged(
    repository: Repository, folder: Path, *, byproducts: Path | None = None, without: Collection[str] = ()
) -> Generator[dict[str, str], None, None]:
    """A scratch index with every change in it."""
    copied = copied_into(repository)
    changed = {path for path in changed_paths(repository, folder, byproducts=byproducts) if not is_state(path)}
    with scratch_index(repository) as index:
        if copied:
            repository.run("update-index", "--force-remove", "-z", "--stdin", stdin=git.join(copied), env=index)
        stage(repository, changed - {*without, *copied}, index)
        yield index


def stage(repository: Repository, paths: Collection[str], index: dict[str, str]) -> None:
    """Put files into an index as they are now. One that cannot be read stays as the index has it."""
    paths = [path for path in paths if not path.endswith("/")]
    present = {path for path in paths if _is_storable(repository.top, path)}
    readable = {path for path in present if _is_readable(repository.top / path)}
    for options, group in ((["--force-remove"], set(paths) - present), (["--add", "--remove", "--replace"], readable)):
        if group:
            repository.run("update-index", *options, "-z", "--stdin", stdin=git.join(sorted(group)), env=index)


@contextmanager
def scratch_index(
    repository: Repository, *, empty: bool = False, source: str = "index"
) -> Generator[dict[str, str], None, None]:
    """The variable that makes git use a copy of the checkout's index, or of the one named `source`."""
    path = repository.git_dir / f"meridian-index-{os.urandom(6).hex()}"
    try:
        if not empty:
            with suppress(FileNotFoundError), open(repository.git_dir / source, "rb") as real:
                path.write_bytes(real.read())
                # Git reads a file again if it is no older than the index, so the copy must not look newer.
                written = os.fstat(real.fileno()).st_mtime_ns
                os.utime(path, ns=(written, written))
        yield {"GIT_INDEX_FILE": str(path)}
    finally:
        with suppress(OSError):
            path.unlink()


def changed_paths(
    repository: Repository, folder: Path, index: dict[str, str] | None = None, *, byproducts: Path | None = None
) -> set[str]:
    """The paths that differ from an index, without ignored files and by-products."""
    inner = "." if repository.ours else os.path.relpath(folder.resolve(), repository.top)
    listed = git.split(repository.run("ls-files", "-z", "-t", "--modified", *UNTRACKED, "--", inner, env=index))
    if inner != ".":
        if repository.attempt("check-ignore", "--quiet", f"./{inner}/", env={"GIT_LITERAL_PATHSPECS": "0"})[0] == 0:
            raise GitError(f"the repository at {repository.top} ignores {folder}", "Run `git init` in the project.")
        # Untracked files count only inside the project: the repository around it may be a whole home folder.
        listed += git.split(repository.run("ls-files", "-z", "-t", "--modified", env=index))
    untracked = [path for entry in listed if entry[0] == "?" for path in _unfold(repository, entry[2:])]
    untracked = _without_environments(untracked)
    paths = {entry[2:] for entry in listed if entry[0] != "?"}
    paths.update(path for path in untracked if repository.ours or stamp(repository.top / path)[1] < _LARGEST_UNTRACKED)
    return without_byproducts(repository, paths, byproducts)


@contextmanager
def noting_byproducts(checkout: Path, byproducts: Path | None = None) -> Generator[None, None, None]:
    """Keep the files that change during the block out of later snapshots, for as long as nobody edits them.

    By-products are what checks and set-up commands write. A worktree keeps the note of them itself. A shared checkout
    needs the file `byproducts`, since the note holds for one spawn only.
    """
    repository = git.locate(checkout)
    note = repository and _note_file(repository, byproducts)
    before = None
    if repository and note:
        with suppress(GitError):
            before = _candidates(repository, checkout, note)
    yield
    if repository and note and before is not None:
        with suppress(GitError):
            _add_to_note(repository, note, _candidates(repository, checkout, note) - before)


def without_byproducts(repository: Repository, paths: Collection[str], byproducts: Path | None = None) -> set[str]:
    note = _note_file(repository, byproducts)
    noted = files.read_json(note) if note else {}
    return {path for path in paths if path not in noted or not _is_as_noted(repository.top / path, noted[path])}


def count_as_work(worktree: Repository, paths: Collection[str]) -> None:
    """Stop treating these paths as by-products of checks, so that the worktree's snapshots include them."""
    note = worktree.git_dir / _BYPRODUCTS
    files.replace_json(note, {path: noted for path, noted in files.read_json(note).items() if path not in paths})


def note_copies(worktree: Repository, paths: Collection[str]) -> None:
    """Keep the files that were copied into a worktree out of every snapshot of it."""
    files.replace_json(worktree.git_dir / _COPIED, {"paths": sorted(paths)})
    _add_to_note(worktree, worktree.git_dir / _BYPRODUCTS, paths)


def note_arrivals(worktree: Repository, staged: Mapping[str, Path]) -> None:
    """Mark as by-products the files that are about to be moved into a worktree.

    `staged` maps each path in the worktree to the file that goes there. The files are the user's own and may be
    private, so they stay by-products if an agent's stash or rebase rewrites them.
    """
    if staged:
        note = worktree.git_dir / _BYPRODUCTS
        arriving = {path: [*stamp(file), _checksum(file)] for path, file in staged.items()}
        files.replace_json(note, files.read_json(note) | arriving)


def copied_into(repository: Repository) -> set[str]:
    return set(as_list(files.read_json(repository.git_dir / _COPIED).get("paths"))) if repository.ours else set()


def is_state(path: str) -> bool:
    """Whether a path is a `.meridian` folder, or lies in one."""
    return "/.meridian/" in f"/{path}/"


def stamp(file: Path) -> list[int]:
    """Two numbers that change when the file does: its time and its size."""
    try:
        status = file.lstat()
    except OSError:
        return [0, 0]
    return [status.st_mtime_ns, status.st_size]


def _is_as_noted(file: Path, noted: list[int]) -> bool:
    """Whether a file has its noted time and size, or else its noted size and checksum, if the note has one."""
    modified, size = stamp(file)
    return noted[:2] == [modified, size] or (len(noted) > 2 and noted[1:] == [size, _checksum(file)])


def _checksum(file: Path) -> int:
    import zlib

    try:
        return zlib.crc32(file.read_bytes()) if file.is_file() else 0
    except OSError:
        return 0


def _note_file(repository: Repository, named: Path | None) -> Path | None:
    return repository.git_dir / _BYPRODUCTS if repository.ours else named


def _add_to_note(repository: Repository, note: Path, paths: Collection[str]) -> None:
    if paths:
        files.replace_json(note, files.read_json(note) | {path: stamp(repository.top / path) for path in paths})


def _candidates(repository: Repository, folder: Path, note: Path) -> set[str]:
    """The files that would be taken for somebody's work now."""
    ignored = without_byproducts(repository, leftovers.ignored_files(repository)) if repository.ours else set[str]()
    return changed_paths(repository, folder, byproducts=note) | ignored


def _without_environments(untracked: list[str]) -> list[str]:
    """Leave out each virtualenv and each build folder of Cargo's, which the user may have forgotten to ignore."""
    marked = [path.removesuffix("pyvenv.cfg") for path in untracked if path.endswith("/pyvenv.cfg")]
    folders = [folder for folder in marked if f"{folder}bin/python" in untracked]
    folders += [path.removesuffix("CACHEDIR.TAG") for path in untracked if f"/{path}".endswith("/target/CACHEDIR.TAG")]
    return [path for path in untracked if not path.startswith(tuple(folders))]


def _unfold(repository: Repository, path: str) -> list[str]:
    """The files of a nested repository, which git lists as `name/`. Any other path, or a worktree, stays as it is."""
    if not path.endswith("/"):
        return [path]
    if not (repository.top / path / ".git").is_dir():
        return [path]
    with scratch_index(repository, empty=True) as index:
        inside = repository._replace(top=repository.top / path, ours=True).run("ls-files", "-z", *UNTRACKED, env=index)
    return [each for name in git.split(inside) for each in _unfold(repository, path + name)]


def _is_storable(top: Path, path: str) -> bool:
    """False for a file that is gone, and for what makes git give up: a pipe, or a path that leads through a link."""
    file = top / path
    try:
        mode = file.lstat().st_mode
    except PermissionError:
        return True
    except OSError:
        return False
    is_ordinary = stat.S_ISLNK(mode) or stat.S_ISDIR(mode) or stat.S_ISREG(mode)
    return is_ordinary and ("/" not in path or os.path.realpath(file.parent) == str(file.parent))


def _is_readable(file: Path) -> bool:
    return os.path.islink(file) or os.access(file, os.R_OK)
