"""Our own worker, which speaks the native event stream."""

from meridian import secrets
from meridian.harness import native
from meridian.harness.base import Command, Launch, Quirks, options
from meridian.process import entry_points

QUIRKS = Quirks(steerable=True, os_sandbox=True, ask_tool=True)
parse = native.parse
message = native.message


def command(launch: Launch) -> Command:
    """The command that runs the worker. It reads the prompt from stdin, and the supervisor enforces `max_cost`."""
    values = {
        "model": launch.model,
        "sandbox": launch.sandbox,
        "approval": launch.approval,
        "effort": launch.effort,
        "session": launch.session,
        "system-file": launch.system_file,
        "own-words-file": launch.own_words_file,
        "autocompact": launch.autocompact,
        "max-tokens": launch.max_tokens,
        "budget": launch.context_budget,
        "vram": launch.vram,
        "max-steps": launch.max_steps,
    }
    lists = {
        "writable": launch.writable,
        "tool": launch.tools,
        "disallowed-tool": launch.disallowed_tools,
        "mcp-tool": launch.mcp_tools,
        "check": [each for each in launch.checks if secrets.mask(each) == each],
        "limited-tool": launch.limited_tools,
    }
    flags = [f"--{name}={value}" for name, value in values.items() if value not in (None, "")]
    flags += (f"--{name}={item}" for name, items in lists.items() for item in items)
    flags += options({"--fork": launch.fork, "--attended": launch.attended, "--may-ask": launch.may_ask})
    # Our flags come after the user's, and so win.
    program = launch.command or entry_points.command("worker")
    return Command([*program, *launch.extra_args, *flags])
