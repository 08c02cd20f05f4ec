"""A project's team of agents, from Python."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from meridian.api import results
from meridian.api._calls import call
from meridian.api.mission import Mission
from meridian.api.spawn import Spawn, wait_for
from meridian.config.choices import ProofLevel, Sandbox
from meridian.errors import UsageError, suggest
from meridian.ops import (
    ask,
    code,
    inbox,
    intake,
    memory,
    mission,
    mission_run,
    pr,
    report_search,
    session,
    spawn,
    spawn_approvals,
    spawn_list,
    spawn_show,
    spawn_stats,
    spawn_tree,
)
from meridian.ops.mission_run import PlanKeys
from meridian.records.spawn import Status
from meridian.schema import Duration
from meridian.search.history.filters import Filters
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project, find_project

P = ParamSpec("P")
R = TypeVar("R")

PlanSource = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a plan's TOML file, or the same keys as a mapping."""


def _require_options(names: Iterable[str]) -> None:
    for name in names:
        if name not in SpawnRequest._fields:
            raise UsageError(f"a spawn has no option '{name}'", suggest(name, SpawnRequest._fields))


def _takes_fields_of(
    request_type: Callable[P, SpawnRequest],
) -> Callable[[Callable[["Meridian", SpawnRequest], R]], Callable[Concatenate["Meridian", P], R]]:
    """Let a method that takes a SpawnRequest be called with its fields, so that each option is declared only there."""

    def decorate(method: Callable[["Meridian", SpawnRequest], R]) -> Callable[Concatenate["Meridian", P], R]:
        def with_fields(team: "Meridian", *args: P.args, **kwargs: P.kwargs) -> R:
            _require_options(kwargs)
            return method(team, request_type(*args, **kwargs))

        with_fields.__name__, with_fields.__doc__ = method.__name__, method.__doc__
        return with_fields

    return decorate


