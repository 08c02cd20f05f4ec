"""Turn labelled issues into pull requests."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from meridian import notice, secrets
from meridian.errors import UsageError
from meridian.ops import pr, spawn
from meridian.ops._operation import operation
from meridian.ops.pr import Interval, MaxRounds
from meridian.pulls.cases import Stage
from meridian.schema import Arg
from meridian.spawn.request import SpawnRequest
from meridian.store.journal import now
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.pulls.intake import Taken

PARALLEL = 3


class TakenIssue(TypedDict):
    issue: int
    state: Stage
    detail: str
    spawn_id: str | None
    """Its latest spawn."""
    number: int | None
    """Of its pull request."""
    url: str | None


class IntakeRound(TypedDict):
    issues: list[TakenIssue]


def _text(result: IntakeRound) -> str:
    return "\n".join(map(_line, result["issues"])) or "No open issue has that label."


def _line(row: TakenIssue) -> str:
    return f"#{row['issue']} " + "; ".join(filter(None, [row["state"], row["url"], row["detail"]]))


def _exit_code(result: IntakeRound) -> int:
    return int(any(row["state"] == "error" for row in result["issues"]))


@operation("intake", text=_text, exit_code=_exit_code)
def intake(
    project: Project,
    label: Annotated[str, Arg("The label that asks for the work", shown="NAME")],
    request: SpawnRequest,
    once: Annotated[bool, Arg("Do one round, wait for the work that it starts, and exit")] = False,
    parallel: Annotated[int, Arg("The most issues that have an agent at work at once", low=1)] = PARALLEL,
    max_rounds: MaxRounds = pr.MAX_ROUNDS,
    interval: Interval = pr.INTERVAL,
) -> IntakeRound:
    """For each open issue with a label: start a spawn, open its pull request, and follow that.

    It takes the flags of `spawn`; a prompt is added to each issue. Agents and checks are confined unless you give
    --no-confine, and --proof defaults to intact. --max-cost counts all the spawns of one issue.
    """
    from meridian.pulls import context, orders, spawns
    from meridian.pulls.following import Terms
    from meridian.pulls.intake import Intake, Orders

    if not label.strip():
        raise UsageError("--label is empty", "Name one, such as --label meridian.")
    seconds = pr.interval_seconds(interval)
    request, warnings = orders.for_issues(project, spawn.complete(project, request))
    for warning in warnings:
        notice.warn(warning)
    terms = Terms(max_rounds, request.max_cost, orders.for_mends(request))

    def row(taken: "Taken") -> TakenIssue:
        pull, every = taken.case.state.pull, spawns.every(project, taken.case)
        return {
            "issue": taken.issue,
            "state": taken.standing.stage,
            "detail": taken.standing.detail,
            "spawn_id": every[-1].id if every else None,
            "number": pull.number if pull else None,
            "url": pull.url if pull else None,
        }

    def tell(taken: "Taken") -> None:
        # What a single round ends with is in its result.
        if not (once or request.dry_run) or taken.standing.stage == "working":
            notice.say(secrets.mask(f"{now()} {_line(row(taken))}"))

    with context.connected(project) as connected:
        running = Intake(connected, Orders(label.strip(), request, terms, parallel, seconds))
        if not (once or request.dry_run):
            running.forever(tell)
        return {"issues": [row(each) for each in running.once(tell)]}
