"""Run a spawn's turns. After each, decide on a verdict or a further turn: a message, a retry or a fallback."""

import json
import time
from typing import cast

from meridian import secrets
from meridian.harness import failures
from meridian.records import history
from meridian.records.facts import Attempt, Facts
from meridian.records.spawn import Reason
from meridian.shapes import as_text
from meridian.spawn import prompt
from meridian.spawn.output import turns
from meridian.spawn.output.turns import Turn
from meridian.spawn.running import messages
from meridian.spawn.supervisor import (
    asked,
    evidence,
    fingerprints,
    memo,
    outcome,
    preparation,
    queueing,
    quota,
    reports,
)
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.live_turn import LiveTurn, NextTurn
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files, locks
from meridian.text import cut_middle

# A harness that took longer than this to give up on an outage has done its own retrying.
_QUICK_FAILURE = 10.0
# No retry or fallback follows these.
_FINAL = ("cancelled", "timeout", "budget", "orphaned", "blocked")


def carry_out(job: Job) -> Verdict:
    """Run turns until there is a verdict. A successor only follows the turn that it finds."""
    if job.plan.remote:
        return _on_node(job)
    if job.plan.is_attached:
        return _at_terminal(job)
    step = _begin(job) if job.is_first_supervisor else _pick_up(job)
    while isinstance(step, NextTurn):
        step = job.interruption() or job.over_budget() or _take_turn(job, step)
    return step


def _take_turn(job: Job, step: NextTurn) -> NextTurn | Verdict:
    """Run one turn, unless another spawn has found the quota spent. Returns the turn after it, or the verdict."""
    if refused := quota.known_refusal(job, step):
        return _next_model(job, refused)
    return _follow_and_decide(job, _start(job, job.state.turn_number + 1, step))


def _on_node(job: Job) -> Verdict:
    """Follow a spawn that runs on another machine. No agent starts here, so a successor may start this too."""
    from meridian.spawn.supervisor.remote_turn import RemoteTurn

    if job.state.turn:
        run = RemoteTurn(job, job.state.turn)
    elif isinstance(step := _begin(job), NextTurn):
        run = RemoteTurn.start(job, 1, NextTurn(step.prompt))
    else:
        return step
    verdict = run.follow()
    _record_end(job, run)
    return asked.verdict(job, verdict) or verdict


def _at_terminal(job: Job) -> Verdict:
    """Supervise a spawn that a person has taken over. A failed check is reported to them, and starts no retry."""
    from meridian.spawn.primary import takeover

    if job.is_first_supervisor and isinstance(stop := _begin(job), Verdict):
        return stop
    verdict = takeover.see_through(job)
    _record_attempt(job, verdict)
    return verdict


def _begin(job: Job) -> NextTurn | Verdict:
    """Wait in the queue, prepare the folder, and return the first turn."""
    if stop := queueing.await_dependencies(job) or queueing.await_slot(job):
        return stop
    job.record(memo.Began(time.monotonic(), time.time(), fingerprints.take()))
    if job.spawn.status == "queued":
        history.update(job.project, job.spawn.id, status="running")
    if stop := preparation.prepare(job) or _preflight(job):
        return stop
    if job.plan.checks.commands and not job.plan.remote:
        from meridian.spawn.supervisor import graded

        graded.begin(job)
    if job.plan.checks.examiner and not job.plan.remote:
        from meridian.spawn.supervisor import examining

        examining.begin(job)
    if job.plan.isolation.sync_onto:
        from meridian.spawn.supervisor import synced

        if isinstance(to_mend := synced.what_to_mend(job), Verdict):
            return to_mend
        files.replace(job.private.prompt, prompt.join(files.read_text(job.private.prompt), to_mend))
        job.folder.turns.append({"event": "added", "text": secrets.mask(to_mend)})
    reports.inherit(job)
    return NextTurn(_completed_prompt(job), job.plan.launch.session, job.plan.launch.fork)


def _preflight(job: Job) -> Verdict | None:
    # Under --on the checks run on the node, and so does this.
    if job.plan.checks.is_empty or job.plan.remote:
        return None
    from meridian.spawn.supervisor import preflight

    return preflight.run(job)


