"""Run checks on a merged result, in a fresh checkout, so that nothing passes by a file that an agent left behind."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian.config.choices import ProofLevel, Sandboxing
from meridian.store.project import Project
from meridian.text import one_line, some
from meridian.verify import checks, environments, hidden, second_try
from meridian.verify.checks import CheckResult, Watch
from meridian.verify.hidden import Hidden
from meridian.workspace import changes, git, scratch, snapshot

# Package managers rewrite these as they run, for the machine's own registry or platform.
_LOCK_FILES = ("uv.lock", "poetry.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "Cargo.lock", "go.sum")


class Gate(NamedTuple):
    """What a merged result must pass."""

    commands: Sequence[str] = ()
    limit: float = 600
    sandboxed: Sandboxing = False
    copy: Sequence[str] = ()
    setup: Sequence[str] = ()
    log: Path | None = None
    proof: ProofLevel = "report"
    """At any level but `off`, a test run that does not finish fails, and one that fails is run once more."""
    hidden: Sequence[Hidden] = ()
    """These run once the commands have passed. Their results hold only a label."""

    @property
    def is_empty(self) -> bool:
        return not (self.commands or self.hidden)


class Checked(NamedTuple):
    results: Sequence[CheckResult] = ()
    warnings: Sequence[str] = ()


class Checkout(NamedTuple):
    """A fresh checkout in which checks can run."""

    folder: Path
    run: Callable[[Sequence[str], Watch, Path | None], list[CheckResult]]
    """Runs commands in it. The last argument is the file that gets their output."""
    failed_setup: Sequence[CheckResult]
    warnings: Sequence[str]


@contextmanager
def fresh_checkout(
    project: Project, commit: str, gate: Gate, keep_going: Callable[[], bool]
) -> Generator[Checkout, None, None]:
    """A checkout of a commit, with the user's environments or the project's own set-up."""
    with scratch.checkout(project, commit, gate.copy) as folder:
        env = checks.own_environment()

        def run(commands: Sequence[str], watch: Watch, log: Path | None) -> list[CheckResult]:
            return checks.run(
                commands,
                folder,
                limit=gate.limit,
                env=env,
                sandboxed=gate.sandboxed,
                log=log,
                keep_going=keep_going,
                project=project,
                watch=watch,
                is_scratch=True,
            )

        failed = [result for result in run(gate.setup, "off", gate.log) if not result.passed]
        commands = [*gate.commands, *(each.command for each in gate.hidden)]
        terms = environments.Terms(commands, env, gate.limit, gate.sandboxed, gate.log, keep_going)
        yield Checkout(folder, run, failed, [] if gate.setup else environments.reproduce(folder, terms))


def check(project: Project, commit: str, gate: Gate, keep_going: Callable[[], bool] = lambda: True) -> Checked:
    """Run the gate on a commit. Checks that pass by rewriting its files fail, as what passed is not the commit."""
    with fresh_checkout(project, commit, gate, keep_going) as checkout:
        if checkout.failed_setup:
            return Checked(checkout.failed_setup)
        repository = git.require(checkout.folder, "a check")
        results, rewritten = run_until_settled(
            repository,
            lambda: _run_with_second_try(checkout, gate, gate.commands, gate.log),
            repository.tree_of(commit),
        )
        flaky = [f"{some(list(each.flaky))} failed, and passed when run again" for each in results if each.flaky]
        warnings = [*checkout.warnings, *flaky]
        if not all(result.passed for result in results):
            return Checked(results, warnings)
        if any(os.path.basename(path) not in _LOCK_FILES for path in rewritten):
            said = f"[it changed {one_line(', '.join(rewritten), 400)}, so what passed is not what would be merged]"
            return Checked([CheckResult(" && ".join(gate.commands), False, said, 0)], warnings)
        if rewritten:
            warnings.append(f"the checks rewrote {', '.join(rewritten)} as they ran, and that was not merged")
        # These come last and may change any file, as one does that copies its own tests in.
        for each in gate.hidden:
            results.append(
                hidden.run(each, lambda command, log: _run_with_second_try(checkout, gate, [command], log)[0])
            )
        return Checked(results, warnings)


def _run_with_second_try(
    checkout: Checkout, gate: Gate, commands: Sequence[str], log: Path | None
) -> list[CheckResult]:
    watch = "off" if gate.proof == "off" else "plain"
    results = checkout.run(commands, watch, log)
    again = [result.command for result in results if second_try.is_worth_it(result)]
    return second_try.give(results, again, lambda failed: checkout.run(failed, watch, log))


def run_until_settled(
    worktree: git.Repository, run: Callable[[], list[CheckResult]], known: str
) -> tuple[list[CheckResult], list[str]]:
    """Run checks, and name the files of the tree `known` that they rewrote, as a formatter does.

    Checks that pass and change such files are run once more, on what they left. A file that changes again is output,
    such as a log with the time in it, and is not named.
    """
    before = snapshot.tracked_tree(worktree, known)
    results = run()
    after = snapshot.tracked_tree(worktree, known)
    rewritten = changes.paths(worktree, before, after)
    if rewritten and all(result.passed for result in results):
        results = run()
        rewritten -= changes.paths(worktree, after, snapshot.tracked_tree(worktree, known))
    return results, sorted(rewritten)
