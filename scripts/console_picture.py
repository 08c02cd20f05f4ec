"""Draw docs/console.png: the real console on a made-up project. `python scripts/console_picture.py`."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
sys.path[:0] = [str(REPOSITORY / "tests"), str(REPOSITORY / "benchmarks")]

from measure import scratch_user  # noqa: E402

from meridian.records import history  # noqa: E402
from meridian.records.facts import Facts  # noqa: E402
from meridian.records.folder import Folder  # noqa: E402
from meridian.store.project import Project  # noqa: E402
from support.browser import chromium  # noqa: E402
from support.web import TOKEN, serving  # noqa: E402

SONNET, CODEX = "claude-sonnet-4-6", "gpt-5.3-codex"
# Description, model, minutes since it ended, and the failure's reason and words.
STOPPED = [
    ("Upgrade the date library", CODEX, 190, "checks", "`pytest -q` failed: 2 failed, 310 passed"),
    ("Bill by the second", SONNET, 75, "blocked", "Should a half cent round up, or to the even cent?"),
]
BEFORE = {
    "shop/__init__.py": "",
    "shop/tokens.py": """\
import secrets

from shop import clock

sessions = {}


def issue(user_id: int) -> str:
    token = secrets.token_hex(16)
    sessions[token] = user_id
    return token


def verify(token: str) -> int | None:
    return sessions.get(token)
""",
    "shop/clock.py": "import time\n\nnow = time.time\n",
    "test_tokens.py": """\
from shop import clock, tokens


def test_a_token_expires(monkeypatch):
    token = tokens.issue(7)
    monkeypatch.setattr(clock, "now", lambda: 1e12)
    assert tokens.verify(token) is None
""",
    ".gitignore": "__pycache__/\n",
}
AFTER = """\
import secrets

from shop import clock

LIFETIME = 15 * 60
sessions = {}


def issue(user_id: int) -> str:
    token = secrets.token_hex(16)
    sessions[token] = (user_id, clock.now() + LIFETIME)
    return token


def verify(token: str) -> int | None:
    # An unknown token counts as one that has expired.
    user_id, expires = sessions.get(token, (None, 0))
    return user_id if clock.now() < expires else None
"""
REPORT = "Tokens now expire after **15 minutes**. `verify` gives `None` for one that has expired."
REVIEW = {
    "passed": True,
    "score": 1.0,
    "threshold": 0.7,
    "reviewer_model": CODEX,
    "criteria": [
        {"name": "does_the_task", "passed": True, "evidence": "verify() compares the expiry with the clock."},
        {"name": "stays_in_scope", "passed": True, "evidence": "Only tokens.py changed."},
    ],
}


def stamp(minutes_ago):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes_ago))


def record_stopped(project, spawn_id, desc, model, minutes, reason, words):
    folder, journal = Folder.of(project, spawn_id), history.journal(project)
    folder.path.mkdir(parents=True)
    folder.add_facts(Facts(question=words))
    journal.append(history.event("start", spawn_id, desc=desc, model=model, started_at=stamp(minutes + 6)))
    end = {"finished_at": stamp(minutes), "duration_secs": 340, "total_cost_usd": 0.43}
    journal.append(history.event("finalize", spawn_id, status="failed", error=reason, detail=words, **end))


def run_work(user, project):
    """Real spawns, with real checks and a real proof. A script stands in for the agent, and the review is made up."""
    agent = user.harness("agent", """sh -c "$(sed -n 's/^\\$ //p')" """)
    (user.home / "tokens.py").write_text(AFTER)
    (user.home / "report").write_text(REPORT)
    tasks = {
        "Describe the webhook retries": ["$ seq 24 > webhooks.md"],
        "Let tokens expire": ["$ cp ~/tokens.py shop; cat ~/report", "--check", "pytest -q"],
    }
    for desc, words in tasks.items():
        spawn_id = user.run("-m", agent, "--worktree", "--desc", desc, "-p", *words)["spawn_id"]
        spent = {"input_tokens": 82_400, "output_tokens": 3_130, "total_cost_usd": 0.21}
        history.update(project, spawn_id, model=SONNET, **spent)
    Folder.of(project, spawn_id).add_facts(Facts(review=REVIEW))


@contextmanager
def scene():
    with scratch_user() as user:
        user.root = user.root.rename(user.root.with_name("shop"))
        user.script("pytest", '#!/bin/sh\nexec python -m pytest "$@"')
        for name, text in BEFORE.items():
            user.write(name, text)
        user.git("add", ".")
        user.git("commit", "-m", "Add the shop")
        project = Project(user.root, user.root / ".meridian", user.root)
        project.prepare()
        for number, spawn in enumerate(STOPPED, 1):
            record_stopped(project, f"p{number}", *spawn)
        run_work(user, project)
        yield user


def draw(browser, server):
    page = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark", reduced_motion="reduce")
    page.goto(f"{server.url}/#token={TOKEN}")
    page.get_by_text("Let tokens expire").click()
    page.get_by_label("Comment on line 5").click()
    page.keyboard.type("Read this from the settings.")
    page.get_by_text("1 comment").wait_for()
    page.locator("[data-steady]:enabled").wait_for()
    page.screenshot(path=REPOSITORY / "docs/console.png")


def main():
    with scene() as user, serving(user) as server, chromium() as browser:
        draw(browser, server)


if __name__ == "__main__":
    main()
