"""Turn the flags of `intake` into the options of its spawns, and refuse what it cannot do before it starts."""

from meridian.config.choices import FULL_ACCESS_NAMES
from meridian.errors import MeridianError, UsageError
from meridian.process import sandbox
from meridian.spawn.admission import gather
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project

_FOR_ONE_SPAWN = {"issue": "--issue", "continue_from": "--continue", "fork_from": "--fork", "key": "--key"}
_UNCONFINED = "With --no-confine they run as you, on text that anyone can write."


def for_issues(project: Project, request: SpawnRequest) -> tuple[SpawnRequest, list[str]]:
    """The request for each issue's first spawn, and the warnings about it."""
    for option, flag in _FOR_ONE_SPAWN.items():
        if getattr(request, option) is not None:
            raise UsageError(f"{flag} is for one spawn, and intake starts one for each issue", "Leave it out.")
    role = Role(quotes_issue=True)
    proof = gather.gather(project, request, role).options.proof or "intact"
    wants_full_access = request.yolo or request.approval == "yolo" or request.sandbox in FULL_ACCESS_NAMES
    confine = not wants_full_access if request.confine is None else request.confine
    if confine and not request.on and not sandbox.available():
        raise MeridianError(
            "intake confines its agents and their checks, and this machine has no sandbox for that",
            f"`meridian doctor` says what is missing. {_UNCONFINED}",
        )
    request = request._replace(worktree=True, proof=proof, confine=confine)
    admitted = admit(project, request._replace(prompt="An issue"), role)
    if confine and admitted.plan.launch.sandbox == "full-access":
        raise MeridianError(
            "intake confines its agents, and their profile or the config gives them full access",
            f"Add --sandbox workspace-write. {_UNCONFINED}",
        )
    return request, admitted.warnings


def for_mends(request: SpawnRequest) -> SpawnRequest:
    """Those of the options that `--continue` does not take over, and that each later spawn of an issue needs too."""
    return SpawnRequest(
        timeout=request.timeout,
        idle_timeout=request.idle_timeout,
        max_tokens=request.max_tokens,
        retries=request.retries,
        fallback=request.fallback,
        # Raw arguments are for the first model's harness, and another may have done the work.
        passthrough_args=() if request.fallback or request.race else request.passthrough_args,
    )
