"""The uses in a file: its calls, imports and base classes. They are parsed only when first asked for."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from meridian.search import memo
from meridian.search.code import paths, syntax, terms
from meridian.search.code.database import VERSION
from meridian.search.code.index import File, Index


def in_files(index: Index, files: Iterable[File]) -> dict[str, list[syntax.Use]]:
    """The uses in each of these files, by path. They are cached by the file's text."""
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for file in files:
        by_suffix[paths.suffix(file.path)].append(file.path)
    found: dict[str, list[syntax.Use]] = {}
    for suffix, group in by_suffix.items():
        texts = [index.text(path) for path in group]
        packed = memo.each(index.uses, f"{VERSION} {suffix}", texts, partial(_pack, group[0]))
        found |= {path: json.loads(each) for path, each in zip(group, packed, strict=True)}
    return found


def mentioning(index: Index, name: str) -> list[File]:
    """The source files that could use a name: those whose text holds it."""
    files: Iterable[File] = index.files.values()
    whole_name = terms.expand(name).split()[-1:]  # The last term is the whole identifier, if there is any.
    for stem in terms.stems(whole_name).values():
        contents = set(index.occurrences("in_bodies", stem))
        files = [file for file in files if file.content in contents]
    return [file for file in files if paths.is_source(file.path) and name in index.text(file.path)]


def _pack(path: str, text: str) -> bytes:
    return json.dumps(syntax.uses(path, text), separators=(",", ":")).encode()
