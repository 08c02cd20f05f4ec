"""The benchmarks still run, at sizes too small for their figures to mean anything."""

import json
import re
import subprocess
import sys

import pytest

from support import REPOSITORY, need

FOLDER = REPOSITORY / "benchmarks"


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def figures(name, *arguments):
    printed = python("run.py", "--quick", name, *arguments)
    if skipped := re.search(rf"Skipped {name}: it needs (.*)", printed):
        need(False, skipped[1])
    return printed


@pytest.mark.parametrize("name", ["hot", "inbox", "mission", "report_search", "code_speed", "console", "confine"])
def test_a_timed_benchmark_gives_figures_beside_targets(name):
    assert re.search(r"\d.* at most [\d.]+.* (met|MISSED)$", figures(name), re.MULTILINE)


@pytest.mark.parametrize("name", ["crashes", "soak", "worker_context"])
def test_a_benchmark_that_only_counts_meets_its_targets(name):
    assert set(re.findall(r"(met|MISSED)$", figures(name), re.MULTILINE)) == {"met"}


def test_ranking_is_scored_against_the_labels(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/cart.py").write_text("def total_price(cart):\n    return sum(cart)\n")
    queries = [{"query": "total_price", "relevant": [path]} for path in ("shop/cart.py", "shop/absent.py")]
    corpus = {"folder": str(tmp_path / "shop"), "root": "shop", "queries": queries}
    (tmp_path / "queries.json").write_text(json.dumps({"corpora": [corpus]}))
    assert re.search(r"default.* 0\.5 .*MISSED", figures("code_quality", "--queries", tmp_path / "queries.json"))


def test_a_commit_becomes_a_task_that_the_prompt_answers():
    program = """if True:
        import code_history, commit_tasks, measure
        with measure.scratch_user() as user:
            for number, message in enumerate(["Add a cart", "Round the total", "Typo", "Mend the total"]):
                user.write("cart.py", f"total = {number}")
                user.write("test_cart.py", f"expected = {number}")
                user.git("add", ".")
                user.git("commit", "-m", message)
            (task,) = commit_tasks.choose(user, "HEAD")
            assert task == (user.git("rev-parse", "HEAD~").strip(), "Mend the total", ["cart.py"], ["test_cart.py"])
            user.git("checkout", task.parent)
            print(*code_history.our_rankings(code_history.find_project(user.root), task.message).values())
    """
    assert python("-c", program) == "['cart.py', 'test_cart.py'] ['cart.py']\n"


def test_every_benchmark_loads_and_has_a_place_on_the_page():
    program = """if True:
        import importlib, measure, run
        page = run.PAGE.read_text()
        for name in run.MINUTES:
            importlib.import_module(name).main
            page = run.with_table(page, name, run.table([measure.Figure(name, "3", "at most 2", "MISSED", "")], 0))
        print(page)
    """
    page = python("-c", program)
    assert page.count("| 3 | at most 2 | **missed** |") == page.count("<!-- end -->") > 0


def test_a_collection_is_scored_against_all_that_it_holds(tmp_path):
    for name in ("plugins/p/agents/a.md", "docs/agents/b.md", "skills/s/SKILL.md"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"---\ndescription: {name}\n---\nHelp.")
    assert re.search(r"(?s)1 of 2 agents.*MISSED.*1 of 1 skills.*met", figures("packages", "--checkouts", tmp_path))
