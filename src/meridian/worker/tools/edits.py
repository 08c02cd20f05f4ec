"""Replace one piece of a text: exactly, then regardless of white space, and never where there is doubt."""

import unicodedata
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from meridian.errors import MeridianError

_PLACES_SHOWN = 5
_MOST_PLACES = 20


def replace(text: str, old: str, new: str, name: str) -> str:
    """All three have plain newlines. `name` is for messages."""
    if not old.strip() and old != text:
        raise MeridianError("'old' is empty; nothing was changed", "Give the lines to replace, or use write_file.")
    # A last line without its newline is as much a match as any other.
    starts = _places(text.removesuffix("\n") + "\n", old)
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


def _places(text: str, piece: str) -> list[int]:
    """Overlapping ones too."""
    found: list[int] = []
    while len(found) < _MOST_PLACES and (at := text.find(piece, found[-1] + 1 if found else 0)) >= 0:
        found.append(at)
    return found


def _splits_indentation(text: str, start: int, old: str) -> bool:
    """Whether the match starts within a line's indentation, so that further new lines would be indented too little."""
    return old[:1] in (" ", "\t") and text[text.rfind("\n", 0, start) + 1 : start].isspace()


def _replace_lines(text: str, old: str, new: str, name: str) -> str | None:
    have, wanted = text.split("\n"), old.strip("\n").split("\n")
    keys, wanted_keys = ("\n".join(["", *map(_key, lines), ""]) for lines in (have, wanted))
    places = [keys.count("\n", 0, at) for at in _places(keys, wanted_keys)]
    if len(places) > 1:
        raise _ambiguous(text, places, name)
    if not places:
        return None
    start, end = places[0], places[0] + len(wanted)
    pairs = {
        (_indent(ours), _indent(theirs)) for ours, theirs in zip(wanted, have[start:end], strict=True) if ours.strip()
    }
    if len(known := dict(pairs)) < len(pairs):
        return None  # The old text flattens lines of different depth, so the depth of the new ones is unknown.
    fresh = new.strip("\n").split("\n") if new.strip("\n") else []
    width = _width(wanted + fresh)
    result = [_reindent(line, known, width) for line in fresh]
    for at, new_at, size in Levenshtein.opcodes(wanted, fresh, score_hint=32).as_matching_blocks():
        result[new_at : new_at + size] = have[start + at : start + at + size]
    return "\n".join(have[:start] + result + have[end:])


def _key(line: str) -> str:
    return unicodedata.normalize("NFC", " ".join(line.split()))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _width(lines: list[str]) -> int:
    """The spaces in one level of indentation."""
    depths = sorted({len(_indent(line)) for line in lines if line.strip()})
    return min((deeper - depth for depth, deeper in pairwise(depths)), default=4)


def _reindent(line: str, known: dict[str, str], width: int) -> str:
    """Indent a new line as the file does. `known` maps the model's indentations to the file's."""
    if not line.strip():
        return ""
    given = _indent(line)
    nearest = given if given in known else min(sorted(known), key=lambda each: abs(len(each) - len(given)))
    theirs, deeper = known[nearest], len(given) - len(nearest)
    if "\t" in given + nearest:
        unit = "\t" if "\t" in theirs else " " * (len(theirs) // len(nearest) if nearest and theirs else 4)
    elif any("\t" in each for each in known.values()):
        unit, deeper = "\t", round(deeper / width)
    else:
        unit = " "
    indent = theirs + unit * deeper if deeper >= 0 else theirs[: max(0, len(theirs) + deeper * len(unit))]
    return indent + line.lstrip()


def _ambiguous(text: str, places: list[int], name: str) -> MeridianError:
    count, places = f"{'at least ' * (len(places) == _MOST_PLACES)}{len(places)}", places[:_PLACES_SHOWN]
    numbers = ", ".join(str(at + 1) for at in places)
    shown = "\n--\n".join(_numbered(text.split("\n"), at - 1, at + 2) for at in places)
    return MeridianError(
        f"the old text occurs {count} times in {name}, at lines {numbers}; nothing was changed\n{shown}",
        "Send the edit again with enough surrounding lines to match only one place.",
    )


def _not_found(text: str, old: str, name: str) -> MeridianError:
    have, size = text.split("\n"), old.strip("\n").count("\n") + 1
    keys, wanted = [_key(line) for line in have], _key(old)[:1000]
    windows = (" ".join(keys[at : at + min(size, 40)])[:1000] for at in range(len(have)))
    scores = [fuzz.ratio(wanted, window) for window in windows]
    best = scores.index(max(scores))
    return MeridianError(
        f"the old text is not in {name}; nothing was changed. The nearest lines are:\n"
        + _numbered(have, best - 1, best + min(size, 30) + 1),
        "Send the edit again with the old text exactly as the file has it, without the line numbers.",
    )


def _numbered(lines: list[str], start: int, end: int) -> str:
    start = max(start, 0)
    return "\n".join(f"{number}: {line[:300]}" for number, line in enumerate(lines[start:end], start + 1))
