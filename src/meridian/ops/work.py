"""The `work` commands."""

from typing import Annotated

from meridian import work
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project
from meridian.text import one_line, table

WorkId = Annotated[str, Arg("The work item", positional=True)]
OptionalWorkId = Annotated[str | None, Arg("The work item; by default the active one", positional=True)]
Description = Annotated[str | None, Arg("What the work is for", "--description --desc")]

_SPAWNS_SHOWN = 20


def _item_text(item: Json) -> str:
    labels = {"Work": "name", "Status": "status", "Description": "description", "Folder": "work_dir"}
    lines = [f"{label}: {item[key]}" for label, key in labels.items() if item[key]]
    return "\n".join([*lines, *_warning(item)])


def _warning(result: Json) -> list[str]:
    return [f"Warning: {result['warning']}"] if result.get("warning") else []


def _spawns_text(spawns: list[Json]) -> str:
    rows = [("", each["id"], each["status"], each["model"], one_line(each["desc"] or "", 60)) for each in spawns]
    older = [f"  and {len(rows) - _SPAWNS_SHOWN} older; --json has all"] if len(rows) > _SPAWNS_SHOWN else []
    return "\n".join([table(rows[:_SPAWNS_SHOWN]), *older])


def _dashboard_text(result: Json) -> str:
    lines: list[str] = []
    for item in result["items"]:
        lines.append("  ".join(_row(item)).rstrip())
        lines += [_spawns_text(item["spawns"])] if item["spawns"] else []
    if result["ungrouped_spawns"]:
        lines += "No work item:", _spawns_text(result["ungrouped_spawns"])
    return "\n".join(lines) or "No open work and no running spawns. Begin with `meridian work start LABEL`."


def _row(item: Json) -> tuple[str, str, str]:
    return item["name"], item["status"] + " (active)" * item["active"], one_line(item["description"], 80)


def _show_text(item: Json) -> str:
    lines = [_item_text(item)]
    if item["sessions"]:
        lines.append(f"Sessions: {', '.join(each['chat_id'] for each in item['sessions'][:_SPAWNS_SHOWN])}")
    return "\n".join([*lines, "Spawns:", _spawns_text(item["spawns"])] if item["spawns"] else lines)


def _sessions_text(result: Json) -> str:
    rows = [
        [each[key] or None for key in ("chat_id", "status", "harness", "model", "agent")] for each in result["sessions"]
    ]
    return table(rows) or f"No {'' if result['all'] else 'live '}session of {result['work_id']}." + (
        "" if result["all"] else " --all adds past ones."
    )


@operation("work", text=_dashboard_text)
def dashboard(project: Project) -> Json:
    """Show open work items with their running spawns."""
    running = _children(reconcile.active(project))
    busy = {spawn.work_id for spawn in running}
    items = [item for item in work.every(project) if item.status != work.DONE or item.name in busy]
    names, active = {item.name for item in items}, work.active(project)
    return {
        "items": [
            _describe(project, item, active) | {"spawns": [_spawn(s) for s in running if s.work_id == item.name]}
            for item in items
        ],
        "ungrouped_spawns": [_spawn(spawn) for spawn in running if spawn.work_id not in names],
    }


@operation("work start", text=_item_text, tool="work_start")
def start(
    project: Project,
    label: Annotated[str, Arg("A short name for the work", positional=True)],
    description: Description = None,
) -> Json:
    """Create a work item, or take up an existing one. Your later spawns belong to it."""
    existing = work.get(project, work.slug(label))
    if existing:
        _refuse_done(existing)
    item = work.update(project, work.ensure(project, label), description=description)
    return _activate(project, item) | {"created": not existing}


@operation("work list", text=lambda result: table(map(_row, result["items"])) or "No work items.")
def list_items(project: Project, done: Annotated[bool, Arg("List finished items instead")] = False) -> Json:
    """List open work items."""
    active = work.active(project)
    items = [item for item in work.every(project) if (item.status == work.DONE) == done]
    return {"items": [_describe(project, item, active) for item in items]}


@operation("work show", text=_show_text)
def show(project: Project, work_id: OptionalWorkId = None) -> Json:
    """Show a work item with its folder, spawns and sessions."""
    item = _named_or_active(project, work_id)
    spawns = list(map(_spawn, _children(reconcile.current(project, history.each(project, work_id=[item.name])))))
    return _describe(project, item, work.active(project)) | {"spawns": spawns, "sessions": _sessions(project, item)}


@operation("work sessions", text=_sessions_text)
def list_sessions(
    project: Project,
    work_id: OptionalWorkId = None,
    all: Annotated[bool, Arg("Include sessions that have ended or moved on")] = False,
) -> Json:
    """List the sessions that work on an item."""
    item = _named_or_active(project, work_id)
    found = [each for each in _sessions(project, item) if all or each["status"] == "active"]
    return {"work_id": item.name, "all": all, "sessions": found}


