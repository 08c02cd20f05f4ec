"""A mission as the commands answer with it. `report.summary` builds this."""

from typing import Literal, TypedDict

from meridian.records.spawn import Grade

MissionStatus = Literal["running", "succeeded", "failed"]
TaskStatus = Literal["queued", "running", "succeeded", "failed", "cancelled", "skipped"]


class TaskSummary(TypedDict):
    """A task has succeeded once it is merged on the mission's branch."""

    id: str
    status: TaskStatus
    spawn_id: str | None
    after: list[str]
    model: str | None
    branch: str | None
    failure_reason: str | None
    detail: str | None
    activity: str | None
    changed_nothing: bool
    tests_touched: list[str]
    not_on_branch: list[str]
    grade: Grade | None
    question: str | None
    """What its agent asked, if it is blocked."""
    resumes_at: str | None
    """When it goes on, if it waits for a quota."""


class Regressed(TypedDict):
    """A merged task whose own checks fail on the final branch."""

    task: str
    by: str | None
    """The task that broke them; None if it was a commit that no task made."""


class Proposal(TypedDict):
    """A follow-up task that is not in the plan."""

    id: str
    by: str | None
    """The task that proposed it."""
    prompt: str


class MissionSummary(TypedDict):
    mission_id: str
    status: MissionStatus
    branch: str
    goal: str
    conductor_id: str | None
    failure_reason: str | None
    failure_detail: str | None
    stopped_early: bool
    activity: str | None
    cost_usd: float | None
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""
    tokens: int
    tasks: list[TaskSummary]
    grade: Grade | None
    """The lowest grade of a merged task."""
    regressed: list[Regressed]
    proposals: list[Proposal]
    plan_file: str | None
