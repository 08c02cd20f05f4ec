"""Work out the commit that merging a branch would give. No file and no branch is touched."""

from typing import NamedTuple

from meridian.workspace import commits, git
from meridian.workspace.commits import Commit
from meridian.workspace.git import GitError, Repository


class Combined(NamedTuple):
    id: str
    """A commit or a tree. With conflicts it is a tree, in which those files hold conflict markers."""
    conflicts: list[str]
    partial: bool = False
    """The branch began from uncommitted changes, which were left out."""


def branches(repository: Repository, target: str | None, source: str, message: str) -> Combined:
    """`target` with the work of `source`. That is `target` itself if it has the work; None is a branch yet unborn."""
    ahead = commits.read(repository, "--topo-order", "--reverse", source, *([f"^{target}"] if target else []))
    if target and not ahead:
        return Combined(target, [])
    if any(each.trailer(commits.SNAPSHOT) for each in ahead):
        return _replay(repository, target, source, ahead)._replace(partial=True)
    if not target or any(target in each.parents for each in ahead):
        return Combined(source, [])
    merged = _merge(repository, target, source)
    if merged.conflicts:
        return merged
    return Combined(commits.write(repository, merged.id, [target, source], message), [])


def trees(repository: Repository, base: str, ours: str, theirs: str) -> Combined:
    """A three-way merge of trees."""
    if base == ours or ours == theirs:
        return Combined(theirs, [])
    # Before 2.40 git cannot be told the base, so it gets a history in which there is no other.
    root = commits.write(repository, base, [], "base")
    return _merge(repository, *(commits.write(repository, side, [root], "side") for side in (ours, theirs)))


def empty_tree(repository: Repository) -> str:
    return repository.run("mktree")


def is_merged_anywhere(repository: Repository, branch: str, but: str = "") -> bool:
    """Whether each piece of work on a branch is on another too, or a copy of it. The pattern `but` leaves some out."""
    others = (f"--exclude={but or branch}", "--branches", "--remotes")
    if not repository.branch():
        others = (*others, "HEAD")
    only_here = commits.read(repository, f"refs/heads/{branch}", "--not", *others)
    work = {each.id for each in only_here if not each.trailer(commits.SNAPSHOT)}
    return not work or work <= _copied(repository, *others, f"^refs/heads/{branch}")


def _merge(repository: Repository, *sides: str) -> Combined:
    options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
    code, output, complaint = repository.attempt("merge-tree", *options, *sides)
    if code == 129:
        raise GitError("this git is too old to merge without touching your files", "Install git 2.38 or later.")
    if code > 1 or not output:
        raise repository.failure("merge-tree", complaint)
    tree, *conflicts = git.split(output)
    # Some conflicts, such as a folder that was renamed two ways, belong to no one file.
    return Combined(tree, conflicts or ["."] * code)


def _replay(repository: Repository, target: str | None, source: str, ahead: list[Commit]) -> Combined:
    """Copy the work commit by commit, so that the uncommitted changes that it started from stay uncommitted."""
    known = {each.id: each for each in ahead}
    line = [known[source]]
    while line[-1].parents and line[-1].parents[0] in known:
        line.append(known[line[-1].parents[0]])
    done = _copied(repository, target, f"^{source}") if target else set[str]()

    def tree_of(commit: str | None) -> str:
        return repository.run("rev-parse", f"{commit}^{{tree}}") if commit else empty_tree(repository)

    tip, tree = target, tree_of(target)
    for each in reversed(line):
        if each.id in done or each.trailer(commits.SNAPSHOT):
            continue
        merged = trees(repository, tree_of(next(iter(each.parents), None)), tree, each.tree)
        if merged.conflicts:
            return merged
        message = commits.with_trailer(each.message, commits.SOURCE, each.id)
        tip, tree = commits.write(repository, merged.id, [tip] if tip else [], message, each.author), merged.id
    return Combined(tip or "", [])


def _copied(repository: Repository, *selection: str) -> set[str]:
    """The commits of which the selected ones are copies, or copies of copies."""
    copies = commits.read(repository, f"--grep=^{commits.SOURCE}: ", *selection)
    lines = (line for each in copies for line in each.message.split("\n"))
    return {line.removeprefix(f"{commits.SOURCE}: ") for line in lines if line.startswith(commits.SOURCE)}
