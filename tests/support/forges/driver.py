"""How a test acts on a forge, as people do.

`by` is one of PEOPLE. `owner` owns the repository, `writer` and `bot` may write to it, and `stranger` may only read.
Meridian has the bot's token. Each forge's own class adds these:

    open_issue(title, body="", by="stranger") -> number      edit_issue(number, title=None, body=None, by="stranger")
    label(number, name="meridian", by="owner")               unlabel(number, name="meridian", by="owner")
    close_issue(number, by="owner")                          comment(number, text, by="owner") -> id
    edit_comment(id, text, by)                               comment_on_pull(number, text, by="owner")
    review(number, path, line, text, by="owner", summary="") set_ci(number, state, description="", log=None, name="ci")
    squash_merge(number) -> commit                           close_pull(number)
    set_access(person, "read" or "write")

CI's state is `success`, `pending` or `failure`. Its log reaches Meridian only if `has_logs`.
"""

import os
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property
from unittest import mock

from meridian.forge.connect import open_forge
from meridian.forge.protocol import Place
from meridian.forge.tokens import Token
from support.forges.server import Reply, Server

PEOPLE = ("owner", "writer", "stranger", "bot")


class Driver:
    kind = variable = repo = remote = ""
    has_logs = True

    def __init__(self, folder, tokens):
        self.folder, self.tokens = folder, tokens
        self.token = tokens["bot"]
        self.requests = []
        """Every request but those with which the test itself looks."""
        self.intercept = None
        """A function of a request, and of the function that answers one. It gives a `Reply`, or None to hang up."""
        self._git_config = ""
        self._last_done = {"label": 0, "edit": 0}
        self._server = Server(self._receive)
        self.url = self._server.url

    def close(self):
        self._server.close()

    def attach(self, user):
        """Make this the forge of a `meridian` fixture's project, and push its `main`."""
        with open(user.home / ".gitconfig", "a") as file:
            file.write(self._git_config)
        user.git("remote", "add", "origin", self.remote)
        user.git("push", "-q", "-u", "origin", "main")
        user.configure(f'[forge]\nkind = "{self.kind}"\nurl = "{self.url}"\nrepo = "{self.repo}"')
        user.env[self.variable] = self.token

    def connect(self, token, repo=None):
        """Meridian's own client, inside the test's process."""
        with mock.patch.dict(os.environ, MERIDIAN_HOME=str(self.folder / "home")):
            return open_forge(Place(self.kind, self.url, repo or self.repo), Token(token, self.variable))

    @cached_property
    def client(self):
        return self.connect(self.token)

    # What the test sees, as the protocol's records. These work while the forge is down for everyone else.

    @cached_property
    def _observer(self):
        return self.connect(self.tokens["owner"])

    def issue(self, number):
        return self._observer.issue(number)

    def comments(self, number):
        return self._observer.issue_comments(number)

    def pull(self, number):
        return self._observer.pull_request(number)

    def pulls(self):
        """Every pull request, in any state, oldest first."""
        return [self.pull(number) for number in sorted(self._pull_numbers())]

    def pull_comments(self, number):
        return self._observer.pull_comments(number)

    # Git

    def push(self, branch, files, by="writer", message="Change some files"):
        """Commit on top of a branch, or of `main` for a new one. A text of None deletes a file. Gives the commit."""
        self._fetch()
        parent = self._tip(branch) or self._tip("main")
        stream = f"commit refs/heads/next\ncommitter {by} <{by}@example.test> {int(time.time())} +0000\n"
        stream += _data(message) + (f"from {parent}\n" if parent else "")
        for path, text in files.items():
            stream += f"D {path}\n" if text is None else f"M 644 inline {path}\n{_data(text)}"
        self.git("update-ref", "-d", "refs/heads/next")
        self.git("fast-import", "--quiet", stdin=stream)
        self.git("push", "-q", self.remote, f"next:refs/heads/{branch}")
        return self.git("rev-parse", "next").strip()

    def head(self, branch):
        """A branch's commit on the forge; None if there is no such branch."""
        self._fetch()
        return self._tip(branch)

    def read(self, branch, path):
        return self.git("show", f"{self.head(branch)}:{path}")

    def git(self, *arguments, stdin="", folder=None):
        """Run git in a bare clone, in which `head` leaves the forge's branches as `origin/NAME`."""
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8"}
        if not (self.folder / "clone").exists():
            (self.folder / ".gitconfig").write_text(f"[user]\nname = owner\nemail = o@example.test\n{self._git_config}")
            subprocess.run(["git", "init", "-q", "--bare", "--template=", self.folder / "clone"], env=env, check=True)
        command = ["git", "-C", folder or self.folder / "clone", *arguments]
        return subprocess.run(command, input=stdin, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def _fetch(self):
        self.git("fetch", "-q", "--prune", "--no-auto-gc", self.remote, "+refs/heads/*:refs/remotes/origin/*")

    def _tip(self, branch):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/remotes/origin/{branch}").strip() or None

    # Faults. They are of the API alone: git goes on working.

    @contextmanager
    def intercepting(self, function):
        self.intercept = function
        try:
            yield
        finally:
            self.intercept = None

    def down(self):
        page = Reply(502, b"<html><h1>502 Bad Gateway</h1></html>", {"Content-Type": "text/html"})
        return self.intercepting(lambda request, answer: page)

    def rate_limited(self, seconds=600):
        return self.intercepting(lambda request, answer: self.limit_reply(seconds))

    def limit_reply(self, seconds):
        return Reply(429, b"Retry later\n", {"Retry-After": str(seconds)})

    def _receive(self, request):
        if request.token == self.tokens["owner"]:
            return self._answer(request)
        self.requests.append(request)
        intercept = self.intercept
        return intercept(request, self._answer) if intercept else self._answer(request)

    @contextmanager
    def _in_own_second(self, action):
        """Keep a `label` and an `edit` out of the same second, in which GitHub and Gitea could not tell their order."""
        other = self._last_done["edit" if action == "label" else "label"]
        time.sleep(max(0, int(other) + 1.01 - time.time()))
        yield
        self._last_done[action] = time.time()


def _data(text):
    return f"data {len(text.encode())}\n{text}\n"
