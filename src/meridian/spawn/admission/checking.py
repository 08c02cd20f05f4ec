"""Choose how a spawn's work is checked, and where its checks run."""

from meridian import schema
from meridian.config import settings
from meridian.config.choices import Level, Sandboxing
from meridian.config.sections import checks as check_settings
from meridian.config.spawn_options import concerning
from meridian.errors import UsageError
from meridian.spawn.admission import lineage, route
from meridian.spawn.admission.gather import Gathered
from meridian.spawn.plan import Checks, Lineage, kept, kept_checks
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


def sandboxing(
    project: Project, gathered: Gathered, place: Lineage, parent: lineage.Parent, is_confined: bool, level: Level
) -> Sandboxing:
    """How its checks run. Those from an agent in a sandbox of its own get no network, as that agent may have none."""
    is_parent_confined = bool(parent.plan and parent.plan.options.confine)
    if place.untrusted and not is_parent_confined:
        return True
    if gathered.earlier and kept_checks(project, gathered.earlier).sandboxed is True:
        return True
    if is_confined:
        return "confined-read-only" if level == "read-only" else "confined"
    return place.untrusted


def choose(project: Project, gathered: Gathered, level: Level, sandboxed: Sandboxing) -> Checks:
    """A spawn's checks, hidden checks, examiner and review."""
    options, role = gathered.options, gathered.role
    if role.program or role.sealed or role.kind != "child":
        return Checks(sandboxed=sandboxed)
    if any(not command.strip() for command in options.checks):
        raise UsageError("--check needs a command", 'Such as --check "pytest -q".')
    if any(not command.strip() for command in options.hidden_checks):
        raise UsageError("--hidden-check needs a command", 'Such as --hidden-check "pytest -q ~/held-out".')
    # The project's default checks judge changes, so an agent that can make none needs neither them nor trust.
    unused = ["commands"] if options.checks or level == "read-only" else []
    configured = settings.read(project, check_settings.Settings, without=unused)
    checks = Checks(
        commands=options.checks or configured.commands,
        limit=schema.seconds(configured.timeout),
        sandboxed=sandboxed,
        retries=options.retries or 0,
        hidden=options.hidden_checks,
        examiner=options.examiner,
        retries_need_change=role.is_sent_back,
        grades_all=_grades_all(project, gathered, configured),
    )
    if options.examiner is not None:
        with concerning("examiner"):
            _require_examinable(project, options, checks)
    if not (options.review or options.reviewer):
        return checks
    from meridian.spawn.admission import review_terms
    from meridian.workspace import git

    git.require(project.checkout, "a review")
    if options.reviewer and not options.on:
        with concerning("reviewer"):
            route.resolve(project, options.reviewer)
    return checks._replace(review=True, reviewer=options.reviewer, terms=review_terms.read(project))


def _grades_all(project: Project, gathered: Gathered, configured: check_settings.Settings) -> bool:
    """Whether someone has chosen a level of proof for this spawn, or in config for all checks."""
    if gathered.options.proof in (None, "off"):
        return False
    if gathered.asked.proof or gathered.options.proof == "proven":
        return True
    if gathered.earlier and (earlier := kept(project, gathered.earlier)).get("proof"):
        return bool(earlier.get("grades_all"))
    return configured.grade_all or bool(gathered.profile and gathered.profile.options().get("proof"))


def _require_examinable(project: Project, options: SpawnRequest, checks: Checks) -> None:
    from meridian.workspace import git

    if not (options.examiner or "").strip():
        raise UsageError("--examiner needs a model", "Such as --examiner sonnet.")
    if not checks.commands:
        raise UsageError("--examiner needs a check that runs the tests", 'Add one, such as --check "pytest -q".')
    git.require(project.checkout, "an examiner")
    if not options.on:
        route.resolve(project, options.examiner)
