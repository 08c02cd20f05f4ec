"""Find, mask and withhold secrets: the values of secret variables, and keys of well-known shapes."""

import json
import os
import re
from _thread import get_ident
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, cast

_SECRET_WORDS = {"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "CREDENTIALS"}
# The patterns of well-known keys, by their fixed start. A pattern runs only on text that holds its start.
_KEY_PATTERNS = {
    "sk-": r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))sk-(?=[A-Za-z_-]{0,80}\d)[A-Za-z0-9_-]{20,}",
    "ghp_": r"ghp_[A-Za-z0-9]{30,}",
    "gho_": r"gho_[A-Za-z0-9]{30,}",
    "ghs_": r"ghs_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "xox": r"xox[abprs]-[A-Za-z0-9-]{20,}",
    "AKIA": r"AKIA[0-9A-Z]{16}",
    "AIza": r"AIza[\w-]{35}",
    "PRIVATE KEY-----": r"(?<=PRIVATE KEY-----)[A-Za-z0-9+/=\s\\]{40,10000}(?=-----END)",
}
_URL_PASSWORD = r"://[^/\s:@]*:([^/\s@]+)@"
_PLACEHOLDERS = {
    *("password", "postgres", "postgresql", "changeme", "changeit", "rabbitmq", "keycloak", "minioadmin", "database"),
    *("development", "production", "localhost", "undefined", "placeholder", "disabled", "required", "optional"),
}
MASK = "***"
_withheld: dict[int, Sequence[str]] = {}
"""What `withholding` has named, by thread. A context variable would cost every command an import."""


@contextmanager
def withholding(names: Sequence[str]) -> Generator[None, None, None]:
    """Within the block, no spawn, check or git command that this thread starts gets these variables."""
    before = withheld()
    _withheld[get_ident()] = [*before, *names]
    try:
        yield
    finally:
        _withheld[get_ident()] = before


def withheld() -> Sequence[str]:
    return _withheld.get(get_ident(), ())


def environment(also_without: Collection[str] = ()) -> dict[str, str]:
    """This process's variables for another one, less those that are withheld."""
    env = dict(os.environ)
    for name in {*withheld(), *also_without} & env.keys():
        if name.startswith("GIT_CONFIG_VALUE_"):
            env[name] = ""  # Git refuses to run if one of these is missing.
        else:
            del env[name]
    return env


def is_secret_name(name: str) -> bool:
    return not _SECRET_WORDS.isdisjoint(name.upper().split("_")) or name.upper().endswith("PASSWORD")


def known(environ: Mapping[str, str] = os.environ) -> list[str]:
    """The secret values in an environment. Short ones, paths and stock words are left out, as they occur in prose."""
    return list(_secrets_among(tuple(environ.items())))


@lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> list[str]:
    values = {value for name, value in variables if is_secret_name(name) and not value.startswith("/")}
    values.update(found for _, value in variables if "@" in value for found in re.findall(_URL_PASSWORD, value))
    return [value for value in values if len(value) >= 8 and value.lower() not in _PLACEHOLDERS]


def spans(text: str, values: list[str]) -> Iterator[tuple[int, int]]:
    """Where `text` holds a secret, plain or escaped as in a JSON string. Spans may overlap."""
    forms = {form for value in values for form in (value, json.dumps(value)[1:-1]) if form in text}
    patterns = [re.escape(form) for form in forms]
    patterns += [pattern for start, pattern in _KEY_PATTERNS.items() if start in text]
    for pattern in patterns:
        yield from (match.span() for match in re.finditer(pattern, text))


def mask(text: str, values: list[str] | None = None) -> str:
    """Replace each secret by stars. `values` are the known secrets, by default those in the environment."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans(text, known() if values is None else values)):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def mask_json(value: Any, values: list[str] | None = None) -> Any:
    """A copy with every string masked. Masking the serialized form instead could break its syntax."""
    values = known() if values is None else values
    if isinstance(value, dict):
        return {key: mask_json(item, values) for key, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [mask_json(item, values) for item in cast(list[Any], value)]
    if isinstance(value, tuple):
        return tuple(mask_json(item, values) for item in cast(tuple[Any, ...], value))
    return mask(value, values) if isinstance(value, str) and len(value) >= 8 else value


def mask_file(path: os.PathLike[str]) -> None:
    """Overwrite each secret with as many stars, so that offsets into the file stay valid."""
    # Latin-1 gives one character for each byte, so a position in the text is also an offset in the file.
    values = [value.encode("utf-8", "replace").decode("latin-1") for value in known()]
    block, overlap = 1 << 20, 16384
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    try:
        for offset in range(0, os.fstat(descriptor).st_size, block):
            for start, end in spans(os.pread(descriptor, block + overlap, offset).decode("latin-1"), values):
                os.pwrite(descriptor, b"*" * (end - start), offset + start)
    finally:
        os.close(descriptor)
