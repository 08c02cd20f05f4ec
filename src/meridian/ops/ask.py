"""Ask a question from inside a spawn."""

import os
from typing import Annotated, TypedDict

from meridian import notice, secrets
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.process.tree import TAG
from meridian.records import history, question_line
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.spawn import plan
from meridian.spawn.running import waiting
from meridian.store.project import Project
from meridian.text import encode, printable


class AskedQuestion(TypedDict):
    spawn_id: str
    question: str


def _text(result: AskedQuestion) -> str:
    return "Asked. End your turn now, saying how far you got. The answer will be your next message."


@operation("ask", text=_text)
def ask(
    project: Project,
    question: Annotated[str, Arg("The question, in quotes; - reads stdin", positional=True, stdin=True)],
) -> AskedQuestion:
    """Inside a spawn: ask a question whose answer you need, instead of guessing.

    When your turn ends, the spawn ends as blocked, with its work kept. `meridian spawn answer` continues it.
    """
    question = secrets.mask(printable(encode(question).decode())).strip()
    if not question:
        raise UsageError("the question is empty", 'Give its text: meridian ask "QUESTION"')
    if len(question) > question_line.LONGEST_QUESTION:
        cause = f"a question holds at most {question_line.LONGEST_QUESTION:,} characters"
        raise UsageError(cause, "Ask briefly, and put the background in your report.")
    spawn = history.get(project, waiting.caller() or "")
    if not spawn or spawn.done:
        raise MeridianError(
            "`meridian ask` is for an agent inside a running spawn, and this is not in one",
            'To put a question to an agent, run `meridian spawn -p "QUESTION" --foreground`.',
        )
    process_tag = spawn.process_tag or os.environ.get(TAG, "")
    # A sandbox may hide the plan. The supervisor then decides alone.
    held = plan.of(project, spawn.id, process_tag)
    if held and not held.launch.may_ask:
        raise MeridianError(f"{spawn.id} cannot stop to wait for an answer", "Put the question in your reply.")
    line = question_line.make(process_tag, question)
    try:
        with open(Folder.of(project, spawn.id).question, "a") as file:
            file.write(f"{line}\n")
    except OSError:
        notice.say(line)
    return {"spawn_id": spawn.id, "question": question}
