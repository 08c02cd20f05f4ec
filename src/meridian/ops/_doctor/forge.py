"""The forge, which only `--issue`, `pr` and `intake` need."""

from collections.abc import Iterator

from meridian.config import settings
from meridian.errors import MeridianError
from meridian.forge import connect
from meridian.forge.errors import NoToken
from meridian.forge.places import NoForge
from meridian.ops._doctor.finding import Finding
from meridian.store.project import Project

_OPTIONAL = "Only `--issue`, `pr` and `intake` need a forge"


def access(project: Project) -> Iterator[Finding]:
    is_configured = any(value.keys[0] == "forge" for value in settings.stored(project))
    try:
        forge = connect.connect(project)
        repository, me = forge.repository(), forge.me()
    except MeridianError as error:
        if isinstance(error, NoForge | NoToken) and not is_configured:
            yield Finding("ok", f"{error.cause}. {_OPTIONAL}")
        else:
            yield Finding("warning", error.cause, error.next_step)
        return
    where = f"{forge.place.url}/{forge.place.repo} ({forge.place.kind})"
    if repository.can_push:
        yield Finding("ok", f"{where}, as {me.login}")
    else:
        yield Finding("warning", f"{me.login} may only read {where}", "For `pr` and `intake`, give them write access.")
