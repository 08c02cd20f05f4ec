"""The `work` commands."""

from typing import Annotated

from meridian import work
from meridian.errors import MeridianError, UsageError
from meridian.ops import _work
from meridian.ops._operation import operation
from meridian.ops._work import (
    ChangedWork,
    ClearedWork,
    CurrentWork,
    DeletedWork,
    RenamedWork,
    StartedWork,
    WorkDashboard,
    WorkDetail,
    WorkItem,
    WorkList,
    WorkSession,
    WorkSessions,
    WorkSpawn,
)
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import one_line

WorkId = Annotated[str, Arg("The work item", positional=True)]
OptionalWorkId = Annotated[str | None, Arg("The work item; by default the active one", positional=True)]
Description = Annotated[str | None, Arg("What the work is for", "--description --desc")]


@operation("work", text=_work.dashboard_text)
def dashboard(project: Project) -> WorkDashboard:
    """Show open work items with their running spawns."""
    running = _without_primaries(reconcile.active(project))
    busy = {spawn.work_id for spawn in running}
    items = [item for item in work.every(project) if item.status != work.DONE or item.name in busy]
    names, active = {item.name for item in items}, work.active(project)
    return {
        "items": [
            {
                **_describe(project, item, active),
                "spawns": [_spawn(each) for each in running if each.work_id == item.name],
            }
            for item in items
        ],
        "ungrouped_spawns": [_spawn(spawn) for spawn in running if spawn.work_id not in names],
    }


@operation("work start", text=_work.changed_text, tool="work_start")
def start(
    project: Project,
    label: Annotated[str, Arg("A short name for the work", positional=True)],
    description: Description = None,
    task_dir: Annotated[str | None, Arg("The checkout in which its agents work", shown="DIR")] = None,
) -> StartedWork:
    """Create a work item, or take up an existing one. Your later spawns belong to it."""
    existing = work.get(project, work.slug(label))
    if existing:
        _refuse_done(existing)
    if task_dir is not None:
        from meridian.ops import work_task_dir

        task_dir = work_task_dir.checked(project, task_dir)
    item = work.update(project, work.ensure(project, label), description=description, task_dir=task_dir)
    return {**_activate(project, item), "created": not existing}


@operation("work current", text=lambda result: result["work_dir"] or "")
def current(project: Project) -> CurrentWork:
    """Print the folder of the active work item, or nothing."""
    name = work.active(project)
    return {"work_id": name, "work_dir": str(work.folder(project, name)) if name else None}


@operation("work list", text=_work.list_text)
def list_items(project: Project, done: Annotated[bool, Arg("List finished items instead")] = False) -> WorkList:
    """List open work items."""
    active = work.active(project)
    items = [item for item in work.every(project) if (item.status == work.DONE) == done]
    return {"items": [_describe(project, item, active) for item in items]}


@operation("work show", text=_work.detail_text)
def show(project: Project, work_id: OptionalWorkId = None) -> WorkDetail:
    """Show a work item with its folder, spawns and sessions."""
    item = _named_or_active(project, work_id)
    found = _without_primaries(reconcile.current(project, history.each(project, work_id=[item.name])))
    spawns = [_spawn(spawn) for spawn in found]
    return {**_describe(project, item, work.active(project)), "spawns": spawns, "sessions": _sessions(project, item)}


@operation("work sessions", text=_work.sessions_text)
def list_sessions(
    project: Project,
    work_id: OptionalWorkId = None,
    all: Annotated[bool, Arg("Include sessions that have ended or moved on")] = False,
    primary: Annotated[bool, Arg("Only primary sessions, past ones too")] = False,
) -> WorkSessions:
    """List the sessions that work on an item."""
    item = _named_or_active(project, work_id)
    found = [each for each in _sessions(project, item) if all or primary or each["status"] == "active"]
    if primary:
        found = [each for each in found if history.select(project, 1, chat_id=[each["chat_id"]], kind=["primary"])]
    return {"work_id": item.name, "all": all or primary, "sessions": found}


@operation("work update", text=_work.changed_text, tool="work_update")
def update(
    project: Project,
    work_id: WorkId,
    status: Annotated[str | None, Arg("Any short text; done archives the item")] = None,
    description: Description = None,
) -> ChangedWork:
    """Change a work item's status or description."""
    status = one_line(status or "", 60)
    if not status and description is None:
        raise UsageError("nothing to update", "Give --status or --description.")
    item = work.update(project, work_id, work.DONE if status.lower() == work.DONE else status, description)
    warning = _old_folder_warning(project, item) if item.status == work.DONE else None
    return {**_describe(project, item, work.active(project)), "warning": warning}


