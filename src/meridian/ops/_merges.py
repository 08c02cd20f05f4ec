"""What `spawn merge` and `mission merge` both answer."""

from typing import TYPE_CHECKING

from meridian import notice
from meridian.shapes import Json

if TYPE_CHECKING:
    from meridian.workspace.merging import Merged


def result(merged: "Merged", name: str, branch: str | None, target: str, next_step: str) -> Json:
    """`next_step` is for work that conflicts with the target's commits, or fails its checks there."""
    cause = merged.cause(name, target)
    return {
        "status": merged.status,
        "branch": branch,
        "target": target,
        "commit": merged.commit,
        "conflicts": list(merged.conflicts),
        "checks": [{"command": each.command, "passed": each.passed} for each in merged.checks],
        "error": cause,
        "next_step": cause
        and ("Commit them, or move them away, and merge again." if merged.uncommitted else next_step),
    }


def text(name: str, shown: Json) -> str:
    target, count = shown["target"], len(shown["checks"])
    if shown["error"]:
        notice.say(f"error: {shown['error']}\n{shown['next_step']}")
        return ""
    if shown["status"] == "already_merged":
        return f"Nothing to merge: {target} already has all the work of {name}."
    checked = f"{count} check{'s' * (count > 1)} passed on the result" if count else "it has no checks"
    return f"Merged {name} into {target} as {shown['commit'][:10]}; {checked}."


def exit_code(shown: Json) -> int:
    return int(bool(shown["error"]))
