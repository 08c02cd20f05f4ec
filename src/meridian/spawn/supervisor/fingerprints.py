"""Let a successor mask the caller's keys, although it never had the caller's environment and none may be stored.

The first supervisor notes how each key starts, its length and its hash. That is enough to know a key on meeting it.
"""

import os
from _blake2 import blake2s  # `hashlib` would load OpenSSL, which is a fifth of a supervisor's memory.
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian import secrets
from meridian.spawn.supervisor.memo import Fingerprint

# A shorter secret may be a password that could be guessed from its hash.
_SHORTEST = 16
_START = 3
_BLOCK = 1 << 20


def take() -> list[Fingerprint]:
    """The fingerprints of the secrets in this process's environment."""
    keys = (value for value in secrets.known() if len(value) >= _SHORTEST and value.isascii())
    return [Fingerprint(key[:_START], len(key), _hash(key.encode())) for key in keys]


@contextmanager
def recognising(prints: Sequence[Fingerprint], paths: Iterable[Path]) -> Generator[None, None, None]:
    """Within the block, the keys that occur in these files are known secrets of this process."""
    keys: set[str] = set()
    if prints:
        for path in paths:
            with suppress(OSError):
                keys.update(_keys_in(path, prints))
    added = {f"MERIDIAN_SECRET_{number}": key for number, key in enumerate(keys)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _keys_in(path: Path, prints: Sequence[Fingerprint]) -> Iterator[str]:
    overlap = max(length for _, length, _ in prints)
    with open(path, "rb") as file:
        for offset in range(0, os.fstat(file.fileno()).st_size, _BLOCK):
            block = os.pread(file.fileno(), _BLOCK + overlap, offset)
            for start, length, digest in prints:
                at = -1
                while (at := block.find(start.encode(), at + 1)) >= 0:
                    if _hash(block[at : at + length]) == digest:
                        yield block[at : at + length].decode()


def _hash(data: bytes) -> str:
    return blake2s(data, digest_size=8).hexdigest()
