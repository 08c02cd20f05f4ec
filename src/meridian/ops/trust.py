"""The `trust` command."""

from typing import Annotated, TypedDict

from meridian import notice
from meridian.config import settings
from meridian.config import trust as record
from meridian.config.keys import literal
from meridian.errors import MeridianError, UsageError
from meridian.ops import _settings
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project
from meridian.text import printable


class GuardedValue(TypedDict):
    """A value that needs trust. `changed` says whether this call gave or withdrew it."""

    name: str
    value: object
    trusted: bool
    changed: bool


class TrustResult(TypedDict):
    repo_root: str
    values: list[GuardedValue]


def _text(result: TrustResult) -> str:
    lines = [f"{_standing(each)}: {printable(each['name'])} = {literal(each['value'])}" for each in result["values"]]
    return "\n".join(lines) or "Nothing in this project needs trust."


def _standing(value: GuardedValue) -> str:
    if not value["trusted"]:
        return "not trusted"
    return "trusted (new)" if value["changed"] else "trusted"


@operation("trust", text=_text)
def trust(
    project: Project,
    dry_run: Annotated[bool, Arg("Only show the values, and which are trusted", "--show --dry-run")] = False,
    revoke: Annotated[bool, Arg("Withdraw trust from them")] = False,
) -> TrustResult:
    """Let this project's config and profiles run commands, redirect credentials and raise permissions.

    It prints each value that it trusts. A value that changes afterwards needs trust again.
    """
    if dry_run and revoke:
        raise UsageError("--show and --revoke exclude each other", "Give one of them.")
    if _settings.in_spawn() and not dry_run:
        raise MeridianError(
            "a spawn cannot change trust", "Ask the user to run `meridian trust` in their own terminal."
        )
    values = _guarded(project)
    before = {name: record.is_trusted(project, name, value) for name, value in values.items()}
    if values and not dry_run:
        # No value in a file is None, so trusting None trusts nothing.
        record.grant(project, dict.fromkeys(values) if revoke else values)
    after = before if dry_run else dict.fromkeys(values, not revoke)
    return {
        "repo_root": str(project.root),
        "values": [
            {"name": name, "value": value, "trusted": after[name], "changed": after[name] != before[name]}
            for name, value in values.items()
        ],
    }


def _guarded(project: Project) -> Json:
    from meridian.catalog import profiles

    values: Json = {value.name: value.value for value in settings.stored(project) if value.needs_trust}
    listing = profiles.listing(project)
    for problem in listing.problems:
        notice.warn(problem)
    for profile in listing.items:
        values |= profiles.guarded(project, profile)
    return values
