"""What a pull request says: its title, what was done and why, and the evidence."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from meridian.forge import templates
from meridian.mission import state as mission_state
from meridian.mission.record import Mission
from meridian.pulls import posts, sources, spawns
from meridian.pulls.cases import Case, Check, Push
from meridian.pulls.context import Context
from meridian.pulls.sources import Source
from meridian.records.folder import Folder
from meridian.records.spawn import Grade, Spawn
from meridian.spawn.prompt import join
from meridian.text import code_fence, cut_middle, money, one_line, quote
from meridian.workspace import git, replay, subjects

_MEANINGS: dict[Grade, str] = {
    "proven": "something that failed on the old code passes now, and no existing test was disarmed",
    "unproven": "the checks would have passed without this change",
    "weakened": "the checks pass only because an existing test, or what runs it, was bent, skipped or removed",
}
_MOST_FINDINGS = 15
_LONGEST_EXCERPT = 3000
_LONGEST_TASK = 1200
# These parts are renewed even in a description that a person has edited.
_RENEWED = ("evidence", "cost")


class Description(NamedTuple):
    body: str
    in_doubt: bool
    """Whether the pull request should be a draft."""


def title(context: Context, case: Case, source: Source) -> str:
    """The subject that the agent gave its work, else the issue's title, the mission's goal or the first commit's."""
    project, begun = context.project, case.state.begun
    own = [each for each in replay.commits_of(context.main, source.series[-1]) if len(each.parents) < 2]
    if mission := spawns.mission_of(project, case):
        chosen = begun.issue_title or mission_state.read(mission).goal.strip().partition("\n")[0].rstrip(".")
    elif offered := subjects.offered_in(_report(context, case)):
        # As a commit's subject, it has the style of the repository.
        chosen = own[0].subject if len(own) == 1 else offered
    else:
        chosen = begun.issue_title
    return subjects.shortened(context.safe_title(chosen or (own[0].subject if own else subjects.UNKNOWN)))


def describe(context: Context, case: Case, source: Source, push: Push) -> Description:
    mission = spawns.mission_of(context.project, case)
    faults = list(dict.fromkeys([*source.faults, *(sources.mission_faults(mission) if mission else ())]))
    issue = case.state.begun.issue
    parts = templates.Parts(
        summary=_of_mission(context, case, mission) if mission else _of_spawn(context, case),
        checks=_marked("evidence", _evidence(context, source, faults, push.checks)),
        closes=f"Closes #{issue}" if issue else "",
        footer=_marked("cost", _cost(context, case)),
    )
    body = templates.fill(_template(context, push.shared.onto), parts)
    return Description(body, bool(faults) or source.grade == "weakened" or not push.passed)


def renewed(edited: str, ours: str) -> str:
    """A description that a person has edited, with the evidence and the cost that `ours` has."""
    for name in _RENEWED:
        pattern = f"(?s)<!-- meridian {name} -->.*?<!-- /meridian {name} -->"
        old, new = re.search(pattern, edited), re.search(pattern, ours)
        if old and new:
            edited = edited[: old.start()] + new[0] + edited[old.end() :]
    return edited


def about_checks(context: Context, checks: Sequence[Check]) -> str:
    """A line for each check, and the output of those that failed."""
    if not checks:
        return "**No checks were run**: this work has none, so nothing here shows that it is right."
    lines = [f"- {'Passed' if each.passed else '**Failed**'}: {_code(context, each.command)}" for each in checks]
    outputs = [
        context.code_block(cut_middle(each.excerpt, _LONGEST_EXCERPT)) for each in checks if each.excerpt.strip()
    ]
    return join("\n".join(lines), *outputs)


def _marked(name: str, text: str) -> str:
    return f"<!-- meridian {name} -->\n{text}\n\n<!-- /meridian {name} -->"


def _of_spawn(context: Context, case: Case) -> str:
    begun = case.state.begun
    if begun.issue:
        why = f"**Why:** #{begun.issue}, {context.safe_title(begun.issue_title)}"
    else:
        task = Folder.of(context.project, begun.owner).read_task().strip()
        why = f"**The task was:**\n{quote(context.safe(cut_middle(task, _LONGEST_TASK)))}"
    return join(posts.from_report(context, _report(context, case)), why)


def _report(context: Context, case: Case) -> str:
    """The reports on the work itself. Those on its mends are in the replies."""
    project = context.project
    mends = spawns.mends(project, case)
    pushed = {each.by for each in case.state.pushes}
    every = spawns.every(project, case)
    own = [each for each in every if not mends or each.number < mends[0].number]
    telling = [each for each in own if each.status == "succeeded" or each.id in pushed] or own[-1:]
    reports = [Folder.of(project, each.id).read_report() or "" for each in telling]
    # After a sync, a report begins with the one before.
    return join(
        *(
            each
            for index, each in enumerate(reports)
            if not any(each.strip() in later for later in reports[index + 1 :])
        )
    )


def _of_mission(context: Context, case: Case, mission: Mission) -> str:
    current, begun = mission_state.read(mission), case.state.begun
    done = [(task.id, task.spawn) for task in current.tasks if task.spawn and task.on_branch]
    lines = [f"- **{context.safe_title(name)}**: {_gist(context, spawn)}" for name, spawn in done]
    if begun.issue:
        return join("\n".join(lines), f"**Why:** #{begun.issue}, {context.safe_title(begun.issue_title)}")
    return join(context.safe(cut_middle(current.goal, _LONGEST_TASK)), "\n".join(lines))


def _gist(context: Context, spawn: Spawn) -> str:
    report = Folder.of(context.project, spawn.id).read_report() or ""
    return context.safe(one_line(subjects.without_offer(report), 400)) or "done"


def _evidence(context: Context, source: Source, faults: Sequence[str], checks: Sequence[Check]) -> str:
    warnings = [f"**Not finished.** {context.safe(fault)}" for fault in faults]
    if not source.grade:
        return join(*warnings, about_checks(context, checks), "The work was not graded." if checks else "")
    findings = [
        f"- {each.kind.replace('_', ' ')}: {context.safe(one_line(each.detail, 300))}" for each in source.findings
    ]
    if len(findings) > _MOST_FINDINGS:
        findings[_MOST_FINDINGS:] = [f"- and {len(findings) - _MOST_FINDINGS} more"]
    grade = f"Grade: **{source.grade}**, since {_MEANINGS[source.grade]}."
    return join(*warnings, about_checks(context, checks), grade, "\n".join(findings))


def _cost(context: Context, case: Case) -> str:
    spent = spawns.spent(context.project, case)
    agents = [each for each in spawns.every(context.project, case) if each.kind != "mission"]
    models = ", ".join(dict.fromkeys(_code(context, each.model) for each in agents))
    cost = money(spent.cost, spent.unpriced) or "unknown"
    tokens = f" ({spent.tokens:,} tokens)" if spent.tokens else ""
    return f"Written by {models} with Meridian. Cost: {cost}{tokens}."


def _code(context: Context, text: str) -> str:
    """One line of text as inline code."""
    line = context.safe_title(one_line(text, 200))
    fence = code_fence(line, shortest=1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _template(context: Context, commit: str) -> str | None:
    """The repository's template as its base has it, so that no agent has written it."""
    main = context.main
    paths = git.split(main.run("ls-tree", "-r", "-z", "--name-only", commit))
    return templates.find(lambda path: main.run("cat-file", "blob", f"{commit}:{path}"), paths)
