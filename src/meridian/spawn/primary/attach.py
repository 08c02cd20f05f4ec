"""`spawn attach`: a spawn that continues another, with a person at the terminal for its turn.

The command is that spawn's first supervisor, since the harness needs its terminal.
"""

from contextlib import ExitStack

from meridian import notice
from meridian.errors import MeridianError
from meridian.harness.interactive import base as interactive
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.spawn import plan, prompt, questions
from meridian.spawn.admission import admit, continuation, route
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.primary import session, takeover
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import control, reconcile
from meridian.spawn.starting import launch
from meridian.spawn.supervisor.__main__ import afterwards, supervise
from meridian.spawn.supervisor.job import Job
from meridian.store.project import Project
from meridian.workspace import lookup

_TAKEN_OVER = "A person has taken this task over at a terminal. Do as they say, and put your questions to them."


def latest(project: Project, spawn: Spawn) -> Spawn:
    """The spawn that has this one's session or worktree now. Refuses one that is no agent's task."""
    while later := questions.continuation(project, spawn) or lookup.of_spawn(project, spawn).continued_by:
        spawn = reconcile.find(project, later.id)
    name = spawn.id
    if spawn.kind == "mission":
        then = f"Attach to the spawn of a task: `meridian mission show {spawn.mission_id}` lists them."
        raise MeridianError(f"{name} conducts a mission, and has no session", then)
    if spawn.kind in ("primary", "chat"):
        command = "meridian" if spawn.kind == "primary" else "meridian chat"
        raise MeridianError(f"{name} is a person's own session", f"`{command} --continue {name}` goes on with it.")
    if spawn.kind != "child" and not spawn.done:
        then = f"Attach to one of the spawns that `meridian spawn children {name}` lists."
        raise MeridianError(f"{name} only runs other spawns, and has no session yet", then)
    if spawn.done and spawn.branch:
        lookup.require(project, spawn)
    return spawn


def run(project: Project, earlier: Spawn, model: str | None) -> Spawn:
    """Stop `earlier` if it still runs, and let the person go on with it. Returns the new spawn, once it has ended."""
    _require_screen(project, earlier, model)
    if not earlier.done:
        notice.say(f"Stopping {earlier.id}.")
        earlier = control.cancel(project, earlier)
    admitted = _admit(project, earlier, model)
    for warning in admitted.warnings:
        notice.warn(warning)
    if earlier.error == "blocked":
        notice.say(f"{earlier.id} asked: {questions.text_of(project, earlier)}")
    session.become_supervisor(project)
    with ExitStack() as held:
        recorded = launch.record(project, admitted, held)
        assert isinstance(recorded, launch.Recorded)
        job = Job(project, recorded.spawn, recorded.plan.process_tag, first=True)
        takeover.cancel_on_interrupt(job)
        notice.say(f"{job.spawn.id} goes on with {earlier.id}. Leave with /exit, and the work is recorded and checked.")
        ended = supervise(job) or job.spawn
    afterwards(project, job.plan, ended)
    return ended


def _require_screen(project: Project, earlier: Spawn, model: str | None) -> None:
    """Refuse, before its agent is stopped, a spawn that could not be opened."""
    held = None if earlier.done else plan.of(project, earlier.id, earlier.process_tag)
    if held and held.is_attached:
        raise MeridianError(
            f"{earlier.id} is open in another terminal", f"Leave it there, or run `meridian spawn cancel {earlier.id}`."
        )
    own = earlier.model if earlier.model != earlier.harness else None
    target = route.resolve(project, model) if model else route.resolve(project, own, earlier.harness)
    if target.adapter not in (*interactive.HARNESSES, "worker"):
        raise MeridianError(
            f"{target.harness} has no terminal interface that Meridian knows",
            f"Open the task on another harness, as in `meridian spawn attach {earlier.id} -m claude`.",
        )


def _admit(project: Project, earlier: Spawn, model: str | None) -> Admitted:
    """The earlier spawn's settings and checks, on this machine, with no limit on time and no need for a slot."""
    request = SpawnRequest(_TAKEN_OVER, model=model, continue_from=earlier.id, desc=earlier.desc, on="")
    task = Folder.of(project, history.origin(project, earlier).id).read_task()
    role = Role(attended=True, mission_id=earlier.mission_id, task_id=earlier.task_id, task=task)
    found = admit.admit(project, request, role)
    target = found.plan.targets[0]._replace(slots=None)
    if target.adapter in interactive.HARNESSES and not _is_stored(target.adapter, found.plan.launch.session):
        found = _without_session(project, found, earlier)
    planned = found.plan._replace(
        targets=[target],
        limits=found.plan.limits._replace(timeout=None),
        # A missing program may be just what the person has come to mend.
        options=found.plan.options._replace(preflight=False),
    )
    record = found.record | {"collected": True}
    if target.adapter == "worker":
        record["harness_session_id"] = None  # The chat's turns use the session, and only one spawn at a time may.
    # The person writes the prompts, so ours goes into the instructions.
    return found._replace(plan=planned, record=record, system=prompt.join(found.system, found.prompt))


def _is_stored(adapter: str, session_id: str | None) -> bool:
    """Whether the harness can open this session. One that was stopped early may have named it, and stored nothing."""
    reader = interactive.load(adapter)
    return bool(session_id) and any(True for _ in reader.read(reader.home(), session_id, ""))


def _without_session(project: Project, found: Admitted, earlier: Spawn) -> Admitted:
    """The same spawn in a new session, whose agent is told the task."""
    return found._replace(
        plan=found.plan._replace(launch=found.plan.launch._replace(session=None), earlier_usage=Usage()),
        prompt=continuation.retell(project, earlier, _TAKEN_OVER) if found.plan.launch.session else found.prompt,
        record=found.record | {"harness_session_id": None},
        warnings=[*found.warnings, f"{earlier.id} has no session to open, so this is a new one that knows its task"],
    )
