"""Keep git from pruning the snapshot that a spawn in a shared checkout started from, for as long as it runs."""

from meridian.workspace import commits
from meridian.workspace.git import Repository

_REFS = "refs/meridian/running/"


def hold(repository: Repository, holder: str, tree: str) -> None:
    repository.set_own_ref(_REFS + holder, commits.write(repository, tree, [], "The files that a spawn started from"))


def release(repository: Repository, holder: str) -> None:
    repository.set_own_ref(_REFS + holder, None)


def holders(repository: Repository) -> list[str]:
    return repository.run("for-each-ref", "--format=%(refname:lstrip=-1)", _REFS).split()
