"""One turn: start a harness or pick up one that is running, follow it to its end, and say how it went."""

import os
import re
import subprocess
import time
from typing import cast

from meridian import secrets
from meridian.harness import base, events, failures
from meridian.harness.progress import Progress, Usage
from meridian.process import tree
from meridian.records import history
from meridian.shapes import parse_object
from meridian.spawn import outcome, wrapper
from meridian.spawn.idle import Silence
from meridian.spawn.job import Job, Verdict
from meridian.spawn.steering import Input
from meridian.spawn.turns import Tail, Turn
from meridian.store import files, locks, watch
from meridian.store.journal import now
from meridian.text import duration, encode

# How long a harness may linger after its last word.
_LINGER = 4.0
# Some builds say nothing until their input ends. Messages for them then go in as a further turn.
_MUTE_WITH_OPEN_INPUT = 20.0


class Run:
    def __init__(self, job: Job, turn: Turn) -> None:
        self.job, self.turn, self.harness = job, turn, base.load(turn.adapter)
        self.progress = Progress()
        self.began = self._active = time.monotonic()
        self._output, self._errors = Tail(job.folder.output, turn.output), Tail(job.folder.stderr, turn.stderr)
        self._log: Tail | None = None
        self._input = Input(job, turn.number, cast(base.Steerable, self.harness))
        self._complaints = 0
        self.told: tuple[str, str | None, bool] | None = None
        """The prompt, session and fork that this supervisor started it with."""
        self._wrapper: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(cls, job: Job, number: int, prompt: str, session: str | None, fork: bool = False) -> "Run":
        folder, target = job.folder, job.target
        folder.drop_links()
        sizes = files.size(folder.output), files.size(folder.stderr)
        shown = secrets.mask(prompt) if number > 1 else ""
        turn = Turn(number, target.adapter, target.model, *sizes, now().removesuffix("Z"), bool(session), shown)
        earlier = (job.memo.get("session_usage") or job.plan.earlier_usage) if session else ()
        job.remember(turn=turn._replace(prompt=""), forwarded={}, usage_before=job.usage, session_before=earlier)
        folder.turns.append({"event": "turn", **turn._asdict()})
        run = cls(job, turn)
        run.told = prompt, session, fork
        run._launch(prompt, session, fork)
        return run

    def _launch(self, prompt: str, session: str | None, fork: bool) -> None:
        job, quirks = self.job, self.harness.QUIRKS
        system = files.read_text(job.private.system) or ""
        if system and not quirks.system_prompt:
            prompt = f"{system}\n\n{prompt}"
        prompt_file = job.private.path / f"prompt-{self.turn.number}.md"
        prompt_file.write_bytes(encode(prompt))
        left = job.ledger.left()
        command = job.plan.command(
            job.target,
            system,
            cwd=str(job.cwd),
            session=session,
            fork=fork,
            prompt_file=str(prompt_file),
            writable=_writable(job),
            max_cost=left.cost,
            max_tokens=left.tokens,
        )
        stdin = self._input.open(prompt) if quirks.steerable else os.open(prompt_file, os.O_RDONLY)
        env, exit_file = job.environment(dict(command.env)), self.turn.exit_file(job.folder)
        self._wrapper = wrapper.start(command.argv, env, job.cwd, stdin, job.folder, exit_file, job.ticket)

    def follow(self) -> Verdict:
        job = self.job
        silence = Silence(job.plan.limits.idle, job.plan.mark, self.harness.QUIRKS.program, job.has_live_child)
        stop = None
        while self._lives():
            if self._read():
                silence.broken()
            if stop := job.interruption() or self._trouble(silence):
                if stop.reason:
                    job.remember(stop=stop)  # First, so that a successor knows why the harness ended.
                break
            if self._has_lingered():
                break
            self._steer()
            self._pause()
        self._input.close()
        job.end_processes()
        job.folder.drop_links()
        self._read(final=True)
        return self._verdict(stop)

    def _lives(self) -> bool:
        if locks.is_held(self.job.folder.harness_lock):
            return True
        if self._wrapper:
            self._wrapper.wait()
        # With no exit code, the wrapper was killed, and perhaps not the harness.
        return outcome.exit_code(self.job, self.turn) is None and bool(tree.members(self.job.plan.mark))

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
        grew = self._output.grew()
        if (grew or final) and self.harness.QUIRKS.structured:
            known = self.progress.session
            for event in self._output.events(self.harness, final=final):
                self.progress.apply(event)
                if isinstance(event, events.Asked) and not final:
                    self.job.call_person(f"it asks to use {event.tool}")
            if self.progress.session != known and not final:
                history.update(self.job.project, self.job.spawn.id, harness_session_id=self.progress.session)
        if self.harness.QUIRKS.side_log and self.progress.session:
            self._read_log(self.progress.session, search=grew or final)
        if grew:
            self._complaints = 0
        if complained := self._errors.grew():
            self._read_errors()
        if grew or complained:
            self._active = time.monotonic()
        self._count()
        return grew or complained

    def _read_log(self, session: str, *, search: bool) -> None:
        harness = cast(base.Logging, self.harness)
        if not self._log and (search or time.monotonic() - self._active < 5) and (path := harness.find_log(session)):
            self._log = Tail(path)
        for line in self._log.lines() if self._log and self._log.grew() else ():
            for event in harness.parse_log(parse_object(line), self.turn.started):
                self.progress.apply(event)

    def _read_errors(self) -> None:
        """Some harnesses say only on stderr that they are retrying in vain. One mention alone proves nothing."""
        for raw in self._errors.lines():
            line = raw[:2000].decode("utf-8", "replace")
            if (futile := failures.futile(line)) and not self.progress.finished:
                self._complaints += 2 if re.search(r"(?i)\bretry(ing| in)", line) else 1
                if self._complaints >= 2 and line.strip() not in (files.read_text(self.job.private.prompt) or ""):
                    self.progress.apply(futile)

    def _count(self) -> None:
        job = self.job
        own = self.progress.usage(Usage(*job.memo.get("session_before", ())), job.target.price)
        job.usage = Usage(*job.memo.get("usage_before", ())).plus(own)

    def _trouble(self, silence: Silence) -> Verdict | None:
        progress, limit = self.progress, self.job.plan.limits.idle
        spent = self.job.over_budget()
        self.job.publish_usage()
        if progress.failure and progress.failure.hopeless:
            return Verdict(progress.failure.reason, progress.failure.message)
        if spent and not (progress.finished and not progress.background):
            return spent
        if not self.job.plan.launch.attended and silence.is_stall():
            # Its turn was over, and only a background command that will never end kept it.
            return Verdict() if progress.finished else Verdict("stalled", f"no sign of life for {duration(limit)}")
        return None

    def _is_over(self) -> bool:
        return self.progress.failure is not None or (self.progress.finished and not self.progress.background)

    def _has_lingered(self) -> bool:
        return self._is_over() and time.monotonic() - self._active > _LINGER

    def _steer(self) -> None:
        progress = self.progress
        if not progress.failure and self._input.forward():
            self._active = time.monotonic()
        is_mute = self._output.offset == self.turn.output and time.monotonic() - self.began > _MUTE_WITH_OPEN_INPUT
        has_all = progress.failure or self._input.sent <= progress.heard
        if (self._is_over() and has_all) or (is_mute and self.harness.QUIRKS.program):
            self._input.close()

    def _verdict(self, stop: Verdict | None) -> Verdict:
        job = self.job
        remembered = job.memo.get("stop")
        stop = stop or (Verdict(*remembered) if remembered else None)
        if not self.harness.QUIRKS.structured:
            self.progress.apply(events.Said(Tail(job.folder.output, self.turn.output).text()))
        job.over_budget()
        return stop or outcome.judge(job, self.turn, self.progress, structured=self.harness.QUIRKS.structured)


def _writable(job: Job) -> list[str]:
    """An agent in a worktree has the project's `.meridian/` outside its folder, and needs parts of it."""
    if job.project.state.is_relative_to(job.cwd):
        return []
    shared = [job.folder.requests, job.project.state / "fs", *filter(None, [job.plan.env.get("MERIDIAN_WORK_DIR")])]
    return list(map(str, shared))
