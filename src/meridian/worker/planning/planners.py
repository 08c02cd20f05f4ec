"""Make plans. If a model's answer holds no list, there is no plan, and the task is done without one."""

import re
from collections.abc import Callable

from meridian.config.sections.worker import PlannerName
from meridian.text import quote
from meridian.worker import task as tasks
from meridian.worker.planning.plan import Phase, TaskPlan
from meridian.worker.tiers import Tier

Ask = Callable[[str, str], str]
"""Takes an instruction and material; returns the model's answer."""

_MOST_STEPS = 8
_AS_A_LIST = "Reply with only a numbered list, one line for each."
# Without this, a small model plans as if for a person (open the file, type, save), or writes pages of made-up code.
_FORM = f"Each is a whole change that names its file, in under 20 words and without code. {_AS_A_LIST}"
_AIMS = ("the fewest changes", "the riskiest part first", "a test before each change")


def choose(setting: PlannerName, tier: Tier, task: tasks.Task) -> PlannerName:
    """The planner for a task.

    With `auto`, a task gets one only if it has several parts: two for a small model, else three.
    """
    if setting != "auto":
        return setting
    if len(task.parts) < (2 if tier.planner == "rules" else 3):
        return "none"
    # A few parts make no hierarchy, so the effort goes into comparing whole plans.
    return "tree" if tier.planner == "hierarchical" and len(task.parts) < 5 else tier.planner


def make(planner: PlannerName, task: str, ask: Ask, *, is_terse: bool) -> TaskPlan | None:
    """Plan a task. None if that gives fewer than two phases.

    A small model fills all the steps that it is allowed with made-up work, so its plan `is_terse`: it has one step for
    each file or order in the task.
    """
    read = tasks.read(task)
    count = str(min(max(len(read.files), len(read.parts), 2), 6)) if is_terse else ""
    match planner:
        case "rules":
            steps = read.parts
        case "flat":
            steps = _list_items(ask(f"Plan this task in {count or '2 to 6'} steps. {_FORM}", task))
        case "tree":
            steps = _best_of_several(task, ask, count or "2 to 6")
        case "hierarchical":
            order = f"Divide this task into {count or '2 to 5'} phases that can each be checked."
            steps = _list_items(ask(f"{order} {_FORM}", task))
        case "auto" | "none":
            return None
    return TaskPlan(planner, [Phase(step) for step in steps]) if len(steps) > 1 else None


def steps_for(phase: Phase, plan: TaskPlan, task: str, ask: Ask, *, is_terse: bool) -> list[str]:
    """Ask the model for the steps of one phase."""
    question = f"Plan only this phase, in 1 to {2 if is_terse else 5} steps:\n{quote(phase.text)}\n{_FORM}"
    return _list_items(ask(question, _progress(plan, task)))


def another_way(phase: Phase, plan: TaskPlan, task: str, ask: Ask) -> list[str]:
    """Ask the model for new phases after one has failed twice. Empty if it sees no way."""
    question = (
        f"This phase failed twice:\n{quote(phase.text)}\nThe failure:\n{quote(phase.failure)}\n"
        f"Plan the rest of the task another way, keeping what is done. {_AS_A_LIST} If there is no way, reply ABORT."
    )
    return _list_items(ask(question, _progress(plan, task)))


def _progress(plan: TaskPlan, task: str) -> str:
    reports = "\n".join(phase.report for phase in plan.phases if phase.report)
    return f"{task}\n\nThe plan:\n{plan.outline()}" + (f"\n\nReports so far:\n{quote(reports)}" if reports else "")


def _best_of_several(task: str, ask: Ask, count: str) -> list[str]:
    """Ask for several plans, and return the one that the model scores highest.

    A tie or a missing score is settled by how many of the task's words each plan has.
    """
    orders = (f"Plan this task in {count} steps, aiming for {aim}. {_FORM}" for aim in _AIMS)
    answers = (ask(order, task) for order in orders)
    plans = [steps for steps in map(_list_items, answers) if steps]
    if len(plans) < 2:
        return plans[0] if plans else []
    shown = "\n".join(f"Plan {number}:\n" + quote("\n".join(steps)) for number, steps in enumerate(plans, 1))
    verdict = ask(
        "Score each plan from 0 to 10 for how surely it does the task, as `Plan N: SCORE`.", f"{task}\n\n{shown}"
    )
    scores = {int(number): float(score) for number, score in re.findall(r"Plan (\d)\W+(\d+(?:\.\d+)?)", verdict)}
    wanted = tasks.words(task)
    merits = [(scores.get(n, 0), len(wanted & tasks.words(" ".join(steps)))) for n, steps in enumerate(plans, 1)]
    return plans[merits.index(max(merits))]


def _list_items(answer: str) -> list[str]:
    """The items of the numbered or bulleted list in an answer. Those beyond the limit are joined into the last."""
    answer = re.sub(r"\*\*(\S.*?)\*\*", r"\1", answer)  # Bold type would hide the order with which a step starts.
    items = re.findall(r"^ ?\d+[.)] +(\S.*)", answer, re.M) or re.findall(r"^ ?[-*] +(\S.*)", answer, re.M)
    if len(items) > _MOST_STEPS:
        return [*items[: _MOST_STEPS - 1], "; ".join(items[_MOST_STEPS - 1 :])]
    return items
