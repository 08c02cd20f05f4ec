"""Importing this ends a supervisor that 0.1.0 started, so that a successor judges its spawn.

Such a supervisor imports `verify` only when the checks are due. If Meridian was upgraded in the meantime, it would get
today's code, fail on it, and record the spawn as failed. So `verify` imports this before anything else.
"""

import sys

_job = sys.modules.get("meridian.spawn.supervisor.job")
if _job and not hasattr(_job, "memo"):
    sys.exit("Meridian was upgraded, so a new supervisor takes over.")
