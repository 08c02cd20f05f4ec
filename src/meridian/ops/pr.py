"""Open a pull request for a spawn's or a mission's work, follow it, and merge it."""

from typing import Annotated, Literal, TypedDict

from meridian import schema
from meridian.errors import MeridianError, UsageError
from meridian.ops._merges import Seen, Squash
from meridian.ops._operation import operation
from meridian.ops._spawns import CheckResult
from meridian.pulls.cases import Stage
from meridian.schema import Arg, Duration
from meridian.store.project import Project

WorkId = Annotated[str, Arg("A spawn that was started with --worktree, or a mission", positional=True)]
MaxRounds = Annotated[int, Arg("The most rounds of mending for one pull request", low=0)]
Interval = Annotated[Duration, Arg("The time between two looks at the forge")]
MAX_ROUNDS = 5
INTERVAL = "60s"


class OpenedPull(TypedDict):
    number: int
    url: str
    status: Literal["opened", "updated"]
    draft: bool
    branch: str
    commit: str
    checks: list[CheckResult]


class FollowedPull(TypedDict):
    number: int
    url: str
    state: Stage
    detail: str
    rounds: int
    """The rounds of mending so far."""
    cost_usd: float | None
    """Of all its spawns."""


class MergedPull(TypedDict):
    number: int
    url: str
    status: Literal["merged", "already_merged"]
    base: str
    """The forge's branch that has the work now."""
    checks: list[CheckResult]


@operation("pr open", tool="pr_open")
def open_(
    project: Project,
    item_id: WorkId,
    base: Annotated[str | None, Arg("The branch to merge into; else the default one", shown="BRANCH")] = None,
    title: Annotated[str | None, Arg("The title")] = None,
    draft: Annotated[bool, Arg("Make it a draft even if the work passes")] = False,
    seen: Seen = None,
) -> OpenedPull:
    """Check and push a spawn's or a mission's work, and open or update its pull request.

    Work that failed or is weakened opens as a draft.
    """
    from meridian.pulls import context, opening, spawns

    for flag, value in (("--base", base), ("--title", title)):
        if value is not None and not value.strip():
            raise UsageError(f"{flag} is empty", "Give it a value, or leave it out.")
    work = spawns.find(project, item_id)
    with context.connected(project) as connected:
        pull, push, is_new = opening.open_for(connected, work, opening.Wishes(base, title, draft, seen))
    return {
        "number": pull.number,
        "url": pull.url,
        "status": "opened" if is_new else "updated",
        "draft": pull.draft,
        "branch": push.branch,
        "commit": push.commit,
        "checks": [{"command": each.command, "passed": each.passed} for each in push.checks],
    }


def _text(result: FollowedPull) -> str:
    return f"{result['url']}: {result['state']}" + (f"; {result['detail']}" if result["detail"] else "")


@operation("pr follow", text=_text, tool="pr_follow", exit_code=lambda result: int(result["state"] == "stopped"))
def follow(
    project: Project,
    item_id: WorkId,
    once: Annotated[bool, Arg("Do one round, wait for the work that it starts, and exit", local=True)] = False,
    max_rounds: MaxRounds = MAX_ROUNDS,
    max_cost: Annotated[
        float | None, Arg("The budget for all its spawns; by default 10 for the mends alone", low=0.000001, shown="USD")
    ] = None,
    interval: Annotated[Duration, Arg("The time between two looks at the forge", local=True)] = INTERVAL,
) -> FollowedPull:
    """Give a pull request's failed CI, review comments and conflicts to its agent, and push the mends.

    It goes on until the pull request is merged or closed, or a limit is reached. It never merges.
    """
    from meridian.pulls import context, following, spawns

    seconds = interval_seconds(interval)
    case = spawns.case_of(project, spawns.find(project, item_id))
    if not case.state.pull:
        raise _no_pull(item_id)
    with context.connected(project) as connected:
        standing = following.follow(connected, case, following.Terms(max_rounds, max_cost), None if once else seconds)
    return {
        "number": case.state.pull.number,
        "url": case.state.pull.url,
        "state": standing.stage,
        "detail": standing.detail,
        "rounds": len(spawns.mends(project, case)),
        "cost_usd": spawns.spent(project, case).cost,
    }


def _merged_text(result: MergedPull) -> str:
    if result["status"] == "already_merged":
        return f"{result['url']} is merged already."
    checked = "the checks pass on the result" if result["checks"] else "it has no checks"
    return f"Merged {result['url']} into {result['base']}; {checked}. `git pull` brings it here."


@operation("pr merge", text=_merged_text)
def merge(project: Project, item_id: WorkId, squash: Squash = False, seen: Seen = None) -> MergedPull:
    """Merge a pull request on its forge, if no CI has failed and the checks pass on the merged result."""
    from meridian.ops import _settings
    from meridian.pulls import context, merging, spawns

    if _settings.in_spawn():
        raise MeridianError(
            "a spawn cannot merge a pull request", "Ask the user to run `meridian pr merge` in their own terminal."
        )
    work = spawns.find(project, item_id)
    case = spawns.case_of(project, work)
    if not case.state.pull:
        raise _no_pull(item_id)
    with context.connected(project) as connected:
        pull, is_new, checks = merging.merge(connected, case, work, squash=squash, seen=seen)
    return {
        "number": pull.number,
        "url": pull.url,
        "status": "merged" if is_new else "already_merged",
        "base": pull.base,
        "checks": [{"command": each.command, "passed": each.passed} for each in checks],
    }


def _no_pull(item_id: str) -> MeridianError:
    return MeridianError(f"{item_id} has no pull request", f"Run `meridian pr open {item_id}` first.")


def interval_seconds(interval: Duration) -> float:
    if not (seconds := schema.seconds(interval)):
        raise UsageError("an interval of zero would ask the forge without a pause", "Give a longer one, such as 60s.")
    return seconds
