"""The state of the work, for an agent that has lost its context."""

from contextlib import suppress
from typing import TypedDict

from meridian import work
from meridian.inbox import gathering
from meridian.inbox.items import InboxItem
from meridian.ops import _rows, inbox
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.running import reconcile, waiting
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line, quote

_MOST = 10
_MOST_IN_INBOX = 3
_MOST_EXAMINED = 200


class ActiveWork(TypedDict):
    name: str
    status: str
    description: str
    work_dir: str
    files: list[str]


class Context(TypedDict):
    """The state of the work. The lists hold only the latest few; the counts are of all."""

    work: ActiveWork | None
    open_work: list[str]
    running: list[SpawnRow]
    running_count: int
    unread: list[SpawnRow]
    unread_count: int
    handoff: str | None
    inbox: list[InboxItem]
    """Empty inside a spawn, since the inbox is the user's."""


class ContextFolder(TypedDict):
    path: str


def text(result: Context) -> str:
    parts = [_work_text(result)]
    if result["running"]:
        parts.append(_spawns_text("Running", result["running"], result["running_count"], "waits"))
    if result["unread"]:
        parts.append(_spawns_text("Unread", result["unread"], result["unread_count"], "gives the report"))
    if not result["running"] and not result["unread"]:
        parts.append("No spawn is running, and no report is unread.")
    if result["inbox"]:
        parts.append(f"Inbox (`meridian inbox`):\n{quote(inbox.entries_text(result['inbox'], (), _MOST_IN_INBOX))}")
    if result["handoff"]:
        parts.append(result["handoff"])
    return "\n".join(parts)


def _work_text(result: Context) -> str:
    others = f"Open work: {', '.join(result['open_work'])} (`meridian work switch NAME`)" if result["open_work"] else ""
    if not (item := result["work"]):
        return f"No active work item. {others}".strip()
    lines = [
        f"Work: {item['name']} ({item['status']}), in {item['work_dir']}",
        quote(item["description"]),
        f"Files: {', '.join(item['files'])}" if item["files"] else "",
        others,
    ]
    return "\n".join(line for line in lines if line)


def _spawns_text(heading: str, rows: list[SpawnRow], count: int, what_wait_does: str) -> str:
    shown = f"the latest {len(rows)} of {count}; " if count > len(rows) else ""
    return f"{heading} ({shown}`meridian spawn wait ID` {what_wait_does}):\n{quote(_rows.rows_text(rows))}"


@operation("context", text=text, tool="context")
def context(project: Project) -> Context:
    """Show the active work item, your spawns and the inbox. Use it in a new session, or after compaction."""
    return gather(project, work.active(project))


@operation("context kb", text=lambda result: result["path"])
def knowledge_base(project: Project) -> ContextFolder:
    """Print the folder of the knowledge base: the files that all agents and work items share."""
    with suppress(OSError):  # A read-only agent may ask too.
        project.prepare()
        (project.state / "fs").mkdir(exist_ok=True)
    return {"path": str(project.state / "fs")}


def briefing(project: Project, work_id: str | None) -> str:
    """The state of the work as a part of a chat's instructions. Empty if there is nothing to tell."""
    state = gather(project, work_id)
    has_news = state["work"] or state["running"] or state["unread"] or state["inbox"]
    return f"# What `meridian context` says\n\n{text(state)}" if has_news else ""


def gather(project: Project, work_id: str | None) -> Context:
    running = [spawn for spawn in reconcile.active(project) if spawn.kind != "primary" and spawn.id != waiting.caller()]
    unread = waiting.unread(project, history.select(project, _MOST_EXAMINED, collected=[False]))
    others = [item.name for item in work.every(project) if item.status != work.DONE and item.name != work_id]
    return {
        "work": _work(project, work_id) if work_id else None,
        "open_work": others[-_MOST:],
        "running": _latest_rows(project, running),
        "running_count": len(running),
        "unread": _latest_rows(project, unread),
        "unread_count": len(unread),
        "handoff": _handoff(project, work_id) if work_id else None,
        "inbox": _inbox(project),
    }


def _inbox(project: Project) -> list[InboxItem]:
    caller = history.get(project, waiting.caller() or "")
    return [] if caller and caller.kind == "child" else gathering.gather(project, None, _MOST).items


def _work(project: Project, work_id: str) -> ActiveWork:
    item, folder = work.get(project, work_id) or work.Item(work_id), work.folder(project, work_id)
    return {
        "name": item.name,
        "status": one_line(item.status, 40),
        "description": one_line(item.description, 300),
        "work_dir": str(folder),
        "files": [one_line(name, 80) for name in files.names(folder)[: 2 * _MOST]],
    }


def _latest_rows(project: Project, newest_first: list[Spawn]) -> list[SpawnRow]:
    return [{**_rows.row(each), "desc": _task(project, each)} for each in reversed(newest_first[:_MOST])]


def _task(project: Project, spawn: Spawn) -> str:
    from meridian.search.memory import episodes

    return one_line(spawn.desc or episodes.goal(Folder.of(project, spawn.id), spawn, 80), 80)


def _handoff(project: Project, work_id: str) -> str | None:
    from meridian.search.memory import handoff

    return handoff.read(project, work_id) or None
