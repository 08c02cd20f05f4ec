"""Whether a new spawn's agent may ask a question, and how it is told so."""

from meridian.harness import base
from meridian.spawn.plan import SpawnPlan
from meridian.spawn.request import Role

_INSTRUCTION = (
    "If you need a decision to go on, or the task cannot be done honestly, "
    'run `meridian ask "QUESTION"` and end your turn. That is better than guessing.'
)
_WITHOUT_A_SHELL = "If you have no shell, make that command the last line of your reply."


def can_be_answered(role: Role) -> bool:
    """False for an agent that talks to a person anyway, and for one that serves a program, as a reviewer does."""
    if role.kind != "child" or role.program or role.attended or (role.mission_id and not role.task_id):
        return False
    return role.entrant or not role.exempt


def instruction(plan: SpawnPlan, *, has_instructions: bool) -> str:
    """The words for the agent's standing instructions, if it needs any.

    A text harness may be a script that wants its prompt alone. So it is told only if it gets instructions anyway, and
    in a comment.
    """
    quirks = [base.load(target.adapter).QUIRKS for target in plan.targets]
    # A node tells the agent itself.
    if not plan.launch.may_ask or plan.options.on or all(each.ask_tool or each.delegates for each in quirks):
        return ""
    if not all(each.structured for each in quirks):
        return f"# {_INSTRUCTION}" if has_instructions or quirks[0].structured else ""
    may_lack_shell = not plan.launch.may_write or plan.launch.tools or plan.launch.disallowed_tools
    return f"{_INSTRUCTION} {_WITHOUT_A_SHELL}" if may_lack_shell else _INSTRUCTION
