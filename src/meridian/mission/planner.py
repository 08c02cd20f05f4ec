"""Have the planner turn a goal into a plan, and send the plan back to it until it is valid."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.catalog import briefing, discovery, profiles
from meridian.config import settings
from meridian.config.sections import checks
from meridian.errors import LimitReached, MeridianError
from meridian.mission import extraction, plan, tasks
from meridian.mission.record import MissionSpec
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_object, as_objects
from meridian.spawn.prompt import join, material
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import waiting
from meridian.spawn.starting import launch
from meridian.store import files
from meridian.store.project import Project
from meridian.verify.checks import SANDBOXED

_TRIES = 3
_SKILL = "planning"
_FORM = "Answer with the whole plan as one fenced TOML block, and change no file. The goal:"


class Written(NamedTuple):
    document: Json
    """The plan's tables, with the goal and the caller's flags."""
    path: Path


def request(project: Project, spec: MissionSpec, correction: str = "") -> SpawnRequest:
    flags = spec.document
    text = join(correction or join(_missing_format(project), "Write a mission plan."), _FORM, flags["goal"])
    model = spec.planner or flags.get("model")
    asked = SpawnRequest(text, model=model, agent="planner", sandbox="read-only", desc="plan a mission")
    return asked._replace(wait_quota=flags.get("wait_quota"))


def _missing_format(project: Project) -> str:
    """The text of the shipped skill on the format of plans; empty if the planner's profile loads it already."""
    ours = discovery.File(_SKILL, discovery.shipped_folder() / "skills" / _SKILL / "SKILL.md", "shipped")
    loaded, _ = briefing.profile_skills(project, profiles.read(project, "planner"))
    return "" if any(skill.path == ours.path for skill in loaded) else discovery.read(project, ours).document.body


def write(project: Project, spec: MissionSpec, mission_id: str | None = None) -> Written:
    asked, tries = request(project, spec), 0
    while True:
        spawn, tries = _run(project, asked, mission_id), tries + 1
        folder = Folder.of(project, spawn.id)
        path = folder.path / "plan.toml"
        try:
            files.replace(path, extraction.extract(folder.read_report() or ""))
            document, where = plan.load(path)
            document = _with_flags(with_proof(project, document), spec.document)
            tasks.admit_all(project, spec, plan.parse(document, where), where)
        except LimitReached:
            raise
        except MeridianError as error:
            if tries == _TRIES:
                raise MeridianError(
                    f"the planner gave no valid plan in {tries} tries: {error.cause}",
                    "Choose a stronger model with --planner"
                    + (", or correct that file and run it." if path.exists() else "."),
                ) from None
            correction = material("Your plan was refused", str(error).replace(str(path), path.name))
            asked = request(project, spec, correction)._replace(continue_from=spawn.id)
        else:
            files.replace(path, plan.to_toml(document))
            return Written(document, path)


def confined(document: Json, own_checks: Sequence[str]) -> Json:
    """The plan, with the checks that a model wrote marked to run in a sandbox, since no person has read them."""

    def marked(table: Json) -> Json:
        commands = plan.checks_in(table)
        safe = [each if each in own_checks or each.endswith(SANDBOXED) else each + SANDBOXED for each in commands]
        return table | {"checks": safe} if safe else table

    return marked(document) | {"task": list(map(marked, document["task"]))}


def with_proof(project: Project, document: Json) -> Json:
    """A planner's plan with `proof = "intact"`. It may ask for `proven`, and so may the config, but not for less."""
    others = [name for name in checks.Settings._fields if name != "proof"]
    configured = settings.read(project, checks.Settings, without=others).proof
    least = "proven" if "proven" in (configured, document.get("proof")) else "intact"

    def guarded(table: object) -> object:
        keys = as_object(table)
        is_too_low = keys.get("proof", least) not in (least, "proven")
        return {key: value for key, value in keys.items() if key != "proof"} if is_too_low else table

    tables = as_list(document.get("task"))
    return document | {"proof": least} | ({"task": list(map(guarded, tables))} if tables else {})


def _with_flags(document: Json, flags: Json) -> Json:
    """Apply the caller's flags to a planner's plan. Its own model stays, since `-m` may be meant for the planner."""
    for key in ("max_cost", "max_tokens"):
        if key in document:
            raise MeridianError(f"the plan sets {key} for the whole mission", "Leave it out: the user sets the budget.")
    if any("hidden_checks" in table for table in (document, *as_objects(document.get("task")))):
        raise MeridianError("the plan has hidden_checks", "Use `checks`: every agent can read a planner's plan.")
    return plan.amend(document, {key: value for key, value in flags.items() if key != "model" or key not in document})


def _run(project: Project, asked: SpawnRequest, mission_id: str | None) -> Spawn:
    started = launch.start(project, asked, Role(mission_id=mission_id)).spawn
    (spawn,) = waiting.wait(project, [started])
    waiting.collect(project, [spawn])
    if spawn.status != "succeeded":
        raise MeridianError(
            f"the planner {spawn.id} ended without a plan ({spawn.error}): {spawn.detail or spawn.status}",
            f"See `meridian spawn log {spawn.id}`, or choose another model with --planner.",
        )
    return spawn
