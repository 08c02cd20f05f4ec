"""The first stage of admission: fill in the options that the caller left unset.

A flag wins over the spawn that is continued, that over the environment, that over the profile, and that over config.
"""

import os
from typing import NamedTuple

from meridian import schema
from meridian.catalog import models, profiles
from meridian.catalog.profiles import Profile
from meridian.config import settings, spawn_options
from meridian.config.sections import defaults
from meridian.config.spawn_options import concerning
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_text
from meridian.spawn.request import Role, SpawnRequest
from meridian.store import files
from meridian.store.project import Project

# A profile's skills add to the caller's, and its permissions are lowered to the parent's where a flag is refused.
_COMBINED_LATER = ("skills", "sandbox", "approval")


class Gathered(NamedTuple):
    """A request with its defaults filled in. The names in it have not been looked up yet."""

    options: SpawnRequest
    role: Role
    earlier: Spawn | None
    """The spawn that it continues or forks."""
    profile: Profile | None
    """None for one of our own programs."""
    configured: defaults.Settings
    asked: SpawnRequest
    """The request as the caller gave it."""


def gather(project: Project, request: SpawnRequest, role: Role) -> Gathered:
    configured = settings.read(project, defaults.Settings)
    if request.task_dir is not None:
        request = request._replace(task_dir=os.path.join(project.cwd, os.path.expanduser(request.task_dir)))
    options, earlier = _with_earlier(project, request)
    options = with_environment(options)
    profile = None
    if not role.program:
        with concerning("agent"):
            profile = _profile(project, options.agent or configured.agent, None if request.agent else earlier)
        if profile.policies:
            from meridian.spawn.admission import model_choice

            profile, options = model_choice.apply(project, profile, options)
        offered = {name: value for name, value in profile.options().items() if name not in _COMBINED_LATER}
        options = _filled(options, offered)
    if not options.effort and (model := options.model or (None if options.harness else configured.model)):
        options = options._replace(effort=models.alias(project, model).effort)
    options = _filled(options, _from_config(project, options))
    if options.issue and not (role.quotes_issue or earlier):  # A profile has named it.
        options = with_issue(project, options)
    skills = tuple(name.strip() for names in options.skills for name in names.split(",") if name.strip())
    return Gathered(options._replace(skills=skills), role, earlier, profile, configured, request)


def with_issue(project: Project, request: SpawnRequest) -> SpawnRequest:
    """The request, with the text of its issue in its prompt."""
    from meridian.spawn import issues

    with concerning("issue"):
        return issues.as_task(request, issues.read(project, request.issue or ""))


def _profile(project: Project, name: str | None, earlier: Spawn | None) -> Profile:
    """The named profile, or the default one. `earlier` is the spawn from which the name is taken over, if any."""
    if name == profiles.DEFAULT and earlier:
        # A package may have an agent of this name too, and the earlier spawn may have had either.
        used = as_text(files.read_json(Folder.of(project, earlier.id).params).get("agent_path"))
        name = name if used == str(profiles.locate(project, name)) else None
    return profiles.load(project, name) if name else profiles.load_default(project)


def with_environment(request: SpawnRequest) -> SpawnRequest:
    """The request, with its unset options taken from their environment variables."""
    offered: Json = {}
    for field in schema.fields(SpawnRequest):
        if field.arg.env and getattr(request, field.name) is None and (text := os.environ.get(field.arg.env)):
            offered[field.name] = schema.from_text(field, text, field.arg.env)
    return _filled(request, offered)


def _with_earlier(project: Project, request: SpawnRequest) -> tuple[SpawnRequest, Spawn | None]:
    if request.continue_from is None and request.fork_from is None:
        return request, None
    from meridian.spawn.admission import continuation

    earlier = continuation.source(project, request)
    if not earlier:
        return request, None
    return continuation.inherit(project, request, earlier), earlier


def _from_config(project: Project, options: SpawnRequest) -> Json:
    """The configured values of the options that are still unset. Only those keys are read, so no other needs trust."""
    given = options.arguments()
    found: Json = {}
    for field in spawn_options.fields(lambda scope: scope.setting):
        if field.name not in given:
            section, _, key = spawn_options.scope(field.name).setting.partition(".")
            record = settings.section_record(section)
            others = [name for name in record._fields if name != key]
            found[field.name] = getattr(settings.read(project, record, without=others), key)
    return found


def _filled(options: SpawnRequest, offered: Json) -> SpawnRequest:
    """The options, with the offered values where they have none. A model and its harness come from one source."""
    if options.model or options.harness:
        offered = {name: value for name, value in offered.items() if name not in ("model", "harness")}
        return SpawnRequest(**offered | options.arguments())
    given = options._replace(model=None, harness=None).arguments()
    return SpawnRequest(**offered | given)
