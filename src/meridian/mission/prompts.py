"""What a task's agent is told. The task comes last and as it was written; all else that others wrote is quoted."""

from collections.abc import Mapping, Sequence

from meridian.mission.plan import MissionPlan, Task
from meridian.mission.record import Mission
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.prompt import join, material
from meridian.store import files
from meridian.text import cut_middle, one_line

ORIENTATION = (
    "You have one task of a mission; other agents have the rest. Your changes are committed and merged for you. "
    'To tell them something that they need, run: meridian mission note "TEXT". '
    "For what they have told you since, run: meridian mission notes. "
    'To propose work that lies outside your task, run: meridian mission propose "TASK".'
)
# These limit how much a prompt quotes: in characters, except for `_MOST_INDIRECT`, which counts reports.
_REPORTS = 48_000
_SHORTEST_REPORT = 300
_INDIRECT_REPORT = 1500
_MOST_INDIRECT = 10
_NOTES = 12_000
_LONGEST_QUERY = 4000
_DIFF = 30_000


def first(mission: Mission, plan: MissionPlan, task: Task, spawns: Mapping[str, Sequence[Spawn]]) -> str:
    share = max(_SHORTEST_REPORT, _REPORTS // max(3, len(task.after)))
    limits = dict.fromkeys(_indirect(plan, task), _INDIRECT_REPORT) | dict.fromkeys(task.after, share)
    return join(
        _recalled(mission, task),
        material("The goal of the whole mission", plan.goal),
        *(
            material(f"The report of task {name}, now merged", cut_middle(_report(mission, spawns[name]), limit))
            for name, limit in limits.items()
        ),
        notes(mission),
        ORIENTATION,
        task.prompt,
    )


def after_conflict(mission: Mission, task: Task, conflicts: Sequence[str], diff: str) -> str:
    return join(
        material("These files are in conflict with work that was merged meanwhile", "\n".join(conflicts)),
        material("Your change to them, which is no longer in place", cut_middle(diff, _DIFF)),
        notes(mission),
        "Your worktree is now on the new base. Your other changes are still in it. Make your change to those files "
        "again, and keep what the others did. The task is the same:",
        task.prompt,
    )


def after_failure(mission: Mission, task: Task, output: str) -> str:
    return join(
        material("This failed once your change was merged with the mission's branch", output),
        notes(mission),
        "Your worktree is now on the new base, with your change in it. Make every check pass, without weakening one "
        "and without undoing what the others did. The task is the same:",
        task.prompt,
    )


def after_regression(mission: Mission, task: Task, broke: Sequence[str], output: str) -> str:
    return join(
        material("Your change was merged, and broke the checks of these tasks", "\n".join(broke)),
        material("This passed before your change, and fails on the mission's branch now", output),
        notes(mission),
        "Your worktree is now on the tip of that branch. Make every check pass, without weakening one and without "
        "undoing your task or theirs. Your task was:",
        task.prompt,
    )


def answer_note(task: Task, question: str, answer: str) -> str:
    return f"Task {task.id} asked: {one_line(question, 600)}\nThe answer: {cut_middle(answer.strip(), 4000)}"


def notes(mission: Mission) -> str:
    lines = (f"{note.get('task') or 'user'}: {note.get('text')}" for note in mission.events("note"))
    return material("Notes left for this mission's tasks", cut_middle("\n".join(lines), _NOTES))


def _recalled(mission: Mission, task: Task) -> str:
    """The notes from memory that bear on a task. The conductor finds them, so the embedding model is loaded once."""
    if not files.names(mission.project.state / "memory"):
        return ""
    from meridian.search.memory import recall

    return recall.for_prompt(mission.project, cut_middle(task.prompt, _LONGEST_QUERY))


def _indirect(plan: MissionPlan, task: Task) -> list[str]:
    """The nearest tasks that this one depends on only indirectly, earliest first."""
    after = {each.id: each.after for each in plan.tasks}
    found = list(dict.fromkeys(task.after))
    direct = len(found)
    for name in found:
        if len(found) - direct >= _MOST_INDIRECT:
            break
        found += [each for each in dict.fromkeys(after[name]) if each not in found]
    return found[direct : direct + _MOST_INDIRECT][::-1]


def _report(mission: Mission, spawns: Sequence[Spawn]) -> str:
    """All the reports of a merged task. If it was sent back, its last report may cover only the repair."""
    merged = (each for each in spawns if each.status == "succeeded" and each.branch == spawns[-1].branch)
    return join(*dict.fromkeys(Folder.of(mission.project, each.id).read_report() for each in merged))
