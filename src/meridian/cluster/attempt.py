"""One node's try at a task: run it as an ordinary spawn, and publish how it goes.

It is a process of its own, whose stdin is a pipe from the node. A line there means that the caller has news. When the
pipe closes, because the node has lost the task or has died in any way, the spawn is ended.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from meridian import secrets
from meridian.cluster import admission, clones, exchange, task
from meridian.cluster.admission import Terms
from meridian.cluster.exchange import Exchange, Superseded
from meridian.cluster.mirror import Mirror
from meridian.cluster.publisher import Publisher
from meridian.errors import MeridianError, from_os_error
from meridian.harness.progress import Usage
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, parse_object
from meridian.spawn import control, environment, launch, waiting
from meridian.spawn.admit import Admitted
from meridian.spawn.budget import Ledger, Left
from meridian.store import locks
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import commits, git, snapshot
from meridian.workspace.git import GitError

_TICK = 1.0
# News are fetched this often even with no word from the node, as while the server is away.
_LOOK_ANYWAY = 15.0
_SNAPSHOT_PAUSE, _SNAPSHOT_SHARE = 2.0, 0.05
_has_news = threading.Event()


class Attempt:
    def __init__(self, project: Project, source: Exchange, publisher: Publisher, base: str, spawn: Spawn) -> None:
        self.project, self.source, self.publisher, self.base, self.spawn = project, source, publisher, base, spawn
        self.folder = Folder.of(project, spawn.id)
        self.mirror = Mirror(self.folder, spawn)
        self._sent: dict[str, str] = {}
        self._refused: set[str] = set()
        self._tree = source.repository.resolve(f"{base}^{{tree}}")
        self._next_look, self._next_snapshot = time.monotonic() + _LOOK_ANYWAY, time.monotonic() + _SNAPSHOT_PAUSE

    def follow(self, admitted: Admitted) -> Json:
        """The outcome, once the spawn has one."""
        ledger = Ledger(admitted.plan.budgets)
        while not (spawn := waiting.wait(self.project, [self.spawn], _TICK)[0]).done:
            self.spawn = history.get(self.project, spawn.id) or spawn
            self.publisher.tell(self.mirror.fresh(self._sent, final=False))
            # As on one machine, a last step that overdraws the budget does not undo the checks that follow it.
            if locks.is_held(self.folder.harness_lock):
                self.publisher.count(self._spent(admitted, ledger.left()))
            with suppress(GitError):
                self._look()
                self._snapshot()
                self.publisher.publish()
        return self._conclude(spawn, admitted.warnings)

    def heed(self, news: Json) -> None:
        for message_id, text in as_list(news.get("messages")):
            if message_id not in self._sent:
                self._sent[message_id] = text
                status, detail = control.send(self.project, self.spawn, text, message_id)
                self._refused |= {message_id} if status == "refused" else set()
                self.publisher.tell([{"type": "receipt", "id": message_id, "status": status, "text": detail}])
        if news.get("stop"):
            control.ask_to_stop(self.project, self.spawn)

    def _look(self) -> None:
        if _has_news.is_set() or time.monotonic() > self._next_look:
            _has_news.clear()
            refs = self.source.fetch()
            if "task" not in refs or not self.source.is_ours(refs.get("run")):
                raise Superseded
            self._next_look = time.monotonic() + _LOOK_ANYWAY
            self.heed(parse_object(self.source.read(refs["task"], task.NEWS.__eq__).get(task.NEWS, "")))

    def _spent(self, admitted: Admitted, left: Left) -> Usage:
        """A budget's ledger is up to date, and covers the tree. The record is written only now and then."""
        if not admitted.plan.budgets:
            return _usage(self.spawn)
        _, cost, tokens = admitted.plan.budgets[-1]
        return Usage((tokens or 0) - (left.tokens or 0), cost=(cost or 0) - (left.cost or 0) or None)

    def _snapshot(self) -> None:
        """For `spawn diff` while it runs. In a large repository it is done less often."""
        began = time.monotonic()
        if began < self._next_snapshot or not (self.spawn.worktree and locks.is_held(self.folder.harness_lock)):
            return
        if (tree := snapshot.take(Path(self.spawn.worktree))) and tree != self._tree:
            self.publisher.show_work(commits.write(self.source.repository, tree, [self.base], "Work so far"))
            self._tree = tree
        self._next_snapshot = began + max(_SNAPSHOT_PAUSE, (time.monotonic() - began) / _SNAPSHOT_SHARE)

    def _conclude(self, spawn: Spawn, warnings: list[str]) -> Json:
        facts, publisher = self.folder.facts(), self.publisher
        publisher.tell(self.mirror.fresh(self._sent, final=True))
        lost = as_list(facts.get("undelivered"))
        heard = (
            key for key, text in self._sent.items() if key not in self._refused and one_line(text, 200) not in lost
        )
        publisher.tell({"type": "heard", "id": key} for key in heard)
        usage = publisher.spent_before
        for each in clones.family(self.project, spawn):
            usage = usage.plus(_usage(each))
        counts = {"input_tokens": usage.input, "output_tokens": usage.output, "cost_usd": usage.cost}
        publisher.tell([{"type": "usage", **counts}])
        if head := facts.get("head"):
            publisher.show_work(head)
        logs = (self.folder.path / name for name in exchange.LOGS)
        publisher.attach({exchange.RECORD + path.name: path.read_bytes() for path in logs if path.exists()})
        facts |= spawn._asdict() | {"warnings": warnings + as_list(facts.get("warnings"))}
        kept = {name: facts[name] for name in exchange.FACTS if facts.get(name) is not None}
        return {"reason": spawn.error, "detail": spawn.detail, "report": self.folder.read_report(), "facts": kept}


