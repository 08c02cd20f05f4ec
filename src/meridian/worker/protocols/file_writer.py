"""Have the model write a file from a fresh prompt that holds only the task and the file.

Weak models do far better at that than at writing within the conversation.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from meridian.llm.types import Message, Request, ToolCall
from meridian.text import cut_middle, quote
from meridian.worker import task as tasks
from meridian.worker.context.zones import characters
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols import repair
from meridian.worker.protocols.dialects import new_call
from meridian.worker.stop import Stop, Stuck
from meridian.worker.tools import diagnostics, source

_ROLE = "You edit files. You reply with only the complete new file in one code block."
_TEMPERATURES = (0, 0.4, 0.8)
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


def write(client: ModelClient, job: WriteRequest) -> ToolCall:
    """Get the new content, and return the call that stores it.

    An attempt that rules can tell is wrong is tried again, and never written.
    """
    room = characters(client.context)
    part = _relevant_part(job.text, job.task, min(room // 4, _LONGEST_PART))
    problem = ""
    for temperature in _TEMPERATURES:
        client.channel.notice(f"Writing {job.path} again: {problem}" if problem else f"Writing {job.path}.")
        prompt = _prompt(job, part, problem, room // 6)
        request = Request(
            [Message("system", _ROLE), Message("user", prompt)],
            max_tokens=len(part) // 2 + 700,
            temperature=temperature,
        )
        if client.model.count(request) > client.prompt_limit:
            raise Stop("harness_error", f"{job.path} and the task do not fit in the context", "Raise --budget.")
        code = _code_block(client.reply(request, is_complete=lambda text: _code_block(text, part)).text, part)
        if code:
            code = _repaired(job, part, code)
        problem = _why_rejected(job, part, code)
        if code and not problem:
            if part == job.text:
                return new_call("write_file", {"path": job.path, "content": code})
            return new_call("edit_file", {"path": job.path, "old": part, "new": code})
    if job.is_revision:
        return new_call("write_file", {"path": job.path, "content": job.text})
    raise Stuck("stalled", f"the model could not write {job.path}: {problem}", "Try a stronger model.")


def _prompt(job: WriteRequest, part: str, problem: str, room: int) -> str:
    """The prompt for one attempt. The file is fenced and not quoted, because the model must copy most of it exactly."""
    per_file = room // max(len(job.related), 1)
    sections = [f"{name}, for reference:\n{quote(cut_middle(text, per_file))}" for name, text in job.related.items()]
    what = job.path if part == job.text else f"part of {job.path}"
    if part:
        suffix, fence = job.path.rpartition(".")[2], _fence(part)
        sections.append(f"{what}:\n{fence}{_LANGUAGES.get(suffix, suffix)}\n{part.rstrip()}\n{fence}")
    sections.append(job.task)
    if job.failure:
        sections.append(f"The last run failed:\n{quote(cut_middle(job.failure, min(room, 800)))}")
    if problem:
        sections.append(f"An earlier answer was rejected: {problem}")
    if job.related or part != job.text or not part:
        sections.append(f"Write {job.path if part == job.text else 'only this part'}.")
    return "\n\n".join(sections)


def _fence(text: str) -> str:
    """A code fence that is longer than any in the text."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])


def _code_block(reply: str, original: str) -> str | None:
    """The first whole code block, ending as the original does."""
    match = re.search(rf"^({_fence(original)}`*)[^\n`]*\n(.*?)^\1", reply, re.M | re.S)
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
