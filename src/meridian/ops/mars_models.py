"""The model aliases, as packages' agents look them up."""

from typing import Annotated, NotRequired, TypedDict

from meridian.catalog import models, models_file, packaged
from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.admission import route
from meridian.store.project import Project
from meridian.text import one_line, table


class AliasRow(TypedDict):
    """An alias. `source` is the package that defines it, if one does. The last two keys come with `--live`."""

    name: str
    model_id: str | None
    harness: str | None
    effort: str | None
    source: str | None
    description: str
    prompting: str
    runnable: NotRequired[bool]
    obstacle: NotRequired[str | None]


class AliasList(TypedDict):
    aliases: list[AliasRow]


def _text(result: AliasList) -> str:
    rows = [
        (each["name"], each["model_id"], each["harness"], *_standing(each), one_line(each["description"], 200))
        for each in result["aliases"]
    ]
    advice: dict[str, list[str]] = {}
    for each in result["aliases"]:
        if each["prompting"]:
            advice.setdefault(each["prompting"], []).append(each["name"])
    return "\n".join(
        [table(rows), *(f"Prompting {', '.join(names)}: {one_line(text, 600)}" for text, names in advice.items())]
    )


def _standing(row: AliasRow) -> list[str]:
    if "runnable" not in row:
        return []
    return ["can run" if row["runnable"] else f"cannot run: {row.get('obstacle')}"]


@operation("mars models list", text=_text)
def list_aliases(
    project: Project, live: Annotated[bool, Arg("Say which can run with the programs on this machine")] = False
) -> AliasList:
    """List the model aliases, with those of packages and their advice."""
    known, configured = models.aliases(project), models_file.aliases(project)
    of_packages = packaged.aliases(project.root)
    rows: list[AliasRow] = []
    for name in sorted({*known, *configured}):
        alias = models.alias(project, name)
        source = packaged.source_of_alias(project.root, name) if of_packages.get(name) == alias else ""
        row: AliasRow = {
            "name": name,
            "model_id": known.get(name),
            "harness": _harness(project, name),
            "effort": alias.effort,
            "source": source or None,
            "description": alias.description,
            "prompting": alias.prompting,
        }
        if live:
            row["obstacle"] = route.obstacle(project, name)
            row["runnable"] = not row["obstacle"]
        rows.append(row)
    return {"aliases": rows}


def _harness(project: Project, name: str) -> str | None:
    try:
        return route.usual_harness(project, name)
    except MeridianError:
        return None
