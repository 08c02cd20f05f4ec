"""Keep our variables in the commands that Codex runs, whatever its `shell_environment_policy` says.

Without them, a `meridian` that the agent calls does not know its spawn. They cannot be set by flags, since one is a
secret. So a policy that would drop them is said again as "inherit all, but include only these", with ours added.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from meridian.config import toml
from meridian.errors import MeridianError
from meridian.shapes import Json, as_list, as_object

_TABLE = "shell_environment_policy"
# What `inherit = "core"` keeps, from shell_environment.rs in Codex.
_CORE = ("PATH", "SHELL", "TMPDIR", "TEMP", "TMP", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "USER")
_OURS = "MERIDIAN_*"
_NOT_FOR_AGENTS = ("MERIDIAN_*TOKEN*", "MERIDIAN_*SECRET*")


def flags(home: Path, cwd: str, extra_args: Sequence[str]) -> list[str]:
    """The arguments that let our variables through, and no others. They must come after the user's own."""
    policy: Json = {}
    for layer in _layers(home, cwd, extra_args):
        policy |= _with_lists(layer) | {"set": as_object(policy.get("set")) | as_object(layer.get("set"))}
    included = [str(pattern) for pattern in as_list(policy.get("include_only"))]
    if policy.get("inherit") in ("core", "none"):
        kept = [*(_CORE if policy["inherit"] == "core" else ()), *as_object(policy["set"])]
        included = [name for name in kept if not included or _matches(name, included)]
    elif not included:
        return []
    excluded = [*map(str, as_list(policy.get("exclude"))), *_NOT_FOR_AGENTS]
    values = {"inherit": "all", "include_only": [*included, _OURS], "exclude": excluded}
    return [word for key, value in values.items() for word in ("-c", f"{_TABLE}.{key}={json.dumps(value)}")]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)


def _with_lists(layer: Json) -> Json:
    """The layer, with its table of `filters` as the two lists that Codex also takes."""
    if not (filters := as_object(layer.get("filters"))):
        return layer
    actions = {"include_only": "include", "exclude": "exclude"}
    return layer | {key: [name for name in filters if filters[name] == action] for key, action in actions.items()}


def _layers(home: Path, cwd: str, extra_args: Sequence[str]) -> Iterator[Json]:
    """The policy in each place that may have one, weakest first."""
    profiles = [home / f"{name}.config.toml" for name in _values(extra_args, "-p", "--profile")]
    for path in (Path("/etc/codex/config.toml"), home / "config.toml", *profiles):
        yield _in_file(path)
    # Codex reads the project's file only if it trusts the project. So that file may narrow the policy, and no more.
    project = _in_file(Path(cwd, ".codex/config.toml"))
    if project.get("inherit") in ("core", "none"):
        yield {"inherit": project["inherit"]}
    yield {"set": {name: "" for name in as_object(project.get("set")) if name not in os.environ}}
    for setting in _values(extra_args, "-c", "--config"):
        key, _, value = setting.partition("=")
        if key.startswith(_TABLE):
            # Codex takes a value that is not TOML as text.
            yield _in_text(setting) or _in_text(f"{key}={json.dumps(value)}")


def _values(words: Sequence[str], *names: str) -> list[str]:
    """The values of a flag, each given as the next word or after an equals sign."""
    split = [part for word in words for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return [value for flag, value in pairwise(split) if flag in names]


def _in_file(path: Path) -> Json:
    with suppress(MeridianError, OSError):
        return _in_text(toml.read(path))
    return {}


def _in_text(text: str) -> Json:
    # Codex itself says what is wrong with a broken file.
    with suppress(MeridianError):
        if _TABLE in text:
            return as_object(toml.parse(text, Path(_TABLE)).get(_TABLE))
    return {}
