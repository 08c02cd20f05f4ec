"""The version of the stored format. docs/reference/format.md says when it rises."""

from meridian.errors import MeridianError
from meridian.shapes import Json, as_number

FORMAT_VERSION = 1


def require_readable(event: Json) -> None:
    """Refuse an event that was written in a later format, in which it may mean something else."""
    if (version := event.get("v")) != FORMAT_VERSION and as_number(version) >= FORMAT_VERSION + 1:
        raise MeridianError(
            f"this project's records are in format {version}, and this Meridian reads format {FORMAT_VERSION}",
            "A newer Meridian wrote them: upgrade this one. Nothing was changed.",
        )
