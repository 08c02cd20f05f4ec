"""How the searches of history show what they found."""

from collections.abc import Iterable

from meridian.shapes import Json


def listing(result: Json, lines: Iterable[str], nothing: str) -> str:
    corrected = [f"(read '{word}' as {' or '.join(meant[:3])})" for word, meant in result["corrections"].items()]
    return "\n".join([*lines, *corrected]) if result["results"] else nothing
