"""Have the model write a file from a fresh prompt that holds only the task and the file.

Weak models do far better at that than at writing within the conversation.
"""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from meridian.llm.types import Message, Request, ToolCall
from meridian.text import code_fence, cut_middle, quote
from meridian.worker import task as tasks
from meridian.worker.context.zones import characters
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols import repair
from meridian.worker.protocols.dialects import new_call
from meridian.worker.stop import Stop, Stuck
from meridian.worker.tools import diagnostics, source

_ROLE = "You edit files. You reply with only the complete new file in one code block."
_TRIES = 3
_LONGEST_PART = 6000
_DEFINITION = re.compile(r"^[ \t]*(?:export |pub |async )*(?:def|class|function|func|fn) +(\w+)", re.M)
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "rb": "ruby", "rs": "rust", "md": "markdown"}


class WriteRequest(NamedTuple):
    """What the model is told in order to write one file."""

    task: str
    path: str
    text: str
    """The file as it is; empty for a new one."""
    related: Mapping[str, str]
    failure: str
    """The output of the latest command, if it failed."""
    is_revision: bool
    """Whether the model has changed the file already. If so, failing to improve it is no reason to stop."""


class Attempt(NamedTuple):
    """The model's version of the whole file."""

    text: str
    problem: str
    """Why it must not be written, as the model is told; empty if it may."""


def write(client: ModelClient, job: WriteRequest) -> ToolCall:
    """Get the new content, and return the call that stores it.

    An attempt that rules can tell is wrong is tried again, and never written.
    """
    problem = ""
    for number in range(_TRIES):
        text, problem = attempt(client, job, number, problem)
        if not problem:
            return call_to_store(job.path, job.text, text)
    if job.is_revision:
        return new_call("write_file", {"path": job.path, "content": job.text})
    raise stuck(job, problem)


