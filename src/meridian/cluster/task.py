"""All that a node is told. It holds nothing from the caller's environment, and known secrets in it are masked."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from meridian import secrets
from meridian.cluster.exchange import LARGEST_FILE
from meridian.errors import MeridianError
from meridian.harness.base import Launch
from meridian.records import history
from meridian.shapes import Json
from meridian.spawn import prompt
from meridian.spawn.budget import Ledger
from meridian.spawn.plan import Private, SpawnPlan
from meridian.spawn.starting.remote import Placement
from meridian.store import files
from meridian.store.project import Project
from meridian.workspace.git import Repository

TASK, FILE, NEWS = "task.json", "file-", "news.json"
"""The names of the files in the ref `task`. The news file holds the messages so far, and whether to stop."""
_LINEAGE = ("depth", "max_depth", "max_tree_size", "untrusted", "needs_os_sandbox", "subagents")


class Task(NamedTuple):
    base: str
    folder: str
    """Where the project is in its repository."""
    desc: str | None
    prompt: str
    system: str
    has_profile: bool
    attached: Sequence[str]
    """How the prompt names each file that travels beside the code."""
    model: str | None
    harness: str | None
    fallback: Sequence[str]
    setup: Sequence[str]
    max_cost: float | None
    max_tokens: int | None
    launch: Mapping[str, Any]
    lineage: Mapping[str, Any]
    limits: Mapping[str, Any]
    checks: Mapping[str, Any]
    options: Mapping[str, Any] = {}
    """The spawn options that are declared to go to a node."""
    own_words: str = ""
    """The part of the prompt that the caller gave; empty if that is the whole prompt."""


def pack(project: Project, plan: SpawnPlan, worktree: Repository, base: str) -> dict[str, bytes]:
    placement, private, left = Placement(**plan.remote), Private.of(plan.process_tag), Ledger(plan.budgets).left()
    spawn = history.find(project, plan.spawn_id)
    # A continued spawn starts in the earlier one's worktree, and its caller named files in the project.
    attached = _attached(project, plan, project.root if spawn.continues else Path(plan.launch.cwd))
    task = Task(
        base=base,
        folder=os.path.relpath(Path.cwd(), worktree.top),
        desc=spawn.desc,
        prompt=private.prompt.read_bytes().decode(),
        system=files.read_text(private.system) or "",
        own_words=files.read_text(private.own_words) or "",
        has_profile=placement.has_profile,
        attached=list(attached),
        model=placement.model,
        harness=placement.harness,
        fallback=placement.fallback,
        setup=placement.setup,
        max_cost=left.cost,
        max_tokens=left.tokens,
        launch=_for_any_machine(plan.launch),
        lineage={name: getattr(plan.lineage, name) for name in _LINEAGE},
        limits=plan.limits._replace(timeout=placement.timeout)._asdict(),
        checks=plan.checks._asdict(),
        options=plan.options.select(lambda scope: scope.node),
    )
    contents = {f"{FILE}{number}": content for number, content in enumerate(attached.values())}
    return contents | {TASK: json.dumps(secrets.mask_json(task._asdict())).encode()}


def _for_any_machine(launch: Launch) -> Json:
    """The fields of a launch, less those that concern this machine's folders, sessions and user."""
    local = ("cwd", "session", "fork", "attended", "confined")
    return {name: value for name, value in launch._asdict().items() if name not in local}


def unpack(content: bytes) -> Task:
    try:
        return Task(**json.loads(content))
    except (TypeError, ValueError):
        raise MeridianError(
            "the task is not in the form that it knows", "Run one version of Meridian on both."
        ) from None


def _attached(project: Project, plan: SpawnPlan, checkout: Path) -> dict[str, bytes]:
    """The files named with -f that the worktree lacks: those outside the project, and those that git ignores."""
    found: dict[str, bytes] = {}
    for path in map(Path, plan.options.files):
        name = prompt.as_named(checkout, path)
        if not name.is_absolute() and os.path.lexists(name):
            continue
        if plan.lineage.untrusted and not path.resolve().is_relative_to(project.root):
            raise MeridianError(f"an agent in a sandbox cannot send {path} to a node", "Copy it into the project.")
        found[str(name)] = _content(path)
    return found


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise MeridianError(f"{path} is not in git, and is not a file, so it cannot travel", "Name its files with -f.")
    if files.size(path) > LARGEST_FILE:
        cause = f"{path} is not in git, and is larger than the {LARGEST_FILE >> 20} MiB that can travel beside the code"
        raise MeridianError(cause, "Copy it to the node, and give its path there in the prompt.")
    return os.fsencode(secrets.mask(os.fsdecode(path.read_bytes())))
