"""Our own programs: the modules that are run as a process of their own.

A lower layer may start a program of a higher one, which the import contracts cannot see. So every such start goes
through this table.
"""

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
]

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
}


def command(program: Program, *arguments: str) -> list[str]:
    """The command line that runs a program. -P keeps a project's own files from shadowing imports."""
    return [sys.executable, "-P", "-m", MODULES[program], *arguments]
