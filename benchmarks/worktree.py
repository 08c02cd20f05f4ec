"""How long a worktree takes to be ready for its checks, beside git and the package manager run by hand."""

import json
import os
import resource
import statistics
import time
from typing import NamedTuple
from unittest import mock

import peers
from measure import report, scratch_user, size

from meridian.store.project import Project
from meridian.verify import environments
from meridian.workspace import worktrees
from support import projects

PYTHON = {
    "pyproject.toml": """
        [project]
        name = "calc"
        version = "1"
        description = ""
        requires-python = ">=3.11"
        dependencies = ["pytest", "ruff", "mypy", "numpy"]
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
    """,
    "src/calc/__init__.py": "",
}
NODE = {"package.json": json.dumps({"name": "calc", "dependencies": {"vitest": "3", "typescript": "5", "eslint": "9"}})}
CARGO = {"Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\n', "src/lib.rs": ""}


class Case(NamedTuple):
    name: str
    tool: str | None
    files: dict
    install: str
    check: str


CASES = (
    Case("uv", "uv", PYTHON, "uv sync", "uv run pytest"),
    Case("pip", None, PYTHON, "python -m venv .venv && .venv/bin/pip install -e .", ".venv/bin/pytest"),
    Case("Poetry", "poetry", PYTHON, "poetry install", "poetry run pytest"),
    Case("npm", "npm", NODE, "npm install --prefer-offline --no-audit", "npm test"),
    Case("pnpm", "pnpm", NODE, "pnpm install", "pnpm test"),
    Case("Yarn 1", "yarn", NODE, "yarn install --prefer-offline", "yarn test"),
    Case("Yarn 4", "berry", NODE, "yarn install", "yarn test"),
    Case("Cargo", "cargo", CARGO, "cargo fetch", "cargo test"),
    Case("Go", "go", {"go.mod": "module calc\n\ngo 1.20\n"}, "go mod download", "go test ./..."),
)


def clocks():
    cpu = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {"time": time.perf_counter(), "CPU": cpu}


def since(started):
    return {clock: now - started[clock] for clock, now in clocks().items()}


def set_up(user, case):
    # The first install needs the network, and so the machine's certificates and proxies.
    user.env = {**os.environ, **user.env, "POETRY_VIRTUALENVS_USE_POETRY_PYTHON": "true"}
    user.env["YARN_NPM_REGISTRY_SERVER"] = user.env["YARN_REGISTRY"] = projects.shell(
        user, "npm config get registry"
    ).strip()
    if case.tool:
        projects.provide(user, case.tool)
    sources = {f"data/{number // 20}/{number}.txt": f"{number}\n" * 1000 for number in range(200)}
    for name, text in {**case.files, **sources, ".gitignore": ".venv\nnode_modules\n.yarn\n.pnp.*\n"}.items():
        user.write(name, text)
    projects.shell(user, case.install)
    projects.commit(user)


def ours(user, case, name):
    with mock.patch.dict(os.environ, user.env, clear=True):
        started = clocks()
        tree = worktrees.create(Project(user.root, user.state, user.root), name, source=user.root)
        warnings = environments.reproduce(tree.cwd, environments.Terms([case.check], user.env, 600, sandboxed=False))
    assert not warnings, warnings
    return since(started)


def by_hand(user, case, name):
    started = clocks()
    projects.shell(user, f"git worktree add -b {name} ../{name} && cd ../{name} && {case.install}")
    return since(started)


def main():
    for case in CASES:
        with peers.optional(case.name), scratch_user() as user:
            set_up(user, case)
            pairs = [(ours(user, case, f"p{run}"), by_hand(user, case, f"hand{run}")) for run in range(size(5, 1))]
            for clock in ("time", "CPU"):
                used, unit = (statistics.median(run[clock] for run in side) for side in zip(*pairs, strict=True))
                name = f"{case.name}, {clock}: {used:.2f} s, over {unit:.2f} s by hand"
                report(name, used / unit, at_most=1.5, unit="x")
