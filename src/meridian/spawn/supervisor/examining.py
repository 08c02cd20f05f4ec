"""`--examiner`, for the author's supervisor: start the examiner beside the author, and judge by its tests."""

import json
import shutil
from typing import NamedTuple

from meridian.records import history
from meridian.records.exam import Exam
from meridian.shapes import as_text
from meridian.spawn import plan, prompt
from meridian.spawn.admission import continuation
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.running import control, waiting
from meridian.spawn.supervisor import graded, memo, steps
from meridian.spawn.supervisor.job import Job
from meridian.store import codec, files
from meridian.text import one_line
from meridian.workspace import git, snapshot, versions
from meridian.workspace.git import Repository


class Assignment(NamedTuple):
    """What an examiner was given."""

    spawn_id: str = ""
    task: str = ""
    base: str = ""
    """The commit with the old code."""


def begin(job: Job) -> None:
    """Start the examiner, or take over the tests of the spawn that this one goes on with."""
    model, mine = job.plan.checks.examiner or "", HiddenFiles.of(job.plan.process_tag)
    mine.ensure()
    if _take_over(job, mine):
        return job.record(memo.Examined(Exam(_assignment(mine).spawn_id, model)))
    if _only_mends(job):
        return None  # Its old code has the change in it already, so no new test could fail there.
    if not job.state.base:
        return job.record(memo.Examined(Exam(model=model, problem="git cannot tell what the old code was")))
    earlier = [folder.read_task() for folder in continuation.unfinished(job.project, job.spawn.id)]
    task = prompt.join(
        *dict.fromkeys(reversed(earlier)), files.read_text(job.private.own_words) or files.read_text(job.private.prompt)
    )
    assignment = Assignment(task=task, base=_old_code(job))
    answer = steps.run(job, "examiner", json.dumps(assignment._asdict()))
    assignment = assignment._replace(spawn_id=as_text(answer.get("spawn_id")))
    files.replace_json(mine.exam, assignment._asdict())
    problem = "" if assignment.spawn_id else f"it could not start: {answer.get('cause') or 'see supervisor.log'}"
    return job.record(memo.Examined(Exam(assignment.spawn_id, model, problem=problem)))


def judge(job: Job, tree: str | None) -> Exam:
    """Wait for the examiner, and run its tests on the files `tree`. If none counts, the result says why."""
    from meridian.verify import hidden
    from meridian.verify.others import exam, suites

    assert job.state.exam
    if not job.state.exam.spawn_id:
        return job.state.exam
    result, mine = Exam(job.state.exam.spawn_id, job.state.exam.model), HiddenFiles.of(job.plan.process_tag)
    if problem := _await_tests(job, result.spawn_id, mine):
        return result._replace(problem=problem)
    assignment, main = _assignment(mine), git.require(job.project.root, "an examiner")
    if not (tree and main.resolve(f"{assignment.base}^{{commit}}")):
        return result._replace(problem="git no longer has the old code, or could not record the new")
    old = versions.named(main, assignment.base)
    subject = exam.Subject(assignment.task, old, _patched(main, old.tree, mine), tree, job.cwd)
    gate = graded.gate(job.project, job.plan, suites.commands(job.plan.checks.commands, job.cwd))
    hidden.note(mine.log, f"the tests of examiner {result.spawn_id}, on the old code and on the new")
    marks = exam.mark(
        job.project, subject, gate._replace(log=mine.log), job.state.wall or 0, lambda: not job.interruption()
    )
    for each in marks:
        hidden.note(mine.log, f"{each.test} {each.outcome}" + (f": {one_line(each.why, 300)}" if each.why else ""))
    outcomes = [each.outcome for each in marks]
    result = result._replace(
        passed=outcomes.count("passed"), failed=outcomes.count("failed"), set_aside=outcomes.count("set aside")
    )
    if result.passed or result.failed:
        return result
    return result._replace(problem="all its tests were set aside" if marks else "the checks ran no test of its own")


def end(job: Job) -> None:
    """When the author has its verdict: stop an examiner that is still at work, and warn of one that did not judge."""
    if job.state.exam and job.state.exam.problem:
        job.warn(f"no test of its examiner counts: {job.state.exam.problem}")
    examiner = history.get(job.project, job.state.exam.spawn_id) if job.state.exam else None
    if examiner and examiner.parent_id == job.spawn.id:
        control.ask_to_stop(job.project, examiner)


def _take_over(job: Job, mine: HiddenFiles) -> bool:
    """Copy the examiner's tests from the spawn that this one continues. Returns whether it did.

    That is right only while the task is the same, and an answer may have changed the task.
    """
    earlier = history.get(job.project, job.spawn.continues or "")
    if not earlier or earlier.error == "blocked":
        return False
    is_same_task = earlier.status != "succeeded" or _only_mends(job)
    if not is_same_task or plan.kept(job.project, earlier).get("examiner") != job.plan.checks.examiner:
        return False
    # A race stands for the entrant whose branch it has.
    entrants = history.select(job.project, parent_id=[earlier.id]) if earlier.kind == "race" else []
    theirs = HiddenFiles.of_spawn(next((each for each in entrants if each.branch == earlier.branch), earlier))
    if not (files.size(theirs.tests) and theirs.exam.exists()):
        return False
    shutil.copyfile(theirs.exam, mine.exam)
    shutil.copyfile(theirs.tests, mine.tests)
    return True


def _only_mends(job: Job) -> bool:
    """Whether the spawn only brings finished work onto a newer base, for `sync` or a mission's merge queue."""
    earlier = history.get(job.project, job.spawn.continues or "")
    was_sent_back = job.spawn.task_id and earlier and earlier.status == "succeeded"
    return bool(job.plan.isolation.sync_onto or was_sent_back)


def _old_code(job: Job) -> str:
    """A commit with the code from before this task, which an earlier spawn may have begun."""
    assert job.state.base
    if job.state.worktree:
        return continuation.unfinished_since(job.project, job.spawn.id, job.state.base)
    repository = git.require(job.cwd, "an examiner")
    return versions.make(repository, repository.resolve("HEAD"), graded.shared_base(job)).id


def _assignment(mine: HiddenFiles) -> Assignment:
    return codec.decode(Assignment, files.read_json(mine.exam))


def _await_tests(job: Job, spawn_id: str, mine: HiddenFiles) -> str:
    """Wait for the examiner to end. Returns why it left no tests, or an empty text if it left some."""
    examiner = history.find(job.project, spawn_id)
    while not (examiner.done or job.interruption()):
        [examiner] = waiting.wait(job.project, [examiner], 0.5)
    if files.size(mine.tests):
        return ""
    if examiner.status == "succeeded":
        return "it wrote no test"
    return f"it ended without tests ({examiner.error or examiner.status})"


def _patched(main: Repository, tree: str, mine: HiddenFiles) -> str:
    """The tree with the examiner's tests added."""
    with snapshot.scratch_index(main, empty=True) as index:
        main.run("read-tree", tree, env=index)
        main.run("apply", "--cached", "--whitespace=nowarn", stdin=mine.tests.read_bytes(), env=index)
        return main.run("write-tree", env=index)
