"""The `meridian` command."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn, cast

from meridian import __version__, secrets
from meridian.cli.parse import Call, parse
from meridian.errors import LimitReached, MeridianError, explained
from meridian.store.project import find_project
from meridian.text import encode, printable

# The control characters and line breaks that `json.dumps` leaves as they are.
_UNESCAPED = (*range(0x7F, 0xA0), 0x2028, 0x2029)


def main() -> NoReturn:
    _reopen_closed_streams()
    code = run(sys.argv[1:])
    threading = sys.modules.get("threading")
    if (threading and threading.active_count() > 1) or "atexit" in sys.modules:
        sys.exit(code)
    # Skip Python's shutdown, which would cost a tenth of a short command. No thread or exit handler needs it.
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)


def _reopen_closed_streams() -> None:
    """Point a closed standard stream at /dev/null, or its number would go to the next file, such as a spawn's lock."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def run(argv: Sequence[str]) -> int:
    try:
        return _dispatch(parse(argv))
    except BrokenPipeError:
        # The reader has gone, as `head` does. Without this Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("MERIDIAN_DEBUG") and not isinstance(error, MeridianError | OSError):
            raise
        return _refuse(explained(error))


def _dispatch(call: Call) -> int:
    if call.options.get("version"):
        _print(f"meridian {__version__}")
        return 0
    if call.options.get("help") or not call.operation:
        from meridian.cli import help

        _print(help.page(call.name, call.operation))
        return 0 if call.options.get("help") else 2
    if config := call.options.get("config"):
        os.environ["MERIDIAN_CONFIG"] = os.path.abspath(config)
    result = call.operation.call(find_project(), call.arguments)
    if isinstance(result, Iterator):
        for part in cast(Iterator[Any], result):
            _print(_render(call, part))
    elif result is not None:
        _print(_render(call, result))
    return call.operation.exit_code(result) if call.operation.exit_code else 0


def _render(call: Call, result: Any) -> str:
    form = "json" if call.options.get("json") else call.options.get("format") or os.environ.get("MERIDIAN_FORMAT")
    if form == "json" or not (call.operation and call.operation.text):
        line = json.dumps(result, ensure_ascii=False)
        return line if line.isprintable() else line.translate({code: f"\\u{code:04x}" for code in _UNESCAPED})
    text = call.operation.text(result)
    if not sys.stdout.isatty():
        return text if call.operation.exact else printable(text)
    from meridian.cli.colour import colour

    return colour(printable(text))


def _print(text: str) -> None:
    if text and not text.endswith(("\n", "\0")):
        text += "\n"
    sys.stdout.flush()
    sys.stdout.buffer.write(encode(text))
    sys.stdout.flush()


def _refuse(error: MeridianError) -> int:
    """Print the error, and return its exit code."""
    if isinstance(error, LimitReached):
        _print(json.dumps({"status": "failed", "error": error.code}))
    print(printable(secrets.mask(f"error: {error}")), file=sys.stderr)
    return error.exit_code
