"""How the searches of history show what they found."""

from collections.abc import Iterable

from meridian.search.words import words
from meridian.shapes import Json


def answer(results: list[Json], corrections: dict[str, list[str]]) -> Json:
    """An index knows stems, so some of its corrections are not words. Those that the snippets have are preferred."""
    shown = {word for each in results for word in words(each["snippet"])} if corrections else set[str]()
    meant = {typo: [word for word in tried if word in shown] or tried[:1] for typo, tried in corrections.items()}
    return {"results": results, "corrections": meant}


def listing(result: Json, lines: Iterable[str], nothing: str) -> str:
    corrected = [f"(read '{typo}' as {' or '.join(meant)})" for typo, meant in result["corrections"].items()]
    return "\n".join([*lines, *corrected]) if result["results"] else nothing
