"""Run checks on a tree that is neither the user's nor the agent's, to see what they make of it."""

from collections.abc import Callable

from meridian.store.project import Project
from meridian.verify import gate as gates
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.workspace import git, versions

_MOST_RUNS = 3


def run(
    project: Project, tree: str, on: str | None, gate: Gate, keep_going: Callable[[], bool] = lambda: True
) -> list[CheckResult]:
    """One result for each command of `gate`, from a fresh checkout; none if that could not be set up.

    `on` is the commit that the checkout's history leads to, since a check may ask git for a version number.
    A run that was killed is made again, or it would count as a test that fails. It stands if it is killed each time,
    as code that eats all memory is.
    """
    commit = versions.make(git.require(project.root, "a check"), on, tree).id
    results: list[CheckResult] = []
    for _ in range(_MOST_RUNS):
        results = _run_once(project, commit, gate, keep_going)
        if not (any(result.was_killed for result in results) and keep_going()):
            break
    return results


def _run_once(project: Project, commit: str, gate: Gate, keep_going: Callable[[], bool]) -> list[CheckResult]:
    with gates.fresh_checkout(project, commit, gate, keep_going) as checkout:
        return [] if checkout.failed_setup else checkout.run(gate.commands, "thorough", gate.log)