class Meridian:
    """The project at `path`, or else the one that the `meridian` command would find here.

    A relative path in a call starts at `path`, if that was given. Bad input raises `MeridianError`.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.project: Project = find_project(path)

    def __repr__(self) -> str:
        return f"Meridian({str(self.project.root)!r})"

    @_takes_fields_of(SpawnRequest)
    def spawn(self, request: SpawnRequest) -> Spawn:
        """Start an agent on a task, and return at once. It takes the prompt, then any field of SpawnRequest."""
        if request.dry_run:
            raise UsageError("a dry run starts no spawn to return", "Call `dry_run` with the same arguments.")
        started = call(results.StartedSpawn, spawn.create, self.project, request)
        return Spawn(self.project, started.spawn_id, started.warning)

    @_takes_fields_of(SpawnRequest)
    def dry_run(self, request: SpawnRequest) -> results.DryRun:
        """What `spawn` would run with the same arguments, and who would pay."""
        return call(results.DryRun, spawn.create, self.project, request._replace(dry_run=True))

    def get_spawn(self, spawn_id: str) -> Spawn:
        """A spawn that exists, by its id or by @latest, @last-failed or @last-completed."""
        return Spawn(self.project, call(results.SpawnDetail, spawn_show.show, self.project, spawn_id).spawn_id)

    def wait(
        self, spawns: Iterable[Spawn | str] | None = None, *, any_one: bool = False, timeout: Duration | None = None
    ) -> results.WaitResult:
        """Wait for all of these spawns, or for any one. By default, for the caller's own that it has not waited for.

        `timeout` is a time such as "90s", or a number of minutes. If it runs out, `timed_out` is true.
        """
        if isinstance(spawns, Spawn | str):
            spawns = [spawns]
        ids = [each.id if isinstance(each, Spawn) else each for each in spawns or ()]
        if spawns is not None and not ids:
            raise UsageError("the list of spawns is empty", "Leave it out to wait for all of your own.")
        return wait_for(self.project, ids, timeout, any_one=any_one)

    def list_spawns(
        self,
        *,
        statuses: Sequence[Status] = (),
        model: str | None = None,
        agent: str | None = None,
        work: str | None = None,
        limit: int = 20,
    ) -> results.SpawnList:
        """The latest spawns, newest first."""
        return call(
            results.SpawnList,
            spawn_list.list_,
            self.project,
            "all",
            statuses=statuses,
            model=model,
            agent=agent,
            work=work,
            limit=limit,
        )

    def tree(self, *, limit: int = 10) -> results.SpawnTree:
        """The latest trees of spawns, with status and cost."""
        return call(results.SpawnTree, spawn_tree.tree, self.project, limit=limit)

    def stats(self, *, session: str | None = None, since: str | None = None) -> results.SpawnStats:
        """Totals, and the pass rate and cost of each model and agent."""
        return call(results.SpawnStats, spawn_stats.stats, self.project, session, since)

    def inbox(self, *, since: str | None = None, limit: int | None = None) -> results.Inbox:
        """What needs a person: questions, failures, work that is ready to merge, and what waits for a quota."""
        return call(results.Inbox, inbox.inbox, self.project, since, limit)

    def dismiss(self, item_id: str) -> results.Dismissed:
        """Take a spawn or a mission off the inbox. Its work is kept."""
        return call(results.Dismissed, inbox.dismiss, self.project, item_id)

    def ask(self, question: str) -> results.AskedQuestion:
        """From a program that runs inside a spawn: ask a question. The spawn ends as blocked when its turn ends."""
        return call(results.AskedQuestion, ask.ask, self.project, question)

    def approvals(self) -> results.PendingApprovals:
        """The tool calls that wait for a person's approval."""
        return call(results.PendingApprovals, spawn_approvals.approvals, self.project)

    def mission(
        self,
        plan: PlanSource | None = None,
        *,
        goal: str | None = None,
        model: str | None = None,
        checks: Sequence[str] = (),
        parallel: int | None = None,
        max_cost: float | None = None,
        max_tokens: int | None = None,
        planner: str | None = None,
        sandbox: Sandbox | None = None,
        timeout: Duration | None = None,
        wait_quota: Duration | None = None,
        proof: ProofLevel | None = None,
        issue: str | None = None,
    ) -> Mission:
        """Start a mission from a plan, or from a `goal` or an `issue` for the planner, and return at once."""
        keys = PlanKeys(goal, model, checks, parallel, max_cost, max_tokens, wait_quota, proof)
        started = call(
            results.StartedMission,
            mission_run.run,
            self.project,
            keys,
            planner=planner,
            sandbox=sandbox,
            timeout=timeout,
            issue=issue,
            **_plan_argument(plan),
        )
        return Mission(self.project, started.mission_id, started.warning)

    def plan_mission(
        self,
        plan: PlanSource | None = None,
        *,
        goal: str | None = None,
        model: str | None = None,
        checks: Sequence[str] = (),
        planner: str | None = None,
    ) -> results.PlannedMission:
        """Check a plan, or have the planner write one for a `goal`. No task is started."""
        keys = PlanKeys(goal, model, checks)
        return call(
            results.PlannedMission,
            mission_run.run,
            self.project,
            keys,
            plan_only=True,
            planner=planner,
            **_plan_argument(plan),
        )

    def get_mission(self, mission_id: str) -> Mission:
        """A mission that exists, by its id or by @latest."""
        return Mission(self.project, call(results.MissionSummary, mission.show, self.project, mission_id).mission_id)

    def list_missions(self, *, limit: int = 20) -> results.MissionList:
        """The latest missions, newest first."""
        return call(results.MissionList, mission.list_, self.project, limit)

    def intake(
        self,
        label: str,
        *,
        once: bool = False,
        parallel: int = intake.PARALLEL,
        max_rounds: int = pr.MAX_ROUNDS,
        interval: Duration = pr.INTERVAL,
        **options: Any,
    ) -> results.IntakeRound:
        """Turn labelled issues into pull requests. It returns only with `once`. `options` are those of `spawn`."""
        _require_options(options)
        request = SpawnRequest(**options)
        return call(
            results.IntakeRound, intake.intake, self.project, label, request, once, parallel, max_rounds, interval
        )

    def search_reports(
        self,
        query: str = "",
        *,
        agent: str | None = None,
        model: str | None = None,
        status: Status | None = None,
        work: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 20,
        semantic: bool = False,
    ) -> results.ReportHits:
        """Past reports, best first. With no query, the newest."""
        only = Filters(agent, model, status, work, since, until)
        return call(results.ReportHits, report_search.search, self.project, query, only, limit=limit, semantic=semantic)

    def search_transcripts(
        self,
        query: str,
        *,
        agent: str | None = None,
        model: str | None = None,
        status: Status | None = None,
        work: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 20,
    ) -> results.TranscriptHits:
        """What was said and done in any spawn, best first, with one result for each spawn."""
        only = Filters(agent, model, status, work, since, until)
        return call(results.TranscriptHits, session.search, self.project, query, only=only, limit=limit)

    def search_code(
        self,
        query: str,
        *,
        path: str = "",
        limit: int | None = None,
        semantic: bool = False,
        graph: bool = False,
        task: bool = False,
    ) -> results.CodeHits:
        """The code that best matches a name, a few keywords or a question; with `task`, what a task will change."""
        return call(results.CodeHits, code.search, self.project, query, limit, path, semantic, graph, task)

    def search_memory(
        self, query: str, *, kind: Literal["semantic", "procedural", "episodic"] | None = None, limit: int = 5
    ) -> results.FoundNotes:
        """The notes that best match, by their words and their meaning."""
        return call(results.FoundNotes, memory.search, self.project, query, kind, limit)


def _plan_argument(plan: PlanSource | None) -> dict[str, Any]:
    """The keyword argument for `mission run`: `plan` for a mapping, or `plan_file` for a path."""
    return {"plan": plan} if isinstance(plan, Mapping) else {"plan_file": plan}
