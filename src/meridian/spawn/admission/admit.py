"""Turn a request into a plan. All that can be refused is refused here, before anything is recorded."""

from meridian.config.spawn_options import concerning
from meridian.errors import MeridianError, UsageError
from meridian.process import entry_points
from meridian.spawn.admission import choose, compose, gather, refuse
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.plan import Checks, Isolation, Limits, Target
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project


def admit(project: Project, request: SpawnRequest, role: Role = Role()) -> Admitted:
    refuse.require_well_formed(request)
    if request.issue is not None and not role.quotes_issue:
        request, role = gather.with_issue(project, request), role._replace(quotes_issue=True)
    if request.race:
        return _admit_race(project, request, role)
    gathered = gather.gather(project, request, role)
    resolved = choose.resolve(project, gathered)
    accepted = refuse.accept(project, resolved)
    return compose.compose(project, accepted)


def _admit_race(project: Project, request: SpawnRequest, role: Role) -> Admitted:
    """A race has the lineage, permissions and limits of its first entrant, and runs our program instead of an agent."""
    from meridian.spawn.starting import delegation

    entrants = delegation.entrants(request)
    admitted: list[Admitted] = []
    for entrant in entrants:
        try:
            admitted.append(admit(project, entrant, role))
        except MeridianError as error:
            if error.option == "model" and entrant.model != request.model:
                error.option = "race"
            raise
    first = admitted[0]
    if first.plan.options.pick == "best" and not first.plan.checks.commands:
        with concerning("pick"):
            raise UsageError("--pick best needs a check that runs the tests", 'Add one, such as --check "pytest -q".')
    label = " vs ".join(str(entrant.model) for entrant in entrants)
    target = Target("meridian", "native", label, command=entry_points.command("race"))
    # The idle limit is for the agents. The program is silent while they work.
    limits = first.plan.limits._replace(idle=max(first.plan.limits.idle, Limits().idle))
    # The entrants have been held to the caller's list of sub-agents. Their own list is for their children.
    plan = first.plan._replace(lineage=first.plan.lineage._replace(subagents=None))
    return first._replace(
        plan=plan._replace(targets=[target], checks=Checks(), isolation=Isolation(), limits=limits),
        system="",
        record=first.record | {"kind": "race", "model": target.model, "harness": target.harness},
        warnings=list(dict.fromkeys(warning for each in admitted for warning in each.warnings)),
        handed=delegation.hand(request, role, first.params, first.plan.checks),
    )
