"""Our own programs: the modules that are run as a process of their own.

A lower layer may start a program of a higher one, which the import contracts cannot see. So every such start goes
through this table.
"""

import os
import sys
from typing import Literal

Program = Literal[
    "supervisor",
    "worker",
    "acp-bridge",
    "race",
    "evolve",
    "conductor",
    "follower",
    "enrich",
    "baseline",
    "review",
    "examiner",
    "relay",
    "node-probe",
    "node-attempt",
    "node-cleanup",
    "history-index",
    "keeper",
    "sandbox-gateway",
]
BareProgram = Literal["sandbox-restrict", "sandbox-listener"]
"""The modules in `sandbox/` that run before a sandboxed command."""

MODULES: dict[Program, str] = {
    "supervisor": "meridian.spawn.supervisor",
    # What a spawn can run in place of a vendor's harness.
    "worker": "meridian.worker",
    "acp-bridge": "meridian.acp.bridge",
    "race": "meridian.race",
    "evolve": "meridian.evolve",
    "conductor": "meridian.mission.conductor",
    "follower": "meridian.cluster.follower",
    # Steps of a supervisor.
    "enrich": "meridian.spawn.supervisor.enrich",
    "baseline": "meridian.spawn.supervisor.baseline",
    "review": "meridian.review",
    "examiner": "meridian.spawn.supervisor.examiner",
    "relay": "meridian.cli.relay",
    # Steps of other commands.
    "keeper": "meridian.process.keeper",
    "node-probe": "meridian.cluster.probe",
    "node-attempt": "meridian.cluster.attempt",
    "node-cleanup": "meridian.cluster.clones",
    "history-index": "meridian.search.history",
    "sandbox-gateway": "meridian.process.sandbox.gateway",
}


def command(program: Program, *arguments: str) -> list[str]:
    """The command line that runs a program. -P keeps a project's own files from shadowing imports."""
    return [sys.executable, "-P", "-m", MODULES[program], *arguments]


def bare_command(program: BareProgram, *arguments: str) -> list[str]:
    """The command line for a program that needs only Python's own library. It starts sooner, and ignores PYTHONPATH."""
    name = program.removeprefix("sandbox-")
    start = f"import sys; sys.path.append(sys.argv[1]); import {name}; {name}.main(sys.argv[2:])"
    return [sys.executable, "-I", "-S", "-c", start, os.path.join(os.path.dirname(__file__), "sandbox"), *arguments]
