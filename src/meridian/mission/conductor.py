"""The program that runs a mission: it has the plan written if need be, carries it out, and reports."""

import signal
import sys
from collections.abc import Sequence

from meridian.config import settings
from meridian.config.sections import checks
from meridian.mission import plan, planner, record, report, state, sync
from meridian.mission.branch import Branch
from meridian.mission.record import Mission, MissionSpec
from meridian.mission.schedule import Schedule
from meridian.process import sandbox
from meridian.spawn.admission import lineage
from meridian.spawn.starting import delegation
from meridian.spawn.starting.delegation import emit
from meridian.store.project import Project
from meridian.text import one_line


def conduct(project: Project) -> None:
    # The plan comes from the user's home. An agent could have changed the id in the journal.
    own = lineage.parent(project).plan
    mission = record.find(project, own.mission_id if own else None)
    spec = mission.spec()
    if "task" not in spec.document:
        _have_planned(mission, spec)
    if not spec.sync_onto:
        Schedule(mission).run()
    elif failed := sync.carry_out(mission, spec, spec.sync_onto):
        emit("error", reason=failed.error, text=f"{failed.id} could not bring it up to date: {failed.detail}")
        return
    _conclude(mission, mission.spec().plan().checks)


def _have_planned(mission: Mission, spec: MissionSpec) -> None:
    emit("notice", text="the planner is at work")
    # A plan's checks take the place of the configured ones, and that is not for a model to decide.
    own = spec.document.get("checks") or settings.read(mission.project, checks.Settings).commands
    written = planner.write(mission.project, spec, mission.id)
    document = plan.amend(written.document, {"checks": list(own)} if own else {})
    if spec.sandbox != "full-access" and sandbox.available():
        document = planner.confined(document, own)
    with mission.plan_lock():
        # `resume` may have set a flag in the meantime.
        since = {key: value for key, value in mission.spec().document.items() if value != spec.document.get(key)}
        planned = spec._replace(plan_file=str(written.path), written=plan.top(written.document))
        mission.save(planned._replace(document=plan.amend(document, since)))


def _conclude(mission: Mission, commands: Sequence[str]) -> None:
    """Print the mission's outcome as the result of the conductor's spawn."""
    current = state.read(mission)
    # This conductor is still running, and the report must show the mission as it will be once it has ended.
    conductor = current.conductor._replace(status="succeeded") if current.conductor else None
    ended = current._replace(conductor=conductor, ran_to_its_end=True)
    text = report.text(report.summary(ended))
    if missing := [task for task in ended.tasks if task.status != "succeeded"]:
        reasons = [task.reason for task in missing if task.reason]
        reason = "blocked" if "blocked" in reasons else next(iter(reasons), None)
        named = ", ".join(f"{task.id} ({task.reason or task.status})" for task in missing)
        emit("text", text=text)
        emit(
            "error",
            reason=reason,
            text=f"{len(missing)} of {len(ended.tasks)} tasks were not merged: {one_line(named, 400)}",
        )
        return
    changed = Branch(mission).changed_files()
    passed = [{"command": command, "passed": True} for command in commands if changed]
    emit("facts", facts={"changed_files": changed, "checks": passed, "verified": bool(passed) or None})
    emit("result", text=text)


if __name__ == "__main__":
    # So that a cancel ends the checks in progress and removes their checkout.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    delegation.serve(conduct)
