"""A spent quota: learn when it resets, and under `--wait-quota` sleep until then and go on in the same session.

Times here are by the wall clock, which runs on while a laptop sleeps.
"""

import math
import time

from meridian import secrets
from meridian.harness.progress import LONG_PAUSE
from meridian.records import history
from meridian.records.usage import Usage
from meridian.spawn import accounts, prompt
from meridian.spawn.supervisor import memo, queueing
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.live_turn import LiveTurn, NextTurn
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.store.journal import timestamp
from meridian.text import duration

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 15, 900
_LOOK_AGAIN = 0.25
_MOST_COPIES = 2
"""How many refused turns in a row may each put the same prompt into a session."""
_GO_ON = "A usage limit interrupted you, and it has now reset. Go on from where you stopped."
_OTHERS_WORKED = "Another agent had the task meanwhile, so look at the files before you change them."


def learn_from_turn(job: Job, run: LiveTurn, verdict: Verdict) -> Verdict:
    """Record what a turn has shown of its account's quota. Returns the verdict, with the reset in its detail."""
    if job.quirks.delegates or not job.has_plan:
        return verdict
    now = time.time()
    # A successor has another environment, and so cannot tell the account.
    if job.is_first_supervisor and not verdict.reason:
        accounts.note_success(job.project, job.target, began=now - (time.monotonic() - run.began))
    if verdict.reason != "quota":
        return verdict
    resets_at = _named_reset(job, run, verdict, now)
    if run.started_with:
        has_worked = run.harness.QUIRKS.structured and bool(run.progress.acted or run.progress.said)
        refusals = 1 if has_worked else job.state.refusals + 1
        _record_spent(
            job,
            resets_at,
            _next_turn(job, run, run.started_with, has_worked=has_worked),
            refusals,
            has_worked=has_worked,
        )
        until = next_try(now, resets_at, refusals)
        accounts.note(job.project, job.target, accounts.Refusal(now, until, job.target.model, job.plan.process_tag))
    reset = f"The quota resets at {timestamp(resets_at)}, in {duration(max(0, resets_at - now))}." if resets_at else ""
    return _with_sentences(verdict, reset, "" if job.plan.options.wait_quota is not None else _advice(job, resets_at))


def known_refusal(job: Job, step: NextTurn) -> Verdict | None:
    """A `quota` verdict without running `step`, if another spawn found the quota spent and this one may wait."""
    if not job.quota_wait_left or job.quirks.delegates or not (refused := accounts.refusal(job.project, job.target)):
        return None
    # Some quotas are for one model, so a fallback on the same account is worth a try.
    applies = refused.process_tag != job.plan.process_tag and (
        not job.state.target or refused.model == job.target.model
    )
    if not applies or not 0 < refused.until - time.time() <= job.quota_wait_left:
        return None
    _record_spent(job, refused.until, step, job.state.refusals, has_worked=False)
    return Verdict("quota", f"another spawn found the quota of its account spent until {timestamp(refused.until)}")


def wait_for_reset(job: Job, verdict: Verdict) -> NextTurn | Verdict:
    """Wait for the first of the spawn's spent quotas to reset, and return that model's next turn.

    Returns `verdict` if no quota is spent, or none resets within what is left of `--wait-quota`.
    """
    if job.plan.options.wait_quota is None or not job.state.spent:
        return verdict
    deadline = time.time() + job.quota_wait_left
    in_time = [each for each in job.state.spent.values() if job.quota_wait_left and (each.resets_at or 0) <= deadline]
    if not in_time:
        return _gave_up(job, verdict)
    spent = min(in_time, key=_due)
    is_other_model = spent.target != job.state.target
    if stop := _sleep(job, spent, min(_due(spent), deadline)):
        return stop
    if is_other_model:
        job.report = None
        model, harness, session = job.target.model, job.target.harness, spent.session or ""
        values = {"model": model, "harness": harness, "harness_session_id": session, "fell_back": spent.target > 0}
        history.update(job.project, job.spawn.id, **values)
    else:
        _keep_report(job)
    return NextTurn(
        prompt.join(spent.prompt, _OTHERS_WORKED) if is_other_model else spent.prompt, spent.session, spent.fork
    )


def next_try(refused_at: float, resets_at: float | None, refusals: int) -> float:
    """When to try again after this many refusals in a row.

    The back-off doubles with each. Where a reset is named it starts far lower, and only guards against a wrong one.
    """
    doubled = 2 ** min(max(refusals - 1, 0), 20)
    if resets_at:
        return max(resets_at, refused_at + min(doubled, _LONGEST_BACK_OFF))
    return refused_at + min(_FIRST_BACK_OFF * doubled, _LONGEST_BACK_OFF)


