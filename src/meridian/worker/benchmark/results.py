"""What `meridian benchmark` answers."""

from typing import TypedDict


class TaskScore(TypedDict):
    """One attempt at a task. `why` says why it is not solved."""

    suite: str
    task: str
    solved: bool
    why: str | None
    seconds: float
    input_tokens: int | None
    output_tokens: int | None


class BenchmarkResult(TypedDict):
    model: str
    solved: int
    total: int
    tasks: list[TaskScore]
