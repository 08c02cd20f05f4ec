"""Find the question that an agent asked in a turn, and end its spawn as blocked."""

import re
from contextlib import suppress

from meridian.harness import base
from meridian.records import question_line
from meridian.records.facts import Facts
from meridian.spawn import plan
from meridian.spawn.output.turns import Turn
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.text import cut_middle, printable

_AS_LAST_LINE = r"""`?meridian ask (["'])(.+)\1`?"""
# These were ordered from outside, so they stand even if the agent has asked something.
_STRONGER = ("cancelled", "timeout", "budget")


def clear(job: Job) -> None:
    """Before a turn: drop any question that is not its agent's, such as one from a check."""
    with suppress(OSError):
        job.folder.question.unlink()


def note(job: Job, turn: Turn, said: str | None) -> None:
    """After a turn: add what its agent asked to the spawn's facts."""
    if not job.plan.launch.may_ask:
        return
    places = (job.folder.question, 0), (job.folder.output, turn.output), (job.folder.stderr, turn.stderr)
    found = [each for path, offset in places for each in question_line.find(job.plan.process_tag, path, offset)]
    if not found and base.load(turn.adapter).QUIRKS.structured:
        found = _in_reply(said or "")
    if whole := printable("\n\n".join(dict.fromkeys(found))).strip():
        job.learned = job.learned.updated(Facts(question=cut_middle(whole, 2 * question_line.LONGEST_QUESTION)))


def _in_reply(reply: str) -> list[str]:
    """The question in a reply's last line. An agent with no shell writes its `meridian ask` command there."""
    last_line = reply.strip().removesuffix("```").rstrip().rpartition("\n")[2]
    command = re.fullmatch(_AS_LAST_LINE, last_line.strip())
    return [command[2]] if command else []


def verdict(job: Job, otherwise: Verdict) -> Verdict | None:
    """The verdict `blocked`, if the agent has asked something. `otherwise` is how its turn ended."""
    if job.learned.question and otherwise.reason not in _STRONGER:
        return Verdict("blocked", job.learned.question)
    return None


def keep_limits(job: Job) -> None:
    """Store the options that `spawn answer` inherits beyond those of `--continue`, such as the remaining budget."""
    options = job.plan.options.select(lambda scope: scope.node and not scope.inherit)
    left = job.ledger.left()
    for name, amount in (("max_cost", left.cost), ("max_tokens", left.tokens)):
        if name in options and amount and amount > 0:
            options[name] = amount
    if job.state.target or job.spawn.kind == "race":
        # The raw arguments were meant for the first model's harness.
        options.pop("passthrough_args", None)
        options["fallback"] = job.plan.options.fallback[job.state.target :]
    plan.keep_also(job.plan, {"for_answer": options})
