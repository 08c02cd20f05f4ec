"""Draw docs/console.png: the real console on a made-up project. `python scripts/console_picture.py`."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
sys.path[:0] = [str(REPOSITORY / "tests"), str(REPOSITORY / "benchmarks")]

from measure import scratch_user  # noqa: E402

from meridian.records import history  # noqa: E402
from meridian.records.facts import Check, Facts  # noqa: E402
from meridian.records.folder import Folder  # noqa: E402
from meridian.store import locks  # noqa: E402
from meridian.store.project import Project  # noqa: E402
from support.browser import chromium  # noqa: E402
from support.web import TOKEN, serving  # noqa: E402

OPUS, SONNET, CODEX, LOCAL = "claude-opus-4-6", "claude-sonnet-4-6", "gpt-5.3-codex", "ollama:qwen3-coder"
# Parent, status, profile, model, minutes since the start, seconds taken, USD, description, last words.
SPAWNS = [
    (None, "succeeded", "coder", CODEX, 58, 204, 0.21, "Fix the flaky checkout test", ""),
    (None, "succeeded", "documenter", LOCAL, 51, 96, 0, "Describe the webhook retries", ""),
    (None, "running", "architect", OPUS, 41, 0, 1.84, "Move authentication to JWT", "Waiting for p8 and p11"),
    ("p3", "succeeded", "researcher", SONNET, 39, 187, 0.19, "Find every use of session tokens", ""),
    ("p3", "succeeded", "coder", CODEX, 34, 512, 0.62, "Issue and verify signed tokens", ""),
    ("p5", "succeeded", "reviewer", SONNET, 27, 83, 0.11, "Review the token change", ""),
    ("p3", "failed", "coder", LOCAL, 24, 431, 0, "Migrate stored sessions", ""),
    ("p3", "running", "coder", CODEX, 14, 0, 0.47, "Validate tokens in the middleware", "Running the tests"),
    ("p8", "succeeded", "researcher", LOCAL, 12, 64, 0, "List the routes that skip auth", ""),
    ("p8", "running", "coder", SONNET, 6, 0, 0.16, "Test expiry and clock skew", "Adding a case for leeway"),
    ("p3", "running", "coder", SONNET, 4.5, 0, 0.12, "Migrate stored sessions, again", "Reading p7's failure"),
    ("p3", "queued", "documenter", SONNET, 3.2, 0, None, "Update the API guide", ""),
]
REPORT = "Tokens are now signed JWTs that expire after 15 minutes.\n\n- `verify` raises `InvalidToken`.\n"
CHECKS = [Check("pytest -q", passed=True), Check("ruff check", passed=True)]
BEFORE = {
    "shop/auth/tokens.py": """\
import secrets

from shop import store


def issue(user: User) -> str:
    token = secrets.token_hex(16)
    store.sessions[token] = user.id
    return token


def verify(token: str) -> int:
    return store.sessions[token]
""",
    "shop/settings.py": 'DATABASE_URL = env("DATABASE_URL")\n',
}
AFTER = {
    "shop/auth/tokens.py": """\
import jwt

from shop import clock, settings


def issue(user: User) -> str:
    claims = {"sub": str(user.id), "exp": clock.now() + settings.TOKEN_LIFETIME}
    return jwt.encode(claims, settings.SIGNING_KEY, algorithm="HS256")


def verify(token: str) -> int:
    try:
        claims = jwt.decode(token, settings.SIGNING_KEY, algorithms=["HS256"])
    except jwt.InvalidTokenError as error:
        raise InvalidToken(str(error)) from error
    return int(claims["sub"])
""",
    "shop/settings.py": BEFORE["shop/settings.py"]
    + 'SIGNING_KEY = env("SIGNING_KEY")\nTOKEN_LIFETIME = timedelta(minutes=15)\n',
}


def stamp(seconds_ago):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds_ago))


def record(project, spawn_id, parent, status, agent, model, minutes, seconds, cost, desc, words):
    folder, journal = Folder.of(project, spawn_id), history.journal(project)
    folder.path.mkdir(parents=True)
    folder.turns.append({"event": "turn", "number": 1, "adapter": "native"})
    folder.output.write_text(json.dumps({"type": "text", "text": words}) + "\n")
    who = {"agent": agent, "model": model, "desc": desc, "parent_id": parent, "root_id": parent and "p3", "mark": "0"}
    start = {"status": status, "started_at": stamp(minutes * 60 + len(desc)), "total_cost_usd": cost}
    journal.append(history.event("start", spawn_id, **who, **start))
    if not seconds:
        locks.try_lock(folder.lock)  # Held until this script ends, as a supervisor would hold it.
        return
    end = {"finished_at": stamp(minutes * 60 - seconds), "duration_secs": seconds}
    journal.append(history.event("finalize", spawn_id, status=status, error=status == "failed" and "checks", **end))


def add_change(user, project, spawn_id):
    for files in (BEFORE, AFTER):
        user.git("add", ".")
        for name, text in files.items():
            user.write(name, text)
    folder = Folder.of(project, spawn_id)
    folder.diff.write_text(user.git("diff"))
    folder.write_report(REPORT)
    folder.add_facts(Facts(changed_files=list(AFTER), checks=CHECKS))
    history.update(project, spawn_id, branch=f"meridian/{spawn_id}", input_tokens=182_400, output_tokens=9_130)


@contextmanager
def scene():
    with scratch_user() as user:
        user.root = user.root.rename(user.root.with_name("shop"))
        project = Project(user.root, user.root / ".meridian", user.root)
        project.prepare()
        for number, spawn in enumerate(SPAWNS, 1):
            record(project, f"p{number}", *spawn)
        add_change(user, project, "p5")
        yield user


def main():
    with scene() as user, serving(user) as server, chromium() as browser:
        size = {"width": 1280, "height": 800}
        page = browser.new_page(viewport=size, color_scheme="dark", reduced_motion="reduce")
        page.goto(f"{server.url}/#token={TOKEN}")
        page.get_by_text("Issue and verify").click()
        page.get_by_role("link", name="Diff").click()
        page.locator(".line.added").first.wait_for()
        page.screenshot(path=REPOSITORY / "docs/console.png")


if __name__ == "__main__":
    main()
