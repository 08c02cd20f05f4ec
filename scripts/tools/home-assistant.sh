#!/bin/sh
# Home Assistant and its test harness, in an environment of their own: they pin everything and need a newer Python.
set -eu
wanted="$(dirname "$0")/../../tests/home_assistant/requirements.txt"
home="$TOOLS/home-assistant"
cmp -s "$wanted" "$home/installed.txt" && exit 0

uv="$(dirname "$PYTHON")/uv"
version='>=3.14.2,<3.15'
if ! python="$("$uv" python find --no-project --system "$version" 2>/dev/null)"; then
    python="$TOOLS/home-assistant-python/bin/python"
    if [ ! -x "$python" ] && ! micromamba create --yes --quiet --prefix "$TOOLS/home-assistant-python" \
        --override-channels --channel conda-forge "python$version"; then
        echo "Home Assistant's tests will skip: they need Python $version on PATH, or micromamba to install it." >&2
        exit 0
    fi
fi
[ -x "$home/bin/python" ] || "$uv" venv --quiet --clear --python "$python" "$home"
"$uv" pip install --quiet --python "$home" --requirement "$wanted"
cp "$wanted" "$home/installed.txt"