def lost_while_waiting(job: Job) -> Verdict | None:
    """The verdict for a spawn whose supervisor died while it waited for a quota; else None.

    A successor may not start an agent, so there is no use in waiting on.
    """
    if not (job.state.wait and job.state.wait.is_own):
        return None
    # The journal has had its usage since the wait began.
    job.usage = Usage(job.spawn.input_tokens or 0, job.spawn.output_tokens or 0, cost=job.spawn.total_cost_usd)
    cause = f"its supervisor was killed while it waited for a quota, until {timestamp(job.state.wait.until)}"
    return job.interruption() or Verdict("orphaned", f"{cause}. Its work and its session are kept")


def _due(spent: memo.QuotaSpent) -> float:
    """When to try the model again."""
    return next_try(spent.at, spent.resets_at, spent.refusals)


def _sleep(job: Job, spent: memo.QuotaSpent, until: float) -> Verdict | None:
    """Give up the slot, sleep with the spawn's clock stopped, and queue again as the model that was refused."""
    queueing.free_slot(job)
    history.update(job.project, job.spawn.id, **job.usage_fields())
    planned = max(0, until - time.time())
    job.record(memo.WaitBegan(until, job.elapsed, is_own=True))
    while time.time() < until:
        if stop := job.interruption():
            return stop
        time.sleep(_LOOK_AGAIN)
    job.record(memo.QuotaReset(spent.target, planned))
    if stop := queueing.await_slot(job):
        return stop
    job.end_wait()
    return None


def _keep_report(job: Job) -> None:
    """Carry the report so far over the refused turn, whose own last words may be only its error."""
    number, kept = job.state.turn_number, job.state.kept_reports
    if number + 1 not in kept and (report := job.folder.read_report() or kept.get(number)):
        job.record(memo.ReportKept(number + 1, secrets.mask(report)))


def _record_spent(job: Job, resets_at: float | None, step: NextTurn, refusals: int, *, has_worked: bool) -> None:
    usage = job.state.session_usage
    job.record(memo.QuotaSpent(job.state.target, time.time(), resets_at, refusals, has_worked, *step, usage))


def _next_turn(job: Job, run: LiveTurn, refused: NextTurn, *, has_worked: bool) -> NextTurn:
    """The turn to run once the quota has reset."""
    if not (run.progress.session and job.quirks.sessions):
        return refused
    # A harness that was ended before any reply may not have stored its prompt. Each copy takes up context, though.
    may_lack_prompt = job.state.stop and not has_worked and job.state.refusals < _MOST_COPIES
    return NextTurn(refused.prompt if may_lack_prompt else _GO_ON, run.progress.session)


def _named_reset(job: Job, run: LiveTurn, verdict: Verdict, now: float) -> float | None:
    """The reset that the harness gave as an event, or else in its words."""
    from meridian.llm import reset_times

    progress = run.progress
    # A short pause may be the harness's own back-off, which says nothing about the quota.
    paused_until = progress.paused_at + progress.pause if progress.pause > LONG_PAUSE else None
    found = progress.resets_at or paused_until or reset_times.in_text(verdict.detail or "", now)
    if not found and not run.harness.QUIRKS.structured:
        errors = files.read_tail(job.folder.stderr, 4000, run.turn.stderr)
        found = reset_times.in_text(f"{(progress.said or '')[-1000:]}\n{errors}", now)
    return math.ceil(found) if found and abs(found - now) < reset_times.FURTHEST else None


def _gave_up(job: Job, verdict: Verdict) -> Verdict:
    """The verdict, with the reason why the spawn waits no longer."""
    if verdict.reason != "quota":
        return verdict
    resets_at = job.state.spent[job.state.target].resets_at if job.state.target in job.state.spent else None
    if job.state.waited:
        why = f"It has waited {duration(job.state.waited)}, and --wait-quota allows no longer."
    else:
        why = "That is later than --wait-quota allows."
    return _with_sentences(verdict, why, _advice(job, resets_at))


def _advice(job: Job, resets_at: float | None) -> str:
    """A sentence that names a `--wait-quota` long enough for this reset."""
    if job.plan.kind != "child":
        return ""
    hours = math.floor(max(0, resets_at - time.time()) / 3600) + 1 if resets_at else 6
    flag = f"--wait-quota {hours}h"
    # Its caller goes on with a mission's task, a race's entrant or a spawn on a node under another id.
    if job.spawn.task_id or job.spawn.auxiliary:
        return f"With {flag} it would wait, and then go on."
    return f"`meridian spawn --continue {job.spawn.id} {flag}` waits, and then goes on."


def _with_sentences(verdict: Verdict, *sentences: str) -> Verdict:
    added = " ".join(filter(None, sentences))
    return verdict._replace(detail=f"{verdict.detail or ''}\n{added}".strip())
