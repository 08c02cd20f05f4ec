"""At a mission's end: run each merged task's own checks on the final branch, and find who broke those that fail."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from meridian.mission.branch import Branch
from meridian.mission.checker import Checker, Run
from meridian.shapes import as_text
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.workspace import versions
from meridian.workspace.versions import Version

_LOOK_AGAIN = 0.1


class Regression(NamedTuple):
    task: str
    by: str | None
    """The task that broke the checks; None if a commit that no task made did."""
    failure: CheckResult
    """The check that fails on the final branch."""


class InterruptedSearchError(Exception):
    """The search for regressions was stopped, since the plan has changed."""


class _Step(NamedTuple):
    """One change of the mission's result."""

    task: str | None
    result: str
    """The id of the version after it."""


class Search:
    """The search for regressions.

    It runs `side_by_side` checks at a time, and raises InterruptedSearchError once `interrupted` is true.
    """

    def __init__(self, branch: Branch, checker: Checker, side_by_side: int, interrupted: Callable[[], bool]) -> None:
        self._branch, self._checker, self._width, self._interrupted = branch, checker, side_by_side, interrupted
        self._final = branch.work().result

    def find(self, gates: Mapping[str, Gate]) -> list[Regression]:
        """The merged tasks whose checks fail now. `gates` has, for each, what it passed when it was merged."""
        alike = defaultdict[str, list[str]](list)
        for task, gate in gates.items():
            alike[repr(gate)].append(task)
        groups, final = list(alike.values()), self._final
        whole = (gates[group[0]] for group in groups)
        untried = [gate._replace(commands=self._checker.not_yet_passed(final, gate)) for gate in whole]
        failures = self._run([(final, gate) for gate in untried])
        suspects = [group for group, failure in zip(groups, failures, strict=True) if failure]
        # A check may be flaky, or need what an earlier command of its gate builds. So the whole gate has the last word.
        failures = self._run([(final, gates[group[0]]) for group in suspects])
        found: list[Regression] = []
        for group, failure in zip(suspects, failures, strict=True):
            if failure:
                found += self._blame(group, gates[group[0]], failure)
        return found

    def _blame(self, tasks: Sequence[str], gate: Gate, failure: CheckResult) -> list[Regression]:
        """The regressions of tasks that have the same checks. Empty if those checks never passed on the branch."""
        steps = self._steps()
        own = [index for index, step in enumerate(steps) if step.task in tasks]
        # The merge of a task that changed something is known to have passed, and that of the others has to be tried.
        passing = (index for index in reversed(own) if not self._run([(self._version(steps[index]), gate)])[0])
        if (good := next(passing, None)) is None:
            # Without a record of the merges, as after an upgrade from 0.1.0, nobody can be named.
            return [] if own else [Regression(task, None, failure) for task in tasks]
        by = steps[self._first_bad(steps, good, gate)].task
        return [Regression(task, by, failure) for task in tasks]

    def _first_bad(self, steps: Sequence[_Step], good: int, gate: Gate) -> int:
        """Bisect between a step that passes and the last, which fails. Each round cuts at several places at once."""
        bad = len(steps) - 1
        while bad - good > 1:
            cuts: list[int] = _spread(good, bad, self._width)
            failures = self._run([(self._version(steps[cut]), gate) for cut in cuts])
            passing: list[int] = [cut for cut, failure in zip(cuts, failures, strict=True) if not failure]
            good = passing[-1] if passing else good
            bad = next((cut for cut in cuts if cut > good), bad)
        return bad

    def _steps(self) -> list[_Step]:
        """The merges in order, with a step of no task wherever someone else moved the branch."""
        steps: list[_Step] = []
        for event in self._branch.mission.events("merged"):
            base, result = as_text(event.get("base")), as_text(event.get("result"))
            if not (result.isalnum() and self._branch.repository.resolve(f"{result}^{{commit}}")):
                continue
            if steps and base != steps[-1].result and base.isalnum():
                steps.append(_Step(None, base))
            steps.append(_Step(as_text(event.get("task")), result))
        if not steps or steps[-1].result != self._final.id:
            steps.append(_Step(None, self._final.id))
        return steps

    def _version(self, step: _Step) -> Version:
        return versions.named(self._branch.repository, step.result)

    def _run(self, wanted: Sequence[tuple[Version, Gate]]) -> list[CheckResult | None]:
        """For each version, the first check of its gate that fails on it."""
        runs: list[Run] = []
        try:
            while True:
                self._checker.run_ended.clear()
                running = sum(not run.failure.done() for run in runs)
                if len(runs) < len(wanted) and running < self._width:
                    runs.append(self._checker.start(*wanted[len(runs)]))
                elif not running:
                    return [run.failure.result() for run in runs]
                elif self._interrupted():
                    raise InterruptedSearchError
                else:
                    self._checker.run_ended.wait(_LOOK_AGAIN)
        finally:
            for run in runs:
                run.unwanted.set()


def _spread(low: int, high: int, most: int) -> list[int]:
    """Up to `most` numbers between `low` and `high`, evenly spaced."""
    count = min(most, high - low - 1)
    return [low + (high - low) * number // (count + 1) for number in range(1, count + 1)]
