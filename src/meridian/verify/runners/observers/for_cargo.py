"""Observe `cargo test` by reading its output. `-q` would hide the tests' names, so that is applied here instead."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from . import libtest, relay, rust_sources
from .events import Run

_NOT_A_TEST_RUN = ("--no-run", "--list", "--help", "-h")
_QUIET = ("-q", "--quiet")
_GLOBAL_WITH_VALUE = ("--config", "--color", "-Z", "-C")
_CHOOSES_TARGETS = r"--(lib|doc|all-targets|bins?|tests?|examples?|bench(es)?)(=.*)?"
_PROGRESS = re.compile(r"(?=.{12} ) +[A-Z][\w-]+ ")
"""A line such as "   Compiling calc", whose first word Cargo aligns to the right."""
_UNCOMPILED = re.compile(r'error: could not compile `(.+?)`(?: \((\w+)(?: "(.+?)")?)?')
_MARKS = {"ok": ".", "ignored": "i"}


def main(arguments: list[str]) -> int:
    """`arguments` are those that `cargo` was given."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, passed_on = arguments[:split], arguments[split:]
    is_test_run = _subcommand(own) in ("test", "t") and not any(word in _NOT_A_TEST_RUN for word in arguments)
    if not is_test_run or not (run := Run.begin("cargo test")):
        return relay.unobserved(["cargo", *arguments])
    wants_json = any(word.startswith("--message-format") for word in own)
    printer = _Printer(is_quiet=any(word in _QUIET for word in own), wants_json=wants_json)
    own = [word for word in own if word not in _QUIET]
    passed_on = [re.sub(r"^(--format=)?terse$", r"\1pretty", word) for word in passed_on if word not in _QUIET]
    if not wants_json:
        own.append("--message-format=json-render-diagnostics")  # This says which source each test program has.
    if run.is_thorough and "--no-fail-fast" not in own:
        own.append("--no-fail-fast")
    os.environ["CARGO_TERM_QUIET"] = "false"

    cargo = _Cargo(run, printer, own, passed_on)
    code = cargo.test([])
    if run.is_thorough and cargo.uncompiled and not any(re.fullmatch(_CHOOSES_TARGETS, word) for word in own):
        # Cargo runs nothing if one target does not compile.
        for choice in cargo.other_targets():
            cargo.test(choice)
    run.end()
    return code


def _subcommand(words: list[str]) -> str:
    for previous, word in zip(["", *words], words, strict=False):
        if not word.startswith(("-", "+")) and previous not in _GLOBAL_WITH_VALUE:
            return word
    return ""


