"""One turn: start a harness or pick up one that is running, follow it to its end, and say how it went."""

import math
import os
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

from meridian import secrets
from meridian.harness import base, events
from meridian.harness.progress import LONG_PAUSE, Progress
from meridian.process import tree
from meridian.records import history
from meridian.records.usage import Usage
from meridian.spawn.output.turns import Tail, Turn
from meridian.spawn.supervisor import memo, outcome, wrapper
from meridian.spawn.supervisor.feed import Feed
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.side_logs import SideLogs
from meridian.spawn.supervisor.verdict import Verdict
from meridian.spawn.supervisor.watchdog import Complaints, Silence
from meridian.store import files, locks, watch
from meridian.store.journal import timestamp
from meridian.text import duration, encode

# How many seconds a harness may keep running after its result.
_LINGER = 4.0
# OpenCode may recover from an error, by compacting its context.
_LINGER_AFTER_ERROR = 12.0
# Some builds say nothing until their input ends. Messages for them then go in as a further turn.
_MUTE_WITH_OPEN_INPUT = 20.0
# A harness that is silent for this long after a rate limit is sleeping through a long Retry-After.
_LONGEST_SILENT_PAUSE = 300.0
_MOST_OUTPUT = 1 << 30
# Output is read in batches of this size, so that limits are enforced however fast a harness prints.
_BATCH = 2 << 20


class NextTurn(NamedTuple):
    """A turn that is to be run."""

    prompt: str
    session: str | None = None
    """The harness's session to resume."""
    fork: bool = False


