"""What a path says about its file, by conventions that hold across projects."""

import re

from meridian.search.code.grammars import GRAMMARS
from meridian.workspace import testfiles

_OTHER_SOURCE = """
    bash clj cljs cs cu dart el elm erl ex exs fish fs groovy hs jl kt kts lua m ml mm nim php pl pm proto ps1 pyx r
    scala sh sol sql svelte swift tf vim vue zig zsh
"""
_SOURCE_SUFFIXES = frozenset([*GRAMMARS, *_OTHER_SOURCE.split()])
_ENTRY_POINTS = ("__init__", "index", "mod", "init")
_SECONDARY = re.compile(
    # In a Java package's name, as in com/example/, these words say nothing about the file.
    r"(^|(?<!com)(?<!org)/)_?"
    r"(examples?|samples?|demos?|bench|benches|benchmarks?|docs?|vendor|vendored|third_party|deprecated|legacy)/"
    r"|(^|/)(specs|fixtures)/|\.d\.ts$|\.pyi$"
)


def suffix(path: str) -> str:
    """A file's extension in lower case, without its dot."""
    stem, _, ending = path.rpartition("/")[2].rpartition(".")
    return ending.lower() if stem else ""


def subject(path: str) -> str:
    """The name by which a file is known: its own, or its folder's if it is that folder's entry point."""
    folder, _, name = path.rpartition("/")
    stem = name.rpartition(".")[0] or name
    return folder.rpartition("/")[2] if stem in _ENTRY_POINTS and folder.strip("./") else stem


def is_source(path: str) -> bool:
    return suffix(path) in _SOURCE_SUFFIXES


def is_secondary(path: str) -> bool:
    """Whether the file only tests, shows or describes the code, or is someone else's."""
    return not is_source(path) or testfiles.is_in_suite(path) or bool(_SECONDARY.search(path))
