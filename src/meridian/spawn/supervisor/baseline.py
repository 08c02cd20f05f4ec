"""The program that runs a spawn's graded checks on the old code while its agent works. It stops with the spawn."""

import sys
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.spawn.plan import Private
from meridian.spawn.supervisor import graded, state
from meridian.store.project import find_project
from meridian.verify.proof import baseline
from meridian.workspace import git, versions


def main(process_tag: str, base: str) -> None:
    """`base` is a commit, or for a shared checkout a tree."""
    project, private = find_project(), Private.of(process_tag)
    if not (plan := private.load()):
        return
    known, repository = state.read(private), git.require(project.checkout, "a proof")
    if known.worktree:
        version = versions.named(repository, base)
    else:
        version = versions.make(repository, repository.resolve("HEAD"), base)
    gate = graded.gate(project, plan, known.graded)
    baseline.results(project, version, gate, known.wall or 0, private.path.exists)


if __name__ == "__main__":
    # The supervisor works out whatever is missing, and reports what stands in the way.
    with suppress(MeridianError, OSError):
        main(*sys.argv[1:])
