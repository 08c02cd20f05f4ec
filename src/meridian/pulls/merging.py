"""Merge a pull request on its forge, when a person asks for that. No round and no intake does."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.forge.errors import BadToken, Forbidden, Rejected
from meridian.forge.protocol import PullRequest
from meridian.merge.seen import require_work
from meridian.mission.record import Mission
from meridian.pulls import following, pushing, sources, spawns
from meridian.pulls.building import Base
from meridian.pulls.cases import Case, Check, Shared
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
            if isinstance(work, Spawn) and spawns.is_unpushed(work):
                raise MeridianError(
                    f"{pull.url} was merged without the work of {work.id}",
                    f"`meridian pr open {work.id}` opens a new pull request for it.",
                )
            return Merged(pull, is_new=False)
        _require_ready(context, case, pull, work.id)
        source = sources.of(context.project, work)
        require_work(seen, source.series[-1])
        if seen and isinstance(work, Mission) and (others := _pushers_besides(case, work.id)):
            raise MeridianError(
                f"the diff of {work.id} lacks the mends of {others[-1]}", f"Decide on {others[-1]} instead."
            )
        base = Base(pull.base, context.remote.tip(pull.base))
        head = _require_head(context, case, pull, source, base)
        tree = _merged_tree(context, source, base, head)
        # A push of ours may stand on someone else's commit, whose files its own work lacks.
        if not any(_gives(context, each.shared, base, tree) for each in case.state.pushes if each.commit == head):
            raise _unseen(pull, source)
        checks = _require_passing(context, case, source, base, head, tree)
        _ask_forge(context, pull, base, head, squash=squash)
        following.end(context, case, "merged")
        return Merged(pull, True, checks)


def _pushers_besides(case: Case, name: str) -> list[str]:
    return [each.by for each in case.state.pushes if each.by != name]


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
        raise _unseen(pull, source)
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


def _unseen(pull: PullRequest, source: Source) -> MeridianError:
    return MeridianError(
        f"someone has pushed commits that the diff of {source.id} does not show", f"Read and merge it at {pull.url}."
    )


def _merged_tree(context: Context, source: Source, base: Base, head: str) -> str:
    """The files that the merge will give."""
    main = context.main
    fork = main.merge_base(head, base.tip)
    merged = combine.trees(main, main.tree_of(fork), main.tree_of(base.tip), main.tree_of(head))
    if merged.conflicts:
        raise MeridianError(
            f"the pull request conflicts with {base.name} in {some(merged.conflicts)}",
            f"`meridian pr follow {source.id} --once` has its agent mend that.",
        )
    return merged.tree


def _gives(context: Context, work: Shared, base: Base, tree: str) -> bool:
    """Whether the base with this work, and with nothing else, has the files of `tree`."""
    main = context.main
    return combine.trees(main, main.tree_of(work.onto), main.tree_of(base.tip), work.tree).tree == tree


def _require_passing(context: Context, case: Case, source: Source, base: Base, head: str, tree: str) -> Sequence[Check]:
    """The checks, which must pass on `tree`. They are not run again if the last push ran them all on those files."""
    main, pushed = context.main, case.state.pushes[-1]
    ran_all = {*source.gate.commands} <= {each.command for each in pushed.checks}
    if tree == main.tree_of(head) and pushed.by == source.id and pushed.passed and ran_all:
        return pushed.checks
    trial = commits.write(main, tree, [base.tip, head], f"Merge {source.id}")
    checks = pushing.run_checks(context, source, trial)
    if failed := "\n".join(f"`{each.command}`\n{quote(each.excerpt)}" for each in checks if not each.passed):
        noun = "spawn" if is_spawn_id(source.id) else "mission"
        raise MeridianError(
            f"checks failed on the merged result, so the pull request was not merged: {failed}",
            f"Pull {base.name}; then `meridian {noun} sync {source.id}` has an agent mend that.",
        )
    return checks


def _ask_forge(context: Context, pull: PullRequest, base: Base, head: str, *, squash: bool) -> None:
    for pause in (*_PAUSES, None):
        # A forge holds a merge to the head that it is given, but to no commit of the base.
        context.remote.forget()
        if context.remote.heads().get(base.name) != base.tip:
            raise MeridianError(f"{base.name} has moved since the checks began. Nothing was merged", "Try again.")
        try:
            context.forge.merge_pull_request(pull.number, head, squash=squash)
            break
        except (BadToken, Forbidden):
            # The token has just been accepted. GitLab answers 401 to a user who may not merge.
            raise Forbidden(
                f"the token or its user may not merge into {base.name}",
                f"Merge it at {pull.url}. Or give the user that right, and the token write access to contents.",
            ) from None
        except Rejected as error:
            if pause is None:
                raise Rejected(error.cause, f"{pull.url} shows what it lacks, such as an approval.") from None
            time.sleep(pause)
    if context.forge.pull_request(pull.number).state != "merged":
        raise MeridianError("the forge has accepted the merge, but has not made it yet", f"See {pull.url}.")
