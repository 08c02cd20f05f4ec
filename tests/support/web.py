"""The real `meridian web` on a free port of loopback, and a client of it."""

import re
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

import httpx

TOKEN = "made-up-token-for-tests"


class Server(NamedTuple):
    process: subprocess.Popen
    url: str
    printed: str
    client: httpx.Client

    def get(self, path, **query):
        return _succeeded(self.client.get(f"/api{path}", params=query))

    def post(self, path, **body):
        return _succeeded(self.client.post(f"/api{path}", json=body))

    def run(self, **body):
        """What `show` says of a new spawn once it has ended."""
        spawn_id = self.post("/spawns", **body)["spawn_id"]
        return self.post(f"/spawns/{spawn_id}/wait", include_report_body=True)["spawns"][0]


def _succeeded(response):
    assert response.status_code == 200, response.text
    return response.json()


@contextmanager
def serving(user, *arguments, token=TOKEN, **options):
    env = user.env | ({"MERIDIAN_WEB_TOKEN": token} if token else {})
    with user.start("web", "--port", 0, *arguments, env=env, **options) as process:
        try:
            printed = "".join(process.stdout.readline() for _ in range(3))
            url = re.search(r"http://[^/]+", printed)[0]
            headers = {"Authorization": f"Bearer {token or printed.split()[-1]}"}
            with httpx.Client(base_url=url, headers=headers, timeout=200, trust_env=False) as client:
                yield Server(process, url, printed, client)
        finally:
            process.kill()
