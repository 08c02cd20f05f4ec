#!/bin/sh
# Gemini CLI, Copilot CLI, Qwen Code and pi, at the versions that the adapters were tested with, and the Node they need.
set -eu
wanted="@google/gemini-cli@0.72.0 @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4"
wanted="$wanted @earendil-works/pi-coding-agent@1.10.0"
[ "$(cat "$TOOLS/node-harnesses/installed" 2>/dev/null)" = "$wanted" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests that need Gemini CLI, Copilot CLI, Qwen Code or pi may skip." >&2
    exit 0
fi
[ -x "$TOOLS/node22/bin/node" ] || micromamba create --yes --quiet --prefix "$TOOLS/node22" --channel conda-forge nodejs=22
PATH="$TOOLS/node22/bin:$PATH" npm install --prefix "$TOOLS/node-harnesses" --no-fund --no-audit --loglevel error $wanted
echo "$wanted" >"$TOOLS/node-harnesses/installed"
