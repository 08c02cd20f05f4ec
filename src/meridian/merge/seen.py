"""Refuse an action if the work or the branch has changed since a person saw the diff.

A stamp is a text that identifies both. The console gets one with each diff, and sends it back with a merge, a sync,
a discard or a pull request.
"""

from meridian.errors import MeridianError
from meridian.workspace.work import Work

_LOOK_AGAIN = "Look at the diff again, and then decide."


def stamp(work: Work, branch: str, tip: str | None) -> str:
    # No branch has a space in its name.
    return f"{_trees(work)} {branch} {tip or 'unborn'}"


def require_work(seen: str | None, work: Work) -> None:
    """Refuse if the work is not the one in the stamp. Without a stamp, any work will do."""
    if seen is not None and seen.partition(" ")[0] != _trees(work):
        raise MeridianError("the work has changed since its diff was shown. Nothing was done", _LOOK_AGAIN)


def require_work_and_branch(seen: str | None, work: Work, branch: str, tip: str | None) -> None:
    require_work(seen, work)
    if seen is None or seen == stamp(work, branch, tip):
        return
    require_branch(seen, branch)
    raise MeridianError(f"{branch} has moved since the diff was shown. Nothing was merged", _LOOK_AGAIN)


def require_branch(seen: str, branch: str) -> None:
    """Refuse if the stamp names another branch. The branch may have moved."""
    if seen.split(" ")[1:2] != [branch]:
        raise MeridianError(f"the diff was shown for another branch than {branch}. Nothing was done", _LOOK_AGAIN)


def _trees(work: Work) -> str:
    return f"{work.base.tree}..{work.result.tree}"
