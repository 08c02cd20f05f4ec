"""`sync`: a spawn that continues another on a newer base. Its agent is called only if something needs mending."""

from collections.abc import Sequence

from meridian.config import settings
from meridian.config.sections import worktree
from meridian.errors import MeridianError
from meridian.merge import targets
from meridian.spawn import prompt
from meridian.store.project import Project
from meridian.workspace import copies, git, versions, worktrees

TASK = "Your work has been moved onto the latest commits of the branch. Mend what is named below, and nothing else."


def base(project: Project, own_branch: str) -> str:
    """A commit that holds what the caller sees now, for the work on `own_branch` to be moved onto."""
    origin = git.require(project.checkout, "a sync")
    if origin.branch() == own_branch:
        raise MeridianError(
            f"{origin.top} is on {own_branch}, so there is nothing newer here",
            "Run this in a checkout of the branch that should get the work.",
        )
    targets.require_settled(origin)
    patterns = settings.read(project, worktree.Settings, without=["setup"]).copy
    private = copies.find(origin, worktrees.folder_in(project, origin), patterns)
    return versions.of_checkout(origin, project.checkout, private).id


def about_conflicts(conflicts: Sequence[str], former_result: str) -> str:
    """What the agent is told. `former_result` is the commit that held its work before."""
    return prompt.join(
        prompt.material("These files are in conflict", "\n".join(conflicts)),
        "Edit each so that it keeps both changes and has no conflict marker: yours is below `=======`. One without "
        "markers is binary, or was deleted or renamed on one side: decide what should remain "
        f"(`git show {former_result[:12]}:PATH` has yours). No merge or rebase is under way; you need not commit.",
    )
