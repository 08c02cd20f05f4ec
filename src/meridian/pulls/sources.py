"""The work of a spawn or of a mission, in the one form that pushing and describing need."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.mission import queue, report, state
from meridian.mission.branch import Branch
from meridian.mission.record import Mission
from meridian.records.folder import Folder
from meridian.records.proof import Finding
from meridian.records.spawn import Grade, Spawn
from meridian.spawn import gates
from meridian.store.project import Project
from meridian.text import one_line, some
from meridian.verify.gate import Gate
from meridian.workspace import lookup, worktrees
from meridian.workspace.work import Work


class Source(NamedTuple):
    id: str
    series: Sequence[Work]
    gate: Gate
    grade: Grade | None
    findings: Sequence[Finding]
    faults: Sequence[str]
    """Each way in which the work did not succeed."""


def of(project: Project, work: Spawn | Mission) -> Source:
    return of_mission(work) if isinstance(work, Mission) else of_spawn(project, work)


def of_spawn(project: Project, spawn: Spawn) -> Source:
    if spawn.done and not spawn.branch:
        raise MeridianError(
            f"{spawn.id} did not work in a worktree, so its work cannot be told from yours",
            "Start the task with --worktree, or commit and push its changes yourself.",
        )
    series = series_of(project, spawn)
    facts = Folder.of(project, spawn.id).facts()
    is_graded_work = facts.head == series[-1].result.id
    proof = facts.proof if facts.proof and (is_graded_work or facts.proof.grade == "weakened") else None
    faults = [] if spawn.status == "succeeded" else [failure(spawn)]
    grade, findings = proof or (None, ())
    return Source(spawn.id, series, gates.of_spawn(project, spawn), grade, findings, faults)


def series_of(project: Project, spawn: Spawn) -> list[Work]:
    """An ended spawn's works, with any edits that the user has made in its worktree since."""
    found = lookup.require(project, spawn)
    if not found.is_latest:
        return found.series
    recorded = worktrees.record(project, found.series[-1].name)
    if recorded.unreadable:
        unreadable = some(list(recorded.unreadable))
        raise MeridianError(f"these files of {spawn.id} cannot be read: {unreadable}", "Make them readable.")
    return [*found.series[:-1], recorded.work]


def failure(spawn: Spawn) -> str:
    """A sentence on how a spawn ended that did not succeed."""
    if spawn.status == "cancelled":
        return "The agent was cancelled."
    detail = one_line((spawn.detail or "").partition("\n")[0].rstrip(":."), 300)
    return (
        f"The agent did not succeed ({spawn.error}): {detail}."
        if detail
        else f"The agent did not succeed ({spawn.error})."
    )


def of_mission(mission: Mission) -> Source:
    current = state.read(mission)
    if current.live:
        raise MeridianError(f"{mission.id} is still running", f"Run `meridian mission wait {mission.id}` first.")
    merged = [task.spawn for task in current.tasks if task.spawn and task.on_branch]
    proofs = [Folder.of(mission.project, spawn.id).facts().proof for spawn in merged]
    findings = [finding for proof in proofs if proof for finding in proof.findings]
    gate = queue.final_gate(mission, current.conductor)
    return Source(mission.id, [Branch(mission).work()], gate, report.grade(current), findings, mission_faults(mission))


def mission_faults(mission: Mission) -> list[str]:
    current = state.read(mission)
    faults = [f"{report.regression(each)}." for each in current.regressed]
    if missing := [task.id for task in current.tasks if task.status != "succeeded"]:
        faults.append(f"These tasks are not done: {some(missing, 10)}.")
    return faults
