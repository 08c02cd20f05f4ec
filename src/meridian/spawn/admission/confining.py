"""Decide whether a spawn is confined, and refuse one that cannot be."""

import os
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import sandbox as sandbox_settings
from meridian.config.spawn_options import concerning
from meridian.errors import MeridianError, UsageError
from meridian.process import sandbox
from meridian.spawn.admission import lineage
from meridian.spawn.plan import SpawnPlan
from meridian.spawn.starting.environment import RELAYED
from meridian.store.project import Project


def with_settings(project: Project, plan: SpawnPlan) -> SpawnPlan:
    return plan._replace(sandbox=settings.read(project, sandbox_settings.Settings)._asdict())


def require_possible(project: Project, plan: SpawnPlan) -> list[str]:
    """Refuse a confined spawn that this machine cannot hold. Returns a warning for each thing that will not hold."""
    configured = sandbox_settings.Settings(**plan.sandbox)
    with concerning("confine"):
        if not (found := sandbox.find()):
            raise MeridianError(
                "--confine needs an OS sandbox, and none works on this machine",
                f"{sandbox.INSTALL} --no-confine runs the spawn without one.",
            )
        if configured.network == "limited":
            _require_limits(found, configured)
        writes_checkout = plan.launch.sandbox != "read-only" and not plan.isolation.wanted and plan.launch.confined
        _require_parents_folder(project, plan)
        if writes_checkout and Path.home().resolve().is_relative_to(plan.launch.cwd):
            raise MeridianError(
                f"--confine cannot hold an agent that may write {plan.launch.cwd}, which has your home folder in it",
                "Start it in a project's own folder, or use --worktree.",
            )
    warnings: list[str] = []
    if found.is_partial and writes_checkout and (plan.launch.cwd == str(project.root) or plan.options.task_dir):
        warnings.append(f"{found.name} cannot keep .git and .meridian in your checkout read-only; use --worktree")
    for name in ("PATH", "PYTHONPATH"):
        if os.environ.get(name) and not all(map(os.path.isabs, filter(None, os.environ[name].split(os.pathsep)))):
            warnings.append(f"{name} has a relative folder, from which Meridian could run the agent's files unconfined")
    return warnings


def _require_parents_folder(project: Project, plan: SpawnPlan) -> None:
    """Keep a confined agent's child in that agent's folder. Even one inside it could be protected, or become a link."""
    theirs = os.environ.get(RELAYED)
    if not theirs or plan.isolation.wanted or not plan.launch.confined or plan.launch.cwd == theirs:
        return
    if (above := lineage.parent(project).plan) and above.options.confine:
        raise MeridianError(
            f"a confined agent's child cannot work in {plan.launch.cwd}, which is not that agent's own folder",
            "Start a new spawn without --task-dir, or one with --worktree.",
        )


def _require_limits(found: sandbox.Sandbox, configured: sandbox_settings.Settings) -> None:
    from meridian.process.sandbox import hosts

    if found.is_partial:
        raise MeridianError(
            f"sandbox.network is `limited`, which {found.name} cannot enforce",
            "Install bubblewrap (`apt install bubblewrap`) or allow user namespaces; or set that key to `open`.",
        )
    for entry in configured.hosts:
        if not hosts.split(entry):
            raise UsageError(
                f"sandbox.hosts has '{entry}', which is no host",
                "Write example.com, example.com:8443 or *.example.com.",
            )
