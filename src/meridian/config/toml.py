"""Read the TOML files that people write, and point at the line that is wrong."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from meridian.decoding import user_text
from meridian.errors import MeridianError
from meridian.shapes import Json

_MAX_BYTES = 16 << 20


def load(path: Path) -> Json:
    """The file's tables, which the caller must not change; empty if there is no such file."""
    return parse(read(path), path)


def read(path: Path) -> str:
    """The file's text; empty if there is no such file."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""
    if len(data) > _MAX_BYTES:
        raise MeridianError(
            f"{path} holds more than {_MAX_BYTES >> 20} MiB", "Check that it is the file that you meant."
        )
    return user_text(data, str(path))


@lru_cache(maxsize=16)
def parse(text: str, path: Path) -> Json:
    """Parse TOML. An error names the line, and the likeliest way to correct it."""
    # The file that `init` writes holds only comments, and the parser is slow to import.
    if all(line.lstrip(" \t")[:1] in ("", "#") for line in text.split("\n")):
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        # The parser says only "at end of document" of a flaw in a last line that has no line ending.
        number = int(found[1]) if found else text.rstrip().count("\n") + 1
        raise MeridianError(
            f"{path}:{number}: not valid TOML: {error}", _advice(text.split("\n")[number - 1])
        ) from None


def _advice(line: str) -> str:
    if line.lstrip().startswith("```"):
        return "Take out the lines of backticks, which are Markdown."
    if hidden := next((each for each in line if not each.isprintable() and each != "\t"), None):
        return f"That line holds the invisible character U+{ord(hidden):04X}. Type it again."
    if "\\" in line:
        return "Put a path with backslashes in single quotes."
    return 'Correct that line. It must be a [table] or key = value, and text needs "straight quotes".'


def locate(path: Path, keys: Sequence[str]) -> str:
    """`path:line` of a key, or of the nearest table around it."""
    table: list[str] = []
    longest_match, where = 0, str(path)
    for number, line in enumerate(read(path).split("\n"), 1):
        if header := re.match(r"\s*\[+([^\]]+)\]", line):
            table = here = _split(header[1])
        elif assignment := re.match(r"\s*([^=#]+)=", line):
            here = table + _split(assignment[1])
        else:
            continue
        shared = min(len(here), len(keys))
        if shared > longest_match and here[:shared] == list(keys[:shared]):
            longest_match, where = shared, f"{path}:{number}"
    return where


def _split(dotted: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(r"\"[^\"]*\"|'[^']*'|[^.\s]+", dotted)]
