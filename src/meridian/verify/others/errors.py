"""Read why a test failed, to tell a fault of the code from a fault of the test."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

# Each pattern finds the name that the code was expected to offer. Some also find where it was looked for.
_MISSING = (
    r"cannot import name '(?P<name>\w+)'(?: from '(?:[\w.]+\.)?(?P<owner>\w+)')?",
    r"No module named '(?:[\w.]+\.)?(?P<name>\w+)'",
    r"module '(?:[\w.]+\.)?(?P<owner>\w+)' has no attribute '(?P<name>\w+)'",
    r"(?<!'NoneType' object )(?:has no|does not have the) attribute '(?P<name>\w+)'",
    r"unexpected keyword argument '(?P<name>\w+)'",
    r"(?P<name>[\w$]+)\)? is not a (?:function|constructor)",
    r"(?:does not provide an export named|has no exported member|Property) '(?P<name>[\w$]+)'",
    r"""(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['"]?(?:[^\s'"]*/)?(?P<name>[\w-]+)""",
    r"(?:undefined: (?:\w+\.)?|has no field or method |unknown field )(?P<name>\w+)",
    r"(?:cannot find [\w ,]+|no [\w ]+ named|no field|unresolved import) `(?:\w+::)*(?P<name>\w+)`",
    r"(?m): (?:line )?\d+: \S*?(?P<name>[\w.-]+): (?:command )?not found$",
)
_WRONG_CALL = r"takes .* positional argument|missing \d+ required .*argument"
_ASSERTION = r"(?m)^(?:E +)?(?:AssertionError|Failed:|assert )"
_CRASH = r"(?m)^(?:E +)?(?!Assertion)[\w.]+(?:Error|Exception)\b|fixture '.*' not found|[Ss]yntax error"


class Missing(NamedTuple):
    name: str
    owner: str
    """The module in which it was looked for; empty if the error does not say."""


def missing_name(error: str) -> Missing | None:
    """The function, module, field or argument that a test needed and did not find."""
    if re.search(_ASSERTION, error):
        return None
    for pattern in _MISSING:
        if found := re.search(pattern, error):
            return Missing(found["name"], found.groupdict().get("owner") or "")
    return None


def is_wrong_call(error: str) -> bool:
    """Whether a function was called with more or fewer arguments than it takes."""
    return bool(re.search(_WRONG_CALL, error))


def is_crash(error: str) -> bool:
    """Whether a test ended by an exception, and no assertion failed."""
    return bool(re.search(_CRASH, error)) and not re.search(_ASSERTION, error)


def came_through(error: str, paths: Collection[str]) -> bool:
    """Whether an error's trace has a line in one of these files. A trace may spell a path from any folder."""
    names = set(map(os.path.basename, paths))
    for place in re.findall(r"""(?<![^\s"'(])([^\s"'(]+?)(?::\d+|", line \d+)""", error):
        is_foreign = re.search(r"/(?:site-packages|node_modules|lib/python[\d.]*)/", place)
        if not is_foreign and os.path.basename(place) in names:
            return True
    return False


def mentions(text: str, name: str) -> bool:
    return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
