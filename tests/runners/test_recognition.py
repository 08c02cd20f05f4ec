import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.verify.runners import reading, recognition
from support import runners

SCRIPTS = {
    "test": "npm run lint && pnpm run unit",
    "lint": "eslint .",
    "unit": "cross-env CI=1 vitest run",
    "loop": "npm run loop",
    "all": "run-s lint 'uni*'",
}
FILES = {
    "package.json": "\ufeff" + json.dumps({"scripts": SCRIPTS, "workspaces": ["packages/*"]}),
    "packages/a/package.json": json.dumps({"name": "@x/a", "scripts": {"spec": "jest"}}),
    "packages/b/package.json": json.dumps({"name": "b", "scripts": {"spec": "mocha"}}),
    "Makefile": "include rules.mk\r\nPY ?= python3\r\nall: lint\r\nlint:\r\n\truff check\r\nci: lint test\r\n"
    "deep:\r\n\t$(MAKE) -C sub\r\n",
    "rules.mk": "RUN := uv run\n.PHONY: test\n.DEFAULT_GOAL := all\ntest:\n\t@$(RUN) $(PY) \\\n\t  -m pytest $(ARGS)\n",
    "sub/Makefile": "check: ; ../scripts/test\n",
    "scripts/test": '#!/bin/bash\nset -euo pipefail\ncd "$(dirname "$0")/.."\nGO=go\n'
    'if [ -n "$(date)" ]; then\n  exec "$GO" test $(go list ./...) "$@"\nfi\n',
    "scripts/help.sh": "cat <<END\npytest\nEND\n# pytest\n",
    "scripts/with.sh": 'export A=1\nexec "$@"\n',
    "test_self.py": 'import unittest\nif __name__ == "__main__":\n    unittest.main()\n',
}
RECOGNISED = """
    pytest -q  # sandboxed
    uv run --with pytest-cov --frozen pytest
    uv run -m pytest
    poetry run python -W error -m unittest discover
    .venv/bin/python3.12 -Bm pytest
    coverage run --source app -m pytest
    python -m coverage run -m unittest
    python test_self.py
    env -u A B=1 timeout -k 5 60 .venv/bin/pytest | tail
    ruff check && (cd sub && go test ./... > log 2>&1)
    go test $(go list ./...)
    cargo +nightly --offline test -q
    npx --yes jest@29
    pnpm exec vitest run
    yarn jest
    node --experimental-vm-modules node_modules/jest/bin/jest.js
    npm t
    npm run --silent all
    cd sub && yarn test
    npm --prefix packages/a run spec
    npm run spec -w packages/a
    pnpm -r spec
    yarn workspace @x/a spec
    make -j 4 ci
    make deep
    bash -euo pipefail -c 'pytest | tee log'
    sh scripts/test
    scripts/with.sh pytest
"""
OTHERS = """
    echo pytest
    command -v pytest
    pip install pytest
    uv run --with pytest ruff check
    python -c 'import pytest'
    python app.py -m pytest
    go vet ./test
    cargo build --tests
    npm run lint
    npm run loop
    pnpm --filter b spec
    make
    make -f missing test
    sh scripts/help.sh
    docker run image pytest
    'unclosed
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project").resolve()
    runners.write(folder, FILES)
    (folder / ".git").mkdir()
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    return folder


def test_which_commands_are_recognised(root):
    assert [line for line in RECOGNISED.strip().splitlines() if not recognition.is_recognised(line, root)] == []
    assert [line for line in OTHERS.strip().splitlines() if recognition.is_recognised(line, root)] == []


def test_the_files_on_the_way_are_named(root):
    names = ("Makefile", "rules.mk", "sub/Makefile", "scripts/test")
    assert recognition.files_run("make deep && npm test && /bin/sh /etc/profile", root) == {root / n for n in names}


ODD = ["$(", ")", "`", "\n", "\0", "'", "''", "cd", ".", "=", "-C", "-w", "workspace", "workspaces", "x" * 300]
WORDS = [*RECOGNISED.split(), *ODD]


@given(st.lists(st.sampled_from(WORDS), max_size=6))
def test_any_command_line_gets_an_answer(root, words):
    assert all(path.is_file() for path in recognition.files_run(" ".join(words), root))


@given(st.lists(st.binary() | st.sampled_from([b"[]", b"1", b'{"kind": 1}', b'{"kind": "begin", "runner": "x"}'])))
def test_damaged_events_are_passed_over(root, lines):
    begin, end = (json.dumps({"kind": kind, "runner": "pytest", "run": "1"}).encode() for kind in ("begin", "end"))
    assert reading.read([begin, *lines, end], root, True) == ({}, (), "")
