"""Make the commit that brings a work to a pull request's branch. Only git objects are written.

The commit holds the work alone, without the user's uncommitted files or unpushed commits. It always descends from the
branch's head, so that pushing it overwrites nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from meridian import secrets
from meridian.errors import MeridianError
from meridian.merge import landing
from meridian.pulls.cases import Shared
from meridian.pulls.context import Context
from meridian.text import some
from meridian.workspace import combine, commits, flaws, git, pending, replay, subjects
from meridian.workspace.commits import Commit
from meridian.workspace.git import Repository
from meridian.workspace.work import Work


class Unpushable(MeridianError):
    """The work cannot be pushed as it is, however often that is tried."""


class Overtaken(Unpushable):
    """The work conflicts with commits that were pushed to the branch meanwhile."""


class Empty(Unpushable):
    """The base has all of the work."""


class Base(NamedTuple):
    """The branch that a pull request is to be merged into."""

    name: str
    tip: str


class Built(NamedTuple):
    commit: str
    """The branch's own head, if the work has nothing new."""
    shared: Shared


def first(context: Context, series: Sequence[Work], base: Base) -> Built:
    """The head of a new branch: on the base's tip, or if the work conflicts with that, where the two forked."""
    main = context.main
    try:
        work, shared = on(main, series, base.tip)
    except Unpushable:
        work, shared = on(main, series, _fork(main, series[-1], base))
    if shared.tree == main.tree_of(shared.onto):
        raise Empty(f"{work.owner} has no change that {base.name} lacks", "There is nothing to push.")
    own = [each._replace(parents=each.parents[:1]) for each in replay.commits_of(main, work)]
    # The change of a merge may include commits of the user's that are not pushed.
    copied = replay.onto(main, shared.onto, own).tip if _has_no_merges(main, work) else None
    if not copied or main.tree_of(copied) != shared.tree:
        return Built(_write(context, shared.tree, [shared.onto], _message(main, work, own, shared), own), shared)
    tip = shared.onto
    for commit in commits.read(main, "--reverse", copied, f"^{shared.onto}"):
        tip = _write(context, commit.tree, [tip], commit.message, [commit])
    return Built(tip, shared)


def further(context: Context, series: Sequence[Work], base: Base, head: str, before: Shared) -> Built:
    """One commit on the branch's `head`, with what the work has gained since it was `before`."""
    main = context.main
    work, shared = since(main, series, base, before)
    merged = combine.trees(main, before.tree, main.tree_of(head), shared.tree)
    if merged.conflicts:
        raise Overtaken(
            f"the work conflicts with commits that were pushed to the pull request, in {some(merged.conflicts)}",
            "Ask for the change in a comment there: `meridian pr follow` gives the agent those commits too.",
        )
    takes_in_base = shared.onto != before.onto and not main.is_ancestor(shared.onto, head)
    if merged.tree == main.tree_of(head) and not takes_in_base:
        return Built(head, shared)
    known = {(each.author, each.subject) for each in commits.read(main, before.commit, f"^{before.onto}")}
    new = [each for each in replay.commits_of(main, work) if (each.author, each.subject) not in known]
    if takes_in_base:
        message = replay.joint_message(new, f"Merge branch '{base.name}'")
        return Built(_write(context, merged.tree, [head, shared.onto], message, new[-1:]), shared)
    return Built(_write(context, merged.tree, [head], _message(main, work, new, shared), new), shared)


def since(main: Repository, series: Sequence[Work], base: Base, before: Shared) -> tuple[Work, Shared]:
    """The work on the same commit of the base as `before`, or on a later one if it has been brought up to date."""
    fork = _fork(main, series[-1], base)
    return on(main, series, before.onto if main.is_ancestor(fork, before.onto) else fork)


def on(main: Repository, series: Sequence[Work], commit: str) -> tuple[Work, Shared]:
    """What a commit of the base lacks of a series, and the files that adding that to the commit gives."""
    work = pending.on(main, series, commit)
    planned = landing.plan(main, work, commit, None)
    if planned.conflicts:
        raise Unpushable(
            f"{work.owner} builds on changes of yours that are not pushed, in {some(planned.conflicts)}",
            "Commit and push those first, or name a branch that has them with --base.",
        )
    return work, Shared(work.name, planned.committed, commit, work.result.committed or work.result.id)


def require_fit(main: Repository, work: Work, commit: str, known: Sequence[str]) -> None:
    """Refuse commits that add conflict markers or a secret. The `known` commits are on the remote already."""
    if marked := flaws.conflict_markers(main, work):
        raise Unpushable(f"the work has conflict markers in {some(marked)}", "Have its agent resolve them.")
    options = ("--cc", "--unified=0", "--text", "--no-textconv", "--no-ext-diff", "--no-color", "--format=")
    patch = main.run("log", "--patch", *options, commit, "--not", *known, "--")
    added = "\n".join(line.lstrip("+") for line in patch.split("\n") if line.startswith("+"))
    for secret in {added[start:end] for start, end in secrets.spans(added, secrets.known())}:
        if not _files_with(main, secret, known):
            where = some(_files_with(main, secret, [commit])) or "one of its commits"
            raise Unpushable(f"the work adds a secret or a key, in {where}", "Take that out; then try again.")


def _files_with(main: Repository, text: str, revisions: Sequence[str]) -> list[str]:
    # The text goes by stdin, since other users can read a command line.
    longest = max(text.split("\n"), key=len).encode("utf-8", "replace")
    _, found, _ = main.attempt("grep", "-lzF", "-f", "-", *revisions, "--", stdin=longest + b"\n")
    return [each.partition(":")[2] for each in git.split(found)]


def _fork(main: Repository, work: Work, base: Base) -> str:
    """The last commit of the base that the work started from."""
    if fork := work.base.committed and main.merge_base(work.base.committed, base.tip):
        return fork
    raise Unpushable(
        f"the work of {work.owner} shares no history with {base.name} on the remote",
        "Check the remote, and in a shallow clone run `git fetch --unshallow`.",
    )


def _has_no_merges(main: Repository, work: Work) -> bool:
    return all(len(each.parents) < 2 for each in replay.commits_of(main, work))


def _message(main: Repository, work: Work, originals: Sequence[Commit], shared: Shared) -> str:
    if originals:
        return replay.joint_message(originals)
    return commits.with_trailer(subjects.in_style(main, "", shared.onto, shared.tree), commits.SPAWN, work.owner)


def _write(context: Context, tree: str, parents: list[str], message: str, originals: Sequence[Commit]) -> str:
    """A commit that stands for `originals`, with a message that is safe to push. It is signed if the user's are."""
    main = context.main
    safe = context.safe_message(message)
    [commit] = commits.read(
        main, "-1", commits.write(main, tree, parents, safe, originals[0].author if originals else ())
    )
    return commits.sign(main, commit) if commits.user_signs(main) else commit.id
