"""Watch an interactive harness until it ends, and record the session.

The `meridian` command that started the harness does this. If that command is killed, a supervisor takes over.
"""

import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from meridian.errors import MeridianError
from meridian.harness.interactive.base import HARNESSES, Compacted, UserTyped
from meridian.harness.progress import Progress
from meridian.process import tree
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.spawn.output import transcript
from meridian.spawn.output.turns import Turn
from meridian.spawn.primary import source
from meridian.spawn.primary.terminal import ForegroundHarness
from meridian.spawn.supervisor import memo, outcome
from meridian.spawn.supervisor.finalize import finalize
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import locks, watch

_TURN = Turn(1, "")
# Ctrl-C and a closed window are ordinary ways to leave.
_ORDINARY_EXITS = (0, 128 + signal.SIGINT, 128 + signal.SIGHUP)
# How long a harness gets to exit by itself after its window has closed.
_SECONDS_TO_CLOSE = 5.0


def begin(job: Job) -> None:
    job.record(memo.Began(time.monotonic(), time.time(), interactive=True))
    job.record(memo.TurnStarted(_TURN))


def exit_file(job: Job) -> Path:
    return _TURN.exit_file(job.folder)


def adopt(job: Job) -> Spawn:
    """Take over a session whose `meridian` command was killed."""
    return conclude(job, wait_for_end(job))


def wait_for_end(job: Job, harness: ForegroundHarness | None = None) -> Verdict:
    """Wait for the harness to exit. `harness` is None in a supervisor that has taken over.

    A person may be using it, so it is ended only by `spawn cancel`, the time limit or the loss of its terminal.
    """
    next_look = 0.0
    close_by = None
    while _is_running(job):
        with suppress(OSError):  # A full disk is no reason to end a conversation.
            if stop := job.interruption():
                job.end_processes()
                job.record(memo.StopOrdered(stop))
                return stop
            if time.monotonic() > next_look:
                _note_session(job)
                if not harness and _is_abandoned(job):
                    job.end_processes()
                next_look = time.monotonic() + (5 if job.state.session else 2)
        if harness:
            harness.relay_signals()
            if harness.closed_by and close_by is None:
                close_by = time.monotonic() + _SECONDS_TO_CLOSE
            if close_by is not None and time.monotonic() > close_by:
                job.end_processes()
        _pause(job)
    return Verdict() if harness and harness.closed_by else _judge(job)


def _is_running(job: Job) -> bool:
    if locks.is_held(job.folder.harness_lock):
        return True
    # With no exit code, the wrapper was killed, and perhaps not the harness.
    return outcome.exit_code(job, _TURN) is None and any(map(_has_terminal, tree.members(job.plan.process_tag)))


def _is_abandoned(job: Job) -> bool:
    """True if the harness still runs with no terminal, as Codex can. Then nobody can use it or make it exit."""
    members = tree.members(job.plan.process_tag)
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
    if code is None or not job.is_first_supervisor:
        return Verdict("orphaned", f"it was killed; `meridian --continue {job.spawn.chat_id}` goes on with it")
    return Verdict("harness_error", f"{job.target.harness} exited with code {code}")


def _note_session(job: Job) -> None:
    """Record the harness's own id for the session. It changes when the person starts afresh inside the harness."""
    if job.target.adapter not in HARNESSES:
        return
    found = source.of(job.project, job.spawn).sessions
    if found and found[-1] != job.state.session:
        history.update(job.project, job.spawn.id, harness_session_id=found[-1])
        if session := sessions.get(job.project, job.spawn.chat_id or ""):
            sessions.update(job.project, session, harness_session_id=found[-1])
        job.record(memo.SessionFound(found[-1]))


def conclude(job: Job, verdict: Verdict) -> Spawn:
    """Store the transcript, which the harness may later delete, then the hand-off note, and last the verdict."""
    store_transcript(job)
    if session := sessions.get(job.project, job.spawn.chat_id or ""):
        _write_hand_off(job)
        sessions.stop(job.project, session)
    return finalize(job, verdict) or job.spawn


def store_transcript(job: Job) -> None:
    """Keep what was said, and take the session, the usage and the report from it."""
    _note_session(job)
    found = source.of(job.project, job.spawn)
    if not found.sessions:
        job.record(memo.SessionFound(None))
        history.update(job.project, job.spawn.id, harness_session_id="")
    _add_usage(job, found)
    if messages := transcript.messages(job.project, job.spawn):
        transcript.keep(job.project, job.spawn.id, messages)
    job.report = next((each.text for each in reversed(messages) if each.role == "assistant"), None)


def _add_usage(job: Job, found: source.Source) -> None:
    for session in found.sessions:
        progress = Progress()
        for entry in found.read(session):
            if not isinstance(entry, UserTyped | Compacted):
                progress.apply(entry)
        # Totals run on across a resume or a fork, but begin again in a session that the person started afresh.
        earlier = job.plan.earlier_usage if session == found.sessions[0] else Usage()
        job.usage = job.usage.plus(progress.meter.usage(earlier, job.target.price, job.target.prices))
        job.learned = job.learned._replace(session_usage=progress.meter.session_totals or job.plan.earlier_usage)


def _write_hand_off(job: Job) -> None:
    """Save the session's last reply as the hand-off note of its work item."""
    from meridian import work
    from meridian.search.memory import handoff

    session = sessions.get(job.project, job.spawn.chat_id or "")
    if not session:
        return
    # With no active item, the last reply is about the one that the session has just finished or left.
    work_id = session.active_work_id or next(reversed(session.work_ids), None)
    if not (work_id and work.get(job.project, work_id)):
        return
    history.update(job.project, job.spawn.id, work_id=work_id)
    try:
        handoff.write(job.project, work_id, job.spawn, job.report or "")
    except (MeridianError, OSError) as error:
        job.learned = job.learned._replace(warnings=[f"its hand-off note could not be written: {error}"])
