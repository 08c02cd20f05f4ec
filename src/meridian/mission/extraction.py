"""Find the plan in a planner's reply. A doubtful one is refused, since a guess could drop tasks or checks unseen."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent

from meridian.errors import MeridianError
from meridian.llm import replies
from meridian.mission import plan
from meridian.shapes import Json, as_object, as_objects
from meridian.text import one_line

# A prompt of several lines may hold fences and plans of its own.
_LONG_STRING = re.compile(r"""(?s)[=\[,]\s{0,80}(\"\"\"|''').*?(?:\1|\Z)""")
_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~).*$|```\w*[ \t]*$")
_TASKS = re.compile(r"""(?mi)^[ \t]*(?:\[\[?[ "']*(tasks?)[ "']*\]|(tasks?)[ \t]*=[ \t]*\[)""")
_STATEMENT = re.compile(
    r"""(?m)^[ \t]*(?:\[\[?[\w "'.]+\]\]?|[\w"']+[ \t]*=[ \t]*(?:["'\[{].*|[\w.+-]+))[ \t]*(?:#.*)?$"""
)
_HEAD = re.compile(r"(?m)^[ \t]*(goal|checks|parallel|model)[ \t]*=")
_ID = re.compile(r"""(?m)^[ \t]*id[ \t]*=[ \t]*["']?([^"'\s]+)""")


def extract(reply: str) -> str:
    """The plan as TOML, which may be invalid. It may be fenced, bare amid prose, or JSON."""
    reply = re.sub(r"(?s)\A\s*<(think(?:ing)?)>.*?</\1>", "", reply).replace("\r\n", "\n")
    blocks = [block for block in _blocks(reply) if _TASKS.search(_masked(block)) or _HEAD.search(block)]
    with_tasks = [number for number, block in enumerate(blocks) if _TASKS.search(_masked(block))]
    if not with_tasks:
        if found := _from_json(reply):
            return found
        raise MeridianError(f"the reply holds no plan: '{one_line(reply, 200)}'", plan.EXAMPLE)
    if len(with_tasks) == 1:
        # The keys at the top may have a block of their own.
        whole = blocks[with_tasks[0]]
        return _respelled(whole if _has_head(whole) else "".join([*(b for b in blocks if b != whole), whole]))
    *drafts, last = (blocks[number] for number in with_tasks)
    has_all = set(_ID.findall(_masked("".join(drafts)))) <= set(_ID.findall(_masked(last)))
    if not (_has_head(last) or (has_all and not any(map(_has_head, blocks)))):
        raise MeridianError("the reply has tasks in several blocks", "Give the whole plan as one block, and no other.")
    return _respelled(last)


def _blocks(reply: str) -> Iterator[str]:
    """What stands between fences, and the TOML among the prose outside them."""
    masked = _masked(reply)
    edges = [0, *(edge for fence in _FENCE.finditer(masked) for edge in fence.span()), len(reply)]
    for number, (start, end) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
        if statements := list(_STATEMENT.finditer(masked, start, end)):
            text = reply[start:end] if number % 2 else _before_prose(reply, statements[0].start(), statements[-1], end)
            yield dedent(text).strip("\n") + "\n"


def _before_prose(reply: str, start: int, last: re.Match[str], end: int) -> str:
    """Unfenced TOML, cut at the first blank line after its last statement at which it is valid.

    A list may go on below that statement. A line right below it is more likely a faulty statement than prose.
    """
    gaps = [last.end() + gap.start() for gap in re.finditer(r"\n[ \t]*\n", reply[last.end() : end])][:20]
    return next(filter(_is_toml, (reply[start:gap] for gap in gaps)), reply[start:end])


def _masked(text: str) -> str:
    """The text with each multi-line string replaced by filler of the same length, so that offsets stay valid."""
    return _LONG_STRING.sub(lambda found: found[0][0] + '"'.ljust(len(found[0]) - 1, "x"), text)


def _has_head(block: str) -> bool:
    """True if the block has keys for the whole mission, such as `goal`, above its first task."""
    masked = _masked(block)
    return bool(_HEAD.search(masked[: first.start()] if (first := _TASKS.search(masked)) else masked))


def _respelled(block: str) -> str:
    """The block, with `tasks` and `Task` corrected to `task`."""
    edges = [0, *(edge for found in _TASKS.finditer(_masked(block)) for edge in found.span(found.lastindex or 0))]
    return "task".join(block[start:end] for start, end in zip(edges[::2], [*edges[1::2], len(block)], strict=True))


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return False
    return True


def _from_json(reply: str) -> str | None:
    def given(table: Json) -> Json:
        return {key: value for key, value in table.items() if value is not None}

    values = [value for _, value in replies.values(reply)]
    # A bare list counts only if it is all that there is: within a broken object, it has lost the checks.
    is_bare = values and '"checks"' not in reply and all("prompt" in each for each in as_objects(values[0]))
    for value in [*reversed(values), *([{"task": values[0]}] if is_bare else [])]:
        document = given(as_object(value))
        if tables := as_objects(document.pop("tasks", None) or document.get("task")):
            with suppress(ValueError, RecursionError):
                return plan.to_toml(document | {"task": list(map(given, tables))})
    return None
