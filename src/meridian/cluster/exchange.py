"""The two refs on the git remote through which one spawn's caller and its node pass files.

`task` is the caller's: it descends from the code to start from, and holds the prompt and later messages. `run` is the
node's: it holds the events so far and at last the outcome. A node moves `run` only from the commit that it last saw
there. So a node that has lost the task, or whose caller has cleaned up, can publish nothing, and one result counts.
"""

import io
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from meridian.errors import MeridianError
from meridian.text import one_line
from meridian.workspace.git import FETCH, GitError, Repository

Ref = Literal["task", "run"]
# The files in `run`.
EVENTS = "events-"
"""The prefix of the numbered batches of events."""
WORK = "work"
"""Names the commit that holds the work."""
OUTCOME = "outcome.json"
RECORD = "record-"
"""The prefix of the node's own logs."""
LOGS = {"checks.log": "checks.log", "output.jsonl": "node-output.jsonl", "stderr.log": "stderr.log"}
"""Those logs, and their names in the caller's record."""
FACTS = (
    *("checks", "exam", "proof", "review", "attempts", "denials", "harness_exit_code", "warnings", "question"),
    *("model", "harness", "duration_secs", "fell_back", "confined"),
)
"""What a node may say for the record. It has no say in the rest, such as the branch or which files changed."""

LARGEST_FILE = 50 << 20
"""The limit, in bytes, on our own files in the two refs. Hosted remotes decline a push that has one above 100 MiB."""

_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
# Time limits, in seconds. A "question" to the remote carries no files.
_LONGEST_TRANSFER = 1800
_USUAL_TRANSFER = 120
_LONGEST_QUESTION = 20
_TRIES = 3


class Superseded(Exception):
    """Another node has the task, or the caller has withdrawn it."""


class Declined(GitError):
    """The remote was reached, and will not take what was pushed: a file is too large, or one of its rules objects."""


