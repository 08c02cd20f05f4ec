"""Observe `go test` by adding `-json`, and print what it would have printed without."""

from __future__ import annotations

import glob
import json
import os
import re
from typing import Any, Literal

from . import relay
from .events import Run

_NOT_A_TEST_RUN = r"--?(test\.)?(c|n|h|help|list|bench|fuzz|json=false)(=.*)?"
_TAKES_A_VALUE = r"--?(run|skip|count|timeout|tags|p|parallel|cpu|shuffle|mod|vet|cover(mode|pkg)|\w+(profile|flags))"
_Style = Literal["json", "verbose", "packages", "folder"]
"""How `go test` was asked to print. Given no package, it tests the current folder and shows what the tests print."""
_MOST_RESTARTS = 5
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def main(arguments: list[str]) -> int:
    """`arguments` are those that `go` was given."""
    flags = arguments[: arguments.index("-args")] if "-args" in arguments else arguments
    head = _head(flags)
    if not head or any(re.fullmatch(_NOT_A_TEST_RUN, word) for word in flags) or not (run := Run.begin("go test")):
        return relay.unobserved(["go", *arguments])
    rest = arguments[len(head) :]
    if run.is_thorough:
        rest = ["-failfast=false", *(word for word in rest if not re.fullmatch(r"--?(test\.)?failfast(=.*)?", word))]
    style = _style(flags[len(head) :])
    listener = _Listener(run, _Folders(head, rest), style)
    code = relay.follow(["go", *head, "-json", *rest], listener.hear)
    if listener.finish() and style in ("packages", "verbose"):
        relay.show(relay.STDOUT, "FAIL\n")
    if run.is_thorough and not any(re.match(r"--?(test\.)?skip\b", word) for word in rest):
        # A panic ends its package's run. The tests that it kept from running get another.
        for _ in range(_MOST_RESTARTS):
            if not listener.has_crashed:
                break
            listener.has_crashed = False
            skip = f"-skip=^({'|'.join(sorted(listener.functions))})$"
            relay.follow(["go", *head, "-json", skip, *rest], listener.hear)
    run.end()
    return code


def _head(words: list[str]) -> list[str]:
    """The arguments before which no flag may be added: `test` and `-C FOLDER`. Empty for another subcommand."""
    head = re.match(r"(-C[=\0][^\0]*\0)?test\0(-C[=\0][^\0]*\0)?", "\0".join(words) + "\0")
    return head[0].split("\0")[:-1] if head else []


def _style(words: list[str]) -> _Style:
    flags = [*words, *os.environ.get("GOFLAGS", "").split()]
    if any(re.fullmatch(r"--?json(=true)?", flag) for flag in flags):
        return "json"
    if any(re.fullmatch(r"--?(test\.)?v(=true)?", flag) for flag in flags):
        return "verbose"
    for previous, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and not re.fullmatch(_TAKES_A_VALUE, previous):
            return "packages"
    return "folder"


class _Folders:
    """Finds the folder of a package from its import path."""

    def __init__(self, head: list[str], rest: list[str]) -> None:
        moved = [word for word in head if word != "test"]
        listing = relay.output_of(["go", *moved, "list", "-m", "-f", "{{.Path}} {{.Dir}}"])
        self._modules = {path: folder for path, _, folder in (line.partition(" ") for line in listing.splitlines())}
        start = os.path.abspath(moved[-1].removeprefix("-C=") if moved else ".")
        files = [os.path.join(start, word) for word in rest if word.endswith(".go")]
        self._modules["command-line-arguments"] = os.path.dirname(files[0]) if files else start

    def of(self, package: str) -> str:
        modules = [module for module in self._modules if f"{package}/".startswith(f"{module}/")]
        longest = max(modules, key=len, default="")
        return self._modules[longest] + package[len(longest) :] if longest else ""


class _Package:
    """What has been heard of one package's tests."""

    def __init__(self, folder: str) -> None:
        self.files: dict[str, str] = {}
        """The file of each function."""
        self.is_silenced = False
        """Whether `TestMain` may have redirected all that the tests print, their results too."""
        for file in sorted(glob.glob(os.path.join(glob.escape(folder), "*_test.go"))) if folder else ():
            if os.path.isfile(file):
                with open(file, encoding="utf-8", errors="replace") as source:
                    text = source.read()
                self.files |= dict.fromkeys(re.findall(r"(?m)^func\s+(\w+)\s*\(", text), file)
                self.is_silenced |= re.search(r"(?s)func TestMain\(.*\bos\.Stdout(, [\w.]+)? = ", text) is not None
        self.running: set[str] = set()
        self.failed: set[str] = set()
        self.lines: list[tuple[str, str]] = []
        """Each piece of output, after the test that printed it, if one did."""


