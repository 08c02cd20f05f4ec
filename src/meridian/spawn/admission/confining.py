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
    if writes_checkout and (plan.launch.cwd == str(project.root) or plan.options.task_dir):
        warnings += _checkout_gaps(found, Path(plan.launch.cwd))
    if _imports_agents_files(plan.launch.cwd if writes_checkout else None):
        warnings.append("PYTHONPATH leads to the agent's files, which Meridian could then run unconfined; unset it")
    return warnings


def _checkout_gaps(found: sandbox.Sandbox, checkout: Path) -> list[str]:
    """Warnings for an agent that may write a checkout. A sandbox can protect only what exists, and no link."""
    if found.is_partial:
        return [f"{found.name} cannot keep .git and .meridian in your checkout read-only; use --worktree"]
    if not (checkout / ".git").exists():
        from meridian.workspace import git

        advice = "use --worktree" if git.locate(checkout) else "run `git init` there"
        return [f"{checkout} has no .git, so the agent could make one whose settings git obeys unconfined; {advice}"]
    links = [name for name in (".git", ".meridian") if (checkout / name).is_symlink()]
    return [f"{name} in your checkout is a link, which the agent could replace; use --worktree" for name in links]


def _imports_agents_files(checkout: str | None) -> bool:
    """Whether PYTHONPATH has an entry that is relative, as an empty one is, or lies in a checkout that it may write."""
    entries = named.split(os.pathsep) if (named := os.environ.get("PYTHONPATH")) else []
    if not all(map(os.path.isabs, entries)):
        return True
    return bool(checkout) and any(Path(entry).resolve().is_relative_to(checkout) for entry in entries)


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
