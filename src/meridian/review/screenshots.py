"""Pictures of the web pages in a change, from a real browser.

The pages are the author's code. So they are served, not opened as files, and the same server is the browser's proxy
for every address: a page can load the project's files and nothing else.
"""

import os
import re
import shlex
import shutil
import threading
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from meridian.review.case import Case
from meridian.store import files, temporary
from meridian.text import one_line
from meridian.verify import checks

_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--enable-logging=stderr"),
    *("--window-size=1280,900", "--virtual-time-budget=3000", "--proxy-bypass-list=<-loopback>"),
)
_HOST = "localhost"
_MOST_PAGES = 3
_LIMIT = 90


class Page(NamedTuple):
    path: str
    picture: Path | None
    notes: list[str]
    """What the page wrote to the console, or why there is no picture."""

    def describe(self) -> str:
        return "\n".join([f"{self.path}: {self.picture or 'no screenshot'}", *self.notes])


def take(case: Case) -> list[Page]:
    paths = case.settings.pages or _changed_pages(case)[:_MOST_PAGES]
    if not paths:
        return []
    named = [os.path.expanduser(case.settings.browser)] if case.settings.browser else _BROWSERS
    browser = next(filter(None, map(shutil.which, named)), None)
    if not browser:
        return [Page(path, None, ["no Chromium or Chrome was found; see review.browser"]) for path in paths]
    store = case.project.folder(case.spawn_id)
    with serving(case.folder) as port:
        return [
            _shoot(browser, port, path, store / f"screenshot-{number}.png")
            if (case.folder / path).is_file()
            else Page(path, None, ["there is no such file"])
            for number, path in enumerate(paths, 1)
        ]


def _changed_pages(case: Case) -> list[str]:
    """The HTML files that changed, and the index beside or above a style or script that did."""
    pages = [path for path in case.changes.files if path.endswith((".html", ".htm"))]
    assets = (Path(path) for path in case.changes.files if path.endswith((".css", ".js")))
    pages += (str(folder / "index.html") for asset in assets for folder in asset.parents[:2])
    return [path for path in dict.fromkeys(pages) if not path.startswith("../") and (case.folder / path).is_file()]


def _shoot(browser: str, port: int, path: str, picture: Path) -> Page:
    with temporary.folder() as folder:
        shot, log = folder / "shot.png", folder / "log"
        argv = [browser, *_FLAGS, f"--user-data-dir={folder}/profile", f"--proxy-server=127.0.0.1:{port}"]
        if os.geteuid() == 0:
            argv.append("--no-sandbox")  # Chromium will not start as root with its sandbox on.
        argv += [f"--screenshot={shot}", f"http://{_HOST}/{quote(path)}"]
        env = checks.own_environment()
        [result] = checks.run([shlex.join(argv)], folder, limit=_LIMIT, env=env, sandboxed=False, log=log)
        if not shot.exists():
            return Page(path, None, [f"the browser failed: {one_line(result.excerpt[-300:], 300)}"])
        files.replace(picture, shot.read_bytes())
        said = re.findall(r":CONSOLE\S*\] (.*)", files.read_text(log) or "")
        return Page(path, picture, [f"console: {one_line(line, 300)}" for line in said[:10]])


@contextmanager
def serving(folder: Path) -> Generator[int, None, None]:
    """Serve a folder on loopback, and give the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=str(folder.resolve()))) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Files(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        """An empty path, which gives 404, for another host, a hidden file, or a link that leads out of the folder."""
        address = urlsplit(path)
        if not (file := files.real_path(super().translate_path(address.path))):
            return ""
        is_hidden = any(part.startswith(".") for part in Path(os.path.relpath(file, self.directory)).parts)
        return str(file) if address.netloc == _HOST and not is_hidden and os.path.isfile(file) else ""

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing: requests are not worth a line in the supervisor's log."""
