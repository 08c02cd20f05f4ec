"""Have a small model write a file until the task's evidence passes, and keep the best version.

Each version is written and tested by ordinary tool calls, so the spawn's sandbox, rules and hooks apply to all of it.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from meridian.config.choices import Effort
from meridian.text import one_line
from meridian.worker import task as tasks
from meridian.worker.evidence import commands
from meridian.worker.evidence.commands import Evidence
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols import file_writer, repair
from meridian.worker.protocols.dialects import Move, new_call
from meridian.worker.stop import GAVE_UP, Stop
from meridian.worker.transcript import Action, Transcript

HOW_MANY: dict[Effort | None, int] = {"low": 1, None: 6, "medium": 6, "high": 10, "xhigh": 16, "max": 24}
_LEAST_TRIES = 3
"""A reply that cannot be written at all is tried again at every effort."""


class Outcome(NamedTuple):
    """How one version of the file did."""

    passed: list[str]
    not_run: list[str]
    failed: str = ""
    """The name of the first command that failed. Those after it were not run."""
    failures: int = 0
    output: str = ""

    @property
    def merit(self) -> tuple[bool, int, int]:
        return not self.failed, len(self.passed), -self.failures

    def __str__(self) -> str:
        sentences = [
            f"Passed: {', '.join(self.passed)}." if self.passed else "",
            f"Could not be run: {', '.join(self.not_run)}." if self.not_run else "",
            f"Still failing: {self.failed}: {one_line(self.output, 400)}" if self.failed else "",
        ]
        return " ".join(filter(None, sentences)) or "The worker ran no test on the change."


@dataclass
class Search:
    """The search for a version of one file that passes."""

    client: ModelClient
    transcript: Transcript
    job: file_writer.WriteRequest
    """Its `text` is the file before this piece of work."""
    evidence: Evidence
    effort: Effort | None
    outcomes: dict[str, Outcome] = field(default_factory=dict[str, Outcome])
    """Of each version so far, by its text."""
    problem: str = ""
    """Why the latest reply could not be written."""

    def moves(self, report: str = "") -> Iterator[Move]:
        """Yield each move once the one before it has been made. The last is the report.

        With a `report`, the model has changed the file already, and that is the first version.
        """
        if report:
            self.outcomes[self._on_disk] = yield from self._test()
        tries, most = len(self.outcomes), HOW_MANY[self.effort]
        while not self._is_solved and tries < (most if self._changed_versions else max(most, _LEAST_TRIES)):
            try:
                text = self._draw(tries)
            except Stop:  # The tokens or the context have run out, which is no reason to lose what there is.
                if self._changed_versions:
                    break
                raise
            tries += 1
            if text is None or text in self.outcomes:
                continue
            written = yield from self._write(text)
            if written and written.failed:
                yield Move(f"{GAVE_UP} {self.job.path} could not be written: {written.result}")
            if written and written.has_problems:
                self.outcomes[text] = Outcome([], [], "diagnostics", 1000, written.result or "")
            else:
                self.outcomes[text] = yield from self._test()
            if self.job.is_revision and text == self.job.text and not self.outcomes[text].failed:
                yield Move(f"{self.job.path} needed no further change. {self.outcomes[text]}")
        if not self._changed_versions:
            raise file_writer.stuck(self.job, self.problem)
        best = self._best
        yield from self._write(best)
        if report and best != next(iter(self.outcomes)):
            report += f"\nThat failed when it was run, so the worker had {self.job.path} written again."
        tried = f" This is the best of {tries} tries." if tries > 1 and not self._is_solved else ""
        yield Move(f"{report or f'Changed {self.job.path}.'} {self.outcomes[best]}{tried}")

    @property
    def _on_disk(self) -> str:
        return self.evidence.text_of(self.job.path)

    @property
    def _changed_versions(self) -> list[str]:
        return [text for text in self.outcomes if text != self.job.text]

    @property
    def _best(self) -> str:
        """The version that got furthest, and of equals the first."""
        return max(self._changed_versions, key=lambda text: self.outcomes[text].merit)

    @property
    def _is_solved(self) -> bool:
        return any(not self.outcomes[text].failed for text in self._changed_versions)

    def _draw(self, number: int) -> str | None:
        """Another version, or None if the reply is of no use. The unchanged file counts: its failure is a clue."""
        failed = [text for text, outcome in self.outcomes.items() if outcome.failed]
        job = self.job
        # A repair mends slips, and a new start escapes a wrong idea. So the two take turns.
        if failed and number % 3 == 1:
            job = self._to_repair(max(reversed(failed), key=lambda text: self.outcomes[text].merit))
        elif failed:
            job = self._from_the_start()
        text, self.problem = file_writer.attempt(self.client, job, number, "" if failed else self.problem)
        if self.job.text and text.strip() == self.job.text.strip():
            return self.job.text
        return None if self.problem else text

    def _to_repair(self, text: str) -> file_writer.WriteRequest:
        return self.job._replace(text=text, failure=self.outcomes[text].output)

    def _from_the_start(self) -> file_writer.WriteRequest:
        """The request with no faulty code in it, as far as that can be: a small model copies what it is shown."""
        job = self.job
        if tasks.read(job.task).kind == "bug_fix" and (blank := repair.without_body(job.text, job.task)):
            return job._replace(text=blank, task=f"{job.task}\nThe faulty code is removed. Write it anew.")
        return job

    def _write(self, text: str) -> Generator[Move, None, Action | None]:
        if text == self._on_disk:
            return None
        yield Move("", [file_writer.call_to_store(self.job.path, self._on_disk, text)])
        return self.transcript.actions[-1]

    def _test(self) -> Generator[Move, None, Outcome]:
        """Run the evidence on the file as it is, up to the first failure."""
        outcome = Outcome([], [])
        not_run = {name for earlier in self.outcomes.values() for name in earlier.not_run}
        for command in self.evidence.commands(self.job.path, self.job.text):
            if command.name not in not_run:
                yield Move("", [new_call("run_command", {"command": command.line})])
            ran = self.transcript.actions[-1]
            if command.name in not_run or not commands.has_run(ran):
                outcome.not_run.append(command.name)
            elif ran.failed:
                failures = abs(ran.exit_code or 1) if command.counts_failures else 1
                return outcome._replace(failed=command.name, failures=failures, output=_without_ending(ran))
            else:
                outcome.passed.append(command.name)
        return outcome


def _without_ending(ran: Action) -> str:
    """What a failed command printed, without the last line, which gives its exit code."""
    return (ran.result or "").rpartition("\n")[0] or ran.result or ""