class _Listener:
    def __init__(self, run: Run, folders: _Folders, style: _Style) -> None:
        self._run = run
        self._folders = folders
        self._style = style
        self._packages: dict[str, _Package] = {}
        self._unbuilt: set[str] = set()
        self._build_errors: dict[str, str] = {}
        """What the compiler said, by package."""
        self._building = ""
        self._has_failed = False
        self.has_crashed = False
        self.functions: set[str] = set()
        """The test functions that have a result."""
        self._blamed: dict[str, str] = {}
        """For a package that was not built, the package that did not compile."""

    def hear(self, stream: int, line: str) -> None:
        event = _event(line) if stream == relay.STDOUT else {}
        if self._style == "json" or not event:
            relay.show(stream, line)
        action, name, text = event.get("Action"), event.get("Package", ""), event.get("Output", "")
        if action == "build-output" and self._style != "json":
            relay.show(relay.STDERR, text)
        # Before Go 1.24, a failed build is told in plain lines.
        if action == "build-output" or stream == relay.STDERR:
            self._note_build_output(text or line)
        if unbuilt := re.match(r"FAIL\s(\S+) \[(build|setup) failed\]", text or line):
            self._unbuilt.add(unbuilt[1])
        if "FailedBuild" in event:
            self._blamed[name] = event["FailedBuild"].split()[0]
        if name:
            if name not in self._packages:
                self._packages[name] = _Package(self._folders.of(name))
            self._hear_package(name, event)

    def finish(self) -> bool:
        """Record what is known only at the end. True if a package failed."""
        for name in sorted(self._unbuilt):
            errors = self._build_errors.get(self._blamed.get(name, name).removesuffix("_test"), "")
            self._run.unloaded(self._folders.of(name), errors)
        for package in self._packages.values():  # `go` itself was ended.
            self._show(package, "fail")
        return self._has_failed

    def _note_build_output(self, text: str) -> None:
        if heading := re.match(r"# (\S+)", text):
            self._building = heading[1].removesuffix("_test")
        self._build_errors[self._building] = self._build_errors.get(self._building, "")[-4000:] + text

    def _hear_package(self, name: str, event: dict[str, Any]) -> None:
        package, action, test = self._packages[name], event["Action"], event.get("Test", "")
        if action == "output":
            package.lines.append((test, event["Output"]))
        elif action == "run":
            package.running.add(test)
        elif action in _OUTCOMES and test:
            self._record(name, test, _OUTCOMES[action])
        elif action in _OUTCOMES:
            self._end_package(name, action)

    def _record(self, name: str, test: str, outcome: str) -> None:
        package, function = self._packages[name], test.partition("/")[0]
        package.running.discard(test)
        self.functions.add(function)
        if test not in package.failed:  # With -count, a test runs several times.
            self._run.test(f"{name}::{test}", package.files.get(function, ""), function, outcome)
        if outcome == "failed":
            package.failed.add(test)

    def _end_package(self, name: str, action: str) -> None:
        package = self._packages[name]
        texts = [text for _, text in package.lines]
        has_tests = any(test for test, _ in package.lines)
        ran_nothing = any(text.startswith("ok  \t") for text in texts) and not (has_tests or package.is_silenced)
        has_ended = any(text.endswith("PASS\n") for text in texts)
        if action == "pass" and not has_ended and (package.running or ran_nothing):
            self._run.stopped(f"the tests of {name} exited early")
        elif action == "fail":
            self._has_failed = True
            if any("unexpected call to os.Exit(0)" in text for text in texts):
                self._run.stopped(f"a test of {name} called os.Exit(0)")
            self.has_crashed |= has_tests and "FAIL\n" not in texts
            if not package.failed:  # No test is blamed, so one of these exited or ran into the time limit.
                for test in sorted(package.running):
                    self._record(name, test, "failed")
            if not package.failed and not has_tests:
                self._unbuilt.add(name)  # It failed before its first test, as by a panic in `init`.
        self._show(package, action)
        del self._packages[name]

    def _show(self, package: _Package, action: str) -> None:
        if self._style == "json":
            return
        if self._style == "verbose":
            texts = [text for _, text in package.lines]
        elif action == "fail":
            texts = _failures(package)
        elif self._style == "folder":
            texts = [text for test, text in package.lines if not (test and text.startswith(("=== ", "--- ", "    ")))]
        else:
            texts = [text for _, text in package.lines[-1:]]
        relay.show(relay.STDOUT, "".join(texts))


def _failures(package: _Package) -> list[str]:
    """The output of a failed package as it is without -v: under each failed test's heading, what that test logged."""
    blocks: dict[str, list[str]] = {}
    previous = ""
    for number, (test, text) in enumerate(package.lines):
        if test and test not in package.failed:
            continue
        key = test or f"line {number}"
        block = blocks.setdefault(key, [])
        indent = "    " * sum(test.startswith(f"{other}/") for other in package.failed) if "/" in test else ""
        if test and text.lstrip().startswith("--- FAIL"):
            block.insert(0, indent + text.lstrip())
        elif not re.match(r"=== (RUN|PAUSE|CONT|NAME) ", text):
            is_continued = bool(previous) and not previous.endswith("\n")  # A long line comes in pieces.
            block.append(text if is_continued else indent + text)
        previous = text
    return [text for block in blocks.values() for text in block]


def _event(line: str) -> dict[str, Any]:
    try:
        return json.loads(line) if re.match(r'\{"(Time|Action|ImportPath)"', line) else {}
    except ValueError:
        return {}
