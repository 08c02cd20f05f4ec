import re

MIXED = """
    package calc

    import "testing"

    func TestTable(t *testing.T) {
        t.Run("bad one", func(t *testing.T) { t.Error("wrong") })
        t.Run("good", func(t *testing.T) { t.Log("fine") })
    }

    func TestSkipped(t *testing.T) { t.Skip() }
"""
NEW = 'package fresh\n\nimport "testing"\n\nfunc TestNew(t *testing.T) { Subtract() }\n'


def without_times(text):
    """The lines, sorted: packages are printed in the order in which they finish."""
    return sorted(re.sub(r"[\d.]+s|\(cached\)", "", text).splitlines())


def test_go_gives_each_result_and_prints_as_typed(checkout):
    files = {"mixed_test.go": MIXED, "fresh/new_test.go": NEW, "untested/a.go": "package untested"}
    checkout.create("go", files, under="api")
    command = "cd api && go test ./... 2> errors; cat errors"
    result = checkout.check(command)
    assert without_times(result.excerpt) == without_times(checkout.check(command, "off").excerpt)
    assert checkout.details(result) == {
        "calc::TestAdd": ("api/calc_test.go", "TestAdd", "passed"),
        "calc::TestTable": ("api/mixed_test.go", "TestTable", "failed"),
        "calc::TestTable/bad_one": ("api/mixed_test.go", "TestTable", "failed"),
        "calc::TestTable/good": ("api/mixed_test.go", "TestTable", "passed"),
        "calc::TestSkipped": ("api/mixed_test.go", "TestSkipped", "skipped"),
    }
    assert checkout.unloaded(result) == {"api/fresh": True} and not result.tests.unfinished
    checkout.write({"api/a_test.go": 'package calc\n\nimport "testing"\n\nfunc TestPanics(t *testing.T) { panic(1) }'})
    thorough = checkout.check("go -C api test -failfast .", "thorough")
    assert checkout.outcomes(thorough) == {"calc::TestPanics": "failed", **checkout.outcomes(result)}
    assert thorough.exit_code == 1


def test_a_cached_run_has_results_and_a_listing_is_no_run(checkout):
    project = checkout.create("go")
    checkout.write({"Makefile": "test:\n\tgo test -list . && go test -run None . && go test . > log\n"})
    assert checkout.check("make test && go test -run Add | grep -x PASS").passed
    result = checkout.check("go test -v . | head -1; go test -json . | grep -c Action")
    assert result.excerpt.startswith("=== RUN   TestAdd\n")
    assert result.passed and checkout.outcomes(result) == {project.test_id: "passed"}
    assert checkout.check("go test -list . && go env GOOS").tests is None


def test_an_exit_before_the_tests_is_no_pass(checkout):
    project = checkout.create("go", {"exit.go": 'package calc\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n'})
    result = checkout.check(project.check)
    assert (result.passed, result.exit_code) == (False, 0)
    assert result.tests.unfinished == "the go test run did not finish: the tests of calc exited early"


def test_tests_that_redirect_their_output_have_finished(checkout):
    quiet = """
        package calc

        import ("os"; "testing")

        func TestMain(m *testing.M) {
            os.Stdout, _ = os.Open(os.DevNull)
            os.Exit(m.Run())
        }
    """
    assert checkout.check(checkout.create("go", {"main_test.go": quiet}).check).passed