@operation("work update", text=_item_text, tool="work_update")
def update(
    project: Project,
    work_id: WorkId,
    status: Annotated[str | None, Arg("Any short text; done archives the item")] = None,
    description: Description = None,
) -> Json:
    """Change a work item's status or description."""
    status = one_line(status or "", 60)
    if not status and description is None:
        raise UsageError("nothing to update", "Give --status or --description.")
    item = work.update(project, work_id, work.DONE if status.lower() == work.DONE else status, description)
    warning = _moved_under(project, item) if item.status == work.DONE else None
    return _describe(project, item, work.active(project)) | {"warning": warning}


@operation("work done", text=_item_text)
def done(project: Project, work_id: WorkId) -> Json:
    """Finish a work item, and move its folder to work-archive/."""
    return update(project, work_id, work.DONE)


@operation("work reopen", text=_item_text)
def reopen(project: Project, work_id: WorkId) -> Json:
    """Open a finished work item again, and bring its folder back."""
    item = work.find(project, work_id)
    return update(project, work_id, work.OPEN if item.status == work.DONE else item.status)


@operation("work switch", text=_item_text)
def switch(project: Project, work_id: WorkId) -> Json:
    """Make a work item your active one."""
    item = work.find(project, work_id)
    _refuse_done(item)
    return _activate(project, item)


@operation("work rename", text=_item_text)
def rename(project: Project, work_id: WorkId, new_name: Annotated[str, Arg("Its new name", positional=True)]) -> Json:
    """Rename a work item. Its folder, spawns and sessions follow."""
    old = work.find(project, work_id)
    item = work.rename(project, work_id, new_name)
    warning = _moved_under(project, item) if item.name != old.name else None
    return _describe(project, item, work.active(project)) | {"old_name": old.name, "warning": warning}


@operation("work delete", text=lambda result: f"Deleted {result['name']}.")
def delete(
    project: Project,
    work_id: WorkId,
    force: Annotated[bool, Arg("Even if it has files, which are deleted too, or running spawns")] = False,
) -> Json:
    """Delete a work item. The records of its spawns stay."""
    name = work.find(project, work_id).name
    if not force and (running := _running(project, name)):
        raise MeridianError(f"work item '{name}' has running spawns: {running}", "Wait for them, or add --force.")
    return {"name": work.delete(project, name, force=force).name, "deleted": True}


@operation("work clear", text=lambda result: "\n".join(_warning(result)) or "No work item is active.")
def clear(project: Project) -> Json:
    """Have no active work item."""
    work.choose(project, None)
    return {"work_id": work.active(project), "warning": _overridden(project, None)}


def _named_or_active(project: Project, work_id: str | None) -> work.Item:
    if name := work_id or work.active(project):
        return work.find(project, name)
    raise MeridianError("no work item is active", "Name one; `meridian work list` shows them.")


def _refuse_done(item: work.Item) -> None:
    if item.status == work.DONE:
        raise MeridianError(f"work item '{item.name}' is done", f"Run `meridian work reopen {item.name}` first.")


def _activate(project: Project, item: work.Item) -> Json:
    work.choose(project, item.name)
    return _describe(project, item, work.active(project)) | {"warning": _overridden(project, item.name)}


def _overridden(project: Project, chosen: str | None) -> str | None:
    active = work.active(project)
    return None if active == chosen else f"MERIDIAN_WORK_ID keeps {active} active in this shell until you unset it."


def _moved_under(project: Project, item: work.Item) -> str | None:
    running = _running(project, item.name)
    return f"Still running, and may write to the old folder: {running}." if running else None


def _running(project: Project, name: str) -> str:
    return ", ".join(spawn.id for spawn in _children(reconcile.active(project, work_id=[name])))


def _children(spawns: list[Spawn]) -> list[Spawn]:
    return [spawn for spawn in spawns if spawn.kind != "primary"]


def _describe(project: Project, item: work.Item, active: str | None) -> Json:
    return {
        "name": item.name,
        "status": item.status,
        "description": item.description,
        "created_at": item.created_at or None,
        "work_dir": str(work.folder(project, item.name)),
        "active": item.name == active,
    }


def _spawn(spawn: Spawn) -> Json:
    return {"id": spawn.id, "status": spawn.status, "model": spawn.model, "desc": spawn.desc}


def _sessions(project: Project, item: work.Item) -> list[Json]:
    # A primary that was killed wrote no `stop`, so its spawn's status decides.
    live = {spawn.chat_id for spawn in reconcile.active(project, kind=["primary"])}
    found: list[Json] = []
    for session in sessions.every(project):
        if not {item.name, *item.former_names}.isdisjoint(session.work_ids):
            running = session.chat_id in live and not session.stopped_at
            status = ("active" if session.active_work_id == item.name else "elsewhere") if running else "stopped"
            keys = ("chat_id", "harness", "harness_session_id", "model", "agent", "started_at")
            found.append({key: getattr(session, key) for key in keys} | {"status": status})
    return found
