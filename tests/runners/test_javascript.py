import json

import pytest

MIXED = """
    describe("group", () => {
      test("twice", () => {});
      test("twice", () => { throw new Error("wrong"); });
      test.skip("skipped", () => {});
      test.todo("later");
    });
    describe("hooked", () => {
      beforeAll(() => { throw new Error("no database"); });
      test("never", () => {});
    });
    test("new name", () => { ({}).subtract(1, 2); });
    test("snapshot", () => { expect(1).toMatchSnapshot(); });
"""
REPORTER = "class Own { onRunComplete() { console.log('own reporter'); } onInit() { this.onRunComplete(); } }"
OWN_REPORTER = {
    "jest": {
        "own.js": f"module.exports = {REPORTER}",
        "package.json": json.dumps(
            {
                "scripts": {"test": "NODE_OPTIONS=--no-warnings jest"},
                "jest": {"transform": {}, "reporters": ["./own.js"]},
            }
        ),
    },
    "vitest": {
        "vitest.config.js": f"export default {{ test: {{ reporters: [new ({REPORTER})()] }} }}",
        "package.json": '{"type": "module", "scripts": {"test": "NODE_OPTIONS=--no-warnings vitest run --globals"}}',
    },
}


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_a_thorough_run_gives_each_result_and_writes_no_snapshot(checkout, runner):
    importing = "require('./missing.js');" if runner == "jest" else "import './missing.js';"
    project = checkout.create(runner, {"mixed.test.js": MIXED, "new.test.js": importing}, under="web")
    result = checkout.check(f"cd web && {project.check} --bail=1 --maxWorkers=1 -u", "thorough")
    assert checkout.outcomes(result) == {
        "web/calc.test.js::adds": "passed",
        "web/mixed.test.js::group > twice": "passed",
        "web/mixed.test.js::group > twice (2)": "failed",
        "web/mixed.test.js::group > skipped": "skipped",
        "web/mixed.test.js::group > later": "skipped",
        "web/mixed.test.js::hooked > never": "failed",
        "web/mixed.test.js::new name": "failed",
        "web/mixed.test.js::snapshot": "failed",
    }
    assert [test[:2] for test in result.tests.tests.values() if test.lacks_name] == [("web/mixed.test.js", "new name")]
    assert checkout.unloaded(result) == {"web/new.test.js": True} and not result.tests.unfinished
    assert not (checkout.root / "web/__snapshots__").exists()


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_a_package_script_keeps_its_own_reporter_and_node_options(checkout, runner):
    project = checkout.create(runner, OWN_REPORTER[runner])
    result = checkout.check("npm test --no-update-notifier")
    assert result.passed and "own reporter" in result.excerpt and "calc.test.js" not in result.excerpt
    assert checkout.outcomes(result) == {project.test_id: "passed"}


def test_jest_inside_a_test_does_not_count(checkout):
    nested = """
        test("runs jest", () => {
          require("child_process").execSync("jest calc.test.js");
        }, 200000);
    """
    checkout.create("jest", {"nested.test.js": nested, "calc.js": "process.exit(0);"})
    result = checkout.check("jest --listTests && jest nested")
    assert result.passed and checkout.outcomes(result) == {"nested.test.js::runs jest": "passed"}


@pytest.mark.parametrize(
    ("runner", "files"),
    [
        ("jest", {"calc.js": "exports.add = () => process.exit(0);"}),
        (
            "vitest",
            {"vitest.config.js": "export default { test: { globalSetup: 'up.js' } }", "up.js": "process.exit(0);"},
        ),
    ],
)
def test_a_run_that_exits_early_is_no_pass(checkout, runner, files):
    result = checkout.check(checkout.create(runner, files).check)
    assert (result.passed, result.exit_code) == (False, 0)
    assert result.excerpt.endswith("run did not finish: its process ended early]")
