#!/bin/sh
# pnpm, both Yarns, Poetry, Go and, if it is not on PATH, Cargo: for the tests of a worktree's environments.
set -eu
folder="$TOOLS/package-managers"
uv="$(dirname "$PYTHON")/uv"

[ -x "$folder/node/node_modules/.bin/pnpm" ] ||
    npm install --prefix "$folder/node" --no-fund --no-audit --loglevel error pnpm@10 yarn@1
[ -x "$folder/berry/node_modules/.bin/yarn" ] ||
    npm install --prefix "$folder/berry" --no-fund --no-audit --loglevel error @yarnpkg/cli-dist@4

if [ ! -x "$folder/poetry/bin/poetry" ]; then
    "$uv" venv --quiet --clear --python "$PYTHON" "$folder/poetry"
    "$uv" pip install --quiet --python "$folder/poetry" 'poetry>=2,<3'
fi

[ -x "$folder/conda/bin/go" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests that need Go or Cargo take them from PATH." >&2
    exit 0
fi
command -v cargo >/dev/null && rust= || rust=rust
micromamba create --yes --quiet --prefix "$folder/conda" --channel conda-forge go-nocgo $rust
