"""Store, rename and delete work items, and know which one each caller has active.

Git carries the folders but not the records, so a folder without a record is an item too.
"""

import json
import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from meridian import notice, secrets
from meridian.errors import MeridianError, UsageError, unknown
from meridian.records import history, sessions
from meridian.records.spawn import is_spawn_id
from meridian.shapes import Json, as_list, as_object, as_text
from meridian.store import files, locks
from meridian.store.journal import now
from meridian.store.project import Project
from meridian.text import one_line

OPEN, DONE = "open", "done"
_SHELL = "shell"


class Item(NamedTuple):
    """A work item's record."""

    name: str
    status: str = OPEN
    description: str = ""
    created_at: str = ""
    former_names: tuple[str, ...] = ()
    """Its names before any renames. An agent that was started earlier still has the old one in its environment."""
    task_dir: str = ""
    """The checkout in which its agents work; empty for the project's own."""


def slug(label: str) -> str:
    """The name for a label: `Move auth to JWT` gives `move-auth-to-jwt`."""
    if name := _slug_or_empty(label):
        return name
    raise UsageError(
        f"'{one_line(label, 60)}' cannot name a work item", "Use some letters or digits, such as auth-refactor."
    )


def _slug_or_empty(label: str) -> str:
    if label.isascii():
        return re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:64].rstrip("-")
    import unicodedata

    letters = unicodedata.normalize("NFKC", label).lower()
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in letters).split()
    # File systems limit a name's bytes, not its characters.
    return "-".join(words)[:64].encode()[:200].decode("utf-8", "ignore").rstrip("-")


def folder(project: Project, name: str) -> Path:
    """Where the item's files are: under `work/`, or under `work-archive/` once it is done."""
    current, archived = _folders(project, name)
    return archived if archived.is_dir() and not current.is_dir() else current


def get(project: Project, name: str) -> Item | None:
    """The item with exactly this name, or None."""
    if not name or _slug_or_empty(name) != name:
        return None
    place = folder(project, name)
    if not (_record_file(project, name).exists() or place.is_dir()):
        return None
    try:
        stored = _stored(project, name)
    except MeridianError as error:
        notice.warn(f"{error.cause}. {error.next_step}")
        stored = {}
    status = as_text(stored.get("status")).strip()
    if status.lower() in (OPEN, DONE):
        status = status.lower()
    elif not status:
        status = OPEN if place.parent.name == "work" else DONE
    return Item(
        name,
        status,
        as_text(stored.get("description")),
        as_text(stored.get("created_at")),
        tuple(map(as_text, as_list(stored.get("former_names")))),
        as_text(stored.get("task_dir")),
    )


def _stored(project: Project, name: str) -> Json:
    """An item's record as JSON. One that a person has mistyped raises an error, so that it is not overwritten."""
    path = _record_file(project, name)
    try:
        return as_object(json.loads((files.read_user_text(path) or "").strip() or "{}", strict=False))
    except (ValueError, RecursionError) as error:
        raise MeridianError(f"{path} is not valid JSON: {error}", "Correct it, or delete it.") from None


def every(project: Project) -> list[Item]:
    """All items, oldest first."""
    names = {name.removesuffix(".json") for name in files.names(project.state / "work-items")}
    names.update(files.names(project.state / "work"), files.names(project.state / "work-archive"))
    items = (item for name in names if (item := get(project, name)))
    return sorted(items, key=lambda item: (item.created_at, item.name))


def find(project: Project, label: str) -> Item:
    """The item that a label names. An unknown one is refused."""
    if item := get(project, _slug_or_empty(label)):
        return item
    names = (item.name for item in every(project))
    raise unknown("work item", label, names, "`meridian work start LABEL` creates one.")


def ensure(project: Project, label: str) -> str:
    """The name of the item with this label, which is created if need be. Its folder then exists."""
    name = slug(label)
    if not (_record_file(project, name).exists() and folder(project, name).is_dir()):
        with _lock(project):
            item = get(project, name) or Item(name)
            _save(project, item._replace(created_at=item.created_at or now()))
    return name


def update(
    project: Project, label: str, status: str | None = None, description: str | None = None, task_dir: str | None = None
) -> Item:
    find(project, label)  # Refuse an unknown label before the lock creates the state folder.
    with _lock(project):
        item = find(project, label)
        item = item._replace(
            status=status or item.status,
            description=item.description if description is None else description,
            task_dir=item.task_dir if task_dir is None else task_dir,
        )
        _save(project, item)
    return item


def rename(project: Project, label: str, new_label: str) -> Item:
    """Rename an item, its folder and every mention of it.

    The old record goes last, so an interrupted run can be repeated.
    """
    name = slug(new_label)
    if (old := find(project, label)).name == name:
        return old
    with _lock(project):
        old, taken = find(project, label), get(project, name)
        is_interrupted_rename = taken and old.name in taken.former_names and taken.created_at == old.created_at
        if taken and not is_interrupted_rename:
            raise MeridianError(f"work item '{name}' already exists", "Choose another name, or rename that one first.")
        new = old._replace(name=name, former_names=(*old.former_names, old.name))
        _write(project, new, _stored(project, old.name))
        for source, target in zip(_folders(project, old.name), _folders(project, name), strict=True):
            _move(project, source, target)
        for spawn in history.each(project, work_id=[old.name]):
            history.update(project, spawn.id, work_id=name)
        _redirect_choices(project, old.name, name)
        _record_file(project, old.name).unlink(missing_ok=True)
    return new


