"""The results of the `work` commands, and their text."""

from typing import Literal, TypedDict

from meridian.records.spawn import Status
from meridian.text import one_line, table

_MOST_SHOWN = 20


class WorkItem(TypedDict):
    """A work item. Its status is any short text; `done` means that it is archived."""

    name: str
    status: str
    description: str
    created_at: str | None
    work_dir: str
    active: bool
    task_dir: str | None


class CurrentWork(TypedDict):
    """Both are null if no item is active."""

    work_id: str | None
    work_dir: str | None


class ChangedWork(WorkItem):
    warning: str | None


class StartedWork(ChangedWork):
    created: bool


class RenamedWork(ChangedWork):
    old_name: str


class WorkSpawn(TypedDict):
    id: str
    status: Status
    model: str
    desc: str | None


class WorkSession(TypedDict):
    """A session that has worked on an item. It is `elsewhere` if it still runs, on another item."""

    chat_id: str
    harness: str
    harness_session_id: str
    model: str
    agent: str | None
    started_at: str | None
    status: Literal["active", "elsewhere", "stopped"]


class WorkWithSpawns(WorkItem):
    spawns: list[WorkSpawn]


class WorkDetail(WorkWithSpawns):
    sessions: list[WorkSession]


class WorkDashboard(TypedDict):
    items: list[WorkWithSpawns]
    ungrouped_spawns: list[WorkSpawn]


class WorkList(TypedDict):
    items: list[WorkItem]


class WorkSessions(TypedDict):
    work_id: str
    all: bool
    sessions: list[WorkSession]


class DeletedWork(TypedDict):
    name: str
    deleted: bool


class ClearedWork(TypedDict):
    """`work_id` is null, unless a variable keeps an item active."""

    work_id: str | None
    warning: str | None


def changed_text(item: ChangedWork) -> str:
    text = _item_text(item)
    return f"{text}\nWarning: {item['warning']}" if item["warning"] else text


def detail_text(item: WorkDetail) -> str:
    lines = [_item_text(item)]
    if item["sessions"]:
        lines.append(f"Sessions: {', '.join(each['chat_id'] for each in item['sessions'][:_MOST_SHOWN])}")
    if item["spawns"]:
        lines += ["Spawns:", _spawns_text(item["spawns"])]
    return "\n".join(lines)


def dashboard_text(result: WorkDashboard) -> str:
    lines: list[str] = []
    for item in result["items"]:
        lines.append("  ".join(_row(item)).rstrip())
        if item["spawns"]:
            lines.append(_spawns_text(item["spawns"]))
    if result["ungrouped_spawns"]:
        lines += ["No work item:", _spawns_text(result["ungrouped_spawns"])]
    return "\n".join(lines) or "No open work and no running spawns. Begin with `meridian work start LABEL`."


def list_text(result: WorkList) -> str:
    return table(_row(item) for item in result["items"]) or "No work items."


def sessions_text(result: WorkSessions) -> str:
    if result["sessions"]:
        return table(
            (each["chat_id"], each["status"], each["harness"] or None, each["model"] or None, each["agent"] or None)
            for each in result["sessions"]
        )
    if result["all"]:
        return f"No session of {result['work_id']}."
    return f"No live session of {result['work_id']}. --all adds past ones."


def cleared_text(result: ClearedWork) -> str:
    return f"Warning: {result['warning']}" if result["warning"] else "No work item is active."


def _item_text(item: WorkItem) -> str:
    values = {
        "Work": item["name"],
        "Status": item["status"],
        "Description": item["description"],
        "Folder": item["work_dir"],
        "Task folder": item["task_dir"],
    }
    return "\n".join(f"{label}: {value}" for label, value in values.items() if value)


def _row(item: WorkItem) -> tuple[str, str, str]:
    status = f"{item['status']} (active)" if item["active"] else item["status"]
    return item["name"], status, one_line(item["description"], 80)


def _spawns_text(spawns: list[WorkSpawn]) -> str:
    text = table(
        ("", each["id"], each["status"], each["model"], one_line(each["desc"] or "", 60))
        for each in spawns[:_MOST_SHOWN]
    )
    older = len(spawns) - _MOST_SHOWN
    return f"{text}\n  and {older} older; --json has all" if older > 0 else text
