"""Find when a spent quota resets, in a provider's words or headers. Times are seconds since the epoch."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

FURTHEST = 400 * 86400
"""No quota takes more seconds than this to reset, so a later time is a misreading."""
# In seconds, by the first three letters of the unit's name.
_UNITS = {
    **dict.fromkeys(("ms", "mil"), 0.001),
    **dict.fromkeys(("s", "sec"), 1),
    **dict.fromkeys(("m", "min"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hou"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,12})?"
_AMOUNT = rf"({_NUMBER}) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)(?![a-z])"
_SPAN = rf"(?:{_AMOUNT}(?:,? ?(?:and )?)){{1,4}}"
_CUE = r"(?:\bagain|\bretry(?:ing)?|\bresets?|\bwait|\baccess|\buntil|\bavailable)"
_IN_SPAN = rf"(?:{_CUE}(?: in| after| for)?|retry.?(?:delay|after))\W{{1,6}}(?:about )?({_SPAN})"
_IN_SECONDS = rf"(?:retry.after(?:.seconds)?|resets?.in.seconds)\W{{1,6}}({_NUMBER})(?![0-9:-])"
_AT_EPOCH = r"(?:resets?.?at|ratelimit.reset|limit reached)\W{1,6}([0-9]{10})(?:[0-9]{3})?\b"
_AT = rf"{_CUE}(?:.?at| on| after)?\W{{1,6}}"
_AT_ISO = _AT + r"([0-9]{4}-[0-9-]{5})(?:T| at | )([0-9:]{5,8})(?:\.[0-9]+)? ?(Z|UTC|[+-][0-9]{2}:?[0-9]{2})?"
_AT_CLOCK = (
    _AT
    + rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>[0-9]{{1,2}})(?:st|nd|rd|th)?,? (?:(?P<year>[0-9]{{4}}),? )?)?"
    + r"(?:at )?(?P<hour>[0-9]{1,2})(?=:[0-9]{2}|\s?[ap]m\b)(?::(?P<minute>[0-9]{2}))?(?::[0-9]{2})?\s?(?P<half>[ap]m)?"
    + r"(?: ?\(?(?P<zone>UTC|GMT|[a-z]+(?:/[\w-]+)+))?"
)


def in_text(text: str, now: float) -> float | None:
    """The reset that an error names, as in "try again in 2h 5m" or "resets 3pm (Europe/Paris)".

    The last line that names one counts. A time of day with no zone is local, as the program that printed it was.
    """
    for line in reversed(text.splitlines()):
        with suppress(ValueError, OverflowError, OSError):
            if (found := _in_line(line, now)) is not None and abs(found - now) < FURTHEST:
                return found
    return None


def in_headers(headers: Mapping[str, str], now: float) -> float | None:
    """The latest reset among the limits that a refusal's headers show to be used up. Names are in lower case."""
    found: list[float] = []
    for name, value in headers.items():
        is_reset = re.fullmatch(r"(x-|anthropic-)?ratelimit-([\w-]+-)?reset(-[\w-]+)?", name)
        if is_reset and headers.get(name.replace("reset", "remaining"), "0").strip() in ("0", "0.0"):
            with suppress(ValueError, OverflowError, OSError):
                found.append(_in_header(value.strip(), now))
    return max((each for each in found if abs(each - now) < FURTHEST), default=None)


def _in_header(value: str, now: float) -> float:
    """Providers write a span such as `6m0s`, a number of seconds, a time since the epoch, or an ISO time."""
    if re.fullmatch(_SPAN, value):
        return now + _seconds(value)
    if re.fullmatch(r"[0-9]{10}([0-9]{3})?", value):
        return float(value[:10])
    if re.fullmatch(_NUMBER, value):
        return now + float(value)
    return datetime.fromisoformat(value).timestamp()


def _in_line(line: str, now: float) -> float | None:
    if found := re.search(_AT_EPOCH, line, re.I):
        return float(found[1])
    if found := re.search(_IN_SPAN, line, re.I):
        return now + _seconds(found[1])
    if found := re.search(_IN_SECONDS, line, re.I):
        return now + float(found[1])
    if found := re.search(_AT_ISO, line, re.I):
        offset = (found[3] or "").upper().replace("UTC", "Z")
        return datetime.fromisoformat(f"{found[1]}T{found[2]}{offset}").timestamp()
    found = re.search(_AT_CLOCK, line, re.I)
    return _on_the_clock(found, now) if found else None


def _seconds(span: str) -> float:
    return sum(float(number) * _UNITS[unit[:3]] for number, unit in re.findall(_AMOUNT, span.lower()))


def _on_the_clock(found: re.Match[str], now: float) -> float:
    """The next time that matches a clock time such as "3pm". Programs omit seconds, so this is the minute's end."""
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    today = datetime.fromtimestamp(now, _zone(found["zone"]))
    moment = today.replace(hour=hour, minute=int(found["minute"] or 0), second=59, microsecond=0)
    if found["month"]:
        month, day = _MONTHS.index(found["month"].lower()) + 1, int(found["day"])
        is_next_year = month < today.month - 1
        year = int(found["year"]) if found["year"] else today.year + (1 if is_next_year else 0)
        moment = moment.replace(year=year, month=month, day=day)
    elif moment < today - timedelta(minutes=5):  # A time that has only just passed does not mean tomorrow.
        moment += timedelta(days=1)
    return moment.timestamp()


def _zone(name: str | None) -> tzinfo | None:
    """The zone of this name; None, which stands for the local one, if there is no such zone."""
    if not name:
        return None
    if name.upper() in ("UTC", "GMT"):
        return UTC
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        return None
