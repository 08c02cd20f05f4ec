"""Let a confined agent commit, although it can write nothing of the user's repository.

For one turn, the worktree's `.git` points to a private repository that borrows the user's objects and has a copy of the
refs. That arrangement is called a loan. When it ends, the agent's commits are copied back.

The agent can write the private repository, so git is never run in it: its files are read as data, without following
links, and each object is checked as it is copied.
"""

import os
import re
import stat
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from meridian.store import files
from meridian.workspace import git, snapshot, untrusted
from meridian.workspace.git import Repository

_PRIVATE, _NOTE, _LENT = "meridian-private", "meridian-shared-head", "meridian-lent"
"""Names in a worktree's git folder: the private repository; HEAD when both last agreed; the marker of a loan."""
_SETTINGS = ("config", "commondir", "hooks")
_ID = "[0-9a-f]{64}|[0-9a-f]{40}"
_MOVE = rf"(?m)^(?:{_ID}) ({_ID}) [^<>\n\0]*<[^<>\n\0]*> \d+ [-+]\d{{4}}(?:\t[^\n\0]*)?\n"
# What `head.py` reads of a git command that has not finished. Each holds a commit's id.
_UNFINISHED = ("MERGE_HEAD", "REBASE_HEAD", "rebase-merge/orig-head", "rebase-apply/orig-head")


class _Position(NamedTuple):
    head: str
    tip: str
    """The commit of the worktree's own branch."""
    is_on_branch: bool


def private_folder(worktree: Repository) -> Path:
    return worktree.git_dir / _PRIVATE


def settings_files(worktree: Repository) -> list[Path]:
    """The files of the private repository that a sandbox must keep read-only, for whoever else runs git there."""
    return [private_folder(worktree) / name for name in _SETTINGS]


def is_lent(worktree: Repository) -> bool:
    return (worktree.git_dir / _LENT).exists()


def has_stash(worktree: Repository) -> bool:
    return bool(untrusted.read(private_folder(worktree), "refs/stash"))


def forget(worktree: Repository) -> None:
    """Have the next loan start from the worktree's own HEAD and index, which the caller has just set."""
    (worktree.git_dir / _NOTE).unlink(missing_ok=True)


def lend(worktree: Repository) -> None:
    """Point a worktree to its private repository, which is made or brought up to date."""
    private_folder(worktree).mkdir(exist_ok=True)
    listing = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
    refs = worktree.run(*listing)
    untrusted.write(private_folder(worktree), "packed-refs", f"{refs}\n" if refs else "")
    _tidy_objects(worktree)
    untrusted.write(private_folder(worktree), "config", _config(worktree, refs))
    untrusted.write(private_folder(worktree), "commondir", ".\n")
    for name in ("info", "shallow", "git-crypt"):
        if (worktree.common / name).exists():
            with suppress(FileExistsError):
                (private_folder(worktree) / name).symlink_to(worktree.common / name)
    _link_hooks(worktree)
    _give(worktree)
    (worktree.git_dir / _LENT).touch()
    _point(worktree, private_folder(worktree))


def take_back(worktree: Repository) -> None:
    """End a loan, if there is one: copy the agent's commits, and point the worktree to the user's repository again."""
    if not is_lent(worktree):
        return
    try:
        with worktree.lock(f"loan-{worktree.top.name}"):
            _take(worktree)
    finally:
        with suppress(OSError):  # The agent may have removed its folder.
            _point(worktree, worktree.git_dir)
        (worktree.git_dir / _LENT).unlink(missing_ok=True)


@contextmanager
def shared(worktree: Repository) -> Generator[None, None, None]:
    """During a loan: let the block see the agent's commits, and the agent see what the block commits."""
    with worktree.lock(f"loan-{worktree.top.name}"):
        _take(worktree)
    try:
        yield
    finally:
        with worktree.lock(f"loan-{worktree.top.name}"):
            _give(worktree)


def _link_hooks(worktree: Repository) -> None:
    """Make a folder with a link to each of the user's hooks. A sandbox can protect a folder, but not a link to one."""
    untrusted.remove(private_folder(worktree), "hooks")
    with untrusted.folder(private_folder(worktree), "hooks") as folder:
        for name in files.names(worktree.common / "hooks"):
            if not name.endswith(".sample"):
                os.symlink(worktree.common / "hooks" / name, name, dir_fd=folder)