def _pick_up(job: Job) -> NextTurn | Verdict:
    """Go on from where the previous supervisor died."""
    job.record(memo.Adopted())
    if lost := quota.lost_while_waiting(job):
        return lost
    if job.state.turn:
        run = LiveTurn(job, job.state.turn)
        _discount_unwatched_time(job, run.turn)
        # Judging it again could differ: the reviewer cannot run, and the plan may have moved on to a fallback.
        if settled := job.state.attempts.get(str(run.turn.number)):
            run.follow()
            _record_end(job, run)
            return Verdict(cast("Reason | None", settled.failure_reason), settled.detail)
        return _follow_and_decide(job, run)
    if not job.has_plan and (started := turns.read(job.folder, job.spawn)):
        return _follow_and_decide(job, LiveTurn(job, started[-1]))
    job.end_processes()
    return job.interruption() or Verdict("orphaned", "its supervisor was killed before the agent started")


def _discount_unwatched_time(job: Job, turn: Turn) -> None:
    """Keep the time since the harness ended from counting towards `--timeout`.

    This uses wall time, as there may have been a reboot.
    """
    if not locks.is_held(job.folder.harness_lock):
        traces = (turn.exit_file(job.folder), job.folder.output, job.folder.stderr)
        ended = max((path.stat().st_mtime for path in traces if path.exists()), default=0)
        job.record(memo.ClockMoved(time.monotonic() - max(0, ended - (job.state.wall or ended))))


def _completed_prompt(job: Job) -> str:
    """The prompt with its late additions: reports of earlier spawns, notes from memory, and code."""
    task = job.private.prompt.read_bytes().decode()
    if job.quirks.delegates:
        return task
    found = [prompt.hand_over(job.project, each) for each in history.get_many(job.project, job.plan.hand_over).values()]
    # A mission's conductor recalls for its tasks.
    is_new = not (job.plan.launch.session or job.plan.lineage.exempt or job.spawn.task_id)
    may_recall = is_new and bool(files.names(job.project.state / "memory"))
    if may_recall or job.plan.add_code:
        from meridian.spawn.supervisor import steps

        own_words = files.read_text(job.private.own_words) or task
        question = json.dumps({"task": cut_middle(task, 4000), "own_words": own_words, "code": job.plan.add_code})
        found.append(as_text(steps.run(job, "enrich", question).get("text")))
    added = prompt.join(*found)
    if not added or len(added) + len(task) + 2 > job.quirks.longest_prompt:
        return task
    whole = f"{added}\n\n{task}"
    files.replace(job.private.prompt, whole)
    job.folder.turns.append({"event": "added", "text": secrets.mask(added)})
    return whole


def _start(job: Job, number: int, step: NextTurn) -> LiveTurn:
    """Start a turn, with any unread messages added to its prompt."""
    if number > 1 and job.folder.report.exists():
        job.folder.report.rename(job.folder.path / f"report-{number - 1}.md")
    waiting = messages.unheard(job.private, set(job.state.heard))
    text = prompt.join(step.prompt, *(message.text for message in waiting)) if waiting else step.prompt
    if waiting and number == 1:
        job.folder.turns.append({"event": "added", "text": secrets.mask(text[len(step.prompt) :].strip())})
    asked.clear(job)
    run = LiveTurn.start(job, number, step._replace(prompt=text))
    if waiting:
        job.record(memo.MessagesGiven([each.id for each in waiting], [each.text for each in waiting]))
    return run


def _follow_and_decide(job: Job, run: LiveTurn) -> NextTurn | Verdict:
    """Follow a turn to its end, have its work checked and reviewed, and decide what comes next."""
    verdict = run.follow()
    _record_end(job, run)
    if blocked := asked.verdict(job, verdict):
        return _end_attempt(job, blocked)
    verdict = quota.learn_from_turn(job, run, verdict)
    if verdict.reason:
        return _repeat(job, run, verdict) or _end_attempt(job, verdict)
    if not job.has_plan and files.read_json(job.folder.params).get("checked"):
        return _end_attempt(job, Verdict("orphaned", "its checks were never run, and are not known on this machine"))
    if again := _for_messages(job):
        return again
    if not job.plan.checks.is_empty or (job.state.worktree and not job.plan.sealed):
        from meridian.spawn.supervisor import verify

        judgement = verify.judge(job, reports.latest(job))
        if judgement.verdict.reason:
            return _end_attempt(job, judgement.verdict, judgement.feedback)
    return _for_messages(job, closing=True) or _end_attempt(job, verdict)


def _record_end(job: Job, run: LiveTurn) -> None:
    """Take the report, the facts and any question from a turn that has ended, and record its end."""
    progress, state = run.progress, job.state
    reports.take(job, run.turn, progress.said)
    job.learned = job.learned.updated(Facts.from_json(progress.facts))
    asked.note(job, run.turn, progress.said)
    job.record(
        memo.TurnEnded(
            session=progress.session or (state.session if run.turn.resumed else None),
            exit_code=outcome.exit_code(job, run.turn),
            session_usage=progress.meter.session_totals or state.session_before,
            heard=sorted(progress.heard),
            denials=progress.denials,
        )
    )


