"""Skills, in the Agent Skills format: a folder with a `SKILL.md`."""

from pathlib import Path
from typing import NamedTuple

from meridian.catalog import discovery
from meridian.catalog.discovery import Found, Listing, Source
from meridian.store.project import Project


class Skill(NamedTuple):
    """A loaded skill. `path` is its `SKILL.md`, and `body` the text below the front matter."""

    name: str
    description: str
    path: Path
    body: str
    source: Source


def load(project: Project, name: str) -> Skill:
    return build(discovery.find(project, "skills", name))


def listing(project: Project) -> Listing[Skill]:
    return discovery.listing(project, "skills", build)


def build(found: Found) -> Skill:
    document = found.document
    return Skill(found.name, document.text("description"), document.path, document.body, found.source)
