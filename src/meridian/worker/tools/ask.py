"""Put a question to whoever started the spawn."""

from meridian.errors import UsageError
from meridian.records.question_line import LONGEST_QUESTION
from meridian.text import cut_middle, printable
from meridian.worker.tools.base import ToolContext, tool


@tool("read", usable=lambda context: context.options.may_ask)
def ask(context: ToolContext, question: str) -> str:
    """If you cannot go on honestly, ask; do not guess. Same as `meridian ask`."""
    if not context.options.may_ask:
        raise UsageError("this spawn cannot stop to wait for an answer", "Put the question in your reply.")
    if not (question := printable(question).strip()):
        raise UsageError("the question is empty", "Give its text.")
    context.questions.append(cut_middle(question, LONGEST_QUESTION))
    return "Asked."
