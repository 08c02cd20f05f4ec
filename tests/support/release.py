"""Record today's surface, and a project that today's version stored."""

import sys
import tempfile
from pathlib import Path

from meridian import __version__
from support import model_server, stored, surface

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, model_server.running(Path(folder)) as server:
        with stored.user_in_place() as user:
            today = surface.today(user, server)
        if broken := surface.breaks(surface.released(), today):
            sys.exit("\n".join(broken))
        surface.record(today)
        if not (archive := stored.ARCHIVES / f"{__version__}.tar.xz").exists():
            with stored.user_in_place() as user:
                stored.make(user, server, archive)