@operation("work done", text=_work.changed_text)
def done(project: Project, work_id: WorkId) -> ChangedWork:
    """Finish a work item, and move its folder to work-archive/."""
    return update(project, work_id, work.DONE)


@operation("work reopen", text=_work.changed_text)
def reopen(project: Project, work_id: WorkId) -> ChangedWork:
    """Open a finished work item again, and bring its folder back."""
    item = work.find(project, work_id)
    return update(project, work_id, work.OPEN if item.status == work.DONE else item.status)


@operation("work switch", text=_work.changed_text)
def switch(project: Project, work_id: WorkId) -> ChangedWork:
    """Make a work item your active one."""
    item = work.find(project, work_id)
    _refuse_done(item)
    return _activate(project, item)


@operation("work rename", text=_work.changed_text)
def rename(
    project: Project, work_id: WorkId, new_name: Annotated[str, Arg("Its new name", positional=True)]
) -> RenamedWork:
    """Rename a work item. Its folder, spawns and sessions follow."""
    old = work.find(project, work_id)
    item = work.rename(project, work_id, new_name)
    warning = _old_folder_warning(project, item) if item.name != old.name else None
    return {**_describe(project, item, work.active(project)), "old_name": old.name, "warning": warning}


@operation("work delete", text=lambda result: f"Deleted {result['name']}.")
def delete(
    project: Project,
    work_id: WorkId,
    force: Annotated[bool, Arg("Even if it has files, which are deleted too, or running spawns")] = False,
) -> DeletedWork:
    """Delete a work item. The records of its spawns stay."""
    name = work.find(project, work_id).name
    if not force and (running := _running_ids(project, name)):
        raise MeridianError(f"work item '{name}' has running spawns: {running}", "Wait for them, or add --force.")
    return {"name": work.delete(project, name, force=force).name, "deleted": True}


@operation("work clear", text=_work.cleared_text)
def clear(project: Project) -> ClearedWork:
    """Leave the active work item, so that none is active."""
    work.choose(project, None)
    return {"work_id": work.active(project), "warning": _variable_warning(project, None)}


def _named_or_active(project: Project, work_id: str | None) -> work.Item:
    if name := work_id or work.active(project):
        return work.find(project, name)
    raise MeridianError("no work item is active", "Name one; `meridian work list` shows them.")


def _refuse_done(item: work.Item) -> None:
    if item.status == work.DONE:
        raise MeridianError(f"work item '{item.name}' is done", f"Run `meridian work reopen {item.name}` first.")


def _activate(project: Project, item: work.Item) -> ChangedWork:
    work.choose(project, item.name)
    return {**_describe(project, item, work.active(project)), "warning": _variable_warning(project, item.name)}


def _variable_warning(project: Project, chosen: str | None) -> str | None:
    active = work.active(project)
    return None if active == chosen else f"MERIDIAN_WORK_ID keeps {active} active in this shell until you unset it."


def _old_folder_warning(project: Project, item: work.Item) -> str | None:
    running = _running_ids(project, item.name)
    return f"Still running, and may write to the old folder: {running}." if running else None


def _running_ids(project: Project, name: str) -> str:
    return ", ".join(spawn.id for spawn in _without_primaries(reconcile.active(project, work_id=[name])))


def _without_primaries(spawns: list[Spawn]) -> list[Spawn]:
    return [spawn for spawn in spawns if spawn.kind != "primary"]


def _describe(project: Project, item: work.Item, active: str | None) -> WorkItem:
    return {
        "name": item.name,
        "status": item.status,
        "description": item.description,
        "created_at": item.created_at or None,
        "work_dir": str(work.folder(project, item.name)),
        "active": item.name == active,
        "task_dir": item.task_dir or None,
    }


def _spawn(spawn: Spawn) -> WorkSpawn:
    return {"id": spawn.id, "status": spawn.status, "model": spawn.model, "desc": spawn.desc}


def _sessions(project: Project, item: work.Item) -> list[WorkSession]:
    # A primary that was killed wrote no `stop`, so its spawn's status decides.
    live = {spawn.chat_id for spawn in reconcile.active(project, kind=["primary"])}
    names = {item.name, *item.former_names}
    found: list[WorkSession] = []
    for session in sessions.every(project):
        if names.isdisjoint(session.work_ids):
            continue
        if session.stopped_at or session.chat_id not in live:
            status = "stopped"
        elif session.active_work_id == item.name:
            status = "active"
        else:
            status = "elsewhere"
        found.append(
            {
                "chat_id": session.chat_id,
                "harness": session.harness,
                "harness_session_id": session.harness_session_id,
                "model": session.model,
                "agent": session.agent,
                "started_at": session.started_at,
                "status": status,
            }
        )
    return found