def _usage(spawn: Spawn) -> Usage:
    return Usage(spawn.input_tokens or 0, spawn.output_tokens or 0, cost=spawn.total_cost_usd)


def carry_out(clone: Project, source: Exchange, name: str, terms: Terms) -> None:
    refs = source.fetch()
    if refs.keys() != {"task", "run"}:
        cause = f"the repository that the node {terms.node} serves does not hold the task"
        raise Absent(cause, "Give the node the repository that the caller's cluster.remote names.")
    publisher = Publisher(source, refs["run"])
    if publisher.is_final:
        return
    try:
        outcome = _run(clone, source, publisher, source.read(refs["task"], bool), name, terms)
    except GitError:
        raise
    except MeridianError as error:
        outcome = {"reason": "harness_error", "detail": f"on {terms.node}: {error.cause}. {error.next_step}"}
    publisher.attach({exchange.OUTCOME: json.dumps(secrets.mask_json(outcome)).encode()})
    _publish_in_the_end(publisher)


def _run(
    clone: Project, source: Exchange, publisher: Publisher, given: dict[str, bytes], name: str, terms: Terms
) -> Json:
    asked = admission.with_files(task.unpack(given[task.TASK]), given, clones.files_of(clone, name))
    project, spent = _project(clone, asked.folder), publisher.spent_before
    left = Left(
        asked.max_cost and asked.max_cost - (spent.cost or 0),
        asked.max_tokens and asked.max_tokens - spent.input - spent.output,
    )
    admitted = admission.admitted(project, asked, terms, name, left)
    target = admitted.plan.targets[0]
    text = f"{terms.node} starts it again: the node that had it is gone" if publisher.batches else f"on {terms.node}"
    publisher.tell(
        [{"type": "notice", "text": text, "node": terms.node, "model": target.model, "harness": target.harness}]
    )
    publisher.show_work(asked.base)
    publisher.publish()
    # So that the next fetch need not bring the history again.
    source.repository.attempt("update-ref", "refs/heads/latest-base", asked.base)
    with ExitStack() as held:
        recorded = launch.record(project, admitted, held)
        assert isinstance(recorded, launch.Recorded)
        attempt = Attempt(project, source, publisher, asked.base, recorded.spawn)
        attempt.heed(parse_object(given.get(task.NEWS, "")))
        environment.start_supervisor(project, recorded.spawn, "start", recorded.descriptors)
    return attempt.follow(admitted)


def _project(clone: Project, folder: str) -> Project:
    root = (clone.root / folder).resolve()
    if not root.is_relative_to(clone.root) or {".git", ".meridian"} & set(Path(folder).parts):
        raise MeridianError(f"'{one_line(folder)}' is not a folder of the repository", "Start it from the project.")
    root.mkdir(parents=True, exist_ok=True)
    project = Project(root, clone.state, root)
    os.environ.update(project.variables())
    return project


def _publish_in_the_end(publisher: Publisher) -> None:
    """Finished work is worth waiting for the remote. After that, another node may have better luck."""
    for pause in range(1, 25):
        with suppress(GitError):
            return publisher.publish()
        time.sleep(pause)
    publisher.publish()


class Absent(MeridianError):
    """No further try on this repository can help."""


def _listen() -> None:
    while os.read(0, 4096):
        _has_news.set()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(url: str, mark: str, terms: Terms) -> None:
    clone, name = clones.of(url), f"{mark}-{os.urandom(3).hex()}"
    locks.try_lock(clones.lock_of(clone, name))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        threading.Thread(target=_listen, daemon=True).start()
        carry_out(clone, Exchange(git.require(clone.root, "a node"), url, mark, name), name, terms)
        print(json.dumps({"done": True}), flush=True)
    except Superseded:
        print(json.dumps({"error": "another node has the task, or its caller has withdrawn it"}), flush=True)
    except (MeridianError, OSError) as caught:
        error = caught if isinstance(caught, MeridianError) else from_os_error(caught)
        said = secrets.mask(f"{error.cause}. {error.next_step}")
        print(json.dumps({"error": said, "final": isinstance(error, Absent)}), flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        clones.clear(clone, name)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Terms(*json.loads(sys.argv[3])))
