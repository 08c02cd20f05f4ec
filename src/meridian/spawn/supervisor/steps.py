"""Run a heavy step in a process of its own, so that the supervisor stays small and goes on enforcing its limits."""

import subprocess

from meridian.process import entry_points
from meridian.shapes import Json
from meridian.spawn.supervisor.job import Job
from meridian.store import files
from meridian.text import encode


def run(job: Job, program: entry_points.Program, question: str) -> Json:
    """The JSON object that the program prints when given `question`; empty if it failed or the spawn must stop."""
    asked, answered = job.private.path / "step-input", job.private.path / "step-output"
    asked.write_bytes(encode(question))
    with open(asked, "rb") as stdin, open(answered, "wb") as stdout:
        step = subprocess.Popen(
            entry_points.command(program), cwd=job.cwd, env=job.environment(), stdin=stdin, stdout=stdout
        )
    while not job.interruption():
        try:
            step.wait(0.2)
            return files.read_json(answered)
        except subprocess.TimeoutExpired:
            continue
    job.end_processes()
    return {}
