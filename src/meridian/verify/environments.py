"""Reproduce the user's environments in a worktree, and keep them in step with its lock files."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.config.choices import Sandboxing
from meridian.errors import MeridianError
from meridian.text import cut_middle, one_line
from meridian.verify import checks
from meridian.workspace import git, redirect, scratch
from meridian.workspace.environments import freshness, generated, node, virtualenv
from meridian.workspace.environments.base import Copy, Sharing, Survey, Update
from meridian.workspace.environments.record import Record

_TOOLS = (virtualenv, node, generated)
_SETUP_HINT = "`[worktree] setup` in config replaces this step"


class Terms(NamedTuple):
    """The settings with which the worktree's checks run. Its package managers run with the same."""

    commands: Sequence[str]
    env: Mapping[str, str]
    limit: float
    sandboxed: Sandboxing
    log: Path | None = None
    keep_going: Callable[[], bool] = lambda: True

    @property
    def confined(self) -> Sandboxing:
        """The sandbox for install scripts. They run without one only if some check does too."""
        return self.sandboxed or all(command.endswith(checks.SANDBOXED) for command in self.commands)


def reproduce(cwd: Path, terms: Terms) -> list[str]:
    """Copy and update the environments of the worktree that holds `cwd`. Returns a warning for each failure."""
    worktree = git.locate(cwd)
    main = git.main_of(worktree.top) if worktree and worktree.ours else None
    if not (main and worktree):
        return []
    env = redirect.at_home(terms.env)

    def ask(command: str, folder: Path) -> str | None:
        [result] = checks.run(
            [command], folder, limit=terms.limit, env=env, sandboxed=terms.sandboxed, keep_going=terms.keep_going
        )
        return result.excerpt if result.passed else None

    try:
        survey = Survey(main, worktree, cwd.resolve(), env, Record(worktree), ask)
        found = [each for tool in _TOOLS for each in tool.find(survey)]
        updates = [each for each in found if isinstance(each, Update)]
        warnings = _copy_all(survey, [each for each in found if isinstance(each, Copy)], updates, terms)
        virtualenv.write_launchers(survey.record)
        for update in updates:
            warnings += _update(survey, update, terms)
        survey.record.save()
    except (OSError, MeridianError) as error:
        warnings = [f"your environments were not reproduced in the worktree: {_cause(error)}; {_SETUP_HINT}"]
    return warnings if terms.keep_going() else []


def _copy_all(survey: Survey, copies: Sequence[Copy], updates: Sequence[Update], terms: Terms) -> list[str]:
    if not (needed := [each.target for each in copies if each.is_needed]):
        return []
    from meridian.workspace.environments import placing

    _record_copies(survey.record, needed, updates)
    failures = placing.place(
        survey, copies, limit=terms.limit, keep_going=terms.keep_going, sharing=_sharing(survey, terms)
    )
    return [f"{source} was not copied into the worktree: {cause}; {_SETUP_HINT}" for source, cause in failures]


def _sharing(survey: Survey, terms: Terms) -> Sharing:
    """Which files are linked and not copied. A scratch checkout gets the most links, since no agent works there."""
    if terms.confined:
        return "nothing"
    return "all" if survey.worktree.top.name.startswith(scratch.PREFIX) else "binaries"


def _record_copies(record: Record, targets: Sequence[Path], updates: Sequence[Update]) -> None:
    """Record the copies that are about to be made. Whatever was installed in an earlier copy is gone with it."""
    record.made += [str(target) for target in targets if str(target) not in record.made]
    for update in updates:
        if any(target == update.of or target.parent == update.here for target in targets):
            record.installed.pop(update.key, None)
    record.save()


def _update(survey: Survey, update: Update, terms: Terms) -> list[str]:
    record = survey.record
    if update.of and not (str(update.of) in record.made and update.of.exists()):
        return []
    if (update.of or update.here / "node_modules").is_symlink():
        return []  # The link may lead to the user's own environment.
    key, digest = update.key, freshness.digest(update.here, update.inputs)
    if key not in record.installed:
        is_due = not terms.confined and any(update.installer in re.split(r"[^\w-]", each) for each in terms.commands)
        record.installed[key] = "" if is_due else freshness.at_home(survey, update)
    if record.installed[key] == digest:
        return []
    record.installed[key] = ""  # If the command is cut short, the environment agrees with no inputs at all.
    record.save()
    place = os.path.relpath(update.here, survey.cwd)
    failed = f"the worktree's environment is out of date: `{one_line(update.command, 100)}` in {place}"
    if not terms.commands:
        return [f"{failed} was not run, since without a check nothing of the worktree's is run"]
    try:
        [result] = checks.run(
            [update.command],
            update.here,
            limit=terms.limit,
            env=terms.env,
            sandboxed=terms.confined,
            log=terms.log,
            keep_going=terms.keep_going,
        )
    except MeridianError:
        return [f"{failed} would need a sandbox, and this machine has none"]
    if not result.passed:
        return [f"{failed} failed: {cut_middle(' '.join(result.excerpt.split()), 400)}"]
    record.installed[key] = freshness.digest(update.here, update.inputs)
    return []


def _cause(error: OSError | MeridianError) -> str:
    return error.cause if isinstance(error, MeridianError) else str(error)
