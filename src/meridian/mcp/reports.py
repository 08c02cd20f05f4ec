"""Reports as MCP resources."""

import logging
from collections.abc import Sequence

from fastmcp.exceptions import ResourceError
from fastmcp.resources import Resource, ResourceTemplate
from fastmcp.server.providers import Provider

from meridian import secrets
from meridian.mcp import calls
from meridian.ops import report
from meridian.process.threads import in_thread
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import one_line

_URI = "meridian://reports/{spawn_id}"
_MARKDOWN = "text/markdown"
_LISTED = 50


class Reports(Provider):
    """Lists the reports of the latest spawns, and reads that of any spawn through a template."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    async def _list_resource_templates(self) -> Sequence[ResourceTemplate]:
        about = "A spawn's report"
        return [ResourceTemplate.from_function(self._read, _URI, "report", description=about, mime_type=_MARKDOWN)]

    async def _list_resources(self) -> Sequence[Resource]:
        spawns = await in_thread(lambda: history.select(self._project, _LISTED))
        return [self._resource(spawn) for spawn in spawns if Folder.of(self._project, spawn.id).report.is_file()]

    def _resource(self, spawn: Spawn) -> Resource:
        async def read() -> str:
            return await self._read(spawn.id)

        about = secrets.mask(f"{spawn.status}: {one_line(spawn.desc or spawn.model, 80)}")
        uri = _URI.format(spawn_id=spawn.id)
        return Resource.from_function(read, uri, name=f"{spawn.id} report", description=about, mime_type=_MARKDOWN)

    async def _read(self, spawn_id: str) -> str:
        try:
            return await in_thread(lambda: report.show(self._project, spawn_id)["report"])
        except Exception as error:
            raise ResourceError(calls.explain(error), log_level=logging.DEBUG) from None
