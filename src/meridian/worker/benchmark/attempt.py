"""Give one task to a real spawn in a scratch project."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from meridian import notice
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import one_line
from meridian.worker import reliability
from meridian.worker.benchmark import tasks
from meridian.worker.benchmark.results import TaskScore


def run(project: Project, task: tasks.Task, flags: Sequence[str], env: Mapping[str, str]) -> TaskScore:
    """Attempt a task and judge the result.

    Its tool calls are added to `project`'s log, where they inform the choice of tools.
    """
    with tempfile.TemporaryDirectory(prefix="meridian-benchmark-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve()
        scratch = Project(root, root / ".meridian", root)
        tasks.lay_out(root, task.files)
        spawn = _spawn(scratch, [*flags, "-p", task.prompt], env)
        why = tasks.judge(task, root)
        reliability.copy_log(project, scratch)
    if sys.stderr.isatty():
        notice.say(f"{task.suite} {task.name}: {'failed' if why else 'solved'}")
    reason = why
    if why:
        reason = one_line(f"{why} ({spawn.detail})" if spawn.detail else why, 200)
    return {
        "suite": task.suite,
        "task": task.name,
        "solved": not why,
        "why": reason,
        "seconds": spawn.duration_secs or 0,
        "input_tokens": spawn.input_tokens,
        "output_tokens": spawn.output_tokens,
    }


def _spawn(scratch: Project, arguments: Sequence[str], env: Mapping[str, str]) -> Spawn:
    """Run a spawn to its end. A model that cannot be reached has not failed the task, so that raises an error."""
    subprocess.run(["git", "init", "-q"], cwd=scratch.root, capture_output=True)
    command = [sys.executable, "-P", "-m", "meridian", "spawn", "--foreground", *arguments]
    done = subprocess.run(command, cwd=scratch.root, env={**env, **scratch.variables()}, input=b"", capture_output=True)
    spawn = next(iter(history.select(scratch, 1)), None)
    if spawn is None:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("error: ")
        raise MeridianError(cause, "Tasks run in scratch projects, which see your own config but not this project's.")
    if spawn.error in ("auth", "quota") or (spawn.error == "harness_error" and not spawn.input_tokens):
        raise MeridianError(f"the model could not be measured: {spawn.detail}", "Try it first with `meridian spawn`.")
    return spawn
