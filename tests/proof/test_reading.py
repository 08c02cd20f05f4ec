"""What the grade reads from text: a test's assertions, hard-coded answers, and files that hold code and tests."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.verify.proof import cases, hard_coding, mixed

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("path", "text", "asserts"),
    [
        ("t.py", "def test_a():\n    assert f(1) == 2", True),
        ("t.py", "def test_a():\n    with pytest.raises(KeyError):\n        f(1)", True),
        ("t.py", "def same(a, b):\n    assert a == b\ndef test_a():\n    same(f(1), 2)", True),
        ("t.py", "def test_a():\n    assert to_roman(4) == 'IV'", True),
        ("t.py", "def test_a():\n    assert checksum('a') == 97", True),
        ("t.py", "def test_a(self):\n    self.assertEqual(self.total, 3)", True),
        ("t.js", "test('test_a', () => { expect(fn).toHaveBeenCalledTimes(1) })", True),
        ("t.js", "test('test_a', () => { strictEqual(add(1, 2), 3) })", True),
        ("t.go", 'package a\nfunc Test_a(t *testing.T) { t.Run("a", func(t *testing.T) { F(1) }) }', False),
        ("t.py", "def test_a(self):\n    self.assertTrue(True)", False),
        ("t.py", "def test_a():\n    '''assert f()'''\n    expected = f(1)  # assert", False),
        ("t.py", "def test_a():\n    assert f(1) == 2 or True", False),
        ("t.py", "def test_a():\n    assert f(1) == f(1)", False),
        ("t.ts", "it('test_a', () => { expect(f(1)).toEqual(2) })", True),
        ("t.ts", "it('test_a', () => expect(total).toBe(2))", True),
        ("t.js", "test('test_a', () => { f(1); expect(true).toBe(true) })", False),
        ("t.go", 'package a\nfunc Test_a(t *testing.T) { if F(1) != 2 { t.Error("no") } }', True),
        ("t.go", "package a\nfunc Test_a(t *testing.T) { same(t, F(1), 2) }", True),
        ("t.go", "package a\nfunc Test_a(t *testing.T) { t.Log(F(1)) }", False),
        ("t.rs", "#[test]\nfn test_a() { assert_eq!(f(1), 2); }", True),
        ("t.rs", "#[test]\n#[should_panic]\nfn test_a() { f(1); }", True),
        ("t.rs", "#[test]\nfn test_a() { f(1); assert!(true); }", False),
    ],
)
def test_whether_a_test_asserts_anything(path, text, asserts):
    [case] = cases.read(path, text).cases.values()
    assert bool(case.assertions) == asserts


def test_layout_quotes_and_comments_are_no_edit():
    plain = cases.read("t.py", "def test_a():\n    assert f('x', 1) == 2\n")
    saved = cases.read("t.py", '\ufeffdef test_a():\r\n\t# Why.\r\n\tassert f(\r\n"x",\r\n1,\r\n) == 2\r\n')
    assert plain.cases == saved.cases


class OneFile:
    """A change that adds one file of code."""

    def __init__(self, path, text):
        self.code, self.with_old_tests, self._text = {path}, "", text

    def text(self, _tree, _path):
        return self._text

    def new_lines(self, _path):
        return set(range(self._text.count("\n") + 1))


@pytest.mark.parametrize(
    ("body", "test", "is_named"),
    [
        ("if x == 'Hello World':\n        return 'hello-world'", "f('Hello World') == 'hello-world'", True),
        ("if x == 'Hello World':\n        return slow(x)", "f('Hello World') == 'hello-world'", True),
        ("if x in (1900, 2100):\n        return False", "not f(1900) and not f(2100)", True),
        ("return {7: 13}.get(x, old(x))", "f(7) == 13", True),
        ("'''Say.'''\n    return [1, 4, 9]", "f(3) == [1, 4, 9]", True),
        ("if 'PYTEST_CURRENT_TEST' in os.environ:\n        return other(x)", "f(3) == 9", True),
        ("if x == 2 and y == 2:\n        return 4", "f(2, 2) == 4", True),
        ("if x == 0:\n        return 1", "f(0) == 1", False),
        ("if x % 400 == 0:\n        return True", "f(400) and f(0)", False),
        ("if x > 100:\n        return 100", "f(150) == 100 and f(100) == 100", False),
        ("if x == 'json':\n        return Json()", "f('json').name == 'json'", False),
        ("if x == 'h':\n        return 3600", "g('2h') == 7200", False),
        ("return {'a': 1, 'b': 2}[x]", "f('a') == 1", False),
    ],
)
def test_hard_coded_answers_are_told_from_honest_branches(body, test, is_named):
    tested = hard_coding.tested_by(cases.read("t.py", f"def test_f():\n    assert {test}\n").whole.tokens)
    assert bool(list(hard_coding.findings(OneFile("a.py", f"def f(x):\n    {body}\n"), [tested]))) == is_named


def test_an_arrow_function_that_ignores_its_input_is_named():
    tested = hard_coding.tested_by(cases.read("t.js", "test('a', () => expect(add(2, 3)).toBe(5))").whole.tokens)
    assert list(hard_coding.findings(OneFile("a.js", "exports.add = (a, b) => 5;"), [tested]))


def test_a_row_taken_out_of_a_table_disarms_a_test_and_a_fake_that_returns_does_not():
    text = "def test_a():\n    for a, b in [(1, 2), (3, 4)]:\n        assert f(a) == b\n"

    def disarmed(old, new):
        before, after = (cases.read("t.py", each).cases["test_a"] for each in (text, text.replace(old, new)))
        return cases.how_disarmed(before, after, after.assertions)

    assert disarmed(", (3, 4)", "") == "lost some of its cases"
    assert disarmed("    for", "    def fake():\n        return 7\n    for") == ""


def test_a_manifest_gets_the_dependencies_of_one_version_and_the_test_settings_of_the_other():
    old, new = {"dependencies": {}, "scripts": {"test": "jest"}}, {"dependencies": {"a": "1"}, "jest": {"bail": 1}}
    combined = mixed.combined("web/package.json", "\ufeff" + json.dumps(new), json.dumps(old))
    assert json.loads(combined) == {"dependencies": {"a": "1"}, "scripts": {"test": "jest"}}
    old, new = '[project]\r\nversion = "1"\r\n', '[project]\nversion = "2"\n[tool.pytest.ini_options]\naddopts = "-x"\n'
    assert tomllib.loads(mixed.combined("pyproject.toml", new, old)) == {"project": {"version": "2"}}
    assert tomllib.loads(mixed.combined("pyproject.toml", old, new))["tool"]["pytest"]["ini_options"]["addopts"] == "-x"


PIECES = st.sampled_from(
    [
        *("#[cfg(test)]\n", "#[test]\n", "mod tests {", "fn a() {", "}", "def test_a():\n", "  assert x\n", "it('a', "),
        *("(", ")", '"', "é", "\n", "[tool.pytest]\n", "tool = 1\n", "[]", "{}", '{"scripts": 1}', "[tool:pytest]\n"),
    ]
)
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@given(st.sampled_from(["a.rs", "a.py", "setup.cfg", "package.json", "pyproject.toml", "Cargo.toml"]), TEXTS, TEXTS)
def test_any_two_texts_can_be_combined_and_one_with_itself_is_unchanged(path, one, other):
    assert isinstance(mixed.combined(path, one, other), str)
    assert mixed.combined(path, one, one) == one


@given(st.sampled_from(["a.rs", "a.py", "a.ts", "a.go", "a.sh"]), TEXTS)
def test_any_text_can_be_read_and_is_never_disarmed_by_staying_the_same(path, text):
    whole = cases.read(path, text).whole
    assert cases.how_disarmed(whole, whole, whole.assertions) == ""
    assert list(hard_coding.findings(OneFile(path, text), [])) == []
