"""Skills, in the Agent Skills format: a folder with a `SKILL.md`."""

from pathlib import Path
from typing import NamedTuple

from meridian.catalog import shelf
from meridian.catalog.shelf import Found, Listing, Source
from meridian.store.project import Project


class Skill(NamedTuple):
    name: str
    description: str
    path: Path
    body: str
    source: Source


def load(project: Project, name: str) -> Skill:
    return _build(shelf.find(project, "skills", name))


def listing(project: Project) -> Listing[Skill]:
    return shelf.listing(project, "skills", _build)


def _build(found: Found) -> Skill:
    document = found.document
    return Skill(found.name, document.text("description"), document.path, document.body, found.source)
