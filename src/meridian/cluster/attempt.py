"""One node's try at a task: run it as an ordinary spawn, and publish how it goes.

It is a process of its own, whose stdin is a pipe from the node. A line there means that the caller has news: a
message, or an order to stop. When the pipe closes, because the node has lost the task or has died, the spawn is ended.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from meridian import secrets
from meridian.cluster import admission, clones, exchange, task
from meridian.cluster.admission import Terms
from meridian.cluster.exchange import Declined, Exchange, Superseded
from meridian.cluster.hosted import Hosted, has_news
from meridian.cluster.publisher import Publisher
from meridian.errors import MeridianError, from_os_error
from meridian.shapes import Json, parse_object
from meridian.spawn.budget import Left
from meridian.spawn.starting import launch
from meridian.store import locks
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import git
from meridian.workspace.git import GitError


class TaskNotFound(MeridianError):
    """The node's repository does not hold the task, so no further try on it can help."""


def carry_out(clone: Project, source: Exchange, name: str, terms: Terms) -> str:
    """Run the task. Returns how it ended, in words for the node's owner."""
    refs = source.fetch()
    if refs.keys() != {"task", "run"}:
        cause = f"the repository that the node {terms.node} serves does not hold the task"
        raise TaskNotFound(cause, "Give the node the repository that the caller's cluster.remote names.")
    publisher = Publisher(source, refs["run"])
    if publisher.is_final:
        return "it has its outcome already"
    try:
        outcome = _run(clone, source, publisher, source.read(refs["task"], lambda name: True), name, terms)
    except GitError:
        raise
    except MeridianError as error:
        outcome = {"reason": "harness_error", "detail": f"on {terms.node}: {error.cause}. {error.next_step}"}
    try:
        _publish_outcome(publisher, outcome)
    except Declined as error:
        # Another node would only do the same work again, and be declined too.
        detail = f"its work could not leave {terms.node}: {error.cause}. `meridian spawn diff` in {clone.root} has it."
        outcome |= {"reason": "harness_error", "detail": detail}
        _publish_outcome(publisher, outcome)
    return one_line(f"{outcome['reason']}: {outcome['detail'] or 'stopped'}", 300) if outcome["reason"] else "succeeded"


def _run(
    clone: Project, source: Exchange, publisher: Publisher, given: dict[str, bytes], name: str, terms: Terms
) -> Json:
    received = admission.with_files(task.unpack(given[task.TASK]), given, clones.files_of(clone, name))
    project = _project(clone, received.folder)
    spent = publisher.spent_before
    left = Left(
        received.max_cost and received.max_cost - (spent.cost or 0),
        received.max_tokens and received.max_tokens - spent.input - spent.output,
    )
    admitted = admission.admitted(project, received, terms, name, left)
    target = admitted.plan.targets[0]
    text = f"{terms.node} starts it again: the node that had it is gone" if publisher.batches else f"on {terms.node}"
    publisher.tell(
        [{"type": "notice", "text": text, "node": terms.node, "model": target.model, "harness": target.harness}]
    )
    publisher.show_work(received.base)
    publisher.publish()
    # Keep a ref to the base, so that the next fetch need not bring the history again.
    source.repository.attempt("update-ref", "refs/heads/latest-base", received.base)
    with launch.starting(project, admitted) as started:
        hosted = Hosted(project, source, publisher, received.base, started.spawn)
        hosted.apply_news(parse_object(given.get(task.NEWS, "")))
    return hosted.follow(admitted)


def _project(clone: Project, folder: str) -> Project:
    root = (clone.root / folder).resolve()
    if not root.is_relative_to(clone.root) or {".git", ".meridian"} & set(Path(folder).parts):
        raise MeridianError(f"'{one_line(folder)}' is not a folder of the repository", "Start it from the project.")
    root.mkdir(parents=True, exist_ok=True)
    project = Project(root, clone.state, root)
    os.environ.update(project.variables())
    return project


def _publish_outcome(publisher: Publisher, outcome: Json) -> None:
    """Publish the outcome, and keep trying for about five minutes while the remote is away."""
    publisher.attach({exchange.OUTCOME: json.dumps(secrets.mask_json(outcome)).encode()})
    for pause in range(1, 25):
        try:
            return publisher.publish()
        except Declined:
            raise
        except GitError:
            time.sleep(pause)
    publisher.publish()


def _listen_to_node() -> None:
    """Note each line from the node as news, and end this process once the pipe closes."""
    while os.read(0, 4096):
        has_news.set()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(url: str, process_tag: str, terms: Terms) -> None:
    clone = clones.of(url)
    name = f"{process_tag}-{os.urandom(3).hex()}"
    locks.try_lock(clones.lock_of(clone, name))  # Held until this process ends.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        threading.Thread(target=_listen_to_node, daemon=True).start()
        ending = carry_out(clone, Exchange(git.require(clone.root, "a node"), url, process_tag, name), name, terms)
        print(json.dumps({"done": secrets.mask(ending)}), flush=True)
    except Superseded:
        print(json.dumps({"error": "another node has the task, or its caller has withdrawn it"}), flush=True)
    except (MeridianError, OSError) as caught:
        error = caught if isinstance(caught, MeridianError) else from_os_error(caught)
        said = secrets.mask(f"{error.cause}. {error.next_step}")
        print(json.dumps({"error": said, "final": isinstance(error, TaskNotFound)}), flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        clones.clear(clone, name)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Terms(*json.loads(sys.argv[3])))
