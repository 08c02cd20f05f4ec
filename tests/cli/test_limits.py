"""Each of these rows of docs/reference/limits.md is what the product says when it refuses."""

import re

import pytest

from support import REPOSITORY

ROWS = dict(re.findall(r"(?m)^\| (.+?) \| (.+?) \|", (REPOSITORY / "docs/reference/limits.md").read_text()))
SPAWN = ("spawn", "-m", "echo:m")


@pytest.mark.parametrize(
    ("row", "limit", "arguments", "size"),
    [
        ("A prompt", "16,000,000", (*SPAWN, "-p", "-"), 16_000_001),
        ("Standard input, or `--prompt-file`", "64 MiB", (*SPAWN, "--prompt-file", "/dev/zero"), 0),
        ("A check, or a raw argument for a harness", "100,000", (*SPAWN, "-p", "Go", "--check", "x" * 100_001), 0),
        ("`--key`", "200", (*SPAWN, "-p", "Go", "--key", "x" * 201), 0),
        ("Entrants in a race", "16", (*SPAWN, "-p", "Go", *("--race", "echo:m") * 16), 0),
        ("Further tries after a failed check", "100", (*SPAWN, "-p", "Go", "--retries", "101"), 0),
        ("Depth", "16", ("config", "set", "max_depth", "17"), 0),
        ("A message (`spawn send`)", "4,000,000", ("spawn", "send", "p1", "-"), 4_000_001),
        ("A config file", "16 MiB", ("--config", "input", "config", "show"), (16 << 20) + 1),
        ("A note in memory; for a mission", "8,000", ("memory", "add", "-"), 8001),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_documented_limit(meridian, row, limit, arguments, size):
    meridian.harness("echo", "cat")
    meridian.write("input", "x" * size)
    result = meridian(*arguments, stdin="x" * size)
    assert result.exit_code in (1, 2)
    assert limit in ROWS[row]
    assert limit in result.stderr
    assert result.stderr.startswith("error: ")
    assert len(result.stderr.splitlines()) == 2
    assert len(result.stderr) < 300
    assert not (meridian.state / "spawns.jsonl").exists()
