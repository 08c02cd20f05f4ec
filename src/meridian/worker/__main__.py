"""The worker's process: one turn for each message on stdin, until stdin ends."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from meridian.config import settings
from meridian.config.sections.worker import Settings
from meridian.errors import MeridianError, explained
from meridian.llm.connect import connect
from meridian.llm.types import ModelError
from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import find_project
from meridian.worker import options as command_line
from meridian.worker.caller import Caller
from meridian.worker.channel import Channel
from meridian.worker.context.window import Window
from meridian.worker.loop import Agent
from meridian.worker.stop import Stop
from meridian.worker.tools.base import Bench
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import open_session


def main() -> int:
    channel = _open_channel()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with ExitStack() as cleanup:
        try:
            agent = _start(command_line.parse(sys.argv[1:]), channel, cleanup)
        except (MeridianError, OSError) as error:
            _report(channel, error)
            return 1
        succeeded = True
        while message := channel.next():
            succeeded = _handle(agent, channel, message)
        return 0 if succeeded else 1


def _open_channel() -> Channel:
    """Model runtimes print to stdout, so that is pointed at stderr, and events keep a descriptor of their own."""
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return Channel(os.fdopen(os.dup(0), "rb"), events)


def _start(options: command_line.Options, channel: Channel, cleanup: ExitStack) -> Agent:
    channel.attended = options.attended
    project = find_project()
    overrides = {name: value for name in ("max_steps", "tier", "planner") if (value := getattr(options, name))}
    config = settings.read(project, Settings)._replace(**overrides)
    model = connect(project, options.model, notify=channel.notice, budget=options.budget, vram=options.vram)
    cleanup.callback(model.unload)
    bench = Bench(project, Path.cwd().resolve(), options, config, channel, model.unload, cleanup)
    registry = Registry(bench)
    transcript = open_session(project, options.session, fork=options.fork)
    channel.send("session", id=transcript.folder.name)
    caller = Caller(model, options, config.tier, channel)
    instructions = files.read_text(Path(options.system_file)) or ""
    folder = bench.name_of(transcript.folder)
    return Agent(
        caller, registry, transcript, Window(transcript, caller, channel, folder, instructions, options.autocompact)
    )


def _handle(agent: Agent, channel: Channel, message: Json) -> bool:
    try:
        if message["type"] == "compact":
            agent.hear(message)
        else:
            channel.send("result", text=agent.turn(message))
    except (MeridianError, OSError) as error:
        _report(channel, error)
        return False
    return True


def _report(channel: Channel, error: MeridianError | OSError) -> None:
    is_known = isinstance(error, Stop) or (isinstance(error, ModelError) and error.reason in ("auth", "quota"))
    reason = getattr(error, "reason", None) if is_known else "harness_error"
    failure = explained(error)
    # Lists show a failure on one line, where only the full stop parts the cause from the next step.
    channel.send("error", reason=reason, text=f"{failure.cause.rstrip('. ')}.\n{failure.next_step}")


if __name__ == "__main__":
    sys.exit(main())
