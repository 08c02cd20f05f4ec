"""The node's side of the ref `run`: what it has yet to tell, and how far it has told."""

import json
from collections.abc import Iterable, Iterator, Mapping

from meridian import secrets
from meridian.cluster import exchange
from meridian.cluster.exchange import LARGEST_FILE, Declined, Exchange
from meridian.records.usage import Usage
from meridian.shapes import Json, as_text
from meridian.text import cut_middle

_SPENT = "spent.json"
_LONGEST_EVENT = 1 << 20


class Publisher:
    """Pushes a run's events and files. It goes on from where an earlier node stopped, so the stream is unbroken."""

    def __init__(self, target: Exchange, commit: str) -> None:
        self._target = target
        self.commit: str = commit
        names = target.repository.run("ls-tree", "--name-only", commit).splitlines()
        self.is_final = exchange.OUTCOME in names
        self.batches = sum(name.startswith(exchange.EVENTS) for name in names)
        spent = target.read(commit, lambda name: name == _SPENT)[_SPENT] if _SPENT in names else "[]"
        self.spent_before = self._spent = Usage(*json.loads(spent))
        """What earlier nodes spent on the task."""
        self._draft: str = commit
        """The latest commit that was written here. It is ahead of `commit` until it has been pushed."""
        self._events: list[Json] = []
        self._files: dict[str, bytes] = {}
        self._unsent: dict[str, bytes] = {}
        """The files that are in the draft, and not yet on the remote."""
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
        """Push all that is new. What a failed push leaves is sent with the next."""
        for batch in _batches(secrets.mask_json(self._events)):
            self.batches += 1
            self.attach({f"{exchange.EVENTS}{self.batches:08}": batch})
        self._events = []
        if self._files:
            self._draft = self._target.write(self._draft, self._files, carry=self._work)
            self._unsent = self._unsent | self._files
            self._files = {}
            self._work = None
        if self._draft == self.commit:
            return
        try:
            self._target.advance(self.commit, self._draft)
        except Declined:
            # Every later commit would carry the same work, so the next starts over without it.
            self._unsent.pop(exchange.WORK, None)
            self._draft = self.commit
            self._files = self._unsent
            self._unsent = {}
            raise
        self.commit, self._unsent = self._draft, {}
        self.confirm()

    def confirm(self) -> None:
        """Tell the node that the remote has this commit, and so that the task is still ours."""
        print(json.dumps({"commit": self.commit}), flush=True)


def _batches(events: Iterable[Json]) -> Iterator[bytes]:
    batch = bytearray()
    for event in events:
        line = json.dumps(event)
        if len(line) > _LONGEST_EVENT:
            text = cut_middle(as_text(event.get("text")), _LONGEST_EVENT)
            line = json.dumps(event | {"text": text} | ({"input": {}} if "input" in event else {}))
        if batch and len(batch) + len(line) >= LARGEST_FILE:
            yield bytes(batch)
            batch.clear()
        batch += f"{line}\n".encode()
    if batch:
        yield bytes(batch)
