"""A child's place under its caller. It never has a higher permission level, depth or budget than its parent."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from meridian.catalog import briefing, models
from meridian.catalog.profiles import Profile
from meridian.config.choices import LEVELS, Level
from meridian.config.sections import defaults
from meridian.errors import LimitReached, MeridianError
from meridian.harness import base
from meridian.process.tree import TAG
from meridian.records import history
from meridian.spawn import plan
from meridian.spawn.plan import Lineage, SpawnPlan, Target
from meridian.spawn.request import Role
from meridian.spawn.running import relay, waiting
from meridian.store.project import Project


class Parent(NamedTuple):
    id: str | None = None
    plan: SpawnPlan | None = None
    """None if there is no parent, or if it has ended."""


def parent(project: Project) -> Parent:
    """The spawn that this process runs in, if any."""
    spawn_id = waiting.caller()
    if not spawn_id:
        return Parent()
    # The process tag in our environment comes first: the one in the journal could have been changed by an agent.
    if held := plan.of(project, spawn_id, os.environ.get(TAG)):
        return Parent(spawn_id, held)
    if relay.is_relayed():
        raise MeridianError(f"{spawn_id} has ended, so it can start nothing", "Report what is left to do.")
    record = history.get(project, spawn_id)
    return Parent(spawn_id, plan.of(project, spawn_id, record.process_tag)) if record else Parent()


def place(above: Parent, role: Role, configured: defaults.Settings) -> Lineage:
    """A new spawn's place in its tree. Refuses one that would be nested too deep."""
    inherited = os.environ.get("MERIDIAN_DEPTH", "")
    depth = int(inherited) if inherited.isdecimal() else 0
    lineage = Lineage(above.id, None, depth, configured.max_depth, configured.max_tree_size)
    if above.plan:
        theirs = above.plan.lineage
        # A primary session or a mission may start any number of trees, but the trees of a nested mission count as one.
        heads_tree = above.plan.kind == "child" and not theirs.exempt
        lineage = Lineage(
            parent_id=above.id,
            root_id=theirs.root_id or (above.id if heads_tree else None),
            depth=max(depth, theirs.depth),
            max_depth=min(lineage.max_depth, theirs.max_depth),
            max_tree_size=min(lineage.max_tree_size, theirs.max_tree_size),
            ancestors=[*theirs.ancestors, above.plan.process_tag],
            untrusted=theirs.untrusted or relay.is_relayed(),
            needs_os_sandbox=theirs.needs_os_sandbox,
        )
    lineage = lineage._replace(untrusted=lineage.untrusted or role.untrusted)
    if lineage.untrusted and not configured.unsandboxed_children:
        lineage = lineage._replace(needs_os_sandbox=True)
    if role.exempt:
        return lineage._replace(exempt=True)
    if lineage.depth >= lineage.max_depth and (role.kind != "primary" or above.id):
        raise LimitReached("max_depth_exceeded", f"spawns may nest only {lineage.max_depth} deep (defaults.max_depth)")
    # One of our programs only starts other spawns, so it takes up neither depth nor room in the tree.
    if role.program:
        return lineage._replace(exempt=True)
    return lineage._replace(depth=lineage.depth + 1) if role.kind == "child" else lineage


def subagents(project: Project, above: Parent, role: Role, profile: Profile | None) -> Sequence[str] | None:
    """The only profiles that a new spawn may start. Refuses a spawn whose own is not on its parent's list."""
    allowed = above.plan.lineage.subagents if above.plan and not role.exempt else None
    if not profile:  # One of our programs starts agents for its caller.
        return allowed
    if allowed is not None and not any(models.matches(name, allowed) for name in (profile.name, *profile.other_names)):
        advice = f"Use -a with one of: {', '.join(allowed)}." if allowed else "It may start none: do the work yourself."
        raise MeridianError(f"the profile of {above.id} does not list {profile.name} among its subagents", advice)
    return briefing.spawnable(project, profile)


def require_room(project: Project, lineage: Lineage) -> None:
    """Refuse a spawn whose tree is full. Call it with the journal locked, or two spawns could take the last place."""
    if lineage.root_id and not lineage.exempt:
        limit = lineage.max_tree_size
        if 1 + len(history.select(project, limit, root_id=[lineage.root_id])) >= limit:
            cause = f"the tree under {lineage.root_id} already holds {limit} spawns (defaults.max_tree_size)"
            raise LimitReached("max_tree_size_exceeded", cause)


def level(above: Parent, asked: Level | None, usual: Level) -> Level:
    """A child's permission level. Above its parent's, one that was asked for is refused, and a default is lowered."""
    ceiling = LEVELS[-1] if not above.plan else above.plan.launch.sandbox
    if asked and LEVELS.index(asked) > LEVELS.index(ceiling):
        raise MeridianError(
            f"a child cannot have {asked}, since its parent {above.id} has only {ceiling}",
            f"Use --sandbox {ceiling}, or report that the task needs more.",
        )
    return asked or LEVELS[min(LEVELS.index(usual), LEVELS.index(ceiling))]


def require_sandbox(lineage: Lineage, target: Target) -> None:
    """Refuse a harness that has no OS sandbox, if the spawn must run in one."""
    if not lineage.needs_os_sandbox or target.adapter == "native":
        return
    from meridian.process import sandbox

    # A vendor's program brings its own sandbox; ours uses the machine's.
    quirks = base.load(target.adapter).QUIRKS
    if not (quirks.os_sandbox and (quirks.program or sandbox.available())):
        raise MeridianError(
            f"{target.harness} has no OS sandbox, and defaults.unsandboxed_children is false",
            "Choose a model that runs on Codex, or on the worker where `meridian doctor` finds a sandbox.",
        )
