"""The `context` command."""

from meridian import work
from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn import reconcile, waiting
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line, quote

_MOST = 10
_MOST_EXAMINED = 200


def text(result: Json) -> str:
    parts = [
        _work_text(result),
        _spawns_text("Running", result["running"], result["running_count"], "`meridian spawn wait ID` waits"),
        _spawns_text("Unread", result["unread"], result["unread_count"], "`meridian spawn wait ID` gives the report"),
        result["handoff"],
    ]
    idle = [] if result["running"] or result["unread"] else ["No spawn is running, and no report is unread."]
    return "\n".join(filter(None, [parts[0], *idle, *parts[1:]]))


def _work_text(result: Json) -> str:
    others = f"Open work: {', '.join(result['open_work'])} (`meridian work switch NAME`)" if result["open_work"] else ""
    if not (item := result["work"]):
        return f"No active work item. {others}".strip()
    lines = [
        f"Work: {item['name']} ({item['status']}), in {item['work_dir']}",
        quote(item["description"]),
        item["files"] and f"Files: {', '.join(item['files'])}",
        others,
    ]
    return "\n".join(filter(None, lines))


def _spawns_text(heading: str, rows: list[Json], count: int, advice: str) -> str:
    shown = f"the latest {len(rows)} of {count}; " * (count > len(rows))
    return f"{heading} ({shown}{advice}):\n{quote(_spawns.rows_text(rows))}" if rows else ""


@operation("context", text=text, tool="context")
def context(project: Project) -> Json:
    """Show what you need after compaction or in a new session: active work, running spawns, unread reports."""
    return gather(project, work.active(project))


def gather(project: Project, work_id: str | None) -> Json:
    running = [spawn for spawn in reconcile.active(project) if spawn.kind != "primary" and spawn.id != waiting.caller()]
    unread = waiting.unread(project, history.select(project, _MOST_EXAMINED, collected=[False]))
    others = [item.name for item in work.every(project) if item.status != work.DONE and item.name != work_id]
    return {
        "work": _work(project, work_id) if work_id else None,
        "open_work": others[-_MOST:],
        "running": _rows(project, running),
        "running_count": len(running),
        "unread": _rows(project, unread),
        "unread_count": len(unread),
        "handoff": _handoff(project, work_id) if work_id else None,
    }


def _work(project: Project, work_id: str) -> Json:
    item, folder = work.get(project, work_id) or work.Item(work_id), work.folder(project, work_id)
    return {
        "name": item.name,
        "status": one_line(item.status, 40),
        "description": one_line(item.description, 300),
        "work_dir": str(folder),
        "files": [one_line(name, 80) for name in files.names(folder)[: 2 * _MOST]],
    }


def _rows(project: Project, newest_first: list[Spawn]) -> list[Json]:
    return [_spawns.row(each) | {"desc": _task(project, each)} for each in reversed(newest_first[:_MOST])]


def _task(project: Project, spawn: Spawn) -> str:
    from meridian.search.memory import episodes

    return one_line(spawn.desc or episodes.goal(Folder.of(project, spawn.id), spawn, 80), 80)


def _handoff(project: Project, work_id: str) -> str | None:
    from meridian.search.memory import handoff

    return handoff.read(project, work_id) or None