def _for_messages(job: Job, *, closing: bool = False) -> NextTurn | None:
    """A further turn for any messages that the agent has not read.

    With `closing`, if there are none, the spawn refuses all later messages.
    """
    if not job.is_first_supervisor:
        return None
    heard = set(job.state.heard)
    waiting = (
        messages.close(job.private, heard, only_if_empty=True) if closing else messages.unheard(job.private, heard)
    )
    if not waiting:
        return None
    step = _go_on(job, "")
    if step.session:
        reports.keep(job)  # The agent will answer only the message.
    return step


def _repeat(job: Job, run: LiveTurn, verdict: Verdict) -> NextTurn | None:
    """The same turn again, after a pause, if an outage stopped it before it had done anything."""
    repeats, limits = job.state.repeats, job.plan.limits
    did_nothing = (
        run.harness.QUIRKS.structured and run.progress.failure and not (run.progress.acted or run.progress.said)
    )
    is_outage = verdict.reason == "harness_error" and failures.is_outage(verdict.detail or "")
    is_quick = time.monotonic() - run.began < _QUICK_FAILURE and not run.harness.QUIRKS.delegates
    if not (did_nothing and is_outage and is_quick):
        return None
    if not run.started_with or repeats >= limits.repeats:
        return None
    job.record(memo.Repeated())
    reports.keep(job)
    until = time.monotonic() + limits.backoff * 2**repeats
    while time.monotonic() < until and not job.interruption():
        time.sleep(0.05)
    return run.started_with


def _end_attempt(job: Job, verdict: Verdict, feedback: str = "") -> NextTurn | Verdict:
    """Record an attempt, and choose the next: the same agent with feedback, the next model, or none."""
    _record_attempt(job, verdict)
    # A review that gave no verdict says nothing against the work, so another model would only do it twice.
    is_final = verdict.reason in _FINAL or (verdict.reason == "review" and not feedback)
    may_go_on = job.is_first_supervisor and verdict.reason and not is_final
    if may_go_on and feedback and job.state.tries < job.plan.checks.retries:
        job.record(memo.Retried())
        reports.keep(job)  # The agent may say only what it mended.
        return _go_on(job, feedback)
    return _next_model(job, verdict) if may_go_on else verdict


def _record_attempt(job: Job, verdict: Verdict) -> None:
    cost = job.usage_fields().get("total_cost_usd")
    job.record(memo.AttemptEnded(Attempt(job.target.model, verdict.status, verdict.reason, cost, verdict.detail)))


def _next_model(job: Job, verdict: Verdict) -> NextTurn | Verdict:
    """Go on with a fallback that has not had the task yet, or else wait for a spent quota."""
    index = job.state.last_fallback + 1
    return _fall_back(job, verdict, index) if index < len(job.plan.targets) else quota.wait_for_reset(job, verdict)


def _go_on(job: Job, text: str) -> NextTurn:
    """A turn that tells the same agent `text`. An agent with no session is given its task and report again too."""
    if (session := job.state.session) and job.quirks.sessions:
        return NextTurn(text, session)
    return NextTurn(
        prompt.join(
            _whole_task(job), prompt.material("Your report so far", cut_middle(reports.latest(job), 4000)), text
        )
    )


def _whole_task(job: Job) -> str:
    return prompt.join(files.read_text(job.private.prompt), *job.state.told)


def _fall_back(job: Job, verdict: Verdict, index: int) -> NextTurn | Verdict:
    """Hand the task to the model at `index` in the plan, with a note on what happened."""
    changed = evidence.conclude(job, has_ended=False).changed_files
    note = prompt.join(
        f"{job.target.model} stopped ({verdict.reason}): {verdict.detail}",
        f"Files that it changed: {', '.join(changed[:50])}" if changed else None,
        job.report and f"Its last words: {cut_middle(job.report, 2000)}",
    )
    queueing.free_slot(job)
    job.report = None
    job.record(memo.FellBack(index))
    reports.inherit(job)
    history.update(
        job.project,
        job.spawn.id,
        model=job.target.model,
        harness=job.target.harness,
        harness_session_id="",
        fell_back=True,
    )
    heading = "You take over from another agent, whose changes are in the files"
    return queueing.await_slot(job) or NextTurn(prompt.join(_whole_task(job), prompt.material(heading, note)))
