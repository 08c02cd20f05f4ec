"""The plan that `mission run` or `mission edit` is given: a file, an object, or from a sandbox both."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError, UsageError
from meridian.mission import plan as plans
from meridian.mission.plan import Where
from meridian.shapes import Json
from meridian.spawn import prompt
from meridian.spawn.running import relay
from meridian.store.project import Project


class GivenPlan(NamedTuple):
    document: Json
    where: Where = plans.nowhere
    path: Path | None = None

    def for_relay(self) -> Json:
        """The arguments for a supervisor. The plan goes as a value, since its file may exist only in the sandbox."""
        return {"plan": self.document, "plan_file": str(self.path) if self.path else None}


def read(project: Project, plan_file: str | None, plan: Json | None) -> GivenPlan | None:
    """The plan in an operation's arguments, checked. None if they have none."""
    if plan is None and plan_file is not None:
        return from_file(prompt.existing(project, plan_file))
    if plan is None:
        return None
    if plan_file is not None and not relay.is_relayed():
        raise UsageError("give the plan once", "Leave out either plan_file or plan.")
    plans.parse(plan)
    # An agent's path counts as the plan's file only if it holds the same plan outside the sandbox too.
    if plan_file and os.path.isfile(plan_file):
        with suppress(MeridianError, OSError):
            if (found := _load(Path(os.path.abspath(plan_file)))).document == plan:
                return found
    return GivenPlan(plan)


def from_file(path: Path) -> GivenPlan:
    if relay.is_relayed():  # An error would quote a file that the sandbox may hide.
        raise MeridianError("a plan from a sandbox must come as a value", "Run the `meridian` command to send one.")
    return _load(path)


def _load(path: Path) -> GivenPlan:
    document, where = plans.load(path)
    plans.parse(document, where)
    return GivenPlan(document, where, path)
