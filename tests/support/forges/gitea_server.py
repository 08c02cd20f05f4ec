"""Run a real Gitea on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from support import eventually, program
from support.forges.driver import PEOPLE

_PASSWORD = "made-up-password"
_CONFIG = """RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$10$50
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""
# The least that docs/how-to/forges.md asks for.
_BOT_SCOPES = ["write:issue", "write:repository", "read:user", "read:organization"]


class GiteaServer(NamedTuple):
    url: str
    tokens: dict
    """Of each person, and as `git` another of the bot's."""
    http: httpx.Client


@contextmanager
def running():
    installed = program("gitea", system=True)
    with tempfile.TemporaryDirectory(prefix="gitea-", dir="/var/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (folder / "app.ini").write_text(_CONFIG.format(port=port))
        options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": name, "USER": "gitea"}}
        if os.getuid() == 0:
            # Gitea refuses root, and `nobody` cannot reach a program under root's home.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            installed = _placed_in(folder, installed)
        command = [installed, "-w", folder, "-c", folder / "app.ini"]
        log = folder / "gitea.log"
        url = f"http://127.0.0.1:{port}"
        with open(log, "w") as output, httpx.Client(base_url=f"{url}/api/v1", timeout=120, trust_env=False) as http:
            process = subprocess.Popen([*command, "web"], stdout=output, stderr=output, **options)
            try:
                eventually(lambda: _answers(http, process, log), 180)
                admin = f"admin user create --username admin0 --email a@example.test --password {_PASSWORD} --admin"
                subprocess.run([*command, *admin.split()], stdout=output, stderr=output, check=True, **options)
                tokens = {person: _new_user(http, person) for person in PEOPLE}
                yield GiteaServer(url, tokens | {"git": _new_token(http, "bot", "git", ["write:repository"])}, http)
            finally:
                process.kill()
                process.wait()


def _placed_in(folder, installed):
    try:
        os.link(installed.resolve(), folder / "gitea")
    except OSError:
        shutil.copy(installed, folder / "gitea")
    return folder / "gitea"


def _answers(http, process, log):
    assert process.poll() is None, log.read_text()
    try:
        return http.get("/version").is_success
    except httpx.TransportError:
        return False


def _new_user(http, name):
    user = {"username": name, "email": f"{name}@example.test", "password": _PASSWORD, "must_change_password": False}
    http.post("/admin/users", json=user, auth=("admin0", _PASSWORD)).raise_for_status()
    return _new_token(http, name, "api", _BOT_SCOPES if name == "bot" else ["all"])


def _new_token(http, user, name, scopes):
    response = http.post(f"/users/{user}/tokens", json={"name": name, "scopes": scopes}, auth=(user, _PASSWORD))
    return response.raise_for_status().json()["sha1"]
