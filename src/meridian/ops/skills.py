"""Skills: instructions that a profile or a spawn can take on."""

from typing import Annotated, TypedDict

from meridian import notice
from meridian.catalog import skills
from meridian.catalog.discovery import Source
from meridian.catalog.skills import Skill
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import one_line, table


class SkillRow(TypedDict):
    name: str
    description: str
    source: Source
    path: str


class SkillDetail(SkillRow):
    body: str


class SkillList(TypedDict):
    """`problems` explains each file that could not be read."""

    skills: list[SkillRow]
    problems: list[str]


def _list_text(result: SkillList) -> str:
    return table((each["name"], each["source"], one_line(each["description"], 140)) for each in result["skills"])


def _show_text(skill: SkillDetail) -> str:
    return f"name: {skill['name']}\ndescription: {skill['description']}\npath: {skill['path']}\n\n{skill['body']}"


@operation("skills list", text=_list_text, tool="skills_list")
def list_skills(project: Project) -> SkillList:
    """List the skills that `spawn -s` takes."""
    found, problems = skills.listing(project)
    for problem in problems:
        notice.warn(problem)
    return {"skills": [_describe(skill) for skill in found], "problems": problems}


@operation("skills show", text=_show_text)
def show(project: Project, name: Annotated[str, Arg("The skill", positional=True)]) -> SkillDetail:
    """Read a skill."""
    skill = skills.load(project, name)
    return {**_describe(skill), "body": skill.body}


def _describe(skill: Skill) -> SkillRow:
    return {"name": skill.name, "description": skill.description, "source": skill.source, "path": str(skill.path)}
