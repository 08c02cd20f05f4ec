"""The source of `meridian/api/results.py`: a dataclass for each TypedDict that the Python API gives."""

import inspect
import re
import subprocess
import sys
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from meridian.ops import _operation, _result_types
from support import REPOSITORY

PATH = REPOSITORY / "src/meridian/api/results.py"
HEADER = '''"""The results of the Python API. `scripts/reference` makes this file from the operations' TypedDicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal
'''


def source():
    """Has a class for each `results.NAME` that the API's modules use, and for all that those hold."""
    modules = "".join(path.read_text() for path in PATH.parent.glob("*.py") if path != PATH)
    used = set(re.findall(r"results\.([A-Z]\w+)", modules))
    declared = {}
    for operation in _operation.everything():
        collect(_result_types.of(operation), declared)
    needed = {}
    for name in used:
        collect(declared[name], needed)
    text = "\n\n".join([HEADER, *(as_class(needed[name]) for name in sorted(needed))])
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", PATH]
    return subprocess.run(ruff, input=text, capture_output=True, text=True, check=True).stdout


def collect(hint, found):
    """Add each TypedDict in a type to `found`, by name."""
    if not is_typeddict(hint):
        inner = get_args(hint)
    elif hint.__name__ in found:
        inner = ()
    else:
        found[hint.__name__] = hint
        inner = get_type_hints(hint).values()
    for each in inner:
        collect(each, found)


def as_class(typed_dict):
    lines = ["@dataclass(frozen=True)", f"class {typed_dict.__name__}:"]
    if typed_dict.__doc__:
        lines.append(f'    """{inspect.cleandoc(typed_dict.__doc__)}"""')
    for name, hint in get_type_hints(typed_dict).items():
        lines.append(f"    {name}: {spelt(hint if name in typed_dict.__required_keys__ else hint | None)}")
    return "\n".join(lines)


def spelt(hint):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " | ".join(map(spelt, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin:
        return f"{'list' if origin is Sequence else origin.__name__}[{', '.join(map(spelt, arguments))}]"
    return {NoneType: "None", object: "Any", Any: "Any"}.get(hint) or hint.__name__
