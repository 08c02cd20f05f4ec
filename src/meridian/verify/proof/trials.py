"""Run checks on a tree that is neither the user's nor the agent's, to see what they make of it."""

from collections.abc import Callable

from meridian.store.project import Project
from meridian.verify import gate as gates
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.workspace import git, versions


def run(
    project: Project, tree: str, on: str | None, gate: Gate, keep_going: Callable[[], bool] = lambda: True
) -> list[CheckResult]:
    """One result for each command of `gate`, from a fresh checkout; none if that could not be set up.

    `on` is the commit that the checkout's history leads to, since a check may ask git for a version number.
    """
    commit = versions.make(git.require(project.root, "a check"), on, tree).id
    with gates.fresh_checkout(project, commit, gate, keep_going) as checkout:
        return [] if checkout.failed_setup else checkout.run(gate.commands, "thorough", gate.log)
