"""The `doctor` command."""

from collections.abc import Iterator
from typing import Annotated

from meridian.ops._doctor import finding
from meridian.ops._doctor.finding import Finding
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project


def _text(result: Json) -> str:
    lines: list[str] = []
    for each in result["findings"]:
        lines.append(f"{each['level']}: {each['check']}: {each['detail']}")
        lines += [f"  fix: {each['fix']}"] * bool(each["fix"])
    verdict = "No errors, but see the warnings." if result["warnings"] else "All is well."
    return "\n".join([*lines, verdict if result["ok"] else "Mend the errors above."])


@operation("doctor", text=_text, tool="doctor", exit_code=lambda result: int(not result["ok"]))
def doctor(
    project: Project,
    repair: Annotated[bool, Arg("Clear damage from the journals, keeping each original in .meridian/damaged/")] = False,
) -> Json:
    """Check harnesses, who pays, model servers, locks, the sandbox, journals, config and profiles, and give fixes."""
    from meridian.ops._doctor import agents, journals, machine, setup, spawns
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
        "locks": machine.file_locks,
        "sandbox": machine.isolation,
        "profiles": setup.team,
        "journal": records,
        "spawns": spawns.orphans,
    }
    found = _once_each([(name, each) for name, check in checks.items() for each in finding.run(check, project)])
    return {
        "ok": all(each.level != "error" for _, each in found),
        "repo_root": str(project.root),
        "agents_dir": str(project.root / ".agents" / "agents"),
        "skills_dir": str(project.root / ".agents" / "skills"),
        "runs_checked": starts.get(history.journal(project), 0),
        "repaired": [each.detail for _, each in found if each.level == "repaired"],
        "warnings": [f"{each.detail}. {each.fix}" for _, each in found if each.level in ("warning", "error")],
        "findings": [{"check": name, **each._asdict()} for name, each in found],
    }


def _once_each(found: list[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """A config file that cannot be read stops several checks in the same words."""
    return [(name, each) for index, (name, each) in enumerate(found) if each not in (f for _, f in found[:index])]
