"""Tasks from git history: a commit's message, its parent's tree, and the source files that it changed."""

import re
from typing import NamedTuple


class Source(NamedTuple):
    """A repository on GitHub, and the newest commit that is used."""

    name: str
    commit: str


TUNING = (
    Source("scrapy/scrapy", "11079cb1c85b9e75a39a7269943c69d1a975d485"),
    Source("caddyserver/caddy", "0cf03d32f7d99cf160d5375e8a40fbe3d910d515"),
    Source("vuejs/core", "e2bede96134f757aad5c5b33ac9be055022dbfc8"),
    Source("tokio-rs/tokio", "ea91b33ca57ff0581b38e735cc108f831bccbdaa"),
)
HELD_OUT = (
    Source("pytest-dev/pytest", "df87db7b0462fb764ef73fa00561adf8ad047572"),
    Source("restic/restic", "a80be1478a4c537f8396e0db2b05120aa78f11e0"),
    Source("honojs/hono", "28a9c128912de19f3fb28b00ae289c9b93f6f392"),
    Source("helix-editor/helix", "079a789e8cb08ead67f19e1971a1b7438b37354b"),
)
TASKS_EACH = 60
MOST_FILES = 5
FEWEST_WORDS = 3
# These are not the product's own rules, so that a change to those cannot change the tasks.
_SOURCE = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?)$")
_TEST = re.compile(r"(^|/)(tests?|testing|testdata|__tests__|[\w-]+-tests?)/|(^|/)test_[^/]*$|[._-](test|spec)\.\w+$")


class Task(NamedTuple):
    parent: str
    message: str
    files: list
    """The source files of the parent that the commit changed or deleted, without tests."""
    tests: list


def is_source(path):
    return bool(_SOURCE.search(path))


def is_test(path):
    return bool(_TEST.search(path))


def choose(user, commit):
    """Every second eligible commit before `commit`, up to TASKS_EACH of the newest; the oldest comes first."""
    log = user.git(
        *("log", "-3000", "--date-order", "--no-merges", "--min-parents=1", "--no-renames", "--diff-filter=MD"),
        *("--name-only", "-z", "--format=%x01%P%x00%an%x00%B", commit),
    )
    eligible = []
    for entry in log.split("\x01")[1:]:
        parent, author, message, *names = entry.split("\0")
        changed = [name.strip() for name in names if is_source(name)]
        files = [path for path in changed if not is_test(path)]
        if 1 <= len(files) <= MOST_FILES and len(message.split()) >= FEWEST_WORDS and "[bot]" not in author:
            eligible.append(Task(parent, message.strip(), files, [path for path in changed if is_test(path)]))
    return eligible[: 2 * TASKS_EACH : 2][::-1]
