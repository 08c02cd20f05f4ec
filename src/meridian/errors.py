"""Errors that a user can act on.

Each message must stand alone, because its reader is often a model that sees nothing else.
"""

from collections.abc import Iterable

from meridian.text import nearest, one_line


class MeridianError(Exception):
    """A failure with its cause and the step to take next. The CLI, MCP and REST show both, and no traceback."""

    exit_code = 1
    option: str | None = None
    """The spawn option whose value was refused, where that is known."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(f"{cause}\n{next_step}" if next_step else cause)
        self.cause = cause
        self.next_step = next_step


class UsageError(MeridianError):
    """The command line or the arguments are malformed."""

    exit_code = 2


class NotFound(MeridianError):
    """A well-formed name or id that names nothing."""


class LimitReached(MeridianError):
    """A spawn was refused by a limit on its tree of spawns, such as the depth. `code` names the limit."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause, "Do this work yourself instead of delegating it, or report what is left.")
        self.code = code


def suggest(name: str, valid: Iterable[str]) -> str:
    """A next step for a wrong name: the nearest valid ones, or else all of them."""
    names = sorted(set(valid))
    if close := nearest(name, names):
        return f"Did you mean {' or '.join(close)}?"
    if not names:
        return "There are none yet."
    more = ", …" if len(names) > 40 else ""
    return f"Choose from: {', '.join(names[:40])}{more}."


def unknown(kind: str, name: str, valid: Iterable[str], then: str = "") -> NotFound:
    """The error for a name that names nothing. `then` is added to its advice."""
    return NotFound(f"unknown {kind} '{one_line(name, 80)}'", f"{suggest(name, valid)} {then}".strip())


def missing_extra(extra: str, purpose: str) -> MeridianError:
    """The error for a feature whose optional dependencies (a pip extra) are not installed."""
    return MeridianError(
        f"{purpose} needs the '{extra}' extra, which is not installed",
        f"In Meridian's checkout, with the Python that runs it: pip install '.[{extra}]'",
    )


def from_os_error(error: OSError) -> MeridianError:
    where = f": {error.filename}" if error.filename else ""
    return MeridianError(
        f"{error.strerror or error}{where}", "Check that path, its permissions and the free space, then try again."
    )


def explained(error: Exception) -> MeridianError:
    """Turn any error into one with a cause and a next step."""
    if isinstance(error, MeridianError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    return MeridianError(f"internal fault: {error!r}", "Run the command with MERIDIAN_DEBUG=1 and report that.")
