"""The watcher of reports. It ends when no search has asked it for five minutes, or when it cannot vouch for them."""

import select
import socket
import time
from contextlib import suppress

from meridian.search.fulltext.index import outdated
from meridian.search.history import inotify, reports, watcher
from meridian.search.history.spawn_index import SpawnIndex
from meridian.store.cache import FAILURES
from meridian.store.project import Project, find_project

_IDLE = 300


def serve(project: Project) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        # Only one process can have the address. Until it listens, searches are refused at once.
        server.bind(watcher.address(project))
        watch = _begin(project)
        server.listen()
        deadline = time.monotonic() + _IDLE
        while ready := select.select([server, watch.descriptor], [], [], max(0, deadline - time.monotonic()))[0]:
            if server not in ready:
                watch.drain()
                continue
            with server.accept()[0] as peer:
                watch.drain()
                if watcher.is_own(peer):
                    deadline = time.monotonic() + _IDLE
                    peer.settimeout(1)
                    with suppress(OSError):
                        peer.sendall(" ".join(map(str, [watch.last, *watch.suspects, "end"])).encode())


def _begin(project: Project) -> inotify.Watch:
    """Files are compared with the index after their watches are set, so that no edit falls between the two."""
    source = reports.source(project)
    with reports.cache(project).unchanged() as database:
        index = SpawnIndex(database, project, source)
        numbers = sorted(index.select({}))
        stored = index.stamps(numbers)
    watch = inotify.Watch(project.state / "spawns", numbers)
    watch.suspects.update(outdated(numbers, stored, source.stamps(numbers)))
    return watch


if __name__ == "__main__":
    with suppress(*FAILURES):
        serve(find_project())
