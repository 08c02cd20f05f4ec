"""Hide an ended examiner's tests from other agents: move them and its output to the user's home."""

import os
import shutil
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.records.facts import Facts
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.workspace import git, removal, work

_PATCH = ("diff-tree", "-r", "-p", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv")


def seal(job: Job, verdict: Verdict, facts: Facts) -> Facts:
    """Hide an examiner's work, and return the facts that may stay in its record. Unfinished tests are dropped."""
    author = HiddenFiles.of(job.plan.lineage.ancestors[-1])
    author.ensure()
    if job.state.worktree:
        main, name = git.require(job.project.root, "an examiner"), job.state.worktree.branch
        if facts.base and facts.head and not verdict.reason:
            code, patch, _ = main.attempt(*_PATCH, facts.base, facts.head)
            files.replace(author.tests, b"" if code else os.fsencode(patch))
        with suppress(MeridianError, OSError):  # `gc` tries again.
            removal.discard(job.project, name.removeprefix(git.BRANCH_PREFIX))
            work.forget(main, name.removeprefix(git.BRANCH_PREFIX))
    job.folder.diff.unlink(missing_ok=True)
    for path in (job.folder.output, job.folder.stderr, *job.folder.path.glob("report*.md")):
        if path.exists():
            shutil.move(path, author.path / f"examiner-{path.name}")
    # Our own worker keeps its session in the project.
    if job.target.adapter == "worker" and job.state.session in files.names(job.project.state / "worker"):
        files.remove_folder(job.project.state / "worker" / job.state.session)
    return Facts(attempts=facts.attempts, harness_exit_code=facts.harness_exit_code)
