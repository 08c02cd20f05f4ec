"""Tasks made of HumanEval's problems: write a function, or repair one with a planted fault."""

import gzip
import io
import json
import random
import subprocess
import sys
import tempfile
import tokenize
from pathlib import Path
from typing import NamedTuple

from meridian.process import sandbox

SEED, HELD_OUT, FILE = 20, 40, "solution.py"
_PROMPTS = {
    "write": (
        "Implement {name} in solution.py.",
        "The function {name} in solution.py has no body yet. Complete it.",
        "Finish solution.py so that {name} does what its docstring says.",
    ),
    "repair": (
        "Fix the bug in {name} in solution.py.",
        "{name} in solution.py gives wrong results. Find the fault and correct it.",
        "There is a mistake in solution.py: {name} does not do what its docstring says.",
    ),
}
_FAULTS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "+": "-", "-": "+", "*": "+", "//": "%",
    "%": "//", "+=": "-=", "and": "or", "or": "and", "min": "max", "max": "min", "True": "False", "False": "True",
    "0": "1", "1": "2", "2": "3", "any": "all", "all": "any",
}  # fmt: skip


class Task(NamedTuple):
    name: str
    kind: str
    prompt: str
    text: str
    hidden_tests: str


def split(path):
    """The held-out tasks and those for tuning. They come from the shorter half of the problems, to spare the CPU."""
    problems = [json.loads(line) for line in gzip.decompress(Path(path).read_bytes()).splitlines()]
    problems.sort(key=lambda each: len(each["prompt"] + each["canonical_solution"]))
    problems = problems[: len(problems) // 2]
    random.Random(SEED).shuffle(problems)
    tasks = [_task(problem, "repair" if number % 2 else "write") for number, problem in enumerate(problems)]
    return {"held-out": tasks[:HELD_OUT], "tuning": tasks[HELD_OUT:]}


def passes(text, hidden_tests):
    """Whether the code passes. It may be a model's, so it runs in a sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE).write_text(text)
        argv = sandbox.wrap([sys.executable, "-BS", "-c", hidden_tests], sandbox.Policy(folder, [folder]))
        return subprocess.run(argv, cwd=folder, env={}, input=b"", capture_output=True).returncode == 0


def _task(problem, kind):
    """A problem in which no fault can be planted becomes a task to write."""
    name, chance = problem["entry_point"], random.Random(f"{SEED} {problem['task_id']}")
    limits = "import resource as r; r.setrlimit(r.RLIMIT_CPU, (3, 3)); r.setrlimit(r.RLIMIT_AS, (2**31, 2**31))"
    tests = f"{limits}\nfrom solution import *\n{problem['test']}\ncheck({name})"
    bodies = _with_one_fault(problem["canonical_solution"]) if kind == "repair" else []
    chance.shuffle(bodies)
    body = next((each for each in bodies if not passes(problem["prompt"] + each, tests)), "")
    kind = "repair" if body else "write"
    prompt = chance.choice(_PROMPTS[kind]).format(name=name)
    return Task(problem["task_id"].replace("/", "-"), kind, prompt, (problem["prompt"] + body).lstrip("\n"), tests)


def _with_one_fault(body):
    lines, faulty = body.splitlines(keepends=True), []
    for token in tokenize.generate_tokens(io.StringIO(body).readline):
        if token.string in _FAULTS:
            (row, start), (_, end) = token.start, token.end
            line = lines[row - 1][:start] + _FAULTS[token.string] + lines[row - 1][end:]
            faulty.append("".join([*lines[: row - 1], line, *lines[row:]]))
    return faulty
