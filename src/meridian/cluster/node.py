"""Offer this machine: take tasks from Temporal, give each to a process of its own, and say that they are alive."""

import asyncio
import json
import logging
import signal
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from meridian import notice
from meridian.cluster import clones, directory, exchange, names, server, workflows
from meridian.cluster.admission import Terms
from meridian.cluster.directory import Offer
from meridian.config.sections.cluster import Settings
from meridian.process import entry_points
from meridian.shapes import Json, parse_object
from meridian.spawn import plan
from meridian.spawn.starting import environment
from meridian.store import files

_HEARTBEAT_SECONDS = 1.0
# With no word for this long from either the server or the git remote, it is this node that is cut off.
_CUT_OFF_SECONDS = 120.0


class Node:
    def __init__(self, client: Client, settings: Settings, offer: Offer, terms: Terms) -> None:
        self.client, self.settings, self.offer, self.terms = client, settings, offer, terms
        self._slots = asyncio.Semaphore(offer.slots)
        self._work: dict[str, asyncio.Task[Json]] = {}
        """By process tag. The work outlives its activity, so that another activity can take it up after an outage."""
        self._commits: dict[str, str] = {}
        """By process tag: the last commit that each running task has published."""
        self._last_contact = time.monotonic()

    def workers(self, urls: Sequence[str]) -> list[Worker]:
        labelled = {names.label_queue(label, url): url for label in self.offer.labels for url in urls}
        own = [self._worker(names.EVERY_NODE, None), self._worker(names.node_queue(self.offer.name), None)]
        return own + [self._worker(queue, url) for queue, url in labelled.items()]

    async def drop_all(self) -> None:
        work = list(self._work.values())
        for each in work:
            each.cancel()
        await asyncio.gather(*work, return_exceptions=True)

    def _worker(self, queue: str, url: str | None) -> Worker:
        """A Temporal worker for one queue. Its tasks run in the repository at `url`; without one, none starts."""

        @activity.defn(name=workflows.RUN)
        async def run(process_tag: str) -> None:
            await self._run(url, process_tag)

        @activity.defn(name=workflows.DESCRIBE)
        async def describe() -> list[Any]:
            return list(self.offer._replace(running=len(self._commits)))

        return Worker(
            self.client,
            task_queue=queue,
            workflows=[workflows.Spawn, workflows.Ask],
            activities=[run, describe],
            no_remote_activities=queue == names.EVERY_NODE,
            max_concurrent_activities=self.offer.slots if url else None,
            workflow_runner=UnsandboxedWorkflowRunner(),
            # With no cache, no workflow is tied to a node that may die.
            max_cached_workflows=0,
            # Each poll that a cut link leaves open can swallow a task until it times out.
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_SECONDS / 2),
        )

    async def _run(self, url: str | None, process_tag: str) -> None:
        if not plan.is_tag(process_tag):
            raise ApplicationError("that is not a spawn's process tag", non_retryable=True)
        if not (work := self._work.get(process_tag)):
            if not url:
                raise ApplicationError(f"{self.offer.name} no longer has the task")
            work = self._work[process_tag] = asyncio.create_task(self._carry_out(url, process_tag))
            work.add_done_callback(lambda _: self._work.pop(process_tag))
        while not work.done():
            activity.heartbeat(self.offer.name, self._commits.get(process_tag, ""))
            await asyncio.wait([work], timeout=_HEARTBEAT_SECONDS)
        ending = {"error": "the node was stopped"} if work.cancelled() else work.result()
        if not ending.get("done"):
            raise ApplicationError(ending["error"], non_retryable=bool(ending.get("final")))

    async def _carry_out(self, url: str, process_tag: str) -> Json:
        async with self._slots:
            process = await _start(url, "node-attempt", process_tag, json.dumps(self.terms))
            assert process.stdin and process.stdout
            self._commits[process_tag] = ""
            notice.say(f"{process_tag}: started")
            watching = asyncio.create_task(self._watch(process_tag, process.stdin))
            try:
                ending = await self._read(process_tag, process.stdout)
            finally:
                watching.cancel()
                process.stdin.close()
                if await process.wait():
                    await sweep(url)
                del self._commits[process_tag]
        notice.say(f"{process_tag}: {ending.get('done') or ending['error']}")
        return ending

    async def _read(self, process_tag: str, lines: asyncio.StreamReader) -> Json:
        ending: Json = {"error": f"its run on {self.offer.name} was ended"}
        async for line in lines:
            if "commit" in (said := parse_object(line)):
                self._commits[process_tag], self._last_contact = said["commit"], time.monotonic()
            elif said:
                ending = said
        return ending

    async def _watch(self, process_tag: str, attempt: asyncio.StreamWriter) -> None:
        """Pass on that there is news, and end the attempt once the task is no longer this node's."""
        self._last_contact, history = time.monotonic(), 0
        while time.monotonic() - self._last_contact < _CUT_OFF_SECONDS:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            with suppress(server.Unreachable), server.answering(self.settings):
                standing = await server.standing(self.client, process_tag)
                if not standing or not standing.is_open or standing.node not in ("", self.offer.name):
                    break
                if standing.history != history:
                    attempt.write(b"\n")
                self._last_contact, history = time.monotonic(), standing.history
        attempt.close()


async def serve(settings: Settings, offer: Offer, terms: Terms, urls: Sequence[str]) -> None:
    """Run the node until INT, TERM or HUP. The tasks under way then go to other nodes."""
    for url in urls:
        exchange.require_reachable(clones.prepare(clones.of(url)), url)
        await sweep(url)
    client = await server.connect(settings, offer.name)
    with server.answering(settings):
        await directory.pollers(client, names.EVERY_NODE)
    # Each task's end is said in one line, so the SDK's traceback for a task that goes elsewhere would be noise.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    stop, node = asyncio.Event(), Node(client, settings, offer, terms)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with server.answering(settings):
        async with AsyncExitStack() as stack:
            stack.push_async_callback(node.drop_all)
            workers = [await stack.enter_async_context(worker) for worker in node.workers(urls)]
            await directory.until_listed(client, offer.name, [worker.task_queue for worker in workers])
            notice.say(f"{offer.name} offers {', '.join(offer.labels)} for {', '.join(offer.repos)}")
            await stop.wait()
            await node.drop_all()


async def sweep(url: str) -> None:
    if files.names(clones.of(url).state / "attempts"):
        await (await _start(url, "node-cleanup")).communicate()


async def _start(url: str, program: entry_points.Program, *arguments: str) -> asyncio.subprocess.Process:
    """Start a program in a session of its own, so that it can clean up if the node's process group is killed."""
    clone, pipe = clones.of(url), asyncio.subprocess.PIPE
    env = {name: value for name, value in environment.for_supervisor(clone).items() if name != server.API_KEY}
    command = entry_points.command(program, url, *arguments)
    return await asyncio.create_subprocess_exec(
        *command, cwd=clone.root, env=env, stdin=pipe, stdout=pipe, start_new_session=True
    )
