"""Carry out one request from an agent in a sandbox. Its supervisor runs this, outside the sandbox."""

import os
import sys
from pathlib import Path

from meridian.cli import relay_limits
from meridian.errors import MeridianError, explained
from meridian.ops import _operation
from meridian.spawn.running import relay
from meridian.spawn.starting.environment import RELAYED
from meridian.store.project import find_project


def carry_out(request: Path) -> object:
    name, arguments = relay.read(request)
    operation = _operation.find(name)
    if not operation or not operation.relayed:
        raise MeridianError(f"`{name}` cannot be run for an agent in a sandbox", "Ask the user to run it.")
    # Leave out the arguments that need a command line, as for reading stdin or waiting. The agent's side did those.
    local = {field.name for field in operation.fields if field.arg.local}
    os.chdir(os.environ[RELAYED])
    project = find_project()
    with relay_limits.applied(project, name, arguments):
        return operation.call(project, {key: value for key, value in arguments.items() if key not in local})


def main(request: Path) -> None:
    result: object = MeridianError("the supervisor could not carry out the request", "See its supervisor.log.")
    try:
        result = carry_out(request)
    except (MeridianError, OSError) as error:
        result = explained(error)
    finally:
        relay.answer(request, result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
