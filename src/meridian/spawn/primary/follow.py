"""Watch an interactive harness to its end, as the command that started it or as that command's successor."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from meridian.errors import MeridianError
from meridian.harness.interactive.base import Asked, Compacted
from meridian.harness.progress import Progress
from meridian.process import tree
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.spawn import transcript
from meridian.spawn.primary import source
from meridian.spawn.primary.terminal import Tenant
from meridian.spawn.supervisor import memo, outcome
from meridian.spawn.supervisor.finalize import finalize
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.spawn.turns import Turn
from meridian.store import locks, watch

_TURN = Turn(1, "")
# Ctrl-C and a closed window are ordinary ways to leave.
_ORDINARY_EXITS = (0, 128 + signal.SIGINT, 128 + signal.SIGHUP)
_TIME_TO_CLOSE = 5.0


def begin(job: Job) -> None:
    job.record(memo.Began(time.monotonic(), time.time(), interactive=True))
    job.record(memo.TurnStarted(_TURN))


def exit_file(job: Job) -> Path:
    return _TURN.exit_file(job.folder)


def adopt(job: Job) -> Spawn:
    return conclude(job, until_over(job))


def until_over(job: Job, tenant: Tenant | None = None) -> Verdict:
    """Only `spawn cancel`, the time limit and the loss of its terminal end the harness: a person may be using it."""
    next_look, closing_since = 0.0, None
    while _lives(job):
        with suppress(OSError):  # A full disk is no reason to end a conversation.
            if stop := job.interruption():
                job.end_processes()
                job.record(memo.StopOrdered(stop))
                return stop
            if time.monotonic() > next_look:
                _note_session(job)
                if not tenant and _is_abandoned(job):
                    job.end_processes()
                next_look = time.monotonic() + (5 if job.state.session else 2)
        if tenant:
            tenant.attend()
            closing_since = closing_since or (tenant.closed_by and time.monotonic())
            if closing_since and time.monotonic() - closing_since > _TIME_TO_CLOSE:
                job.end_processes()
        _pause(job)
    return Verdict() if tenant and tenant.closed_by else _judge(job)


def _lives(job: Job) -> bool:
    if locks.is_held(job.folder.harness_lock):
        return True
    # With no exit code, the wrapper was killed, and perhaps not the harness.
    return outcome.exit_code(job, _TURN) is None and any(map(_has_terminal, tree.members(job.plan.mark)))


def _is_abandoned(job: Job) -> bool:
    """Codex can outlive its window. With no terminal left, nobody can use it or make it exit."""
    members = tree.members(job.plan.mark)
    return bool(members) and locks.is_held(job.folder.harness_lock) and not any(map(_has_terminal, members))


def _has_terminal(process: psutil.Process) -> bool:
    try:
        return process.terminal() is not None
    except psutil.Error:
        return False


def _pause(job: Job) -> None:
    if locks.is_held(job.folder.harness_lock):
        watch.until_released([job.folder.harness_lock], 0.25)
    else:
        time.sleep(0.5)
    if job.is_subreaper:
        tree.reap()


def _judge(job: Job) -> Verdict:
    code = outcome.exit_code(job, _TURN)
    job.learned = job.learned._replace(harness_exit_code=code)
    if job.state.stop:
        return job.state.stop
    if code in _ORDINARY_EXITS:
        return Verdict()
    if code is None or not job.first:
        return Verdict("orphaned", f"it was killed; `meridian --continue {job.spawn.chat_id}` goes on with it")
    return Verdict("harness_error", f"{job.target.harness} exited with code {code}")


def _note_session(job: Job) -> None:
    found = source.of(job.project, job.spawn).sessions
    if found and found[-1] != job.state.session:
        history.update(job.project, job.spawn.id, harness_session_id=found[-1])
        if session := sessions.get(job.project, job.spawn.chat_id or ""):
            sessions.update(job.project, session, harness_session_id=found[-1])
        job.record(memo.SessionFound(found[-1]))


def conclude(job: Job, verdict: Verdict) -> Spawn:
    """Keep what was said, since harnesses delete old transcripts; then the hand-off, and last the verdict."""
    _note_session(job)
    found = source.of(job.project, job.spawn)
    if not found.sessions:
        job.record(memo.SessionFound(None))
        history.update(job.project, job.spawn.id, harness_session_id="")
    _count(job, found)
    if said := transcript.messages(job.project, job.spawn):
        transcript.keep(job.project, job.spawn.id, said)
    job.report = next((each.text for each in reversed(said) if each.role == "assistant"), None)
    if session := sessions.get(job.project, job.spawn.chat_id or ""):
        _hand_off(job)
        sessions.stop(job.project, session)
    return finalize(job, verdict) or job.spawn


def _count(job: Job, found: source.Source) -> None:
    for session in found.sessions:
        progress = Progress()
        for entry in found.read(session):
            if not isinstance(entry, Asked | Compacted):
                progress.apply(entry)
        # Totals run on across a resume or a fork, but begin again in a session that the person started afresh.
        earlier = job.plan.earlier_usage if session == found.sessions[0] else Usage()
        job.usage = job.usage.plus(progress.usage(earlier, job.target.price))
        job.learned = job.learned._replace(session_usage=progress.session_totals or job.plan.earlier_usage)


def _hand_off(job: Job) -> None:
    from meridian import work
    from meridian.search.memory import handoff

    session = sessions.get(job.project, job.spawn.chat_id or "")
    # The item that it has just finished, or left, is still the one that its last words are about.
    work_id = session and (session.active_work_id or next(reversed(session.work_ids), None))
    if not (work_id and work.get(job.project, work_id)):
        return
    history.update(job.project, job.spawn.id, work_id=work_id)
    try:
        handoff.write(job.project, work_id, job.spawn, job.report or "")
    except (MeridianError, OSError) as error:
        job.learned = job.learned._replace(warnings=[f"its hand-off note could not be written: {error}"])
