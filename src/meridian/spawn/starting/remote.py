"""A spawn that runs on another machine. Here it has a worktree and a record like any other, which a program of
`meridian.cluster` keeps in step with the run on the node.
"""

import json
import subprocess
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from meridian import schema
from meridian.catalog import models
from meridian.config import settings
from meridian.config.sections import cluster, defaults
from meridian.errors import MeridianError, missing_extra
from meridian.process import entry_points
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_text, parse_object
from meridian.spawn.output.turns import Tail
from meridian.spawn.plan import Private, SpawnPlan, Target
from meridian.spawn.running import messages, waiting
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line

UNKNOWN = "remote"
"""Stands in the record for the harness and the model, until a node has said which they are."""
_RECEIPT_PATIENCE = 15.0


class Placement(NamedTuple):
    """Where the spawn goes, and the parts of its plan that only the node may act on."""

    label: str
    cluster: Mapping[str, Any]
    model: str | None
    harness: str | None
    fallback: Sequence[str]
    has_profile: bool
    setup: Sequence[str]
    timeout: float | None


def configured(project: Project, purpose: str, server: str | None = None) -> cluster.Settings:
    if not find_spec("temporalio"):
        raise missing_extra("cluster", purpose)
    found = settings.read(project, cluster.Settings, without=["server"] if server else [])
    if not (server or found.server):
        raise MeridianError(
            f"{purpose} needs a Temporal server, and none is configured",
            "Run `meridian config set cluster.server HOST:PORT`.",
        )
    if schema.seconds(found.node_timeout) < 3:
        raise MeridianError("cluster.node_timeout is too short to hear from a node", "Make it 3s or more.")
    return found._replace(server=server or found.server)


def target(project: Project, model: str | None, harness: str | None, usual: defaults.Settings) -> Target:
    """The target of a spawn on a node. Aliases are expanded here, and the node decides whether the model can run."""
    harness = None if harness == UNKNOWN else harness
    if not (model or harness):
        model, harness = usual.model, None if usual.model else usual.harness
    name = models.expand(project, model) if model else ""
    harness = harness or models.alias(project, model or "").harness
    return Target(UNKNOWN, "remote", name or UNKNOWN, name, entry_points.command("follower"), pool=harness or "")


def place(project: Project, plan: SpawnPlan, *, has_profile: bool) -> SpawnPlan:
    """The plan with its `Placement`. Set-up commands and the time limit move there, since the node applies them."""
    placement = Placement(
        label=plan.options.on or "",
        cluster=configured(project, "--on")._asdict(),
        model=plan.targets[0].harness_model or None,
        harness=plan.targets[0].pool or None,
        fallback=[models.expand(project, each) for each in plan.options.fallback],
        has_profile=has_profile,
        setup=plan.isolation.setup,
        timeout=plan.limits.timeout,
    )
    reviewer = models.expand(project, plan.checks.reviewer) if plan.checks.reviewer else None
    examiner = models.expand(project, plan.checks.examiner) if plan.checks.examiner else None
    return plan._replace(
        remote=placement._asdict(),
        options=plan.options._replace(reviewer=reviewer, examiner=examiner),
        isolation=plan.isolation._replace(setup=()),
        limits=plan.limits._replace(timeout=None),
        checks=plan.checks._replace(reviewer=reviewer, examiner=examiner),
    )


def require_node(project: Project, plan: SpawnPlan) -> None:
    """Refuse a plan that no node offers to run.

    Another process asks the server, because Temporal's client starts threads and this process is about to fork.
    """
    question = json.dumps([str(project.root), Placement(**plan.remote), plan.launch.sandbox]).encode()
    done = subprocess.run(entry_points.command("node-probe"), input=question, capture_output=True)
    answer = parse_object(done.stdout)
    if not answer.get("offered"):
        fault = f"the nodes could not be asked: {one_line(done.stderr.decode(errors='replace')[-300:], 300)}"
        raise MeridianError(answer.get("cause", fault), answer.get("next_step", "See `meridian nodes`."))


def send(
    project: Project, spawn: Spawn, plan: SpawnPlan, text: str
) -> tuple[Literal["delivered", "queued"], str] | None:
    """Send a message, and return the node's answer if it comes soon. None if the spawn ended first."""
    message_id, output = messages.new_id(), Folder.of(project, spawn.id).output
    lines = Tail(output, files.size(output))
    if not messages.post(Private.of(plan.process_tag), text=text, message_id=message_id):
        return None
    deadline = time.monotonic() + _RECEIPT_PATIENCE
    while spawn.harness != UNKNOWN and time.monotonic() < deadline:
        spawn = waiting.wait(project, [spawn], 0.1)[0]
        for event in map(parse_object, lines.lines()):
            if (event.get("type"), event.get("id")) == ("receipt", message_id):
                status, detail = event.get("status"), as_text(event.get("text"))
                return (status, detail) if status in ("delivered", "queued") else None
        if spawn.done:
            return None
    return "queued", "No node has it yet. The agent gets it when one does."
