"""The values that flags, profiles and config share."""

from typing import Literal

Sandboxing = bool | Literal["confined", "confined-read-only"]
"""How checks run: with no sandbox; in one that has no network; or as `--confine` holds an agent of that level."""
Level = Literal["read-only", "workspace-write", "full-access"]
LEVELS: tuple[Level, ...] = ("read-only", "workspace-write", "full-access")
Sandbox = Literal["read-only", "workspace-write", "full-access", "danger-full-access", "unrestricted"]
FULL_ACCESS_NAMES = ("full-access", "danger-full-access", "unrestricted")
Approval = Literal["default", "confirm", "auto", "yolo"]
ProofLevel = Literal["off", "report", "intact", "proven"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = ("low", "medium", "high", "xhigh", "max")


def level(sandbox: str) -> Level:
    """The permission level that a name for a sandbox stands for."""
    if sandbox in FULL_ACCESS_NAMES:
        return "full-access"
    if sandbox == "read-only":
        return "read-only"
    return "workspace-write"
