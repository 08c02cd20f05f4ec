"""Write the small scripts that stand before real programs on a watched check's PATH."""

import os
import shlex
import sys
from pathlib import Path

_SHIM_VARIABLE = "MERIDIAN_SHIM"
# Sets `others` to PATH without the shim's folder.
_WITHOUT_FOLDER = """\
others=:$PATH:
while case $others in *:"$folder":*) true ;; *) false ;; esac; do
    others=${others%%:"$folder":*}:${others#*:"$folder":}
done
others=${others#:}
others=${others%:}
"""


def observing(folder: Path, program: str, observer: str) -> None:
    """Write a shim that hands `PROGRAM test` to a module of `observers/`.

    The real program gets a PATH without the shim, since Go's test cache and some build scripts depend on PATH.
    """
    code = (
        f"import sys; sys.path.append({str(Path(__file__).parent)!r}); "
        f"from observers import {observer}; sys.exit({observer}.main(sys.argv[1:]))"
    )
    python = shlex.join([sys.executable, "-I", "-S", "-B", "-c", code])
    body = f"""\
PATH=$others
case " $* " in *" test "* | *" t "*) command -v {program} >/dev/null && exec {python} "$@" ;; esac
exec {program} "$@"
"""
    _write(folder, program, body)


def restoring(folder: Path, program: str, variable: str, value: str, separator: str) -> None:
    """Write a shim that puts `value` back at the front of a variable that the check has overwritten."""
    body = f"""\
value={shlex.quote(value)}
case ${variable} in *"$value"*) ;; *) export {variable}="$value${{{variable}:+{separator}${variable}}}" ;; esac
# A version manager such as pyenv may look the program up again and find this shim. Then the shim steps aside.
[ "${_SHIM_VARIABLE}" = "$$ {program}" ] && PATH=$others
export {_SHIM_VARIABLE}="$$ {program}"
real=$(PATH=$others; command -v {program}) || {{ echo "{program}: not found" >&2; exit 127; }}
exec "$real" "$@"
"""
    _write(folder, program, body)


def _write(folder: Path, program: str, body: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / program).write_bytes(
        os.fsencode(f"#!/bin/sh\nfolder={shlex.quote(str(folder))}\n{_WITHOUT_FOLDER}{body}")
    )
    (folder / program).chmod(0o700)
