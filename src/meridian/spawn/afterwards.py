"""Slow work that follows a verdict. The spawn's lock is free by now, so nobody waits for it."""

from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.spawn.plan import Plan
from meridian.store.project import Project


def run(project: Project, plan: Plan, spawn: Spawn) -> None:
    history.catch_up(project)
    if plan.notices.hooks:
        from meridian.spawn import hooks

        hooks.ended(project, plan.notices, spawn)
    if plan.notices.trace_to:
        from meridian.spawn import tracing

        tracing.export(project, plan, spawn)
    # A mission leaves one episode, its conductor's, and not one for each task.
    if spawn.verified and spawn.status == "succeeded" and not spawn.task_id:
        from meridian.search.memory import episodes

        episodes.record(project, spawn)