def delete(project: Project, label: str, *, force: bool) -> Item:
    """Delete an item. One whose folder holds files needs `force`."""
    import shutil

    item = find(project, label)
    with _lock(project):
        places = [place for place in _folders(project, item.name) if place.is_dir()]
        if not force and (full := next((place for place in places if any(place.iterdir())), None)):
            raise MeridianError(
                f"work item '{item.name}' has files in {full}",
                f"`meridian work done {item.name}` archives them; --force deletes them.",
            )
        for place in places:
            _refuse_links(project, place.parent)
            if place.is_symlink():
                place.unlink()
            else:
                shutil.rmtree(place)
        _redirect_choices(project, item.name, "")
        _record_file(project, item.name).unlink(missing_ok=True)
    return item


def active(project: Project) -> str | None:
    """The caller's active item: the one that it last chose, else the one that it was started under."""
    caller, inherited = _caller(), _slug_or_empty(os.environ.get("MERIDIAN_WORK_ID", ""))
    # All plain shells share one choice, so MERIDIAN_WORK_ID, which is this shell's own, wins over it.
    chosen = None if caller == _SHELL and inherited else _choice(project, caller)
    if chosen is not None:
        item = get(project, chosen)
        return item.name if item and item.status != DONE else None
    if not inherited or get(project, inherited):
        return inherited or None
    return next((item.name for item in every(project) if inherited in item.former_names), inherited)


def choose(project: Project, name: str | None) -> None:
    """Make an item, or none, the caller's active one."""
    caller = _caller()
    if session := sessions.get(project, caller):
        sessions.update(project, session, active_work_id=name or "")
    else:
        project.prepare()
        _choices_folder(project).mkdir(exist_ok=True)
        files.replace(_choices_folder(project) / caller, name or "")


def _caller() -> str:
    """Whose choice of active item counts: this spawn's, its session's, or the one that all plain shells share.

    A child inherits its primary's MERIDIAN_CHAT_ID, but must neither follow nor change the primary's choice.
    """
    spawn_id, chat_id = os.environ.get("MERIDIAN_SPAWN_ID", ""), os.environ.get("MERIDIAN_CHAT_ID", "")
    if is_spawn_id(spawn_id) and os.environ.get("MERIDIAN_DEPTH", "0") != "0":
        return spawn_id
    return chat_id if sessions.is_chat_id(chat_id) else _SHELL


def _choice(project: Project, caller: str) -> str | None:
    """The item that a caller chose. Empty if it has cleared its choice, and None if it never made one."""
    session = sessions.get(project, caller)
    return session.active_work_id if session else files.read_text(_choices_folder(project) / caller)


def _redirect_choices(project: Project, old: str, new: str) -> None:
    """Make `new` the active item of every caller whose active item is `old`."""
    for session in sessions.every(project):
        if session.active_work_id == old:
            sessions.update(project, session, active_work_id=new)
    for caller in files.names(_choices_folder(project)):
        if files.read_text(_choices_folder(project) / caller) == old:
            files.replace(_choices_folder(project) / caller, new)


def _save(project: Project, item: Item) -> None:
    """Put the folder where the status says, and then write the record."""
    stored = _stored(project, item.name)
    current, archived = _folders(project, item.name)
    source, target = (current, archived) if item.status == DONE else (archived, current)
    _move(project, source, target)
    for place in (target, project.state / "fs"):
        place.mkdir(parents=True, exist_ok=True)
    _write(project, item, stored)


def _move(project: Project, source: Path, target: Path) -> None:
    """Move a folder, if it exists. An agent may have made the other one again, so the two are merged."""
    if not source.is_dir():
        return
    _refuse_links(project, source.parent, target.parent)
    if not os.path.lexists(target):
        target.parent.mkdir(exist_ok=True)
        source.rename(target)
        return
    _refuse_links(project, source, target)
    if clashes := sorted(set(os.listdir(source)) & set(os.listdir(target))):
        raise MeridianError(
            f"both {source} and {target} hold {', '.join(clashes[:5])}", "Rename or remove one copy, then try again."
        )
    for name in os.listdir(source):
        (source / name).rename(target / name)
    source.rmdir()


def _refuse_links(project: Project, *folders: Path) -> None:
    """Refuse a folder that is a link. These folders come with a clone, so one could lead to any of the user's."""
    for place in folders:
        if not project.holds(place):
            raise MeridianError(f"{place} is a link, so nothing in it is moved or deleted", "Replace it with a folder.")


def _write(project: Project, item: Item, stored: Json) -> None:
    """Write an item's record, keeping any keys of `stored` that this version does not know."""
    path = _record_file(project, item.name)
    path.parent.mkdir(exist_ok=True)
    values = {key: value for key, value in item._asdict().items() if value != ()}
    record = stored | values | {"description": secrets.mask(item.description)}
    if not item.task_dir:
        del record["task_dir"]
    files.replace_json(path, record)


def _lock(project: Project) -> AbstractContextManager[None]:
    project.prepare()
    return locks.locked(project.state / "work-items.flock")


def _record_file(project: Project, name: str) -> Path:
    return project.state / "work-items" / f"{name}.json"


def _folders(project: Project, name: str) -> tuple[Path, Path]:
    """The item's folder while it is open, and its folder once it is archived."""
    return project.state / "work" / name, project.state / "work-archive" / name


def _choices_folder(project: Project) -> Path:
    """One file for each caller that has no session to record its choice in."""
    return project.state / "active-work"
