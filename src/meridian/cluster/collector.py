"""Bring what a node has published into the caller's record and worktree."""

import time

from meridian.cluster import exchange
from meridian.cluster.exchange import Exchange
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.shapes import Json, as_list, as_number, as_object, as_text, parse_object
from meridian.spawn.output.turns import Tail
from meridian.spawn.starting.delegation import emit
from meridian.store import files
from meridian.store.project import Project
from meridian.workspace.git import Repository


class Collector:
    def __init__(self, project: Project, spawn_id: str, source: Exchange, worktree: Repository) -> None:
        self._project, self._spawn_id, self._source, self._worktree = project, spawn_id, source, worktree
        self._folder = Folder.of(project, spawn_id)
        lines = Tail(self._folder.output).lines(final=True)
        self._already_recorded = int(max((as_number(parse_object(line).get("n")) for line in lines), default=0))
        """How many of the node's events are in the record, from this program or one before it."""
        self._events_seen = 0
        self._batches: set[str] = set()
        self._commit = ""
        self._work = ""
        self.began: float | None = None
        """When this program learnt that a node has the task."""
        self._waited = 0.0
        self._waiting_since: float | None = None

    @property
    def elapsed(self) -> float:
        """Seconds since `began`, less the node's waits for a quota."""
        if not self.began:
            return 0
        until = self._waiting_since or time.monotonic()
        return until - self.began - self._waited

    def catch_up(self) -> Json | None:
        """Take in what the node has published since the last call. Returns the outcome, once it is there."""
        if not (commit := self._source.fetch().get("run")):
            raise MeridianError("its refs under refs/meridian/ were deleted from the remote", "Start it again.")
        if commit == self._commit:
            return None
        found = self._source.read(commit, self._is_wanted)
        for name in (name for name in found if name.startswith(exchange.EVENTS)):
            self._batches.add(name)
            for line in found[name].splitlines():
                self._take(parse_object(line))
        if (work := found.get(exchange.WORK, b"").decode()) not in ("", self._work):
            self._check_out(work)
        self._commit = commit
        return self._conclude(found) if exchange.OUTCOME in found else None

    def _is_wanted(self, name: str) -> bool:
        is_batch = name.startswith(exchange.EVENTS) and name not in self._batches
        return is_batch or name in (exchange.WORK, exchange.OUTCOME) or name.startswith(exchange.RECORD)

    def _take(self, event: Json) -> None:
        self.began = self.began or time.monotonic()
        self._events_seen += 1
        kind = as_text(event.pop("type", ""))
        if kind == "waiting" or event.get("node"):
            if self._waiting_since:
                self._waited += time.monotonic() - self._waiting_since
            self._waiting_since = time.monotonic() if event.get("until") else None
        if self._events_seen <= self._already_recorded or kind in ("facts", "session", "result", "error"):
            return
        if kind == "heard" and event.get("text"):
            self._folder.turns.append({"event": "sent", "id": event.get("id"), "text": event.pop("text")})
        if node := as_text(event.get("node")):
            self._folder.add_facts(Facts(node=node))
            history.update(self._project, self._spawn_id, model=event.get("model"), harness=event.get("harness"))
        emit(kind, **event | {"n": self._events_seen})

    def _check_out(self, commit: str) -> None:
        """Put the node's work in the worktree as uncommitted changes, which the supervisor records as usual."""
        # No agent is at work here, so a lock on the index is one that a killed process left.
        (self._worktree.git_dir / "index.lock").unlink(missing_ok=True)
        self._worktree.run("read-tree", "--reset", "-u", "--end-of-options", commit)
        self._work = commit

    def _conclude(self, found: dict[str, bytes]) -> Json:
        for theirs, ours in exchange.LOGS.items():
            if content := found.get(exchange.RECORD + theirs):
                files.replace(self._folder.path / ours, content)
        outcome = parse_object(found[exchange.OUTCOME])
        if report := as_text(outcome.pop("report", "")):
            self._folder.write_report(report)
        facts = as_object(outcome.get("facts"))
        return outcome | {"facts": {name: facts[name] for name in exchange.FACTS if name in facts}}


def announce(outcome: Json) -> None:
    """Print the outcome as the follower's last events, from which its supervisor makes the verdict."""
    facts = as_object(outcome.get("facts"))
    if warning := outcome.get("warning"):
        facts["warnings"] = [*as_list(facts.get("warnings")), warning]
    emit("facts", facts=facts)
    if outcome.get("reason"):
        emit("error", reason=outcome["reason"], text=outcome.get("detail") or "it was stopped")
    else:
        emit("result")
