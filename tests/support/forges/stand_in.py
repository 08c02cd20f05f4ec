"""What the stand-ins for GitHub and GitLab share: a bare git repository, and what people have done around it."""

import itertools
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlencode

from support.forges.driver import PEOPLE, Driver
from support.forges.server import Reply

USER_IDS = {name: number for number, name in enumerate(PEOPLE, 101)}


@dataclass
class Entry:
    """Something that happened on an issue or a pull request."""

    id: int
    kind: str
    """`comment`, `review`, `line`, `labeled`, `unlabeled`, `renamed` or `edited`."""
    by: str
    text: str
    created: float
    updated: float
    path: str = ""
    line: int = 0
    review: int = 0
    reply_to: int = 0
    state: str = "COMMENTED"
    resolved: bool = False
    internal: bool = False


@dataclass
class Item:
    """An issue or, if it has a branch, a pull request."""

    number: int
    title: str
    body: str
    by: str
    updated: float
    is_open: bool = True
    labels: list = field(default_factory=list)
    entries: list = field(default_factory=list)
    branch: str = ""
    base: str = ""
    head: str = ""
    draft: bool = False
    from_fork: bool = False
    merge_commit: str = ""

    def of(self, *kinds):
        return [entry for entry in self.entries if entry.kind in kinds]


@dataclass
class Run:
    """A job of the forge's own CI if it has a log, and else a status from an outside service."""

    id: int
    commit: str
    name: str
    state: str
    description: str
    log: str | None
    may_fail: bool = False


class Refusal(Exception):
    def __init__(self, status, body):
        self.reply = Reply(status, body)


def route(method, template):
    """Mark a method as the answer to a path, whose `{parts}` it takes after the request and its sender."""

    def mark(function):
        function.route = (method, template, re.compile(re.sub(r"\{\w+\}", "([^/]+)", template)))
        return function

    return mark


