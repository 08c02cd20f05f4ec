"""Look at the repository, and commit to it with consent."""

from typing import Annotated

from meridian.errors import MeridianError
from meridian.schema import Arg
from meridian.worker.tools import paths, shell
from meridian.worker.tools.base import Result, ToolContext, tool

GIT = ("git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_COMMIT_SECONDS = 300


def _in_repository(context: ToolContext) -> bool:
    return any((folder / ".git").exists() for folder in (context.root, *context.root.parents))


@tool("read", cues=r"\b(git|uncommitted|staged)\b", usable=_in_repository, common=True)
def git_status(context: ToolContext) -> Result:
    """The branch and the changed files."""
    return shell.run_reader(context, [*GIT, "status", "--short", "--branch"])


@tool("read", cues=r"\b(diff|review|uncommitted|staged)\b", usable=_in_repository, common=True)
def git_diff(context: ToolContext, path: str = ".", ref: Annotated[str, Arg("default HEAD")] = "HEAD") -> Result:
    """Changes to tracked files since a commit."""
    if ref.startswith("-"):
        raise MeridianError(f"'{ref}' is not a commit", "Give a branch, a tag or a hash.")
    where = str(paths.resolve(context, path))
    ran = shell.run_reader(
        context, [*GIT, "diff", "--no-ext-diff", "--no-textconv", "--end-of-options", ref, "--", where]
    )
    return ran._replace(text=ran.text or "No changes.")


@tool("read", cues=r"\b(history|commits|git log|regression)\b", usable=_in_repository)
def git_log(context: ToolContext, path: str = "", count: Annotated[int, Arg("", low=1)] = 10) -> Result:
    """The latest commits."""
    where = [str(paths.resolve(context, path))] if path else []
    return shell.run_reader(context, [*GIT, "log", f"-{count}", "--format=%h %as %an: %s", "--", *where])


@tool("commit", cues=r"\bcommit\b", usable=_in_repository)
def git_commit(context: ToolContext, message: str, path: Annotated[str, Arg("default all")] = ".") -> Result:
    """Commit changes. Only if the task asks for it."""
    where = str(paths.writable(context, path))
    # This may run outside the sandbox, and a hook may be a project file that the model has just written.
    git = [*GIT] if context.options.sandbox == "full-access" else [*GIT, "-c", "core.hooksPath=/dev/null"]
    added = shell.run_users_command(context, [*git, "add", "--all", "--", where], _COMMIT_SECONDS)
    if added.failed:
        return added
    return shell.run_users_command(context, [*git, "commit", "--file=-", "--", where], _COMMIT_SECONDS, stdin=message)
