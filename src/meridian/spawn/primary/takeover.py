"""The one turn of an attached spawn: a person works in the harness's own screen, and then the work is checked."""

import signal
import sys
from contextlib import suppress

from meridian import notice
from meridian.harness.interactive import base as interactive
from meridian.records import history
from meridian.records.folder import Folder
from meridian.spawn.output.turns import Turn
from meridian.spawn.primary import follow, session, terminal
from meridian.spawn.supervisor import memo, verify
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.store.journal import now


def see_through(job: Job) -> Verdict:
    """Run the turn and judge its work. A successor waits for the person to leave, and then judges it."""
    if not (job.is_first_supervisor or job.state.turn):
        job.end_processes()
        return job.interruption() or Verdict("orphaned", "it was killed before its session opened")
    verdict = _attend(job) if job.is_first_supervisor else follow.wait_for_end(job)
    if job.target.adapter in interactive.HARNESSES:
        follow.store_transcript(job)
    else:
        _note_chat(job)
    job.end_processes()
    job.report = job.report or Folder.of(job.project, job.spawn.continues or "").read_report()
    if verdict.reason == "orphaned":
        return Verdict("orphaned", f"it was killed; `meridian spawn attach {job.spawn.id}` opens it again")
    if verdict.reason:
        return verdict
    if job.is_first_supervisor and not job.plan.checks.is_empty:
        with suppress(OSError):  # The terminal has been closed.
            notice.say("Checking the work. Ctrl-C cancels that, and keeps the work.")
    return verify.judge(job, job.report or "").verdict


def cancel_on_interrupt(job: Job) -> None:
    """Have Ctrl-C cancel the spawn, for as long as no harness has the terminal."""
    signal.signal(signal.SIGINT, lambda number, frame: job.folder.cancel.touch())


def _attend(job: Job) -> Verdict:
    turn = Turn(1, job.target.adapter, job.target.model, started=now().removesuffix("Z"))
    job.record(memo.TurnStarted(turn))
    job.folder.turns.append({"event": "turn", **turn._asdict()})
    harness = terminal.ForegroundHarness()
    with terminal.restored():
        if job.target.adapter in interactive.HARNESSES:
            session.open_harness(job, files.read_text(job.private.system) or "", harness)
        else:
            chat = ["chat", f"--continue={job.spawn.continues}", f"--model={job.target.model}"]
            session.run_in_terminal(job, [sys.executable, "-P", "-m", "meridian", *chat], {}, harness)
        verdict = follow.wait_for_end(job, harness)
    cancel_on_interrupt(job)
    return verdict


def _note_chat(job: Job) -> None:
    """Take the session and the last reply from the chat's turns, which are spawns under this one."""
    turns = history.select(job.project, parent_id=[job.spawn.id], kind=["chat"])
    sessions = (each.harness_session_id for each in turns)
    job.record(memo.SessionFound(next(filter(None, sessions), job.plan.launch.session)))
    job.report = next(filter(None, (Folder.of(job.project, each.id).read_report() for each in turns)), None)
