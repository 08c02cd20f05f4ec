"""Replace one piece of a text: exactly, then regardless of white space, and never where there is doubt."""

import unicodedata
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from meridian.errors import MeridianError

_PLACES_SHOWN = 5
_MOST_PLACES = 20


def replace(text: str, old: str, new: str, name: str) -> str:
    """Return `text` with its one occurrence of `old` replaced by `new`, or raise an error that tells the model why not.

    All three have plain newlines. `name` is the file's, for messages.
    """
    if not old.strip() and old != text:
        raise MeridianError("'old' is empty; nothing was changed", "Give the lines to replace, or use write_file.")
    # A last line without its newline is as much a match as any other.
    starts = _offsets_of(text.removesuffix("\n") + "\n", old)
    if old and len(starts) > 1:
        raise _ambiguous(text, [text.count("\n", 0, start) for start in starts], name)
    if old in text and not _splits_indentation(text, starts[0], old):
        return text[: starts[0]] + new + text[starts[0] + len(old) :]
    tolerant = _replace_lines(text, old, new, name)
    if tolerant is not None:
        return tolerant
    if old in text:
        return text.replace(old, new)
    raise _not_found(text, old, name)


def _offsets_of(text: str, piece: str) -> list[int]:
    """Where `piece` occurs in `text`, overlapping places included, up to a limit."""
    found: list[int] = []
    at = text.find(piece)
    while at >= 0 and len(found) < _MOST_PLACES:
        found.append(at)
        at = text.find(piece, at + 1)
    return found


def _splits_indentation(text: str, start: int, old: str) -> bool:
    """Whether the match starts within a line's indentation, so that further new lines would be indented too little."""
    return old[:1] in (" ", "\t") and text[text.rfind("\n", 0, start) + 1 : start].isspace()


def _replace_lines(text: str, old: str, new: str, name: str) -> str | None:
    """Replace whole lines that match regardless of white space, indenting the new ones to suit. None if none match."""
    file_lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    searched = _normalized_block(file_lines)
    places = [searched.count("\n", 0, at) for at in _offsets_of(searched, _normalized_block(wanted))]
    if len(places) > 1:
        raise _ambiguous(text, places, name)
    if not places:
        return None
    start, end = places[0], places[0] + len(wanted)
    pairs = {
        (_indent(given), _indent(in_file))
        for given, in_file in zip(wanted, file_lines[start:end], strict=True)
        if given.strip()
    }
    file_indents = dict(pairs)
    if len(file_indents) < len(pairs):
        return None  # The old text flattens lines of different depth, so the depth of the new ones is unknown.
    new_lines = new.strip("\n").split("\n") if new.strip("\n") else []
    width = _indent_width(wanted + new_lines)
    result = [_reindent(line, file_indents, width) for line in new_lines]
    # A line that the edit does not change stays exactly as the file has it.
    for at, new_at, size in Levenshtein.opcodes(wanted, new_lines, score_hint=32).as_matching_blocks():
        result[new_at : new_at + size] = file_lines[start + at : start + at + size]
    return "\n".join(file_lines[:start] + result + file_lines[end:])


def _normalized(line: str) -> str:
    return unicodedata.normalize("NFC", " ".join(line.split()))


def _normalized_block(lines: list[str]) -> str:
    """The normalized lines with a newline at each end, so that a search matches only whole lines."""
    return "\n".join(["", *map(_normalized, lines), ""])


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _indent_width(lines: list[str]) -> int:
    """The spaces in one level of indentation."""
    depths = sorted({len(_indent(line)) for line in lines if line.strip()})
    return min((deeper - depth for depth, deeper in pairwise(depths)), default=4)


def _reindent(line: str, file_indents: dict[str, str], width: int) -> str:
    """Indent a new line as the file does. `file_indents` maps the model's indentations to the file's."""
    if not line.strip():
        return ""
    given = _indent(line)
    nearest = (
        given if given in file_indents else min(sorted(file_indents), key=lambda each: abs(len(each) - len(given)))
    )
    in_file, deeper = file_indents[nearest], len(given) - len(nearest)
    if "\t" in given + nearest:
        spaces_per_tab = len(in_file) // len(nearest) if nearest and in_file else 4
        unit = "\t" if "\t" in in_file else " " * spaces_per_tab
    elif any("\t" in each for each in file_indents.values()):
        unit, deeper = "\t", round(deeper / width)
    else:
        unit = " "
    indent = in_file + unit * deeper if deeper >= 0 else in_file[: max(0, len(in_file) + deeper * len(unit))]
    return indent + line.lstrip()


def _ambiguous(text: str, places: list[int], name: str) -> MeridianError:
    count = f"at least {_MOST_PLACES}" if len(places) == _MOST_PLACES else str(len(places))
    places = places[:_PLACES_SHOWN]
    numbers = ", ".join(str(at + 1) for at in places)
    shown = "\n--\n".join(_numbered(text.split("\n"), at - 1, at + 2) for at in places)
    return MeridianError(
        f"the old text occurs {count} times in {name}, at lines {numbers}; nothing was changed\n{shown}",
        "Send the edit again with enough surrounding lines to match only one place.",
    )


def _not_found(text: str, old: str, name: str) -> MeridianError:
    file_lines, size = text.split("\n"), old.strip("\n").count("\n") + 1
    keys = [_normalized(line) for line in file_lines]
    wanted = _normalized(old)[:1000]
    windows = (" ".join(keys[at : at + min(size, 40)])[:1000] for at in range(len(file_lines)))
    scores = [fuzz.ratio(wanted, window) for window in windows]
    best = scores.index(max(scores))
    return MeridianError(
        f"the old text is not in {name}; nothing was changed. The nearest lines are:\n"
        + _numbered(file_lines, best - 1, best + min(size, 30) + 1),
        "Send the edit again with the old text exactly as the file has it, without the line numbers.",
    )


def _numbered(lines: list[str], start: int, end: int) -> str:
    start = max(start, 0)
    return "\n".join(f"{number}: {line[:300]}" for number, line in enumerate(lines[start:end], start + 1))
