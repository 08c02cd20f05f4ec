"""The worker's command line, which `harness/worker.py` writes. A user adds to it after `--`."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple, NoReturn, get_args

from meridian.config.choices import LEVELS, Effort, Level
from meridian.config.sections.worker import PlannerName, TierName
from meridian.errors import UsageError
from meridian.llm.types import ToolProtocol


class Options(NamedTuple):
    """The parsed flags. A field that holds a list is a flag that may be repeated."""

    model: str
    sandbox: Level = "workspace-write"
    approval: str = "default"
    effort: Effort | None = None
    session: str | None = None
    fork: bool = False
    attended: bool = False
    """Whether a person is there to watch and to give approvals."""
    may_ask: bool = False
    system_file: str = ""
    own_words_file: str = ""
    """A file with the part of the prompt that the user wrote, without what Meridian added."""
    autocompact: int = 100
    max_tokens: int | None = None
    budget: int | None = None
    vram: float | None = None
    writable: Sequence[str] = ()
    tool: Sequence[str] = ()
    disallowed_tool: Sequence[str] = ()
    mcp_tool: Sequence[str] = ()
    check: Sequence[str] = ()
    limited_tool: Sequence[str] = ()
    max_steps: int | None = None
    tier: TierName | None = None
    planner: PlannerName | None = None
    protocol: ToolProtocol | None = None
    errand: str | None = None
    """`compact` or `summary`: what a chat wants done with the session, in place of its first message."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, "After `--`, the worker takes --max-steps, --tier, --planner and --protocol.")


def parse(arguments: Sequence[str]) -> Options:
    parser = _Parser(argument_default=argparse.SUPPRESS, allow_abbrev=False, add_help=False)
    parser.add_argument("--model", required=True)
    parser.add_argument("--sandbox", choices=LEVELS)
    parser.add_argument("--vram", type=float)
    parser.add_argument("--errand", choices=("compact", "summary"))
    for flag in ("--approval", "--session", "--system-file", "--own-words-file"):
        parser.add_argument(flag)
    for flag in ("--fork", "--attended", "--may-ask"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--autocompact", "--max-tokens", "--budget", "--max-steps"):
        parser.add_argument(flag, type=int)
    for flag in ("--writable", "--tool", "--disallowed-tool", "--mcp-tool", "--check", "--limited-tool"):
        parser.add_argument(flag, action="append")
    named = {"--effort": Effort, "--tier": TierName, "--planner": PlannerName, "--protocol": ToolProtocol}
    for flag, names in named.items():
        parser.add_argument(flag, choices=get_args(names))
    options = Options(**vars(parser.parse_args(arguments)))
    if options.max_steps is not None and options.max_steps < 1:
        parser.error("--max-steps must be at least 1")
    return options
