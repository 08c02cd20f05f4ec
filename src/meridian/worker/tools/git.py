"""Look at the repository, and commit to it with consent."""

from typing import Annotated

from meridian.errors import MeridianError
from meridian.schema import Arg
from meridian.worker.tools import paths, shell
from meridian.worker.tools.base import Bench, Result, tool

GIT = ("git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_COMMIT_SECONDS = 300


def _in_repository(bench: Bench) -> bool:
    return any((folder / ".git").exists() for folder in (bench.root, *bench.root.parents))


@tool("read", cues=r"\b(git|uncommitted|staged)\b", usable=_in_repository, common=True)
def git_status(bench: Bench) -> Result:
    """The branch and the changed files."""
    return shell.run_reader(bench, [*GIT, "status", "--short", "--branch"])


@tool("read", cues=r"\b(diff|review|uncommitted|staged)\b", usable=_in_repository, common=True)
def git_diff(bench: Bench, path: str = ".", ref: Annotated[str, Arg("default HEAD")] = "HEAD") -> Result:
    """Changes to tracked files since a commit."""
    if ref.startswith("-"):
        raise MeridianError(f"'{ref}' is not a commit", "Give a branch, a tag or a hash.")
    where = str(paths.resolve(bench, path))
    ran = shell.run_reader(
        bench, [*GIT, "diff", "--no-ext-diff", "--no-textconv", "--end-of-options", ref, "--", where]
    )
    return ran._replace(text=ran.text or "No changes.")


@tool("read", cues=r"\b(history|commits|git log|regression)\b", usable=_in_repository)
def git_log(bench: Bench, path: str = "", count: Annotated[int, Arg("", low=1)] = 10) -> Result:
    """The latest commits."""
    where = [str(paths.resolve(bench, path))] if path else []
    return shell.run_reader(bench, [*GIT, "log", f"-{count}", "--format=%h %as %an: %s", "--", *where])


@tool("commit", cues=r"\bcommit\b", usable=_in_repository)
def git_commit(bench: Bench, message: str, path: Annotated[str, Arg("default all")] = ".") -> Result:
    """Commit changes. Only if the task asks for it."""
    where = str(paths.writable(bench, path))
    # This runs outside the sandbox, and a hook may be a project file that the model has just written.
    git = [*GIT] if bench.options.sandbox == "full-access" else [*GIT, "-c", "core.hooksPath=/dev/null"]
    added = shell.run(bench, [*git, "add", "--all", "--", where], _COMMIT_SECONDS)
    if added.failed:
        return added
    return shell.run(bench, [*git, "commit", "--file=-", "--", where], _COMMIT_SECONDS, stdin=message)
