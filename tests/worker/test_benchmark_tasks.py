import pytest

from meridian.worker.benchmark import tasks

TASKS = [task for suite in ("bug_fix", "refactor_single", "docstring_pass", "test_gen") for task in tasks.load(suite)]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_task_is_unsolved_until_its_solution_is_written(task, tmp_path):
    tasks.lay_out(tmp_path, task.files)
    assert tasks.judge(task, tmp_path)
    tasks.lay_out(tmp_path, task.solution)
    assert tasks.judge(task, tmp_path) is None


def test_tests_that_miss_the_planted_bug_do_not_count(tmp_path):
    task = tasks.load("test_gen")[0]
    weak = "from parity import is_even\ndef test_two():\n    assert is_even(2)\n"
    tasks.lay_out(tmp_path, {**task.files, "test_parity.py": weak})
    assert tasks.judge(task, tmp_path) == "the tests miss the planted bug"


def test_the_command_scores_a_model_and_keeps_its_tool_calls(meridian, model):
    solution = tasks.load("bug_fix")[0].solution["stats.py"]
    model.replies += ("write_file", {"path": "stats.py", "content": solution}), "Fixed.", "I fixed this one too."
    name = meridian.use("worker", model)
    result = meridian("benchmark", "--suite", "bug_fix", "--task", "mean", "--task", "sum_to", "-m", name, "--json")
    assert [(each["task"], each["solved"]) for each in result.json()["tasks"]] == [("mean", True), ("sum_to", False)]
    assert "write_file  1      100%" in meridian("benchmark", "tools").stdout
    model.replies.append({"status": 401, "message": "Wrong key"})
    assert "could not be measured" in meridian("benchmark", "-m", name).stderr
