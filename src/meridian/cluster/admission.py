"""Turn a task that a node has received into an ordinary spawn, or refuse it, by the terms of the node's owner."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from meridian import schema
from meridian.cluster.task import FILE, Task
from meridian.config import spawn_options
from meridian.config.choices import LEVELS, Level
from meridian.errors import MeridianError, UsageError
from meridian.spawn import prompt
from meridian.spawn.admission import asking, lineage
from meridian.spawn.admission.admit import admit
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.budget import Left
from meridian.spawn.plan import Checks, Limits
from meridian.spawn.request import Role, SpawnRequest
from meridian.store import files
from meridian.store.project import Project


class Terms(NamedTuple):
    """What a node's owner allows."""

    node: str
    max_sandbox: Level
    confines_commands: bool
    """Whether checks and set-up commands run in the OS's sandbox."""


def require_level(asked: Level, highest: Level, node: str) -> None:
    if asked not in LEVELS[: LEVELS.index(highest) + 1]:
        raise MeridianError(
            f"the node {node} allows at most {highest}, and the spawn asks for {asked}",
            f"Use --sandbox {highest}, or have the node's owner raise --max-sandbox.",
        )


def admitted(project: Project, task: Task, terms: Terms, key: str, left: Left) -> Admitted:
    """Admit a task. It gets the node's harness, slots and keys, and the caller's instructions, limits and checks."""
    require_level(task.launch["sandbox"], terms.max_sandbox, terms.node)
    if task.launch["extra_args"] and terms.max_sandbox != "full-access":
        raise MeridianError("raw arguments could raise a harness's permissions", "Leave out `-- ARGS`.")
    # The caller has expanded its aliases, and an earlier node may have spent a part of the budget.
    request = _options(task)._replace(
        prompt=task.prompt,
        model=task.model,
        harness=task.harness,
        fallback=task.fallback,
        desc=task.desc,
        key=key,
        sandbox=task.launch["sandbox"],
        worktree=True,
        max_cost=left.cost,
        max_tokens=left.tokens,
    )
    # `task_id` keeps it from reading or adding to this project's memory, as for a mission's task. Its caller does that.
    found = admit(project, request, Role(base=task.base, task_id=key, task=task.own_words))
    plan, checks = found.plan, Checks(**task.checks)
    spawn_lineage = plan.lineage._replace(**task.lineage)
    spawn_lineage = spawn_lineage._replace(untrusted=spawn_lineage.untrusted or terms.confines_commands)
    for target in () if plan.launch.confined else plan.targets:
        lineage.require_sandbox(spawn_lineage, target)
    plan = plan._replace(
        launch=plan.launch._replace(**task.launch),
        lineage=spawn_lineage,
        limits=Limits(**task.limits),
        checks=checks._replace(sandboxed=spawn_lineage.untrusted or checks.sandboxed or plan.checks.sandboxed),
        isolation=plan.isolation._replace(setup=task.setup or plan.isolation.setup),
    )
    _require_sandbox_for(plan.checks, has_commands=bool(checks.commands or checks.hidden or plan.isolation.setup))
    if task.has_profile:
        system = prompt.join(task.system, asking.instruction(plan, has_instructions=True))
    else:
        system = prompt.join(found.system, task.system)
    warnings = list(dict.fromkeys(found.warnings + plan.harness_warnings()))
    return found._replace(plan=plan, system=system, warnings=warnings)


def _options(task: Task) -> SpawnRequest:
    """The caller's options. One that this node does not know is refused, since it may be a restriction."""
    try:
        return SpawnRequest(**schema.check_all(spawn_options.fields(lambda scope: scope.node), dict(task.options)))
    except UsageError as error:
        raise MeridianError(
            f"the task's options cannot be read: {error.cause}", "Run one version of Meridian on both."
        ) from None


def with_files(task: Task, contents: Mapping[str, bytes], folder: Path) -> Task:
    """Store the files that came beside the code, and point the prompt to them."""
    text = task.prompt
    for number, name in enumerate(task.attached):
        path = folder / f"{number}-{os.path.basename(name)}"
        folder.mkdir(parents=True, exist_ok=True)
        files.replace(path, contents[f"{FILE}{number}"])
        text = text.replace(f"\n- {name}\n", f"\n- {path}\n", 1)
    return task._replace(prompt=text)


def _require_sandbox_for(checks: Checks, *, has_commands: bool) -> None:
    from meridian.process import sandbox

    if has_commands and checks.sandboxed and not sandbox.available():
        raise MeridianError("its checks must run in a sandbox there, and that machine has none", sandbox.INSTALL)
