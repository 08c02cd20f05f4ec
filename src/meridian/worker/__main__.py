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
from meridian.store import files
from meridian.store.project import find_project
from meridian.worker import options as command_line
from meridian.worker import project_guides
from meridian.worker.channel import Channel
from meridian.worker.context.window import ContextWindow
from meridian.worker.loop import Agent
from meridian.worker.messages import Compact, ErrorEvent, Prompt
from meridian.worker.model_client import ModelClient
from meridian.worker.stop import Stop
from meridian.worker.tools.base import ToolContext
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import open_session


def main() -> int:
    """Run turns until stdin ends, and return the exit code: 0 if the last turn succeeded."""
    channel = _open_channel()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with ExitStack() as cleanup:
        try:
            agent = _start(command_line.parse(sys.argv[1:]), channel, cleanup)
        except (MeridianError, OSError) as error:
            _send_error(channel, error)
            return 1
        succeeded = True
        while message := channel.next():
            succeeded = _handle(agent, channel, message)
        return 0 if succeeded else 1


def _open_channel() -> Channel:
    """Open the channel on copies of stdin and stdout.

    Model runtimes print to stdout, so stdout itself is pointed at stderr, where it cannot corrupt the events.
    """
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return Channel(os.fdopen(os.dup(0), "rb"), events)


def _start(options: command_line.Options, channel: Channel, cleanup: ExitStack) -> Agent:
    """Connect to the model, open the session and assemble the agent."""
    channel.attended = options.attended
    project = find_project()
    config = settings.read(project, Settings)
    config = config._replace(
        max_steps=options.max_steps or config.max_steps,
        tier=options.tier or config.tier,
        planner=options.planner or config.planner,
    )
    model = connect(
        project,
        options.model,
        notify=channel.notice,
        budget=options.budget,
        vram=options.vram,
        on_throttled=lambda seconds: channel.send({"type": "pause", "seconds": seconds}),
    )
    cleanup.callback(model.unload)
    context = ToolContext(project, Path.cwd().resolve(), options, config, channel, model.unload, cleanup)
    registry = Registry(context)
    transcript = open_session(project, options.session, fork=options.fork)
    channel.send({"type": "session", "id": transcript.folder.name})
    client = ModelClient(model, options, config.tier, channel)
    instructions = files.read_text(Path(options.system_file)) or ""
    folder = context.name_of(transcript.folder)
    guides = project_guides.find(context)
    window = ContextWindow(transcript, client, channel, folder, instructions, options.autocompact, guides)
    own_words = files.read_text(Path(options.own_words_file)) or ""
    return Agent(client, registry, transcript, window, own_words)


def _handle(agent: Agent, channel: Channel, message: Prompt | Compact) -> bool:
    """Act on one incoming message. False if that ended in an error."""
    try:
        if isinstance(message, Compact):
            agent.receive(message)
        else:
            channel.send({"type": "result", "text": agent.turn(message)})
    except (MeridianError, OSError) as error:
        _send_error(channel, error)
        return False
    return True


def _send_error(channel: Channel, error: MeridianError | OSError) -> None:
    reason = "harness_error"
    if isinstance(error, Stop) or (isinstance(error, ModelError) and error.reason in ("auth", "quota")):
        reason = error.reason
    failure = explained(error)
    # Lists show a failure on one line, where only the full stop separates the cause from the next step.
    event: ErrorEvent = {
        "type": "error",
        "reason": reason,
        "text": f"{failure.cause.rstrip('. ')}.\n{failure.next_step}",
    }
    if isinstance(error, ModelError) and error.resets_at:
        event["resets_at"] = error.resets_at
    channel.send(event)


if __name__ == "__main__":
    sys.exit(main())
