#!/bin/sh
# Jest, Vitest, and the oldest Python that a project may use: for the tests of per-test results.
set -eu
folder="$TOOLS/test-runners"
uv="$(dirname "$PYTHON")/uv"

[ -x "$folder/node_modules/.bin/vitest" ] ||
    npm install --prefix "$folder" --no-fund --no-audit --loglevel error jest@29 vitest@3 vite@6

[ -d "$folder/plugins/pytest_rerunfailures-15.1.dist-info" ] ||
    "$uv" pip install --quiet --python "$PYTHON" --no-deps --target "$folder/plugins" pytest-rerunfailures==15.1

if [ ! -x "$folder/python38/bin/pytest" ] && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$folder/python38" --channel conda-forge python=3.8 pytest=7
fi
