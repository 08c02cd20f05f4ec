"""How the searches of history show what they found."""

from collections.abc import Iterable

from meridian.search.words import words


def best_corrections(tried: dict[str, list[str]], snippets: Iterable[str]) -> dict[str, list[str]]:
    """For each misspelt word, the corrections that occur in the snippets, or else the first that was tried.

    An index knows stems, so some of its corrections are not words.
    """
    if not tried:
        return {}
    shown = {word for snippet in snippets for word in words(snippet)}
    return {typo: [word for word in options if word in shown] or options[:1] for typo, options in tried.items()}


def listing(lines: list[str], corrections: dict[str, list[str]], nothing: str) -> str:
    if not lines:
        return nothing
    corrected = [f"(read '{typo}' as {' or '.join(meant)})" for typo, meant in corrections.items()]
    return "\n".join([*lines, *corrected])
