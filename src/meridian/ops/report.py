"""Write and read reports."""

from typing import Annotated, Literal, TypedDict

from meridian import inputs
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.spawn.output import turns
from meridian.spawn.running import reconcile, relay, waiting
from meridian.store import files
from meridian.store.project import Project


class WrittenReport(TypedDict):
    command: Literal["report.create"]
    status: Literal["succeeded"]
    spawn_id: str
    report_path: str
    bytes_written: int


class Report(TypedDict):
    spawn_id: str
    report_path: str
    report: str


@operation("report create", text=lambda result: f"Wrote {result['report_path']}", tool="report_create", relayed=True)
def create(
    project: Project,
    content: Annotated[str, Arg("The report; - reads stdin", positional=True, stdin=True)] = "",
    stdin: Annotated[bool, Arg("Read the report from stdin", local=True)] = False,
    spawn_id: Annotated[str | None, Arg("The spawn; by default the caller", "--spawn")] = None,
) -> WrittenReport:
    """Write a spawn's report. It replaces the agent's last message as the report."""
    content = inputs.stdin() if stdin else content
    if not content.strip():
        raise UsageError("the report is empty", "Give its text, or pipe it in with --stdin.")
    if len(content) > turns.LONGEST_REPORT:
        cause = f"a report holds at most {turns.LONGEST_REPORT:,} characters"
        raise UsageError(cause, "Put the bulk in a file, and name it in the report.")
    spawn = history.find(project, _named_or_caller(spawn_id))
    if relay.needed() and waiting.caller():
        return relay.ask(project, "report create", {"content": content, "spawn_id": spawn.id})
    if relay.is_relayed() and spawn.id != waiting.caller():
        raise MeridianError("an agent in a sandbox can write only its own report", "Leave out --spawn.")
    folder = Folder.of(project, spawn.id)
    folder.ensure()
    folder.write_report(content)
    size = files.size(folder.report)
    # Search indexes learn from the journal that there is something new.
    history.update(project, spawn.id, report_bytes=size)
    return {
        "command": "report.create",
        "status": "succeeded",
        "spawn_id": spawn.id,
        "report_path": str(folder.report),
        "bytes_written": size,
    }


@operation("report show", text=lambda result: result["report"], tool="report_show")
def show(
    project: Project,
    spawn_id: Annotated[str | None, Arg("The spawn; by default the caller", "--spawn", positional=True)] = None,
) -> Report:
    """Print a spawn's whole report."""
    spawn = reconcile.find(project, _named_or_caller(spawn_id))
    folder = Folder.of(project, spawn.id)
    if (report := folder.read_report()) is None:
        verb = "show" if spawn.done else "wait"
        raise MeridianError(
            f"{spawn.id} has no report; its status is {spawn.status}", f"Try `meridian spawn {verb} {spawn.id}`."
        )
    return {"spawn_id": spawn.id, "report_path": str(folder.report), "report": report.strip()}


def _named_or_caller(spawn_id: str | None) -> str:
    if found := spawn_id or waiting.caller():
        return found
    raise UsageError("this is not inside a spawn, so it is not clear whose report is meant", "Add --spawn ID.")
