"""Work items: names that group spawns and sessions, each with a folder for the files that they share."""

from meridian.work.items import (
    DONE,
    OPEN,
    Item,
    active,
    choose,
    delete,
    ensure,
    every,
    find,
    folder,
    get,
    rename,
    slug,
    update,
)

__all__ = [
    "DONE",
    "OPEN",
    "Item",
    "active",
    "choose",
    "delete",
    "ensure",
    "every",
    "find",
    "folder",
    "get",
    "rename",
    "slug",
    "update",
]
