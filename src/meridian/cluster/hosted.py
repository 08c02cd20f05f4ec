"""A spawn that a node runs for a caller: pass the caller's news to it, and publish how it goes."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from meridian.cluster import clones, exchange, task
from meridian.cluster.exchange import Exchange, Superseded
from meridian.cluster.mirror import Mirror
from meridian.cluster.publisher import Publisher
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.shapes import Json, as_list, parse_object
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.budget import Ledger, Left
from meridian.spawn.running import control, waiting
from meridian.spawn.running.messages import as_recorded
from meridian.spawn.supervisor import state
from meridian.store import files, locks
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import commits, snapshot
from meridian.workspace.git import GitError

_PUBLISH_SECONDS = 1.0
# News is fetched this often even with no word from the node, as while the server is away.
_FETCH_NEWS_SECONDS = 15.0
# Snapshots are at least this many seconds apart, and take at most this share of the time.
_SNAPSHOT_PAUSE = 2.0
_SNAPSHOT_SHARE = 0.05
has_news = threading.Event()
"""Set when the node has word that the caller has added to the task."""


class Hosted:
    def __init__(self, project: Project, source: Exchange, publisher: Publisher, base: str, spawn: Spawn) -> None:
        self.project, self.source, self.publisher, self.base, self.spawn = project, source, publisher, base, spawn
        self.folder = Folder.of(project, spawn.id)
        self.mirror = Mirror(self.folder, spawn)
        self._sent: dict[str, str] = {}
        self._refused: set[str] = set()
        self._waits_until: float | None = None
        self._tree = source.repository.resolve(f"{base}^{{tree}}")
        self._next_fetch, self._next_snapshot = (
            time.monotonic() + _FETCH_NEWS_SECONDS,
            time.monotonic() + _SNAPSHOT_PAUSE,
        )

    def follow(self, admitted: Admitted) -> Json:
        """Publish the spawn's progress until it ends, and return its outcome."""
        ledger = Ledger(admitted.plan.budgets)
        while not (spawn := waiting.wait(self.project, [self.spawn], _PUBLISH_SECONDS)[0]).done:
            self.spawn = history.get(self.project, spawn.id) or spawn
            self.publisher.tell(self.mirror.fresh(self._sent, final=False))
            self._tell_of_wait()
            # Count only while the harness runs, so that a last step over the budget does not cancel the checks.
            if locks.is_held(self.folder.harness_lock):
                self.publisher.count(self._spent(admitted, ledger.left()))
            with suppress(GitError):
                self._fetch_news()
                self._snapshot()
                self.publisher.publish()
        return self._conclude(spawn, admitted.warnings)

    def apply_news(self, news: Json) -> None:
        """Pass on the caller's new messages, and its order to stop."""
        for message_id, text in as_list(news.get("messages")):
            if message_id not in self._sent:
                self._sent[message_id] = text
                status, detail = control.send(self.project, self.spawn, text, message_id)
                if status == "refused":
                    self._refused.add(message_id)
                self.publisher.tell([{"type": "receipt", "id": message_id, "status": status, "text": detail}])
        if news.get("stop"):
            control.ask_to_stop(self.project, self.spawn)

    def _tell_of_wait(self) -> None:
        """Tell the caller when the spawn begins or ends a wait for a quota."""
        if (until := state.common_wait(self.project, [self.spawn])) != self._waits_until:
            self._waits_until = until
            self.publisher.tell([{"type": "waiting", "until": until}])

    def _fetch_news(self) -> None:
        if has_news.is_set() or time.monotonic() > self._next_fetch:
            has_news.clear()
            refs = self.source.fetch()
            if "task" not in refs or not self.source.is_ours(refs.get("run")):
                raise Superseded
            self.publisher.confirm()
            self._next_fetch = time.monotonic() + _FETCH_NEWS_SECONDS
            self.apply_news(
                parse_object(self.source.read(refs["task"], lambda name: name == task.NEWS).get(task.NEWS, ""))
            )

    def _spent(self, admitted: Admitted, left: Left) -> Usage:
        """What the spawn has used so far. A budget's ledger is preferred, since it is current and covers the tree."""
        if not admitted.plan.budgets:
            return _usage(self.spawn)
        _, cost, tokens = admitted.plan.budgets[-1]
        return Usage((tokens or 0) - (left.tokens or 0), cost=(cost or 0) - (left.cost or 0) or None)

    def _snapshot(self) -> None:
        """Publish the work so far, for `spawn diff`. In a large repository this is done less often."""
        began = time.monotonic()
        if began < self._next_snapshot or not (self.spawn.worktree and locks.is_held(self.folder.harness_lock)):
            return
        if (tree := snapshot.take(Path(self.spawn.worktree))) and tree != self._tree:
            self.publisher.show_work(commits.write(self.source.repository, tree, [self.base], "Work so far"))
            self._tree = tree
        self._next_snapshot = began + max(_SNAPSHOT_PAUSE, (time.monotonic() - began) / _SNAPSHOT_SHARE)

    def _conclude(self, spawn: Spawn, warnings: list[str]) -> Json:
        facts, publisher = self.folder.facts(), self.publisher
        if facts.not_on_branch:
            named = one_line(", ".join(facts.not_on_branch), 300)
            warnings = [*warnings, f"what is ignored by git or in a submodule could not leave the node: {named}"]
        publisher.tell(self.mirror.fresh(self._sent, final=True))
        lost = facts.undelivered
        heard = (key for key, text in self._sent.items() if key not in self._refused and as_recorded(text) not in lost)
        publisher.tell({"type": "heard", "id": key} for key in heard)
        usage = publisher.spent_before
        for each in clones.family(self.project, spawn):
            usage = usage.plus(_usage(each))
        counts = {"input_tokens": usage.input, "output_tokens": usage.output, "cost_usd": usage.cost}
        publisher.tell([{"type": "usage", **counts}])
        if facts.head:
            publisher.show_work(facts.head)
        logs = (self.folder.path / name for name in exchange.LOGS)
        publisher.attach({exchange.RECORD + path.name: _end_of(path) for path in logs if path.exists()})
        known = facts.to_json() | spawn._asdict() | {"warnings": [*warnings, *facts.warnings]}
        kept = {name: known[name] for name in exchange.FACTS if known.get(name) is not None}
        return {"reason": spawn.error, "detail": spawn.detail, "report": self.folder.read_report(), "facts": kept}


def _end_of(log: Path) -> bytes:
    with open(log, "rb") as file:
        file.seek(max(0, files.size(log) - exchange.LARGEST_FILE))
        return file.read()


def _usage(spawn: Spawn) -> Usage:
    return Usage(spawn.input_tokens or 0, spawn.output_tokens or 0, cost=spawn.total_cost_usd)