class Exchange:
    def __init__(self, repository: Repository, remote: str, process_tag: str, local: str = "") -> None:
        self.repository, self._remote = repository, remote
        self._remote_prefix, self._local_prefix = (
            f"refs/meridian/{process_tag}/",
            f"refs/meridian/{local or process_tag}/",
        )
        self._offered: set[str] = set()

    def write(self, parent: str, files: Mapping[str, bytes], *, alone: bool = False, carry: str | None = None) -> str:
        """A commit with these files, added to its parent's unless `alone`. The commit `carry` travels with it."""
        draft, stream = f"{self._local_prefix}draft", io.BytesIO()
        head = f"commit {draft}\nmark :1\ncommitter Meridian <meridian@localhost> {int(time.time())} +0000\ndata 0\n"
        stream.write(f"{head}from {parent}\n".encode())
        if carry:
            stream.write(f"merge {carry}\n".encode())
        if alone:
            stream.write(b"deleteall\n")
        for name, content in files.items():
            stream.writelines([f"M 100644 inline {name}\ndata {len(content)}\n".encode(), content, b"\n"])
        # The reset leaves no ref behind.
        stream.write(f"\nget-mark :1\nreset {draft}\n\n".encode())
        return self.repository.run("fast-import", "--quiet", stdin=stream.getvalue())

    def read(self, commit: str, wanted: Callable[[str], bool]) -> dict[str, bytes]:
        """Some of a commit's files, in the order of their names."""
        names = list(filter(wanted, self.repository.run("ls-tree", "--name-only", commit).splitlines()))
        if not names:
            return {}
        with self.repository.start("cat-file", "--batch=%(objectsize)") as process:
            answer = io.BytesIO(process.communicate("".join(f"{commit}:{name}\n" for name in names).encode())[0])
        contents: dict[str, bytes] = {}
        for name in names:
            size = int(answer.readline())
            contents[name] = answer.read(size)
            answer.read(1)  # The newline after each file.
        return contents

    def fetch(self) -> dict[str, str]:
        """The commit of each of the two refs that exists."""
        _transfer(
            self.repository,
            *FETCH,
            "--prune",
            "--refmap=",
            "--",
            self._remote,
            f"+{self._remote_prefix}*:{self._local_prefix}*",
        )
        listed = self.repository.run("for-each-ref", "--format=%(refname:lstrip=-1) %(objectname)", self._local_prefix)
        return dict(line.split() for line in listed.splitlines())

    def push(self, commit: str, *refs: Ref) -> None:
        _transfer(
            self.repository, *_PUSH, "--", self._remote, *(f"+{commit}:{self._remote_prefix}{ref}" for ref in refs)
        )

    def advance(self, seen: str, commit: str) -> None:
        """Move `run`, unless someone else has moved it since `seen`."""
        ref, lease = f"{self._remote_prefix}run", f"--force-with-lease={self._remote_prefix}run:{seen}"
        self._offered.add(commit)
        try:
            _transfer(
                self.repository, *_PUSH, lease, "--", self._remote, f"{commit}:{ref}", tries=1, limit=_LONGEST_TRANSFER
            )
        except GitError:
            if (there := self.fetch().get("run")) == seen:
                raise
            if not (there and self.is_ours(there)):
                raise Superseded from None
            # An earlier push arrived although its answer did not.
            if there != commit:
                self.advance(there, commit)

    def is_ours(self, commit: str | None) -> bool:
        """Whether this process has tried to move `run` to the commit."""
        return commit in self._offered

    def withdraw(self) -> None:
        """Delete both refs, here and on the remote."""
        self.forget()
        refs = (f":{self._remote_prefix}{ref}" for ref in ("task", "run"))
        _transfer(self.repository, *_PUSH, "--", self._remote, *refs, tries=2, limit=_LONGEST_QUESTION)

    def forget(self) -> None:
        """Delete both refs here, and leave the remote as it is."""
        commands = "".join(f"delete {self._local_prefix}{ref}\n" for ref in ("task", "run")).encode()
        # Deleting takes git's one lock on packed refs.
        with self.repository.lock("worktrees"), suppress(GitError):
            self.repository.run("update-ref", "--stdin", stdin=commands)


def url_of(repository: Repository, remote: str) -> str:
    code, url, _ = repository.attempt("remote", "get-url", "--", remote)
    if code and "/" not in remote and ":" not in remote:
        raise MeridianError(
            f"this repository has no git remote '{one_line(remote, 60)}', through which work reaches a node",
            "Add it with `git remote add`, or set cluster.remote to one that the nodes reach too.",
        )
    url = remote if code else url.strip()
    return url if ":" in url.partition("/")[0] else str((repository.top / url).resolve())


def require_reachable(repository: Repository, remote: str) -> None:
    _transfer(repository, "ls-remote", "--", remote, "HEAD", tries=1, limit=_LONGEST_QUESTION)


def _transfer(repository: Repository, *arguments: str, tries: int = _TRIES, limit: float = _USUAL_TRANSFER) -> None:
    """Run a git command that uses the remote. A failure is tried again, since another git may only hold a lock."""
    complaint = ""
    for number in range(tries):
        time.sleep(0.3 * number)
        with repository.start(*arguments) as process:
            try:
                complaint = process.communicate(timeout=limit)[1].decode("utf-8", "replace")
            except subprocess.TimeoutExpired:
                # A connection may die in silence, as when a laptop sleeps; or there was much to send.
                complaint, limit = "no answer", limit * 4
            finally:
                process.kill()
        if not process.returncode:
            return
    if re.search(r"\[remote rejected\].*declined|exceeds maximum allowed size", complaint):
        said = " ".join(re.findall(r"(?m)^remote: (.*)", complaint)) or complaint
        raise Declined(f"the remote declined a push: {one_line(said, 300)}", "Have git ignore what it objects to.")
    raise GitError(
        f"git {arguments[0]} could not use the remote: {one_line(complaint, 300)}",
        "Check that this machine can fetch from it and push to it without a prompt.",
    )
