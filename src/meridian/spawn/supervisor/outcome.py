"""Judge a turn by its events and its exit code together, since harnesses get either one wrong at times."""

import re

from meridian.harness import failures
from meridian.harness.progress import SIGNALLED, Progress
from meridian.spawn.output.turns import Turn
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.text import printable

_NOT_EXECUTABLE = (126, 127)


def exit_code(job: Job, turn: Turn) -> int | None:
    """The harness's exit code; None if it was ended along with its wrapper, or never started."""
    text = (files.read_text(turn.exit_file(job.folder)) or "").strip()
    return int(text) if text.isdecimal() and len(text) < 4 else None


def judge(job: Job, turn: Turn, progress: Progress, *, structured: bool) -> Verdict:
    code = exit_code(job, turn)
    if structured and progress.is_success(code):
        return Verdict()
    if failure := progress.failure or progress.setback:
        return Verdict(failure.reason, failure.message)
    if code is None:
        return Verdict("orphaned", "its processes were killed before it had a result")
    said = "" if structured else progress.said or ""
    errors = printable(files.read_tail(job.folder.stderr, 4000, turn.stderr))
    if not structured and code == 0:
        both = f"{said}\n{errors}"
        found = re.search(job.target.fails_on, both) if job.target.fails_on else None
        return _failure(_last_lines(both[found.start() :][:500])) if found else Verdict()
    words = _last_lines(errors) or _last_lines(said[-4000:])
    if code in SIGNALLED:
        return Verdict("harness_error", f"{job.target.harness} was killed by signal {code - 128}")
    if code == 0:
        refused = f" after being denied {progress.denials[-1]}" if progress.denials else ""
        return Verdict("harness_error", f"{job.target.harness} exited without a result{refused}. {words}".strip())
    detail = f"{job.target.harness} exited with code {code}"
    if words:
        detail += f": {words}"
    return Verdict(failures.reason(words), detail, could_not_start=code in _NOT_EXECUTABLE)


def _failure(words: str) -> Verdict:
    return Verdict(failures.reason(words), words)


def _last_lines(text: str) -> str:
    return "\n".join([failures.gist(line) for line in text.splitlines() if line.strip()][-6:])[-600:]