def _give(worktree: Repository) -> None:
    """Set the private repository's HEAD, branch and index to the worktree's, if those have moved."""
    ref, now = _own_ref(worktree), _position(worktree)
    if _noted(worktree) == now:
        return
    private = private_folder(worktree)
    for name in (*_UNFINISHED, "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer", "index.lock"):
        untrusted.remove(private, name.partition("/")[0])
    untrusted.remove(private, ref)
    if now.tip:
        untrusted.write(private, ref, f"{now.tip}\n")
    untrusted.write(private, "HEAD", f"ref: {ref}\n" if now.is_on_branch else f"{now.head}\n")
    index = worktree.git_dir / "index"
    # Git trusts an index only about files that are older than it, so it keeps its time.
    untrusted.write(private, "index", index.read_bytes(), index.stat().st_mtime_ns)
    _note(worktree, now)


def _take(worktree: Repository) -> None:
    """Set the worktree's HEAD, branch and index to those that the agent has in the private repository."""
    ref, before, index = _own_ref(worktree), _position(worktree), untrusted.read(private_folder(worktree), "index")
    named = _text(worktree, "HEAD")
    theirs = _Position(_commit(worktree, named), _commit(worktree, f"ref: {ref}"), named == f"ref: {ref}")
    if theirs == before and index == (worktree.git_dir / "index").read_bytes():
        return
    has_moved = theirs != _noted(worktree)
    if not has_moved and theirs != before:
        return  # Only the user's repository has moved, and `_give` will pass that on.
    known_moves = files.read_text(worktree.git_dir / "logs" / "HEAD") or ""
    moves = [each for each in re.finditer(_MOVE, _text(worktree, "logs/HEAD") + "\n") if each[0] not in known_moves]
    unfinished = {name: found[0] for name in _UNFINISHED if (found := re.match(_ID, _text(worktree, name)))}
    commits = _copy(worktree, {theirs.head, theirs.tip, *unfinished.values(), *(each[1] for each in moves)}, before)
    if has_moved and theirs.head in commits:
        _move(worktree, theirs._replace(tip=theirs.tip if theirs.tip in commits else before.tip))
    (worktree.git_dir / "logs").mkdir(exist_ok=True)
    with open(worktree.git_dir / "logs" / "HEAD", "ab") as log:
        log.write(os.fsencode("".join(each[0] for each in moves if each[1] in commits)))
    for name in _UNFINISHED:
        path = worktree.git_dir / name
        if unfinished.get(name) in commits:
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"{unfinished[name]}\n")
        elif "/" in name:
            files.remove_folder(path.parent)
        else:
            path.unlink(missing_ok=True)
    _take_index(worktree, index)
    _note(worktree, _position(worktree))


def _copy(worktree: Repository, wanted: set[str], before: _Position) -> set[str]:
    """Copy commits, with all that they need, into the user's repository. Returns those that it then has."""
    present = set(filter(None, (before.head, before.tip)))
    if not (ids := sorted(wanted - present - {""})):
        return present
    objects = str(private_folder(worktree) / "objects").replace("\\", "\\\\").replace('"', '\\"')
    borrowing = {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"',
        "GIT_CONFIG_PARAMETERS": "'core.commitGraph=false' 'core.multiPackIndex=false' 'pack.useBitmaps=false'",
    }
    _tidy_objects(worktree)
    asked = "".join(f"{each}\n" for each in ids).encode()
    kinds = worktree.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked, env=borrowing)
    commits = {line.split()[0] for line in kinds.splitlines() if line.endswith(" commit")}
    revisions = "".join(f"{each}\n" for each in (*commits, *(f"^{each}" for each in present))).encode()
    code, pack, complaint = worktree.attempt("pack-objects", "--revs", "--stdout", "-q", stdin=revisions, env=borrowing)
    if code:
        raise worktree.failure("pack-objects", complaint)
    # This works out each object's id anew, and refuses a malformed one, or one that names an object which is missing.
    worktree.run("unpack-objects", "--strict", "-q", stdin=os.fsencode(pack))
    return present | commits


