"""Read the results from what `cargo test` prints. Rust's test harness, libtest, has no stable format for programs."""

from __future__ import annotations

import re

HEADING = re.compile(r" {3,}(?:Running (?:unittests )?\S.* \((.+)\)|Running `(?:.*?=\S* )*(\S+).*`|Doc-tests (\S+))$")
"""The line with which Cargo announces a test program, or the doctests of a crate."""
RESULT = re.compile(r"test (\S+|.+? - .*?\(line \d+\))(?: - (?:should panic|compile fail|compile))? \.\.\. (.*)")
_START = re.compile(r"running (\d+) tests?$")
_COUNT = re.compile(r"(\d+) (?:passed|failed|ignored|measured)")


class Block:
    """The output of one test program, from "running 3 tests" to "test result: ..."."""

    def __init__(self, program: str, is_doc: bool, count: int) -> None:
        self.program = program
        """The path of the executable, or for doctests the name of the crate."""
        self.is_doc = is_doc
        self.count = count
        self.outcomes: dict[str, str] = {}
        self.is_finished = False
        self.unclear: list[str] = []
        """Tests whose own output came between their name and their outcome."""
        self.failures: set[str] = set()

    def finish(self) -> None:
        self.is_finished = True
        for name in self.unclear:
            self.outcomes[name] = "failed" if name in self.failures else "passed"


class Reader:
    """Sorts lines into blocks. A block that begins and ends inside another was printed by a test, and is dropped."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._program, self._is_doc = "", False

    def feed(self, line: str) -> None:
        """Take one line, without colours and without its line end."""
        unfinished = [block for block in self.blocks if not block.is_finished]
        if heading := HEADING.search(line):
            # With --verbose, the command line of rustdoc follows the heading of the doctests.
            if not (heading[2] or "").endswith("rustdoc"):
                self._program, self._is_doc = heading[1] or heading[2] or heading[3], bool(heading[3])
        elif start := _START.match(line):
            self.blocks.append(Block(self._program, self._is_doc, int(start[1])))
        elif not unfinished:
            return
        elif line.startswith("test result:"):
            count = sum(map(int, _COUNT.findall(line)))
            self._finish(next((block for block in reversed(unfinished) if block.count == count), unfinished[-1]))
        elif result := RESULT.search(line):
            self._note(unfinished[-1], result[1], result[2])
        elif line.startswith("    "):  # The list of failures.
            unfinished[-1].failures.add(line.strip())

    def cut_short(self) -> list[Block]:
        """The blocks that never ended.

        A test may start its own program again and let that copy exit early. If both blocks have the same count, the
        one summary could be either's, so that is no evidence.
        """
        ended = {(block.program, block.count) for block in self.blocks if block.is_finished}
        return [block for block in self.blocks if not block.is_finished and (block.program, block.count) not in ended]

    def _note(self, block: Block, name: str, said: str) -> None:
        if said == "ok":
            block.outcomes.setdefault(name, "passed")
        elif said == "FAILED":
            block.outcomes.setdefault(name, "failed")
        elif said == "ignored" or said.startswith("ignored, "):
            block.outcomes.setdefault(name, "skipped")
        else:
            block.unclear.append(name)

    def _finish(self, block: Block) -> None:
        position = self.blocks.index(block)
        inner = self.blocks[position + 1 :]
        del self.blocks[position + 1 :]
        for each in inner:
            if not each.is_finished:  # What followed its start was the outer block's.
                block.outcomes = each.outcomes | block.outcomes
                block.unclear += each.unclear
                block.failures |= each.failures
        block.finish()
