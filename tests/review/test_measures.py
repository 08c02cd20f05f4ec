import http.client
import sys
from pathlib import Path

import pytest

from meridian.records.proof import Finding, Proof
from meridian.review import case, inspection, mypy_scope, prompt, screenshots, tools
from meridian.workspace import snapshot


@pytest.fixture
def change(meridian, project, monkeypatch):
    monkeypatch.setenv("PATH", meridian.env["PATH"])
    meridian.link(Path(sys.executable).with_name("ruff"))

    def change(before, after):
        trees = []
        for files in (before, after):
            for name, text in files.items():
                meridian.write(name, text)
            trees.append(snapshot.take(project.root))
        return case.read(project, {"spawn_id": "p1", "base": trees[0], "head": trees[1]})

    return change


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("a.py", "x = 1  # TODO: the real value", True),
        ("a.py", "def f():\n    '''Soon.'''\n    raise NotImplementedError", True),
        ("a.py", "def f(): ...", True),
        ("a.ts", "// ... rest of the code unchanged", True),
        ("a.rs", "fn f() { todo!() }", True),
        ("a.py", "class P(Protocol):\n    def f(self): ...\ntodo = 'TODO'", False),
        ("a.py", "import os\n# TODO: old", False),
        ("a.py", "def broken(:", False),
        ("notes.md", "# TODO", False),
    ],
)
def test_placeholders(change, name, text, found):
    assert bool(inspection.placeholders(change({"a.py": "  # TODO: old\n"}, {name: text}))) == found


@pytest.mark.parametrize(
    ("body", "hollow"), [("assert True", True), ("pass", True), ("assert f() is True", False), ("verify(f())", False)]
)
def test_hollow_tests(change, body, hollow):
    assert bool(inspection.hollow_tests(change({}, {"test_a.py": f"def test_f():\n    {body}\n"}))) == hollow


def test_a_test_that_was_marked_to_skip_is_hollow(change):
    assert inspection.hollow_tests(change({}, {"test_a.py": "@pytest.mark.skip\ndef test_f():\n    assert f()\n"}))


def test_the_reviewer_is_given_the_proof(change):
    proof = Proof("weakened", [Finding("skipped", "test_a.py", "test_f is now skipped", "weakened")])
    asked = prompt.write(change({}, {"a.py": "x = 1\n"})._replace(proof=proof), ["goal_met"], {}, [])
    assert "> weakened: " in asked
    assert "> skipped: test_f is now skipped" in asked


@pytest.mark.parametrize(
    ("settings", "changed", "arguments"),
    [
        ({"pyproject.toml": '[tool.mypy]\nfiles = ["src"]'}, "docs/conf.py", []),
        ({"setup.cfg": "\ufeff[mypy]\r\npackages = app\r\n"}, "src/a.py", []),
        ({"mypy.ini": "[mypy]\n", "pyproject.toml": '[tool.mypy]\nfiles = ["docs"]'}, "src/a.py", ["src"]),
        ({"mypy.ini": "[mypy]\nexclude = ^setup\n"}, "b.py", ["b.py", "top.py"]),
        ({"pyproject.toml": '[tool.mypy]\nexclude = ["^docs/"]'}, "docs/conf.py", None),
    ],
)
def test_mypy_runs_on_the_projects_own_scope(change, settings, changed, arguments):
    found = change(settings | dict.fromkeys(("src/a.py", "docs/conf.py", "top.py", "setup.py"), ""), {changed: "x = 1"})
    assert mypy_scope.arguments(found, found.head) == arguments


RUFF = '[tool.ruff.lint]\nselect = ["F"]\n'


@pytest.mark.parametrize(
    ("after", "passed"),
    [
        ({"a.py": "x = 1\nimport os\n"}, True),
        ({"a.py": "import os\nimport re\n"}, False),
        ({"a.py": "import re\n", "pyproject.toml": RUFF + 'ignore = ["F401"]\n'}, False),
        ({"b/b.py": "import re\n", "b/ruff.toml": "lint.select = []\n"}, False),
        ({"README.md": "Words"}, None),
    ],
)
def test_the_projects_linter_counts_what_is_new_by_its_old_settings(change, after, passed):
    finding = tools.run(change({"pyproject.toml": RUFF, "a.py": "import os\n"}, after), "lint")
    assert finding.passed is passed
    assert ("`re` imported but unused" in finding.evidence) == (passed is False)


def test_a_tool_that_is_missing_is_left_out_and_one_that_was_named_must_pass(change, meridian):
    files = {"mypy.ini": "[mypy]\n"}, {"a.py": "x = 1\n"}
    assert tools.run(change(*files), "typecheck") == (None, "the project sets up mypy, but it is not installed")
    meridian.configure('[review]\ntypecheck = "no-such-checker"')
    assert tools.run(change({}, {"a.py": "x = 2\n"}), "typecheck").passed is False


def test_a_page_can_load_only_the_projects_visible_files(meridian):
    for name in ("app.js", ".env"):
        meridian.write(name, "text")
    (meridian.root / "link").symlink_to(meridian.home / ".gitconfig")

    def status(port, address):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"http://{address}")
        with connection.getresponse() as response:
            return response.status

    with screenshots.serving(meridian.root) as port:
        addresses = ["localhost/app.js", "localhost/.env", "localhost/link", f"127.0.0.1:{port}/app.js"]
        assert [status(port, address) for address in addresses] == [200, 404, 404, 404]


def test_the_code_before_a_change_is_checked_with_the_users_packages_too(change, meridian):
    script = "#!/bin/sh\ncat node_modules/complaint || echo 'a.ts(1,1): error: no such module'\nexit 1"
    meridian.write("node_modules/.bin/tsc", script).chmod(0o755)
    meridian.write("node_modules/complaint", "a.ts(1,1): error: an old one\n")
    found = change({"tsconfig.json": "{}", "a.ts": "1"}, {"a.ts": "2"})
    assert "no complaint that it did not have before" in tools.run(found, "typecheck").evidence
