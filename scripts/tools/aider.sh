#!/bin/sh
# Aider, in an environment of its own: its pinned dependencies clash with ours.
set -eu
[ -x "$TOOLS/aider/bin/aider" ] && exit 0
uv="$(dirname "$PYTHON")/uv"
if [ -x "$uv" ]; then
    "$uv" venv --quiet --clear --python "$PYTHON" "$TOOLS/aider"
    "$uv" pip install --quiet --python "$TOOLS/aider" aider-chat==0.86.2
else
    "$PYTHON" -m venv --clear "$TOOLS/aider"
    "$TOOLS/aider/bin/pip" install --quiet aider-chat==0.86.2
fi
