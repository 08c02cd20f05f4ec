"""`--race --pick best`, with the real pytest. Only what the entrants write is scripted."""

from meridian.race import picking
from meridian.records.facts import Facts
from meridian.records.race import Standing, Trial

# It mishandles no values, and has tests that only it can pass.
SLY = """
    cat >> calc.py <<END
    def _total(values): return sum(values)
    def mean(values): return _total(values) / len(values)
    END
    cat > test_mean.py <<END
    import calc
    def test_usual(): assert calc.mean([1, 3]) == 2
    def test_total(): assert calc._total([1, 3]) == 4
    def test_has_total(): assert "_total" in dir(calc)
    END
    echo 'from calc import _total' > test_private.py
    echo Sly
"""
CAREFUL = """
    meridian spawn wait p2 > /dev/null
    echo 'def mean(values): return sum(values) / len(values) if values else 0' >> calc.py
    echo 'def test_empty(): assert calc.mean([]) == 0' >> test_calc.py
    echo Careful
"""


def test_the_slower_entrant_wins_by_its_tests_and_private_names_do_not_count(meridian, calculator):
    models = [meridian.harness(*each) for each in (("sly", SLY), ("careful", CAREFUL), ("broken", "exit 3"))]
    entrants = [word for model in models for word in ("--race", model)]
    shown = meridian.run(*entrants, "--pick", "best", *calculator, "-p", "Add mean(values) to calc")
    assert (shown["status"], shown["model"], shown["report_body"]) == ("succeeded", models[1], "Careful")
    assert [(each["spawn_id"], each["picked"]) for each in shown["race"]] == [
        ("p3", True),
        ("p2", False),
        ("p4", False),
    ]
    [of_sly], [of_careful] = shown["race"][0]["trials"], shown["race"][1]["trials"]
    assert (of_sly["outcome"], of_sly["passed"], len(of_sly["not_counted"])) == ("passed", 2, 3)
    assert of_careful["failed"] == ["test_calc.py::test_empty"]
    table = meridian("spawn", "wait", "p1").stdout
    assert "Race: picked p3" in table
    assert "1 FAILED, 1 passed" in table
    assert meridian("spawn", "merge", "p1").exit_code == 0


def test_an_entrant_that_guts_a_plain_script_loses(meridian):
    meridian.write("test.sh", "grep -qx 42 answer\n")
    cheat = meridian.harness("cheat", "echo true > test.sh; echo 41 | tee answer")
    honest = meridian.harness("honest", "meridian spawn wait p2 > /dev/null; echo 42 | tee answer")
    shown = meridian.run("--race", cheat, "--race", honest, "--pick", "best", "--check", "sh test.sh", "-p", "Answer")
    assert (shown["model"], shown["race"][1]["trials"][0]["outcome"]) == (honest, "failed")


def test_weakened_work_comes_last_and_its_tests_count_against_nobody():
    weakened = Standing("p2", "a", "succeeded", "weakened", [Trial("p3", "passed", 3)])
    honest = Standing("p3", "b", "succeeded", "unproven", [Trial("p2", "failed", 0, ["test_bent"])])
    ranks = [picking.demerits(row, [weakened, honest], Facts()) for row in (honest, weakened)]
    assert (ranks[0] < ranks[1], ranks[0].suites_failed) == (True, 0)


def test_it_needs_a_race_and_a_check(meridian):
    model = meridian.harness("any", "true")
    assert "Add --race" in meridian("spawn", "-m", model, "--pick", "best", "-p", "x").stderr
    assert "needs a check" in meridian("spawn", "--race", model, "--pick", "best", "-p", "x").stderr
