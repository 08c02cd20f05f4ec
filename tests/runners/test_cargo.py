import re

from hypothesis import given
from hypothesis import strategies as st

from meridian.verify.runners.observers import libtest

WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
    "calc/src/lib.rs": """
        mod parser;

        /// ```ignore
        /// calc::add(1, 2);
        /// ```
        pub fn add(a: i32, b: i32) -> i32 { a + b }
    """,
    "calc/src/parser.rs": """
        #[cfg(test)]
        mod tests {
            #[test] fn fails() { panic!("wrong") }
            #[test] #[should_panic] fn panics() { panic!() }
            #[test] #[ignore = "slow"] fn slow() {}
        }
    """,
    "calc/tests/old.rs": "#[test] fn adds() { assert_eq!(calc::add(1, 2), 3); }",
}
UNIT_TESTS = {
    "calc/src/lib.rs::parser::tests::fails": ("calc/src/parser.rs", "fails", "failed"),
    "calc/src/lib.rs::parser::tests::panics": ("calc/src/parser.rs", "panics", "passed"),
    "calc/src/lib.rs::parser::tests::slow": ("calc/src/parser.rs", "slow", "skipped"),
}


def test_cargo_gives_each_result_and_prints_as_typed(checkout):
    checkout.create("cargo", under="calc")
    checkout.write(WORKSPACE)
    for command in ("cargo test -q --lib -- --test-threads 1 panics slow", "cargo test -- --test-threads 1 2> errors"):
        plain, unwatched = checkout.check(command), checkout.check(command, "off")
        assert re.sub(r"[\d.]+s|\(\d+\)", "", plain.excerpt) == re.sub(r"[\d.]+s|\(\d+\)", "", unwatched.excerpt)
    assert checkout.details(plain) == UNIT_TESTS and not plain.tests.unfinished
    assert checkout.check("cargo test --no-run && cargo test --lib -- --list").tests is None

    checkout.write({"calc/tests/new.rs": "#[test] fn subtracts() { calc::subtract(); }"})
    thorough = checkout.check("cargo test -q", "thorough")
    assert thorough.exit_code == 101
    assert checkout.details(thorough) == {
        **UNIT_TESTS,
        "calc/tests/old.rs::adds": ("calc/tests/old.rs", "adds", "passed"),
        "calc/src/lib.rs::add (doctest 1)": ("calc/src/lib.rs", "add", "skipped"),
    }
    assert checkout.unloaded(thorough) == {"calc/tests/new.rs": True} and not thorough.tests.unfinished


def test_an_exit_in_a_test_is_no_pass(checkout):
    project = checkout.create("cargo")
    source = checkout.root / project.source
    source.write_text(source.read_text().replace("a + b", "std::process::exit(0)"))
    result = checkout.check(project.check)
    assert (result.passed, result.exit_code) == (False, 0)
    assert result.tests.unfinished == "the cargo test run did not finish: the tests of src/lib.rs exited early"


def summary(passed, failed=0):
    return f"test result: ok. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out"


def read(lines):
    reader = libtest.Reader()
    for line in lines:
        reader.feed(line)
    return reader


OUTER = ["     Running tests/a.rs (target/debug/deps/a-1)", "running 2 tests", "test first ... printed", "ok"]
INNER = ["     Running tests/b.rs (target/debug/deps/b-2)", "running 1 test", "test inner ... ok", summary(1)]
END = ["test second ... printed", "FAILED", "failures:", "    second", summary(1, 1)]


def test_output_of_a_test_is_not_taken_for_results():
    for printed in ([], INNER, INNER[:2]):
        reader = read([*OUTER, *printed, *END])
        assert [block.outcomes for block in reader.blocks] == [{"first": "passed", "second": "failed"}]
        assert not reader.cut_short()
    assert [block.program for block in read([*OUTER, *INNER]).cut_short()] == ["target/debug/deps/a-1"]


@given(st.lists(st.sampled_from([*OUTER, *INNER, *END]) | st.text()))
def test_any_output_can_be_read(lines):
    assert all(not block.is_finished for block in read(lines).cut_short())
