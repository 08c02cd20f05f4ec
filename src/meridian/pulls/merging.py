"""Merge a pull request on its forge, when a person asks for that. No round and no intake does."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.forge.errors import Rejected
from meridian.forge.protocol import PullRequest
from meridian.merge.seen import require_work
from meridian.mission.record import Mission
from meridian.pulls import following, pushing, sources, spawns
from meridian.pulls.building import Base
from meridian.pulls.cases import Case, Check
from meridian.pulls.context import Context
from meridian.pulls.sources import Source
from meridian.records.spawn import Spawn, is_spawn_id
from meridian.store import locks
from meridian.text import quote, some
from meridian.workspace import combine, commits

_PAUSES = (1, 2, 4)
"""A forge rejects a merge while it takes in a push to either branch. These are the seconds before each new try."""


class Merged(NamedTuple):
    pull: PullRequest
    is_new: bool
    """False if it was merged already."""
    checks: Sequence[Check] = ()


def merge(context: Context, case: Case, work: Spawn | Mission, *, squash: bool, seen: str | None) -> Merged:
    """Merge the pull request of a case, if it holds exactly this work and the checks pass on the merged result."""
    with locks.locked(case.lock):
        case.read()
        assert case.state.pull
        pull = context.forge.pull_request(case.state.pull.number)
        if pull.state == "merged":
            following.end(context, case, "merged")
            return Merged(pull, is_new=False)
        _require_ready(context, case, pull, work.id)
        source = sources.of(context.project, work)
        require_work(seen, source.series[-1])
        if seen and isinstance(work, Mission) and (mender := case.state.pushes[-1].by) != work.id:
            raise MeridianError(f"the diff of {work.id} lacks the mends of {mender}", f"Decide on {mender} instead.")
        base = Base(pull.base, context.remote.tip(pull.base))
        head = _require_head(context, case, pull, source, base)
        checks = _require_passing(context, case, source, base, head)
        _ask_forge(context, pull, head, squash=squash)
        following.end(context, case, "merged")
        return Merged(pull, True, checks)


def _require_ready(context: Context, case: Case, pull: PullRequest, name: str) -> None:
    if pull.state == "closed":
        raise MeridianError(f"the pull request of {name} was closed: {pull.url}", "Reopen it there first.")
    if pull.draft:
        raise MeridianError(f"{pull.url} is a draft", "Its description says why. Mark it as ready there first.")
    if spawns.open_round(context.project, case):
        raise MeridianError(f"a mend of {pull.url} is under way", f"`meridian pr follow {name} --once` finishes it.")


def _require_head(context: Context, case: Case, pull: PullRequest, source: Source, base: Base) -> str:
    """The commit to merge. It must be the work as Meridian shows it, and no CI may have failed on it."""
    pushing.confirm(context, case)
    if not (head := context.remote.head(pull.branch)):
        raise MeridianError(f"the branch {pull.branch} is gone", f"`meridian pr open {source.id}` pushes it again.")
    if head != case.state.pushes[-1].commit:
        raise MeridianError(
            f"someone has pushed commits that the diff of {source.id} does not show",
            f"Read and merge it at {pull.url}.",
        )
    if not pushing.has_all(context, case, source, base, head):
        raise MeridianError(
            f"{source.id} has work that is not in its pull request", f"`meridian pr open {source.id}` pushes it."
        )
    if failed := context.forge.failed_runs(pull._replace(head=head)):
        raise MeridianError(
            f"CI has failed on the pull request: {some([context.safe_title(run.name) for run in failed])}",
            f"`meridian pr follow {source.id} --once` has its agent mend that. Or merge it at {pull.url}.",
        )
    return head


def _require_passing(context: Context, case: Case, source: Source, base: Base, head: str) -> Sequence[Check]:
    """The checks, which must pass on the files that the merge will give."""
    main, pushed = context.main, case.state.pushes[-1]
    fork = main.merge_base(head, base.tip)
    merged = combine.trees(main, main.tree_of(fork), main.tree_of(base.tip), main.tree_of(head))
    if merged.conflicts:
        raise MeridianError(
            f"the pull request conflicts with {base.name} in {some(merged.conflicts)}",
            f"`meridian pr follow {source.id} --once` has its agent mend that.",
        )
    if merged.tree == main.tree_of(head) and pushed.by == source.id and pushed.passed:
        return pushed.checks
    trial = commits.write(main, merged.tree, [base.tip, head], f"Merge {source.id}")
    checks = pushing.run_checks(context, source, trial)
    if failed := "\n".join(f"`{each.command}`\n{quote(each.excerpt)}" for each in checks if not each.passed):
        noun = "spawn" if is_spawn_id(source.id) else "mission"
        raise MeridianError(
            f"checks failed on the merged result, so the pull request was not merged: {failed}",
            f"Pull {base.name}; then `meridian {noun} sync {source.id}` has an agent mend that.",
        )
    context.remote.forget()
    if context.remote.tip(base.name) != base.tip:
        raise MeridianError(f"{base.name} has moved while the checks ran. Nothing was merged", "Try again.")
    return checks


def _ask_forge(context: Context, pull: PullRequest, head: str, *, squash: bool) -> None:
    for pause in (*_PAUSES, None):
        try:
            context.forge.merge_pull_request(pull.number, head, squash=squash)
            break
        except Rejected as error:
            if pause is None:
                raise Rejected(error.cause, f"{pull.url} shows what it lacks, such as an approval.") from None
            time.sleep(pause)
    if context.forge.pull_request(pull.number).state != "merged":
        raise MeridianError("the forge has accepted the merge, but has not made it yet", f"See {pull.url}.")