def attempt(client: ModelClient, job: WriteRequest, number: int, problem: str) -> Attempt:
    """Ask once. The first attempt is the model's likeliest answer, and each later one strays further from that."""
    room = characters(client.context)
    part = _relevant_part(job.text, job.task, min(room // 4, _LONGEST_PART))
    again = f" again: {problem}" if problem else " again." if number else "."
    client.channel.notice(f"Writing {job.path}{again}")
    request = Request(
        [Message("system", _ROLE), Message("user", _prompt(job, part, problem, room // 6))],
        max_tokens=len(part) // 2 + 700,
        effort="low",  # Thinking would use up that limit. A higher effort buys more attempts instead.
        temperature=round(1.2 * number / (number + 1), 2) if number else 0,
    )
    if client.model.count(request) > client.prompt_limit:
        raise Stop("harness_error", f"{job.path} and the task do not fit in the context", "Raise --budget.")
    code = _code_block(client.reply(request, is_complete=lambda text: _code_block(text, part)).text, part)
    if code:
        code = _repaired(job, part, code)
    return Attempt(job.text.replace(part, code or "", 1), _why_rejected(job, part, code))


def stuck(job: WriteRequest, problem: str) -> Stuck:
    return Stuck("stalled", f"the model could not write {job.path}: {problem}", "Try a stronger model.")


def call_to_store(path: str, before: str, after: str) -> ToolCall:
    """The call that turns one text into the other. For a large file it is an edit, which keeps the history short."""
    if len(before) <= _LONGEST_PART:
        return new_call("write_file", {"path": path, "content": after})
    old, new = source.lines(before), source.lines(after)
    head = _equal_at_start(old, new)
    tail = _equal_at_start(old[head:][::-1], new[head:][::-1])
    while (head or tail) and before.count("".join(old[head : len(old) - tail])) != 1:
        head, tail = max(head - 1, 0), max(tail - 1, 0)
    old_text, new_text = ("".join(lines[head : len(lines) - tail]) for lines in (old, new))
    return new_call("edit_file", {"path": path, "old": old_text, "new": new_text})


def _equal_at_start(first: list[str], second: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, first, second)))


def _prompt(job: WriteRequest, part: str, problem: str, room: int) -> str:
    """The prompt for one attempt. The file is fenced and not quoted, because the model must copy most of it exactly."""
    per_file = room // max(len(job.related), 1)
    sections = [f"{name}, for reference:\n{quote(cut_middle(text, per_file))}" for name, text in job.related.items()]
    what = job.path if part == job.text else f"part of {job.path}"
    if part:
        suffix, fence = job.path.rpartition(".")[2], code_fence(part)
        sections.append(f"{what}:\n{fence}{_LANGUAGES.get(suffix, suffix)}\n{part.rstrip()}\n{fence}")
    sections.append(job.task)
    if job.failure:
        sections.append(f"The last run failed:\n{quote(cut_middle(job.failure, min(room, 800)))}")
        # Without this, a small model sends the same code again.
        sections.append("First say in two sentences why the code gives that result. Then write the corrected file.")
    if problem:
        sections.append(f"An earlier answer was rejected: {problem}")
    if job.related or part != job.text or not part:
        sections.append(f"Write {job.path if part == job.text else 'only this part'}.")
    return "\n\n".join(sections)


def _code_block(reply: str, original: str) -> str | None:
    """The first whole code block, ending as the original does."""
    match = re.search(rf"^({code_fence(original)}`*)[^\n`]*\n(.*?)^\1", reply, re.M | re.S)
    if not match:
        return None
    final_newlines = original[len(original.rstrip("\n")) :] if original else "\n"
    return match[2].strip("\n") + final_newlines


def _repaired(job: WriteRequest, part: str, code: str) -> str:
    if not (part and job.path.endswith(".py")):
        return code
    if _lost_definitions(job, part, code):
        return repair.graft(part, code, job.task) or code
    return code if "print" in job.task.lower() else repair.without_demonstration(part, code)


def _why_rejected(job: WriteRequest, part: str, code: str | None) -> str:
    """What is wrong with an attempt, as the model is told; empty if nothing is."""
    if not (code and code.strip()):
        return "it had no complete code block."
    if code.strip() == part.strip():
        return "it changed nothing."
    if lost := _lost_definitions(job, part, code):
        return f"it left out {', '.join(sorted(lost))}."
    if job.path.endswith(".py") and tasks.read(job.task).is_documentation_only and repair.changes_code(part, code):
        return "it changed the code. Keep every line of code as it is."
    before = diagnostics.problems(job.path, job.text) if job.text else []
    after = diagnostics.problems(job.path, job.text.replace(part, code, 1))
    return "; ".join(after) if len(after) > len(before) else ""


def _lost_definitions(job: WriteRequest, part: str, code: str) -> set[str]:
    """The definitions that are gone, apart from those that the task may mean to rename or remove."""
    lost = set(_DEFINITION.findall(part)) - set(_DEFINITION.findall(code))
    may_remove = tasks.read(job.task).kind in ("refactor", "feature", "other")
    return lost - set(re.findall(r"\w+", job.task)) if may_remove else lost


def _relevant_part(text: str, task: str, room: int) -> str:
    """All of a small file; of a large one, the definitions around the one that best matches the task."""
    if len(text) <= room:
        return text
    lines = source.lines(text)
    # A block starts at a definition or after a blank line.
    starts = [at for at in range(len(lines)) if at == 0 or _DEFINITION.match(lines[at]) or not lines[at - 1].strip()]
    blocks = ["".join(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
    wanted, named = tasks.words(task), set(re.findall(r"\w+", task))
    rarity = {word: 1 / max(sum(word in block.lower() for block in blocks), 1) for word in wanted}

    def relevance(at: int) -> float:
        score = sum(rarity[word] for word in wanted & tasks.words(blocks[at]))
        defines_a_named_thing = not named.isdisjoint(_DEFINITION.findall(blocks[at]))
        return score + 2 if defines_a_named_thing else score

    best = max(range(len(blocks)), key=relevance)
    part = blocks[best]
    for block in blocks[best + 1 :]:
        if len(part + block) > room or _DEFINITION.match(block):
            break
        part += block
    if len(part) <= room:
        return part
    end_of_last_line = part.rfind("\n", 0, room) + 1
    return part[: end_of_last_line or room]
