"""Record a spawn and hand it to a supervisor. At no moment is it recorded without being locked or recoverable."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from meridian import secrets, work
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, apply
from meridian.spawn import plan
from meridian.spawn.admission import lineage
from meridian.spawn.admission.admit import admit
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.plan import Private, SpawnPlan
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import reconcile
from meridian.spawn.starting import environment
from meridian.store import files, locks
from meridian.store.journal import now
from meridian.store.project import Project


class Started(NamedTuple):
    spawn: Spawn
    warnings: Sequence[str] = ()


class Recorded(NamedTuple):
    spawn: Spawn
    plan: SpawnPlan
    descriptors: list[int]
    """The spawn's lock, then its ticket for a slot if it has one. They are open until `held` closes."""


def start(project: Project, request: SpawnRequest, role: Role = Role()) -> Started:
    """Admit a request and start its spawn. If a spawn has the request's key already, return that one."""
    if same := _with_key(project, request.key):
        return Started(reconcile.current(project, [same])[0])
    return start_admitted(project, admit(project, request, role))


def start_admitted(project: Project, admitted: Admitted) -> Started:
    with starting(project, admitted) as started:
        return started


@contextmanager
def starting(project: Project, admitted: Admitted) -> Generator[Started, None, None]:
    """Record a spawn, run the caller's block, and then start the spawn's supervisor."""
    with ExitStack() as held:
        recorded = record(project, admitted, held)
        if isinstance(recorded, Spawn):
            yield Started(recorded)
            return
        yield Started(recorded.spawn, admitted.warnings)
        environment.start_supervisor(project, recorded.spawn, "start", recorded.descriptors, recorded.plan.withheld)


def finish_launch(project: Project, spawn: Spawn) -> None:
    """Start a spawn whose launcher was killed after recording it. Any other spawn is left alone.

    The spawn gets this process's environment, so only the same kind of caller may do this.
    """
    folder = Folder.of(project, spawn.id)
    if (
        reconcile.is_watched(project, spawn)
        or not folder.path.is_dir()
        or (lock := locks.try_lock(folder.lock)) is None
    ):
        return
    try:
        planned, fresh = plan.of(project, spawn.id, spawn.process_tag), history.get(project, spawn.id)
        # A supervisor writes to its memo before it runs anything.
        if planned and fresh and not fresh.done and not Private.of(planned.process_tag).memo.path.exists():
            environment.start_supervisor(project, fresh, "start", [lock], planned.withheld)
    finally:
        os.close(lock)


def record(project: Project, admitted: Admitted, held: ExitStack) -> Recorded | Spawn:
    """Give the spawn its id, files and `start` event; or return the spawn that took its key in the meantime."""
    project.prepare()
    planned, journal = admitted.plan, history.journal(project)
    with journal.lock(), ExitStack() as undo:
        if same := _with_key(project, admitted.record["key"]):
            return same
        lineage.require_room(project, planned.lineage)
        _require_free(project, admitted.record["harness_session_id"], planned.isolation.branch)
        spawn_id, folder = _new_folder(project)
        planned, private = planned._replace(spawn_id=spawn_id), Private.of(planned.process_tag)
        undo.callback(files.remove_folder, folder.path)
        undo.callback(private.remove)
        descriptors = _lock(folder, planned, held)
        _write(project, admitted._replace(plan=planned), folder, private)
        status = "running" if _can_start(planned) else "queued"
        values = secrets.mask_json(admitted.record) | {"key": admitted.record["key"]}
        event = history.event("start", spawn_id, status=status, started_at=now(), **values)
        # An interrupt may come when the event is already written, so only a failed write takes the files back.
        if_unwritten = undo.pop_all()
        try:
            journal.append_locked(event)
        except OSError:
            if_unwritten.close()
            raise
    spawn = apply(None, event)
    assert spawn
    if spawn.work_id:
        work.ensure(project, spawn.work_id)
    return Recorded(spawn, planned, descriptors)


def _with_key(project: Project, key: str | None) -> Spawn | None:
    return next(iter(history.select(project, 1, key=[key])), None) if key else None


def _require_free(project: Project, session: str | None, branch: str | None) -> None:
    """Refuse a session or a worktree that another agent is using. Call it with the journal locked."""
    for name, value in (("harness_session_id", session), ("branch", branch)):
        for spawn in history.select(project, 3, history.END, **{name: [value]}) if value else ():
            if not spawn.done:
                raise MeridianError(
                    f"{spawn.id} is already going on with that {'worktree' if name == 'branch' else 'session'}",
                    f'Steer it with `meridian spawn send {spawn.id} "..."`, or wait for it.',
                )


def _new_folder(project: Project) -> tuple[str, Folder]:
    """The next free id, and its new folder. An id with a folder is taken, even if its `start` event was lost."""
    (project.state / "spawns").mkdir(exist_ok=True)
    number = max((spawn.number for spawn in history.select(project, 1)), default=0)
    while True:
        number += 1
        try:
            project.folder(f"p{number}").mkdir(mode=0o700)
        except FileExistsError:
            continue
        return f"p{number}", Folder.of(project, f"p{number}")


def _lock(folder: Folder, planned: SpawnPlan, held: ExitStack) -> list[int]:
    """Take the spawn's lock, and its ticket for a slot if it needs one now. Returns their descriptors."""
    lock = locks.try_lock(folder.lock)
    assert lock is not None
    held.callback(os.close, lock)
    if not _needs_slot_now(planned):
        return [lock]
    from meridian.spawn.starting import slots

    # Taken here and not by the supervisor, so that the queue has the order in which ids were given.
    ticket = slots.take_ticket(planned, planned.targets[0])
    held.callback(os.close, ticket)
    return [lock, ticket]


def _needs_slot_now(planned: SpawnPlan) -> bool:
    """A spawn that waits for others joins the queue later, and a person's session never does."""
    return bool(planned.targets[0].slots) and not planned.after and planned.kind != "primary"


def _can_start(planned: SpawnPlan) -> bool:
    if not _needs_slot_now(planned):
        return not planned.after
    from meridian.spawn.starting import slots

    return slots.claim(planned, planned.targets[0])


def _write(project: Project, admitted: Admitted, folder: Folder, private: Private) -> None:
    for shared in (project.state / "fs", folder.requests):
        shared.mkdir(exist_ok=True)
    files.replace(folder.prompt, secrets.mask(admitted.prompt))
    files.replace_json(folder.params, secrets.mask_json(admitted.params | {"warnings": admitted.warnings}))
    private.path.parent.mkdir(parents=True, exist_ok=True)
    private.path.mkdir(mode=0o700)
    files.replace(private.prompt, admitted.prompt)
    if admitted.own_words.strip() != admitted.prompt.strip():
        files.replace(private.own_words, admitted.own_words)
    if admitted.system:
        files.replace(private.system, admitted.system)
    private.save(admitted.plan)
    if handed := admitted.handed:
        from meridian.spawn.starting import delegation

        delegation.save(private, handed)
    plan.keep(admitted.plan._replace(checks=handed.checks) if handed else admitted.plan)
