"""The node's side of the ref `run`: what it has yet to tell, and how far it has told."""

import json
from collections.abc import Iterable, Mapping

from meridian import secrets
from meridian.cluster import exchange
from meridian.cluster.exchange import Exchange
from meridian.harness.progress import Usage
from meridian.shapes import Json

_SPENT = "spent.json"


class Publisher:
    """It goes on from where an earlier node left the ref, so the caller reads one unbroken stream."""

    def __init__(self, target: Exchange, commit: str) -> None:
        self._target, self.commit = target, commit
        names = target.repository.run("ls-tree", "--name-only", commit).splitlines()
        self.is_final = exchange.OUTCOME in names
        self.batches = sum(name.startswith(exchange.EVENTS) for name in names)
        spent = target.read(commit, _SPENT.__eq__)[_SPENT] if _SPENT in names else "[]"
        self.spent_before = self._spent = Usage(*json.loads(spent))
        """By nodes that had the task earlier."""
        self._draft = commit
        self._events: list[Json] = []
        self._files: dict[str, bytes] = {}
        self._work: str | None = None

    def tell(self, events: Iterable[Json]) -> None:
        self._events += events

    def attach(self, files: Mapping[str, bytes]) -> None:
        self._files |= files

    def show_work(self, commit: str) -> None:
        self._work = commit
        self.attach({exchange.WORK: commit.encode()})

    def count(self, usage: Usage) -> None:
        if (total := self.spent_before.plus(usage)) != self._spent:
            self._spent = total
            self.tell([{"type": "spent", "tokens": total.input + total.output, "cost": total.cost}])
            self.attach({_SPENT: json.dumps(total).encode()})

    def publish(self) -> None:
        """What a failed push leaves is sent with the next."""
        if self._events:
            self.batches += 1
            lines = "".join(json.dumps(event) + "\n" for event in secrets.mask_json(self._events))
            self.attach({f"{exchange.EVENTS}{self.batches:08}": lines.encode()})
            self._events = []
        if self._files:
            self._draft = self._target.write(self._draft, self._files, carry=self._work)
            self._files, self._work = {}, None
        if self._draft != self.commit:
            self._target.advance(self.commit, self._draft)
            self.commit = self._draft
            self.confirm()

    def confirm(self) -> None:
        """Tell the node that the remote has this commit, and so that the task is still ours."""
        print(json.dumps({"commit": self.commit}), flush=True)