def _tidy_objects(worktree: Repository) -> None:
    """Borrow only the user's objects, and remove whatever git could hang on or be led away by, such as a pipe."""
    untrusted.write(private_folder(worktree), "objects/info/alternates", f"{worktree.common / 'objects'}\n")
    with untrusted.folder(private_folder(worktree), "objects") as objects:
        for _, inner, names, folder in os.fwalk(dir_fd=objects):
            for name in (*inner, *names):
                if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                    os.unlink(name, dir_fd=folder)


def _move(worktree: Repository, position: _Position) -> None:
    ref = _own_ref(worktree)
    if position.tip:
        worktree.set_own_ref(ref, position.tip)
    files.replace(worktree.git_dir / "HEAD", f"ref: {ref}\n" if position.is_on_branch else f"{position.head}\n")


def _take_index(worktree: Repository, theirs: bytes) -> None:
    """Give the worktree an index of its HEAD, with the files that the agent has added. Those may be ignored ones."""
    with snapshot.scratch_index(worktree, empty=True) as copy:
        Path(copy["GIT_INDEX_FILE"]).write_bytes(theirs)
        listed = git.split(worktree.attempt("ls-files", "-z", env=copy)[1])
    with snapshot.scratch_index(worktree) as index:
        worktree.run("read-tree", "--reset", worktree.tree_of(worktree.resolve("HEAD")), env=index)
        added = set(listed).difference(git.split(worktree.run("ls-files", "-z", env=index)))
        inside = [path for path in added if not {"", "..", ".git"} & set(path.lower().split("/"))]
        snapshot.stage(worktree, [path for path in inside if not (worktree.top / path).is_dir()], index)
        os.replace(index["GIT_INDEX_FILE"], worktree.git_dir / "index")


def _own_ref(worktree: Repository) -> str:
    return f"refs/heads/{git.BRANCH_PREFIX}{worktree.top.name}"


def _position(worktree: Repository) -> _Position:
    ref, head = _own_ref(worktree), worktree.resolve("HEAD") or ""
    return _Position(head, worktree.resolve(ref) or "", not head or f"refs/heads/{worktree.branch()}" == ref)


def _note(worktree: Repository, position: _Position) -> None:
    (worktree.git_dir / _NOTE).write_text(f"{position.head},{position.tip},{position.is_on_branch}")


def _noted(worktree: Repository) -> _Position | None:
    match (files.read_text(worktree.git_dir / _NOTE) or "").split(","):
        case head, tip, is_on_branch:
            return _Position(head, tip, is_on_branch == "True")
        case _:
            return None


def _commit(worktree: Repository, named: str) -> str:
    """The id that the content of a private HEAD stands for. Empty if it stands for none."""
    if named.startswith("ref: refs/") and ".." not in named:
        ref = named.removeprefix("ref: ")
        packed = (line for line in _text(worktree, "packed-refs").splitlines() if line.endswith(f" {ref}"))
        named = _text(worktree, ref) or next(packed, "").partition(" ")[0]
    return named if re.fullmatch(_ID, named) else ""


def _config(worktree: Repository, refs: str) -> str:
    """The user's settings, less those that would have git write in their repository."""

    def quoted(path: Path) -> str:
        return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    object_format = "sha256" if len(refs.partition(" ")[0]) == 64 else "sha1"
    return (
        f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {object_format}\n"
        f"[include]\npath = {quoted(worktree.common / 'config')}\n"
        "[core]\nbare = false\nfsmonitor = false\nsplitIndex = false\nlogAllRefUpdates = true\n"
        # Signing keys are among the credentials that it cannot read.
        "[commit]\ngpgSign = false\n[tag]\ngpgSign = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
    )


def _point(worktree: Repository, git_dir: Path) -> None:
    untrusted.write(worktree.top, ".git", f"gitdir: {git_dir}\n")


def _text(worktree: Repository, name: str) -> str:
    return os.fsdecode(untrusted.read(private_folder(worktree), name)).strip()
