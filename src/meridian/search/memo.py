"""Results that are slow to compute, kept on disk under a hash of their input."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from meridian.store.cache import FAILURES, Cache
from meridian.store.project import Project
from meridian.text import encode


def store(project: Project, name: str) -> Cache:
    """The project's cache of results with this name."""
    return Cache(project.cache / f"{name}.sqlite", "CREATE TABLE results (key BLOB PRIMARY KEY, value BLOB)")


def each(cache: Cache, version: str, texts: Sequence[str], compute: Callable[[str], bytes]) -> list[bytes]:
    """Return `compute(text)` for each text, from the cache where possible.

    `version` must name everything else that a result depends on.
    """
    import hashlib

    keys = [hashlib.sha256(encode(f"{version}\0{text}")).digest() for text in texts]
    found: dict[bytes, bytes] = {}
    with suppress(*FAILURES), cache.read_only() as database:
        for key in keys:
            found.update(database.connection.execute("SELECT * FROM results WHERE key = ?", [key]))
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
    if made := [(key, compute(text)) for key, text in missing.items()]:
        with suppress(*FAILURES):
            cache.change(lambda database: database.connection.executemany("REPLACE INTO results VALUES (?, ?)", made))
    found.update(made)
    return [found[key] for key in keys]
