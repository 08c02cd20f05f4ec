"""Check a work as it would be on its pull request's branch, and push it."""

import re
import textwrap
import unicodedata
from itertools import count

from meridian.errors import MeridianError
from meridian.pulls import building, spawns
from meridian.pulls.building import Base, Built, Unpushable
from meridian.pulls.cases import Case, Check, Push, Pushed, Shared
from meridian.pulls.context import Context
from meridian.pulls.sources import Source
from meridian.verify import gate
from meridian.verify.checks import SANDBOXED
from meridian.workspace import commits

_TRIES = 4
_LONGEST_SLUG = 48
_HELD = "refs/meridian/pushed/"
"""Under it, a ref for each case keeps git from pruning what its pushes refer to."""


class ChecksFailed(Unpushable):
    def __init__(self, push: Push) -> None:
        super().__init__("the checks fail on the pull request's branch with the mend", "Nothing was pushed.")
        self.push = push


def push(context: Context, case: Case, source: Source, base: str, title: str, *, is_mend: bool) -> Push | None:
    """Push what is new in a work, and return that push. A mend is pushed only if it passes, and gives None if empty.

    A case that has pushed nothing yet gets a branch that is named after its issue, or else after `title`.
    """
    for _ in range(_TRIES):
        context.remote.forget()
        confirm(context, case)
        last = case.state.pushes[-1] if case.state.pushes else None
        branch = last.branch if last else _free_name(context, case, title)
        head, target = context.remote.head(branch), Base(base, context.remote.tip(base))
        built = _build(context, case, source, target, head)
        is_new = built.commit != head
        if last and not is_new and last.by == source.id and (is_mend or last.passed):
            return last
        if is_mend and not is_new:
            return None
        planned = _checked(
            context, case, source, Push(branch, base, built.commit, head, source.id, built.shared), target
        )
        if is_mend and not planned.passed:
            raise ChecksFailed(planned)
        _hold(context, case, planned)
        case.record(planned)
        if not is_new or context.remote.push(planned.commit, branch, head):
            case.record(Pushed(planned.commit))
            return planned
    raise MeridianError("the pull request's branch moved each time that the checks ran", "Try again later.")


def run_checks(context: Context, source: Source, commit: str) -> list[Check]:
    """Run a work's checks on a commit, in a fresh checkout."""
    results = () if source.gate.is_empty else gate.check(context.project, commit, source.gate).results
    return [
        Check(each.command.removesuffix(SANDBOXED), each.passed, "" if each.passed else each.excerpt)
        for each in results
    ]


def has_all(context: Context, case: Case, source: Source, base: Base, head: str) -> bool:
    """Whether the branch at `head` has all of a work."""
    return _build(context, case, source, base, head).commit == head


def confirm(context: Context, case: Case) -> None:
    """Record a push that arrived although its process did not live to say so."""
    for each in reversed(case.state.unconfirmed):
        head = context.remote.head(each.branch)
        if head and context.main.is_ancestor(each.commit, head):
            case.record(Pushed(each.commit))
            return


def last_shared(context: Context, case: Case, name: str) -> Shared | None:
    """What a worktree had when it was last pushed, or last given the pull request's head."""
    project = context.project
    firsts = {each.key: first for each, first in spawns.started_rounds(project, case)}
    for each in reversed(case.state.exchanges):
        if not each.shared or each.shared.name != name:
            continue
        if isinstance(each, Push):
            return each.shared
        # A round whose spawn never got its worktree has left the files as they were.
        if each.key in firsts and any(spawn.worktree for spawn in spawns.chain(project, firsts[each.key])):
            return each.shared
    return None


def release(context: Context, case: Case) -> None:
    """Let git prune what was held for a case whose pull request is merged."""
    context.main.set_own_ref(_HELD + case.name, None)


def issue_prefix(issue: int) -> str:
    """How the name of an issue's branch begins."""
    return f"issue-{issue}-"


def _build(context: Context, case: Case, source: Source, base: Base, head: str | None) -> Built:
    if not head:
        return building.first(context, source.series, base)
    if not (before := last_shared(context, case, source.series[-1].name)):
        raise Unpushable(
            f"the work of {source.id} did not start from this pull request", "Ask for the change in a comment there."
        )
    return building.further(context, source.series, base, head, before)


def _checked(context: Context, case: Case, source: Source, push: Push, base: Base) -> Push:
    """The push with the results of its checks. If the same one was refused or cut short before, that one."""
    for earlier in case.state.unconfirmed:
        if earlier._replace(commit=push.commit, checks=()) == push:
            return earlier
    known = [base.tip, push.parent] if push.parent else [base.tip]
    building.require_fit(context.main, source.series[-1], push.commit, known)
    return push._replace(checks=run_checks(context, source, push.commit))


def _hold(context: Context, case: Case, push: Push) -> None:
    main, ref = context.main, _HELD + case.name
    parents = dict.fromkeys(filter(None, [main.resolve(ref), push.commit, push.shared.commit]))
    main.set_own_ref(ref, commits.write(main, push.shared.tree, list(parents), f"What {push.by} pushed"))


def _free_name(context: Context, case: Case, title: str) -> str:
    """A name such as `issue-7-fix-the-login` that no branch of the remote, and no earlier pull request, has had."""
    issue = case.state.begun.issue
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    words = " ".join(re.findall(r"[a-z0-9]+", plain)) or "change"
    slug = textwrap.wrap(words, _LONGEST_SLUG)[0].replace(" ", "-")
    # To GitLab, a number at the start of a branch's name is that of an issue to close.
    stem = issue_prefix(issue) + slug if issue else re.sub(r"^(?=\d)", "change-", slug)
    taken = {branch.partition("/")[0] for branch in context.remote.heads()}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken and not context.forge.find_pull_request(name))
