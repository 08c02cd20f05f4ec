#!/bin/sh
# zsh and fish, for the tests of completion. Those tests also take a shell from PATH.
set -eu
[ -x "$TOOLS/shells/bin/zsh" ] && [ -x "$TOOLS/shells/bin/fish" ] && exit 0
if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$TOOLS/shells" --channel conda-forge zsh fish
else
    echo "Without micromamba, completion is tested only in the shells on PATH." >&2
fi
