#!/bin/sh
# Claude Code, Codex and OpenCode, at the versions that the adapters were tested with.
set -eu
wanted="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5"
[ "$(cat "$TOOLS/harnesses/installed" 2>/dev/null)" = "$wanted" ] && exit 0
npm install --prefix "$TOOLS/harnesses" --no-fund --no-audit --loglevel error $wanted
echo "$wanted" >"$TOOLS/harnesses/installed"
