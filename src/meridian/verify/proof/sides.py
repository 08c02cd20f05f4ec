"""The two sides of a change: the code, and the tests together with whatever runs them."""

import os
from collections.abc import Collection
from typing import NamedTuple

from meridian.verify.proof import mixed
from meridian.workspace import changes, combine, snapshot, testfiles
from meridian.workspace.git import Repository

_LARGEST_TEXT = 2 << 20
# A test runner can find examples in these, and they hold no code.
_DOCUMENTS = (".md", ".rst", ".txt")


class Known(NamedTuple):
    """What a project's checks show about its files, beyond their names. Paths are from the top of the repository."""

    scripts: Collection[str] = ()
    """The scripts and Makefiles that the checks run."""
    holders: Collection[str] = ()
    """The files in which a runner found tests."""


def with_tests_from(repository: Repository, code: str, tests: str, known: Known = Known()) -> str:  # noqa: B008
    """A tree with the code of the tree `code` and the tests of the tree `tests`."""
    differing = changes.paths(repository, code, tests)
    whole = {path for path in differing if _is_all_tests(repository, path, (code, tests), known)}
    rewritten: dict[str, str] = {}
    for path in differing - whole:
        if not (mixed.is_mixed(path) or (path in known.holders and path.endswith(".py"))):
            continue
        ours, theirs = text_of(repository, code, path), text_of(repository, tests, path)
        result = mixed.combined(path, ours, theirs)
        if result == theirs:
            whole.add(path)
        # Tests in a source file that the other side lacks have nothing to be part of.
        elif result != ours and (ours or not path.endswith((".rs", ".py"))):
            rewritten[path] = result
    return _with_texts(repository, combine.with_files_from(repository, code, tests, whole), rewritten)


def text_of(repository: Repository, tree: str, path: str) -> str:
    """A file's text; empty if the tree has no such file, or it is too large to be written by hand."""
    if "\n" in path:
        return ""
    found = repository.run("cat-file", "--batch-check", stdin=os.fsencode(f"{tree}:{path}\n")).split()
    if found[-2:-1] != ["blob"] or not found[-1].isdigit() or int(found[-1]) > _LARGEST_TEXT:
        return ""
    code, text, complaint = repository.attempt("cat-file", "blob", found[0])
    if code:
        raise repository.failure("cat-file", complaint)
    return os.fsencode(text).decode("utf-8", "replace")


def _is_all_tests(repository: Repository, path: str, trees: tuple[str, str], known: Known) -> bool:
    if testfiles.is_test(path) or testfiles.supports_tests(path) or testfiles.configures_checks(path):
        return True
    if path in known.scripts:
        return testfiles.is_check_script(path)
    if path in known.holders and path.endswith(_DOCUMENTS):
        return True
    is_vite = os.path.basename(path).startswith("vite.config.")
    return is_vite and any("test" in text_of(repository, tree, path) for tree in trees)


def _with_texts(repository: Repository, tree: str, texts: dict[str, str]) -> str:
    if not texts:
        return tree
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", tree, env=index)
        for path, text in texts.items():
            blob = repository.run("hash-object", "-w", "--stdin", stdin=text.encode())
            repository.run("update-index", "--add", "--cacheinfo", "100644", blob, path, env=index)
        return repository.run("write-tree", env=index)
