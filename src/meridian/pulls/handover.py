"""Work out the files that a mend starts from: the pull request's head, with everyone's commits on it.

Work of the worktree that was never pushed is carried along, and a base that conflicts is merged in.
"""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.pulls import building, pushing, sources
from meridian.pulls.building import Base
from meridian.pulls.cases import Case, Shared
from meridian.pulls.context import Context
from meridian.records.spawn import Spawn
from meridian.workspace import changes, combine, commits, lookup, versions


class Handover(NamedTuple):
    base: str
    """The commit of the pull request's base that the files are on."""
    start: str
    """The commit that holds them."""
    conflicts: Sequence[str]
    shared: Shared
    merges_base: bool
    changed_by_others: Sequence[str]
    """The files of the pull request that someone else has changed since our last push."""


def plan(context: Context, case: Case, author: Spawn, head: str, base: Base, *, merge_base: bool) -> Handover:
    main, name = context.main, lookup.name_of(author)
    if not (fork := main.merge_base(head, base.tip)):
        raise MeridianError(f"the pull request shares no history with {base.name}", "Rebase it by hand.")
    pushed = main.tree_of(head)
    onto, merged = fork, combine.Combined(pushed, [])
    if unpushed := _unpushed(context, case, author, base):
        before, now = unpushed
        merged = combine.trees(main, before.tree, pushed, now.tree)
        onto = fork if main.is_ancestor(now.onto, fork) or now.onto == before.onto else now.onto
    # Markers around markers would help nobody, so the base waits for a round of its own.
    merges_base = merge_base and not merged.conflicts
    if merges_base:
        onto, merged = base.tip, combine.trees(main, main.tree_of(onto), main.tree_of(base.tip), merged.tree)
    committed = head
    if onto != fork:
        unmarked = combine.with_files_from(main, merged.tree, pushed, merged.conflicts)
        committed = commits.write(main, unmarked, [head, onto], f"Merge branch '{base.name}'")
    start = versions.make(main, committed, merged.tree).id
    ours = main.tree_of(case.state.pushes[-1].commit)
    by_others = changes.paths(main, ours, pushed) & changes.paths(main, main.tree_of(fork), pushed)
    return Handover(onto, start, merged.conflicts, Shared(name, pushed, fork, head), merges_base, sorted(by_others))


def _unpushed(context: Context, case: Case, author: Spawn, base: Base) -> tuple[Shared, Shared] | None:
    """The work in a spawn's worktree as the pull request has it and as it is now, if the two differ."""
    before = pushing.last_shared(context, case, lookup.name_of(author))
    found = lookup.of_spawn(context.project, author)
    if not before or not found.series or found.discarded:
        return None
    _, now = building.since(context.main, sources.series_of(context.project, author), base, before)
    return None if now.tree == before.tree else (before, now)
