"""Whether the configured model servers answer. No other address is tried."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

from meridian.config import settings
from meridian.config.sections.providers import Entry
from meridian.errors import MeridianError
from meridian.llm import compatible, ollama, providers
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.shapes import as_list
from meridian.store.project import Project


class Finding(NamedTuple):
    """One line of `doctor`'s report."""

    name: str
    ok: bool
    detail: str
    fix: str = ""


def servers(project: Project) -> list[Finding]:
    """One finding for each `[providers.NAME]`, and for each preset whose address is set in the environment."""
    by_variable = [name for name, preset in providers.PRESETS.items() if os.environ.get(preset.url_variable)]
    configured = dict.fromkeys([*by_variable, *settings.entry_names(project, Entry)])
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(partial(_examine, project), configured))


def _examine(project: Project, name: str) -> Finding:
    try:
        with closing(Server(providers.find(project, name), lambda text, fraction=None: None)) as server:
            return Finding(name, True, f"{server.provider.host} answers{_models(server)}")
    except MeridianError as error:
        return Finding(name, False, error.cause, error.next_step)


def _models(server: Server) -> str:
    """What the server says about its models, as the end of a sentence."""
    if server.provider.kind == "ollama":
        return f"; models: {', '.join(ollama.installed(server)) or 'none'}"
    try:
        listing = server.get(compatible.endpoint(server.provider, "models"))
        return f"; models listed: {len(as_list(listing.get('data')))}"
    except Refusal as refusal:
        if refusal.status not in (400, 404, 405, 501) or refusal.reason == "auth":
            raise
        return ", but lists no models, so its address and key are untested"