class StandIn(Driver):
    default_page_size = 0

    def __init__(self, folder):
        self.issues, self.pull_items, self.runs = {}, {}, []
        self.labels = ["bug", "meridian"]
        self.access = {"owner": "admin", "writer": "write", "bot": "write", "stranger": "read"}
        self._ids = itertools.count(9001)
        self._lock = threading.RLock()
        self._conflicts_of = {}
        self._routes = [member for member in vars(type(self)).values() if hasattr(member, "route")]
        super().__init__(folder, {name: f"made-up-{self.kind}-token-of-{name}" for name in PEOPLE})
        self.remote = str(folder / "remote.git")
        self.git("init", "-q", "--bare", "--template=", "-b", "main", self.remote)

    def set_access(self, person, access):
        self.access[person] = access

    def open_issue(self, title, body="", by="stranger"):
        with self._lock:
            item = Item(self._next_number(self.issues), title, body, by, time.time())
            self.issues[item.number] = item
        return item.number

    def edit_issue(self, number, title=None, body=None, by="stranger"):
        item = self.issues[number]
        with self._in_own_second("edit"), self._lock:
            if title is not None:
                self._add(item, "renamed", by, item.title)
                item.title = title
            if body is not None:
                self._add(item, "edited", by)
                item.body = body

    def label(self, number, name="meridian", by="owner"):
        with self._in_own_second("label"), self._lock:
            if name not in self.labels:
                self.labels.append(name)
            if name not in self.issues[number].labels:
                self.issues[number].labels.append(name)
                self._add(self.issues[number], "labeled", by, name)

    def unlabel(self, number, name="meridian", by="owner"):
        with self._lock:
            self.issues[number].labels.remove(name)
            self._add(self.issues[number], "unlabeled", by, name)

    def close_issue(self, number, by="owner"):
        self._close(self.issues[number])

    def comment(self, number, text, by="owner"):
        return self._add(self.issues[number], "comment", by, text).id

    def edit_comment(self, comment_id, text, by):
        items = (*self.issues.values(), *self.pull_items.values())
        entry = next(entry for item in items for entry in item.entries if entry.id == comment_id)
        with self._in_own_second("edit"), self._lock:
            entry.text, entry.updated = text, time.time()

    def comment_on_pull(self, number, text, by="owner"):
        return self._add(self.pull_items[number], "comment", by, text).id

    def review(self, number, path, line, text, by="owner", summary=""):
        item = self.pull_items[number]
        with self._lock:
            review = self._add(item, "review", by, summary, state="CHANGES_REQUESTED" if summary else "COMMENTED")
            self._add(item, "line", by, text, path=path, line=line, review=review.id)

    def set_ci(self, number, state, description="", log=None, name="ci"):
        with self._lock:
            commit = self._head_of(self.pull_items[number])
            self.runs.append(Run(next(self._ids), commit, name, state, description, log))

    def squash_merge(self, number):
        return self._merge(self.pull_items[number], squash=True)

    def _merge_for(self, item, head, squash):
        """Answer a request to merge. GitHub and GitLab refuse one with the same statuses."""
        if head != self._head_of(item):
            raise Refusal(409, {"message": "The head has changed"})
        if item.draft or not item.is_open or self._conflicts(item):
            raise Refusal(405, {"message": "It cannot be merged"})
        return self._merge(item, squash)

    def _merge(self, item, squash):
        with self._lock:
            base, head = self._branch(item.base), self._head_of(item)
            tree = self._bare("merge-tree", "--write-tree", base, head)
            parents = ["-p", base] if squash else ["-p", base, "-p", head]
            item.merge_commit = self._bare("commit-tree", tree, *parents, "-m", f"{item.title} (#{item.number})")
            self._bare("update-ref", f"refs/heads/{item.base}", item.merge_commit, base)
            self._close(item)
            for closed in re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", item.body):
                if int(closed) in self.issues:
                    self._close(self.issues[int(closed)])
        return item.merge_commit

    def close_pull(self, number):
        self._close(self.pull_items[number])

    def add_pull(self, branch, base, title, body="", by="bot", **more):
        with self._lock:
            item = Item(
                self._next_number(self.pull_items), title, body, by, time.time(), branch=branch, base=base, **more
            )
            item.head = self._branch(branch)
            self.pull_items[item.number] = item
        return item

    def _pull_numbers(self):
        return list(self.pull_items)

    def _close(self, item):
        with self._lock:
            self._head_of(item)
            item.is_open, item.updated = False, time.time()

    def _add(self, item, kind, by, text="", **more):
        with self._lock:
            item.updated = now = time.time()
            item.entries.append(Entry(next(self._ids), kind, by, text, now, now, **more))
            return item.entries[-1]

    def _latest_runs(self, commit):
        return list({run.name: run for run in self.runs if run.commit == commit}.values())

    def _open_from(self, branch):
        return [
            each for each in self.pull_items.values() if each.is_open and each.branch == branch and not each.from_fork
        ]

    def _bare(self, *arguments):
        return self.git(*arguments, folder=self.remote).strip()

    def _branch(self, name):
        file = Path(self.remote, "refs/heads", name)
        return (
            file.read_text().strip()
            if file.is_file()
            else self._bare("for-each-ref", "--format=%(objectname)", f"refs/heads/{name}")
        )

    def _head_of(self, item):
        if item.branch and item.is_open and (tip := self._branch(item.branch)) and tip != item.head:
            item.head, item.updated = tip, time.time()
        return item.head

    def _conflicts(self, item):
        pair = (self._branch(item.base), self._head_of(item))
        if pair not in self._conflicts_of:
            try:
                self._conflicts_of[pair] = not self._bare("merge-tree", "--write-tree", *pair)
            except subprocess.CalledProcessError:
                self._conflicts_of[pair] = True
        return self._conflicts_of[pair]

    def _sender(self, request):
        return next((name for name, token in self.tokens.items() if token == request.token), None)

    def _find_route(self, method, path):
        """The method that answers a path, and the path's parts. A request for anything else fails the test."""
        for function in self._routes:
            if function.route[0] == method and (found := function.route[2].fullmatch(path)):
                return function, [unquote(part) for part in found.groups()]
        raise AssertionError(f"the stand-in for {self.kind} has no {method} {path}")

    def _page(self, request, items, render, wrap=list):
        """One page of a list, with its `Link`."""
        size, number = (
            min(int(request.query.get("per_page", self.default_page_size)), 100),
            int(request.query.get("page", 1)),
        )
        reply = Reply(200, wrap([render(each) for each in items[(number - 1) * size : number * size]]))
        if number * size >= len(items):
            return reply
        following = urlencode(request.query | {"page": number + 1})
        return reply.with_headers({"Link": f'<{self.url}{request.path}?{following}>; rel="next"'})
