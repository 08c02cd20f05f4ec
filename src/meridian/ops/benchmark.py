"""Measure a model as a coding agent."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict, get_args

from meridian import schema
from meridian.errors import UsageError, unknown
from meridian.ops._operation import operation
from meridian.schema import Arg, Duration
from meridian.shapes import as_number
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import duration, table
from meridian.worker.benchmark.results import BenchmarkResult

Suite = Literal["bug_fix", "refactor_single", "docstring_pass", "test_gen"]


def _scores_text(result: BenchmarkResult) -> str:
    rows = (
        (each["suite"], each["task"], duration(each["seconds"]), f"failed: {each['why']}" if each["why"] else "solved")
        for each in result["tasks"]
    )
    return f"{table(rows)}\n{result['model']} solved {result['solved']} of {result['total']}."


@operation("benchmark", text=_scores_text)
def run(
    project: Project,
    model: Annotated[str | None, Arg("A model or an alias", "-m --model")] = None,
    suite: Annotated[Sequence[Suite], Arg("A suite to run; by default all")] = (),
    task: Annotated[Sequence[str], Arg("Only the task of this name")] = (),
    timeout: Annotated[Duration, Arg("The time limit of each task")] = "10m",
) -> BenchmarkResult:
    """Give a model small coding tasks, each in a scratch project, and judge its work by running code."""
    from meridian.spawn.admission import route
    from meridian.spawn.starting import environment
    from meridian.worker.benchmark import attempt, tasks

    if not schema.seconds(timeout):
        raise UsageError("--timeout cannot be 0", "Give a duration such as 10m.")
    every = [each for name in dict.fromkeys(suite or get_args(Suite)) for each in tasks.load(name)]
    if misspelt := set(task) - {each.name for each in every}:
        raise unknown("task", next(iter(misspelt)), (each.name for each in every))
    target = route.resolve(project, model)
    flags = [f"--harness={target.harness}", f"--timeout={timeout}"]
    if target.model:
        flags.append(f"--model={target.model}")
    results = [
        attempt.run(project, each, flags, environment.for_supervisor(project))
        for each in every
        if not task or each.name in task
    ]
    solved = sum(each["solved"] for each in results)
    return {"model": target.model or target.harness, "solved": solved, "total": len(results), "tasks": results}


class ToolRate(TypedDict):
    model: str
    tool: str
    calls: int
    success_rate: float
    median_ms: int


class ToolRates(TypedDict):
    tools: list[ToolRate]


def _rates_text(result: ToolRates) -> str:
    if not result["tools"]:
        return "The worker has called no tool here yet."
    rows = [
        (each["model"], each["tool"], each["calls"], f"{each['success_rate']:.0%}", each["median_ms"])
        for each in result["tools"]
    ]
    return table([("model", "tool", "calls", "success", "median ms"), *rows])


@operation("benchmark tools", text=_rates_text)
def tools(project: Project) -> ToolRates:
    """Show how often each of the worker's tools has succeeded in this project, by model."""
    from statistics import median

    from meridian.worker import reliability

    groups = reliability.by_model_and_tool(Journal(reliability.log_path(project)).events())
    return {
        "tools": [
            {
                "model": model,
                "tool": tool,
                "calls": len(calls),
                "success_rate": round(sum(call.get("success") is True for call in calls) / len(calls), 3),
                "median_ms": round(median(as_number(call.get("latency_ms")) for call in calls)),
            }
            for (model, tool), calls in sorted(groups.items())
        ]
    }