class LiveTurn:
    def __init__(self, job: Job, turn: Turn) -> None:
        self.job, self.turn, self.harness = job, turn, base.load(turn.adapter)
        self.progress = Progress()
        self.began = self._active = time.monotonic()
        self._output, self._errors = Tail(job.folder.output, turn.output), Tail(job.folder.stderr, turn.stderr)
        self._logs = SideLogs(cast(base.Logging, self.harness), turn.started)
        self._feed = Feed(job, turn.number, cast(base.Steerable, self.harness))
        self._complaints = Complaints(job.private.prompt)
        self._last_event = self.began
        self.started_with: NextTurn | None = None
        """None if an earlier supervisor started it."""
        self._wrapper: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(cls, job: Job, number: int, step: NextTurn) -> "LiveTurn":
        """Record a turn and start its harness."""
        folder, target, session = job.folder, job.target, step.session
        folder.drop_links()
        sizes = files.size(folder.output), files.size(folder.stderr)
        shown = secrets.mask(step.prompt) if number > 1 else ""
        turn = Turn(number, target.adapter, target.model, *sizes, _to_the_millisecond(), bool(session), shown)
        if job.quirks.is_told_session:
            from uuid import uuid4

            turn = turn._replace(session=session or str(uuid4()))
        earlier = (job.state.session_usage or job.plan.earlier_usage) if session else Usage()
        job.record(memo.TurnStarted(turn._replace(prompt=""), job.usage, earlier))
        folder.turns.append({"event": "turn", **turn._asdict()})
        run = cls(job, turn)
        run.started_with = step
        run._launch(step)
        return run

    def _launch(self, step: NextTurn) -> None:
        job, quirks, prompt = self.job, self.harness.QUIRKS, step.prompt
        system = files.read_text(job.private.system) or ""
        if system and not quirks.system_prompt:
            prompt = f"{system}\n\n{prompt}"
        if quirks.slash_commands:
            prompt = base.without_slash(prompt)
        prompt_file = job.private.path / f"prompt-{self.turn.number}.md"
        prompt_file.write_bytes(encode(prompt))
        left = job.ledger.left()
        command = job.plan.command(
            job.target,
            system,
            cwd=str(job.cwd),
            session=step.session,
            fork=step.fork,
            new_session="" if step.session else self.turn.session,
            prompt_file=str(prompt_file),
            writable=_writable(job),
            max_cost=left.cost,
            max_tokens=left.tokens,
        )
        for path, text in command.files.items():
            files.replace(Path(path), text)
        policy = None
        if job.plan.launch.confined and not quirks.delegates:
            from meridian.spawn.supervisor import confining

            command, policy = confining.confine(job, command, prompt_file, _shared(job))
        stdin = self._feed.open(prompt) if quirks.steerable else os.open(prompt_file, os.O_RDONLY)
        env, exit_file = job.environment(dict(command.env)), self.turn.exit_file(job.folder)
        self._wrapper = wrapper.start(job, command.argv, env, stdin, exit_file, policy)

    def follow(self) -> Verdict:
        """Read the harness's output and enforce the limits until it has ended."""
        job = self.job
        silence = Silence(job.plan.limits.idle, job.plan.process_tag, self.harness.QUIRKS, job.has_live_child)
        stop = None
        while self._is_running():
            if self._read():
                silence.reset()
            if stop := job.interruption() or self._reason_to_stop(silence):
                job.record(memo.StopOrdered(stop))  # First, so that a successor knows why the harness ended.
                break
            if self._has_lingered():
                break
            self._steer()
            self._pause()
        self._feed.close()
        job.end_processes()
        job.folder.drop_links()
        if job.plan.launch.confined:
            from meridian.spawn.supervisor import confining

            confining.end_turn(job)
        if stop:
            self._output.skip_to_last(2 * _BATCH)
        self._read(final=True)
        return self._verdict(stop)

    def _is_running(self) -> bool:
        if locks.is_held(self.job.folder.harness_lock):
            return True
        wrapper_runs = False
        try:
            if self._wrapper:
                self._wrapper.wait(0.05)
        except subprocess.TimeoutExpired:
            wrapper_runs = True  # Its lock file was deleted.
        if outcome.exit_code(self.job, self.turn) is not None:
            return False
        return wrapper_runs or wrapper.harness_survives(self.job)

    def _pause(self) -> None:
        pause = 0.05 if time.monotonic() - self._active < 1 else 0.25
        if not locks.is_held(self.job.folder.harness_lock):
            time.sleep(pause)
            return
        watch.until_released([self.job.folder.harness_lock], pause)
        if self.job.is_subreaper:
            tree.reap()

    def _read(self, *, final: bool = False) -> bool:
        """Take in what the harness has written. Returns whether there was any."""
        quirks, known = self.harness.QUIRKS, self.progress.session
        grew, complained = self._output.grew(), self._errors.grew()
        # Before stdout, where a later reply shows that a retry has worked.
        if complained and quirks.retries_on_stderr:
            self._read_retries()
        if (grew or final) and quirks.structured:
            for event in self._output.events(self.harness, final=final, most=math.inf if final else _BATCH):
                self.progress.apply(event)
                self._last_event = time.monotonic()
                if isinstance(event, events.ApprovalRequested) and not final:
                    self.job.call_person(f"it asks to use {event.tool}")
        logged = False
        if quirks.side_log and (session := self.progress.session or self.turn.session):
            logged = self._take_asides(self._logs.events(session, final=final))
        if self.progress.session != known and not final:
            history.update(self.job.project, self.job.spawn.id, harness_session_id=self.progress.session)
        if grew and quirks.structured:
            self._complaints.clear()
        elif grew and not final:
            self._complaints.read(self._output, is_report=True)
        if complained and not quirks.retries_on_stderr:
            self._complaints.read(self._errors)
        if grew or complained or logged:
            self._active = time.monotonic()
        self._update_usage()
        return grew or complained or logged

    def _read_retries(self) -> None:
        self._errors.skip_to_last(_BATCH)
        for line in self._errors.lines():
            self._take_asides(cast(base.Retrying, self.harness).parse_stderr(line[:4000].decode("utf-8", "replace")))

    def _take_asides(self, asides: Iterable[events.Event]) -> bool:
        """Take in events from elsewhere than stdout. Returns whether there were any."""
        found = False
        for event in asides:
            found = True
            # They are read out of order, and so cannot overturn a result.
            if not (isinstance(event, events.Failed) and self._is_over()):
                self.progress.apply(event)
        return found

    def _update_usage(self) -> None:
        job = self.job
        own = self.progress.meter.usage(job.state.session_before, job.target.price, job.target.prices)
        job.usage = job.state.usage_before.plus(own)

    def _reason_to_stop(self, silence: Silence) -> Verdict | None:
        progress, limit = self.progress, self.job.plan.limits.idle
        spent = self.job.over_budget()
        self.job.publish_usage()
        failure = progress.failure or progress.hopeless_throttle()
        failure = failure or (None if progress.finished else self._complaints.failure())
        if failure and failure.hopeless:
            return Verdict(failure.reason, failure.message)
        # Asleep, a harness would keep its slot and use up its time limit.
        if self.job.is_first_supervisor and LONG_PAUSE < progress.pause <= self.job.quota_wait_left:
            return Verdict("quota", f"a rate limit made {self.job.target.harness} pause for {duration(progress.pause)}")
        if files.size(self._output.path) + files.size(self._errors.path) > _MOST_OUTPUT:
            return Verdict("harness_error", f"it printed more than {_MOST_OUTPUT >> 30} GiB; `meridian gc` frees that")
        if spent and not (progress.finished and not progress.background):
            return spent
        silent = time.monotonic() - self._active
        if progress.throttled and not progress.finished and silent > min(limit, _LONGEST_SILENT_PAUSE):
            return Verdict("quota", f"silent for {duration(silent)} after a refusal: {progress.throttled.message}")
        # To look for signs of life takes time, in which the harness may have finished.
        if not (progress.finished or self.job.plan.launch.attended) and silence.is_stall() and self._is_running():
            return Verdict("stalled", f"no sign of life for {duration(limit)}")
        return None

    def _is_over(self) -> bool:
        """Whether the harness has given its final result, although it may not have exited."""
        return self.progress.failure is not None or (self.progress.finished and not self.progress.background)

    def _has_lingered(self) -> bool:
        """Whether the harness has run on for too long after its result.

        One with a background command gets the idle limit, since that command may bring another turn.
        """
        progress, since = self.progress, time.monotonic() - self._last_event
        if progress.finished and progress.background:
            limits = self.job.plan.limits
            is_late = limits.timeout and self.job.elapsed > limits.timeout - _LINGER
            return bool(is_late) or (since > limits.idle and not self._awaits_child())
        return self._is_over() and since > (_LINGER if progress.finished else _LINGER_AFTER_ERROR)

    def _awaits_child(self) -> bool:
        self._last_event = time.monotonic()
        return self.job.has_live_child()

    def _steer(self) -> None:
        """Pass on new messages, and close the harness's input once it has no more use for it."""
        progress = self.progress
        if not progress.failure and self._feed.forward():
            self._active = self._last_event = time.monotonic()
        is_mute = self._output.offset == self.turn.output and time.monotonic() - self.began > _MUTE_WITH_OPEN_INPUT
        has_heard_all = progress.failure or self._feed.sent <= progress.heard
        if (self._is_over() and has_heard_all) or (is_mute and self.harness.QUIRKS.program):
            self._feed.close()

    def _verdict(self, stop: Verdict | None) -> Verdict:
        job = self.job
        stop = stop or job.state.stop
        if not self.harness.QUIRKS.structured:
            self.progress.apply(events.Said(Tail(job.folder.output, self.turn.output).text()))
        job.over_budget()
        return stop or outcome.judge(job, self.turn, self.progress, structured=self.harness.QUIRKS.structured)


def _to_the_millisecond() -> str:
    """The present time as harnesses' logs write it, less the Z. Two turns of a session may fall within one second."""
    moment = time.time()
    return f"{timestamp(moment).removesuffix('Z')}.{int(moment % 1 * 1000):03}"


def _writable(job: Job) -> list[str]:
    """The parts of `.meridian/` that the agent must be able to write, if they are outside its own folder."""
    return [] if job.project.state.is_relative_to(job.cwd) else _shared(job)


def _shared(job: Job) -> list[str]:
    """The parts of `.meridian/` that the agent must be able to write."""
    shared = [job.folder.requests, job.project.state / "fs"]
    if work_folder := job.plan.env.get("MERIDIAN_WORK_DIR"):
        shared.append(Path(work_folder))
    # A clone or an agent can make one of these a link, and the sandbox would then open whatever it leads to.
    return [str(path) for path in shared if job.project.holds(path)]
