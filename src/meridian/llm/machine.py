"""The memory and the threads that this machine can give a model."""

import os
from pathlib import Path

import psutil

from meridian.store import files

MODEL_SHARE = 2 / 3
"""How much of the memory a model and its cache may take."""
_CGROUP = Path("/sys/fs/cgroup")
_MOST_THREADS = 16


def memory() -> int:
    """Bytes of memory, or the container's limit if that is lower."""
    limit = (files.read_text(_CGROUP / "memory.max") or "").strip()
    total: int = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def memory_for_model() -> float:
    return memory() * MODEL_SHARE


def threads() -> int:
    """How many threads a model should use: the idle cores but one.

    Threads wait for each other at every layer, so one too many slows all of them badly.
    """
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    limits = [cores * (1 - psutil.cpu_percent(0.1) / 100), _MOST_THREADS + 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    match (files.read_text(_CGROUP / "cpu.max") or "").split():
        case [quota, period] if quota.isdigit():
            limits.append(int(quota) / int(period))
        case _:
            pass
    return max(round(min(limits)) - 1, 1)