class _Cargo:
    """The user's `cargo test`, which can be run for all its targets or for some."""

    def __init__(self, run: Run, printer: _Printer, own: list[str], passed_on: list[str]) -> None:
        self._run = run
        self._printer = printer
        self._own, self._passed_on = own, passed_on
        self._roots: dict[str, Path] = {}
        """The first source file of each test program by its file name, and of each library by its name."""
        self._packages: list[dict[str, Any]] | None = None
        self.uncompiled: set[tuple[str, str]] = set()
        """The kind and the name of each target that did not compile."""

    def test(self, choice: list[str]) -> int:
        reader = libtest.Reader()
        said_by_compiler: list[str] = []

        def hear(_: int, line: str) -> None:
            plain = re.sub(r"\x1b(\[[\d;]*m|\(B|\]8;.*?\x1b\\)", "", line).rstrip("\r\n")
            if plain.startswith('{"reason":') and not reader.blocks:
                self._note_artifact(plain)
            elif not reader.blocks and plain.startswith("error"):
                said_by_compiler.append(plain)
            reader.feed(plain)
            self._printer.show(line, plain)

        code = relay.follow(["cargo", *self._own, *choice, *self._passed_on], hear, merged=True)
        for line in said_by_compiler:
            if found := _UNCOMPILED.match(line):
                self.uncompiled.add((found[2], found[3]))
                self._run.unloaded(self._path_of(found[1], found[2], found[3]), "\n".join(said_by_compiler))
        self._record(reader.blocks)
        for block in reader.cut_short():
            self._run.stopped(f"the tests of {self._root_of(block) or block.program} exited early")
        return code

    def other_targets(self) -> list[list[str]]:
        """The flags that choose each target that may still compile."""
        targets = [target for package in self._metadata() for target in package["targets"]]
        names = sorted({target["name"] for target in targets if target["kind"] == ["test"] and target["test"]})
        tests = [["--test", name] for name in names if ("test", name) not in self.uncompiled]
        has_programs = any(target["kind"] == ["bin"] for target in targets)
        return [["--lib"], *([["--bins"]] if has_programs else []), *tests, ["--doc"]]

    def _note_artifact(self, line: str) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            return
        if message["reason"] == "compiler-artifact":
            target = message["target"]
            if message["executable"]:
                self._roots[os.path.basename(message["executable"])] = Path(target["src_path"])
            if target["doctest"]:
                self._roots[target["name"].replace("-", "_")] = Path(target["src_path"])

    def _root_of(self, block: libtest.Block) -> Path | None:
        return self._roots.get(block.program.replace("-", "_") if block.is_doc else os.path.basename(block.program))

    def _record(self, blocks: list[libtest.Block]) -> None:
        doctests: list[tuple[str, str, int, str]] = []
        for block in blocks:
            root = self._root_of(block)
            for test, outcome in block.outcomes.items():
                if doctest := re.fullmatch(r"(.+?) - (.*?) ?\(line (\d+)\)", test):
                    folders = root.parents if root else [Path.cwd()]
                    file = next(
                        (each / doctest[1] for each in folders if os.path.exists(each / doctest[1])), doctest[1]
                    )
                    doctests.append((os.path.normpath(file), doctest[2], int(doctest[3]), outcome))
                elif root:
                    self._run.test(f"{root}::{test}", *rust_sources.locate(root, test), outcome)
                else:
                    crate = os.path.basename(block.program).rpartition("-")[0]
                    self._run.test(f"{crate}::{test}", "", test.rpartition("::")[2], outcome)
        # A line number changes with any edit above it, so the examples of one item are numbered instead.
        counts: Counter[str] = Counter()
        for file, item, _, outcome in sorted(doctests):
            title = f"{file}::{item or 'crate'}"
            counts[title] += 1
            self._run.test(f"{title} (doctest {counts[title]})", file, item.rpartition("::")[2], outcome)

    def _path_of(self, name: str, kind: str | None, target: str | None) -> str:
        """The file of an integration test or an example that did not compile, or else its package's folder."""
        for package in self._metadata():
            if package["name"] == name:
                files = [
                    each["src_path"] for each in package["targets"] if [*each["kind"], each["name"]] == [kind, target]
                ]
                return files[0] if files and kind != "bin" else os.path.dirname(package["manifest_path"])
        return ""

    def _metadata(self) -> list[dict[str, Any]]:
        if self._packages is None:
            given = re.search(r"\0--manifest-path[=\0]([^\0]+)", "\0".join(self._own))
            manifest = ["--manifest-path", given[1]] if given else []
            text = relay.output_of(["cargo", "metadata", "--no-deps", "--offline", "--format-version=1", *manifest])
            self._packages = json.loads(text)["packages"] if text.startswith("{") else []
        return self._packages or []


class _Printer:
    """Prints each line of the merged output where Cargo would have, and with `-q` as briefly."""

    def __init__(self, is_quiet: bool, wants_json: bool) -> None:
        self._is_quiet = is_quiet
        self._wants_json = wants_json
        self._is_testing = False
        self._has_marks = False

    def show(self, line: str, plain: str) -> None:
        if plain.startswith('{"reason":') and not self._is_testing:
            if self._wants_json:
                relay.show(relay.STDOUT, line)
        elif libtest.HEADING.match(plain) or (not self._is_testing and _PROGRESS.match(plain)):
            self._is_testing |= libtest.HEADING.match(plain) is not None
            if not self._is_quiet:
                relay.show(relay.STDERR, line)
        elif not self._is_testing or re.match(r"error: ((doc)?test failed|\d+ targets? failed)", plain):
            relay.show(relay.STDERR, line)
        elif self._is_quiet:
            self._show_briefly(line, plain)
        else:
            relay.show(relay.STDOUT, line)

    def _show_briefly(self, line: str, plain: str) -> None:
        result = libtest.RESULT.match(plain)
        mark = _MARKS.get(result[2].partition(",")[0]) if result else None
        if result and result[2] == "FAILED":
            line = f"{result[1]} --- FAILED\n"
        if mark:
            relay.show(relay.STDOUT, mark)
        elif self._has_marks and plain:
            relay.show(relay.STDOUT, "\n" + line)  # End the row of marks first.
        else:
            relay.show(relay.STDOUT, line)
        self._has_marks = mark is not None
