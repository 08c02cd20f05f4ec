#!/bin/sh
# Gitea, and GitHub's OpenAPI description, against which the stand-in for GitHub is checked.
set -eu
description="$TOOLS/github-openapi"
[ -f "$description/node_modules/@octokit/openapi/generated/api.github.com.json" ] ||
    npm install --prefix "$description" --no-fund --no-audit --loglevel error @octokit/openapi@24.0.0

[ -x "$TOOLS/gitea/bin/gitea" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests that need Gitea take it from PATH." >&2
    exit 0
fi
micromamba create --yes --quiet --prefix "$TOOLS/gitea" --channel conda-forge gitea
