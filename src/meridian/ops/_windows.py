"""Which of a session's messages `session log` shows."""

from typing import Annotated, NamedTuple

from meridian.errors import MeridianError, UsageError
from meridian.schema import Arg

_USUAL_SIZE = 5


class Window(NamedTuple):
    """The ways to choose messages by their numbers. A segment is the stretch between two compactions."""

    tail: Annotated[int | None, Arg("The last N messages; 5 if N is left out", low=1, alone="5")] = None
    start: Annotated[int | None, Arg("Messages from this number on", "--from", low=0)] = None
    before: Annotated[int | None, Arg("The messages before this number", low=0)] = None
    limit: Annotated[int | None, Arg("With --from or --before: how many; 5 by default", low=1)] = None
    around: Annotated[int | None, Arg("This message and its neighbours", low=0)] = None
    context: Annotated[int | None, Arg("With --around: how many on each side; 2 by default", low=0)] = None
    full: Annotated[bool, Arg("The whole segment: all messages between two compactions")] = False
    segment: Annotated[str | None, Arg("current, previous or a number, where 0 is the first", shown="WHICH")] = None
    across: Annotated[bool, Arg("Number the messages of all segments as one list", "--global")] = False


LATEST = Window()


def require_consistent(window: Window, compaction: int) -> None:
    ways = {"--tail": window.tail, "--from": window.start, "--before": window.before, "--around": window.around}
    chosen = [flag for flag, value in ways.items() if value is not None] + (["--full"] if window.full else [])
    scopes = {"-c": compaction, "--segment": window.segment, "--global": window.across}
    for flags in (chosen, [flag for flag, value in scopes.items() if value]):
        if len(flags) > 1:
            raise UsageError(f"{' and '.join(flags)} exclude each other", "Give one of them.")
    if window.limit is not None and window.start is None and window.before is None:
        raise UsageError("--limit goes with --from or --before", f"For the last ones, use --tail {window.limit}.")
    if window.context is not None and window.around is None:
        raise UsageError("--context goes with --around", "Add --around N, with a message's number.")


def compactions_back(segment: str, compactions: int) -> int:
    """How many compactions lie between the segment that `--segment` names and the present."""
    if segment == "current":
        return 0
    if segment != "previous" and not segment.isdecimal():
        raise UsageError("--segment must be current, previous or a number", "The first segment is 0.")
    number = compactions - 1 if segment == "previous" else int(segment)
    if not 0 <= number <= compactions:
        known = f"segments 0 to {compactions}" if compactions else "only segment 0"
        raise MeridianError(
            f"there is no {segment} segment" if number < 0 else f"there is no segment {number}",
            f"The session has {known}.",
        )
    return compactions - number


def bounds(window: Window, total: int, last: int, offset: int) -> tuple[int, int]:
    """The slice of `total` messages to show. Their numbers start at 1, and 0 also means the first."""
    size = window.limit or _USUAL_SIZE
    if window.start is not None:
        start = max(window.start, 1) - 1
        end = start + size
    elif window.before is not None:
        end = min(window.before - 1, total)
        start = end - size
    elif window.around is not None:
        reach = 2 if window.context is None else window.context
        start, end = max(window.around, 1) - 1 - reach, max(window.around, 1) + reach
    else:
        count = 0 if window.full else window.tail or last
        end = total - offset
        start = end - count if count else 0
    end = max(0, min(end, total))
    return max(0, min(start, end)), end
