"""A mission as the commands answer with it. `report.summary` builds this."""

from typing import Literal, TypedDict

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
    tokens: int
    tasks: list[TaskSummary]
