"""The environment variables that pass from a caller to a supervisor, and on to a harness."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Literal

from meridian import secrets
from meridian.process import entry_points
from meridian.process.detach import detach
from meridian.process.git_variables import without_location
from meridian.process.programs import which
from meridian.process.tree import TAG
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import parse_object
from meridian.spawn.plan import SpawnPlan
from meridian.store.project import Project

PASS = "MERIDIAN_PASS"
"""Holds the secret with which an agent in a sandbox proves that a request to its supervisor is its own."""
RELAYED = "MERIDIAN_RELAYED"
"""Set, to the agent's folder, in a process that acts for an agent in a sandbox."""
_REPLACED = "MERIDIAN_REPLACED"
"""Holds, as JSON, the earlier values of the variables that were set for a harness."""
# These describe the calling agent's own session, and would mislead a child or make it refuse to start.
_CALLERS_OWN = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT"),
    *("CLAUDE_CODE_SSE_PORT", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_CI", "OPENCODE", "OPENCODE_PID"),
    *("CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_CHILD_NOTES_DIR", "CLAUDE_CODE_SESSION_ATTENDED"),
    *("CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"),
    *("MERIDIAN_WORK_ID", "MERIDIAN_WORK_DIR", "MERIDIAN_PARENT_SPAWN_ID", "MERIDIAN_SPAWN_ID", "MERIDIAN_DEPTH"),
    *("MERIDIAN_PORT", "MERIDIAN_TASK_DIR", "MERIDIAN_ACTIVE_WORK_DIR", PASS, RELAYED, _REPLACED),
)


def for_supervisor(project: Project, withheld: Sequence[str] = ()) -> dict[str, str]:
    """The caller's environment, less all that was set for the caller as a spawn or as a git hook."""
    env = without_location(secrets.environment(withheld))
    for name, original in parse_object(env.get(_REPLACED, "")).items():
        env.pop(name, None)
        if isinstance(original, str):
            env[name] = original
    for name in _CALLERS_OWN:
        env.pop(name, None)
    env |= {name: os.path.abspath(env[name]) for name in ("MERIDIAN_HOME", "MERIDIAN_CONFIG") if env.get(name)}
    if not which("meridian"):
        env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    # With its caller's process tag, the supervisor would be ended along with the caller's processes.
    return env | project.variables() | {TAG: "supervisor"}


def for_spawn(project: Project, plan: SpawnPlan, cwd: str, harness: Mapping[str, str] = {}) -> dict[str, str]:
    """What to add to the supervisor's environment for the harness, and for checks."""
    added = {
        **project.variables(),
        **plan.env,
        **harness,
        "MERIDIAN_SPAWN_ID": plan.spawn_id,
        "MERIDIAN_DEPTH": str(plan.lineage.depth),
        "MERIDIAN_FS_DIR": str(project.state / "fs"),
        "MERIDIAN_CONTEXT_KB_DIR": str(project.state / "fs"),
        "MERIDIAN_TASK_DIR": cwd,
        TAG: plan.process_tag,
        # OpenCode believes PWD rather than its real folder.
        "PWD": cwd,
    }
    if plan.lineage.parent_id:
        added["MERIDIAN_PARENT_SPAWN_ID"] = plan.lineage.parent_id
    if harness:
        added[_REPLACED] = json.dumps({name: os.environ.get(name) for name in harness})
    return added


def start_supervisor(
    project: Project,
    spawn: Spawn,
    mode: Literal["start", "adopt"],
    descriptors: list[int],
    withheld: Sequence[str] = (),
) -> None:
    """Start a supervisor, which inherits the spawn's lock and its ticket for a slot, so that neither is ever free."""
    argv = entry_points.command("supervisor", mode, spawn.id, spawn.process_tag or "", str(len(descriptors)))
    detach(argv, for_supervisor(project, withheld), Folder.of(project, spawn.id).supervisor_log, descriptors)
