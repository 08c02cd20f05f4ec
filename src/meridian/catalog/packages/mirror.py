"""A bare copy of a package's repository. Files are read from its objects, so no hook or filter ever runs."""

import hashlib
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.catalog.packages import contents, layout, sources
from meridian.errors import MeridianError
from meridian.process import git_variables
from meridian.store.project import user_folder
from meridian.text import one_line

_TIMEOUT = 600
_SETTINGS = ("core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false", "fetch.recurseSubmodules=no")
# As a pattern, HEAD is allowed to be missing, which it is in a repository whose default branch was never pushed.
_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD*:refs/default/HEAD*")
_LINK_MODE, _EXECUTABLE_MODE = "120000", "100755"


class Refs(NamedTuple):
    """Names, and the commits that they stand for."""

    tags: dict[str, str]
    branches: dict[str, str]
    default: str


class _Blob(NamedTuple):
    mode: str
    id: str
    size: int
    """-1 if the repository lacks the file's content."""
    path: str


def cache() -> Path:
    """The folder of all mirrors.

    It is under the user's home: git obeys a repository's config, and agents write projects.
    """
    return user_folder() / "cache" / "packages"


class Mirror:
    """The cached copy of one repository."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._path = cache() / hashlib.sha256(os.fsencode(url)).hexdigest()[:24]
        self._refs: Refs | None = None

    def refs(self) -> Refs:
        """The repository's present tags and branches. The first call fetches."""
        if not self._refs:
            self._fetch()
            listing = self._git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)")
            rows = [line.split() for line in listing.decode("utf-8", "replace").split("\n")]
            commits = {row[0]: row[-1] for row in rows if row}  # An annotated tag has its commit in a third column.
            tags = _refs_under("refs/tags/", commits)
            branches = _refs_under("refs/heads/", commits)
            fallback = branches.get("main") or branches.get("master") or next(iter(branches.values()), "")
            self._refs = Refs(tags, branches, commits.get("refs/default/HEAD", fallback))
        return self._refs

    def find_commit(self, prefix: str) -> str:
        """The commit's full id, or "". Only a commit that is not cached needs the network."""
        if found := self._cached(prefix):
            return found
        self.refs()
        if not self._cached(prefix):
            # No branch reaches it any more, but the server may still have it.
            self._run("fetch", "--quiet", "--no-tags", "--", self._url, prefix)
        return self._cached(prefix)

    def export(self, commit: str, subpath: str, target: Path) -> None:
        """Write the package's files into an empty folder."""
        try:
            self._export(commit, subpath, target)
        except _GitFailed:
            # The cache may be damaged.
            shutil.rmtree(self._path, ignore_errors=True)
            self._refs = None
            self.find_commit(commit)
            self._export(commit, subpath, target)

    def _export(self, commit: str, subpath: str, target: Path) -> None:
        blobs = self._blobs(commit, subpath)
        needed, links = layout.needed(blob.path for blob in blobs), {b.path for b in blobs if b.mode == _LINK_MODE}
        # A link in a skill, or in place of a manifest, may lead to any other file of the package.
        if all(path.lower().endswith(".md") and "/" not in path for path in needed & links):
            blobs = [blob for blob in blobs if blob.path in needed or blob.path in links]
        if missing := next((blob.path for blob in blobs if blob.size < 0), None):
            raise self._failure(f"{missing} is missing from the repository")
        contents.check_size(self._url, len(blobs), sum(blob.size for blob in blobs))
        data = self._git("cat-file", "--batch=", stdin="".join(f"{blob.id}\n" for blob in blobs).encode())
        # With an empty format, git prints a newline before and after each file's content.
        if len(data) != sum(blob.size + 2 for blob in blobs):
            raise self._failure("some files are missing from the repository")
        # With every folder made first, and no file replaced, nothing can be written through a link.
        for blob in blobs:
            (target / blob.path).parent.mkdir(parents=True, exist_ok=True)
        offset = 1
        for blob in blobs:
            content, offset = data[offset : offset + blob.size], offset + blob.size + 2
            if blob.mode == _LINK_MODE:
                os.symlink(content.replace(b"\0", b""), target / blob.path)
            else:
                contents.write_new(target / blob.path, contents.File(content, blob.mode == _EXECUTABLE_MODE))

    def _blobs(self, commit: str, subpath: str) -> list[_Blob]:
        prefix = f"{subpath}/" if subpath else ""
        blobs: list[_Blob] = []
        for row in filter(None, self._git("ls-tree", "-r", "-l", "-z", commit).split(b"\0")):
            details, _, path = os.fsdecode(row).partition("\t")
            mode, kind, name, size = details.split()
            if {"", ".", "..", ".git"} & set(path.lower().split("/")):
                raise MeridianError(f"{self._url} has a file at the unsafe path {path[:200]!r}", "Do not use it.")
            if kind == "blob" and path.startswith(prefix):
                blobs.append(_Blob(mode, name, int(size) if size.isdigit() else -1, path.removeprefix(prefix)))
        return blobs

    def _cached(self, prefix: str) -> str:
        """The full id of a commit that the mirror has already; empty if it has none with this prefix."""
        return self._run("rev-parse", "--quiet", "--verify", f"{prefix}^{{commit}}").stdout.decode().strip()

    def _fetch(self) -> None:
        command = ("fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--", self._url, *_REFSPECS)
        if self._path.exists() and self._run(*command).returncode == 0:
            return
        # The copy is damaged, or the server is out of reach. In the second case the copy must survive.
        fresh = Mirror(self._url)
        fresh._path = self._path.with_suffix(".new")
        shutil.rmtree(fresh._path, ignore_errors=True)
        try:
            fresh._git("init", "--quiet", "--bare", "--template=")
            fresh._git(*command)
            shutil.rmtree(self._path, ignore_errors=True)
            fresh._path.rename(self._path)
        finally:
            shutil.rmtree(fresh._path, ignore_errors=True)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git and return its output, or raise _GitFailed."""
        done = self._run(*arguments, stdin=stdin)
        if done.returncode:
            raise self._failure(done.stderr.decode("utf-8", "replace").strip().split("\n\n")[0])
        return done.stdout

    def _failure(self, reason: str) -> "_GitFailed":
        return _GitFailed(
            f"cannot read {self._url}: {one_line(reason, 300)}",
            "Check the address, the network, and that `git ls-remote` reads it without asking for a password.",
        )

    def _run(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        if not shutil.which("git"):
            raise MeridianError("git is not installed", "Install it, or add the package as a folder.")
        command = ["git", f"--git-dir={self._path}"]
        for setting in _SETTINGS:
            command += ["-c", setting]
        command += arguments
        environment = git_variables.without_location(os.environ)
        environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": ":".join(sources.PROTOCOLS)}
        pipe = subprocess.PIPE
        # In a session of its own, ssh has no terminal at which to ask a question.
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        ) as git:
            try:
                stdout, stderr = git.communicate(stdin, _TIMEOUT)
            except subprocess.TimeoutExpired:
                raise MeridianError(
                    f"{self._url} took over {_TIMEOUT} s", "Check the network, and try again."
                ) from None
            finally:
                if git.poll() is None:
                    with suppress(PermissionError):  # From macOS, if it has ended since.
                        os.killpg(git.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, git.returncode, stdout, stderr)


def _refs_under(prefix: str, commits: dict[str, str]) -> dict[str, str]:
    return {name.removeprefix(prefix): commit for name, commit in commits.items() if name.startswith(prefix)}


class _GitFailed(MeridianError):
    """Git could not read the repository, or our copy of it."""
