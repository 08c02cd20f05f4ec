"""Times as journals write them: in UTC, and in a form that sorts as text."""

import time

from meridian import schema
from meridian.errors import UsageError
from meridian.text import one_line


def ago(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


def parse(text: str, flag: str, time_of_day: str = "00:00:00") -> str:
    """Read the date, time or age that a user gave to `flag`. A bare date gets `time_of_day`."""
    typed = text.strip()
    try:
        if "-" not in typed:
            return ago(schema.seconds(typed))
        from datetime import UTC, datetime

        moment = datetime.fromisoformat(typed if len(typed) > 10 else f"{typed}T{time_of_day}")
        utc = moment.astimezone(UTC) if moment.tzinfo else moment
        return utc.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    except (ValueError, OverflowError, UsageError):
        raise UsageError(
            f"{flag} cannot be '{one_line(text, 40)}'",
            "Give a date (2026-03-01), a time (2026-03-01T14:00, in UTC unless it has an offset) or an age (12h, 7d).",
        ) from None
