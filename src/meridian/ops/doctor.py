"""The `doctor` command."""

from collections.abc import Iterator
from typing import Annotated, Literal, TypedDict

from meridian.ops._doctor import finding
from meridian.ops._doctor.finding import Finding
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project


class DoctorFinding(TypedDict):
    check: str
    level: Literal["ok", "repaired", "warning", "error"]
    detail: str
    fix: str


class DoctorResult(TypedDict):
    """`ok` is true if no finding is an error."""

    ok: bool
    repo_root: str
    agents_dir: str
    skills_dir: str
    runs_checked: int
    repaired: list[str]
    warnings: list[str]
    findings: list[DoctorFinding]


def _text(result: DoctorResult) -> str:
    lines: list[str] = []
    for each in result["findings"]:
        lines.append(f"{each['level']}: {each['check']}: {each['detail']}")
        if each["fix"]:
            lines.append(f"  fix: {each['fix']}")
    if not result["ok"]:
        lines.append("Mend the errors above.")
    elif result["warnings"]:
        lines.append("No errors, but see the warnings.")
    else:
        lines.append("All is well.")
    return "\n".join(lines)


@operation("doctor", text=_text, tool="doctor", exit_code=lambda result: 0 if result["ok"] else 1)
def doctor(
    project: Project,
    repair: Annotated[bool, Arg("Clear damage from the journals, keeping each original in .meridian/damaged/")] = False,
) -> DoctorResult:
    """Check the install, the config, the harnesses and the records, and say how to fix each problem."""
    from meridian.ops._doctor import agents, confinement, forge, journals, machine, setup, spawns
    from meridian.records import history

    starts: dict[object, int] = {}

    def records(project: Project) -> Iterator[Finding]:
        for journal, kinds in journals.every(project).items():
            found = journals.survey(journal, kinds)
            starts[journal] = found.starts
            yield from journals.examine(project, journal, found, repair=repair)

    checks: dict[str, finding.Check] = {
        "install": machine.installation,
        "supervisor": machine.supervisor,
        "config": setup.config,
        "harness": agents.programs,
        "account": agents.accounts,
        "model": agents.default_model,
        "server": agents.servers,
        "forge": forge.access,
        "locks": machine.file_locks,
        "sandbox": confinement.check,
        "profiles": setup.profiles_and_skills,
        "journal": records,
        "spawns": spawns.orphans,
    }
    found = _without_repeats([(name, each) for name, check in checks.items() for each in finding.run(check, project)])
    return {
        "ok": all(each.level != "error" for _, each in found),
        "repo_root": str(project.root),
        "agents_dir": str(project.root / ".agents" / "agents"),
        "skills_dir": str(project.root / ".agents" / "skills"),
        "runs_checked": starts.get(history.journal(project), 0),
        "repaired": [each.detail for _, each in found if each.level == "repaired"],
        "warnings": [f"{each.detail}. {each.fix}" for _, each in found if each.level in ("warning", "error")],
        "findings": [
            {"check": name, "level": each.level, "detail": each.detail, "fix": each.fix} for name, each in found
        ],
    }


def _without_repeats(found: list[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """Each finding once. A config file that cannot be read stops several checks in the same words."""
    first_check: dict[Finding, str] = {}
    for name, each in found:
        first_check.setdefault(each, name)
    return [(name, each) for each, name in first_check.items()]
