"""The caller's side: send a spawn's task, keep its record in step with the node's run, and clean up.

This program may be killed at any point. Each step can be done again, so the next one simply starts from the top.
"""

import asyncio
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from meridian import schema, secrets
from meridian.cluster import exchange, names, server, task, workflows
from meridian.cluster.collector import Collector, announce
from meridian.cluster.exchange import Exchange
from meridian.cluster.server import Standing
from meridian.config.sections.cluster import Settings
from meridian.errors import MeridianError
from meridian.process.tree import TAG
from meridian.shapes import Json
from meridian.spawn.plan import Private, SpawnPlan
from meridian.spawn.starting import delegation
from meridian.spawn.starting.delegation import emit
from meridian.spawn.starting.remote import Placement
from meridian.spawn.supervisor import state
from meridian.store import files
from meridian.store.project import Project
from meridian.text import duration
from meridian.workspace import git, versions
from meridian.workspace.git import GitError

_POLL_SECONDS = 0.4
_POLL_SECONDS_IN_OUTAGE = 2.0


class Follower:
    def __init__(self, project: Project, plan: SpawnPlan) -> None:
        self.project, self.plan, self.private = project, plan, Private.of(plan.process_tag)
        self.placement = Placement(**plan.remote)
        self.settings = Settings(**self.placement.cluster)
        self.node_timeout_seconds = schema.seconds(self.settings.node_timeout)
        self.worktree = git.require(Path.cwd(), "--on")
        # A remote's relative path starts at the main checkout.
        self.exchange = Exchange(git.require(project.root, "--on"), self.settings.remote, plan.process_tag)
        self.collector = Collector(project, plan.spawn_id, self.exchange, self.worktree)
        self.notes = files.read_json(self.private.path / "remote.json")
        """The steps that are done, kept on disk for the next follower: the task's commit, and then the outcome."""
        self.client: Client | None = None
        self._news: Json = {"messages": [], "stop": False}
        self._is_signal_due = False
        self._seen_commit: str | None = None
        self._in_outage = False
        self._stopping_since: float | None = None

    async def see_through(self) -> None:
        """Follow the task to its outcome, remove it from the server and the remote, and print the outcome."""
        if "outcome" not in self.notes:
            self._save_notes(outcome=await self._outcome())
        outcome = self.notes["outcome"]
        if "facts" not in outcome:
            await self._terminate()
        try:
            self.exchange.withdraw()
        except GitError as error:
            outcome["warning"] = f"refs/meridian/{self.plan.process_tag}/* may be left on the remote: {error.cause}"
        announce(outcome)

    async def _outcome(self) -> Json:
        try:
            if "task" not in self.notes:
                self._send_task()
            while not (outcome := await self._poll() or self._given_up()):
                await asyncio.sleep(_POLL_SECONDS_IN_OUTAGE if self._in_outage else _POLL_SECONDS)
        except MeridianError as error:
            return {"reason": "harness_error", "detail": f"{error.cause}. {error.next_step}"}
        return outcome

    def _send_task(self) -> None:
        base = versions.of_checkout(self.worktree, Path.cwd()).id
        # Put uncommitted files in the index, so that git later removes any that the agent has deleted.
        self.worktree.run("read-tree", "--reset", base)
        commit = self.exchange.write(base, task.pack(self.project, self.plan, self.worktree, base), alone=True)
        self.exchange.push(commit, "task", "run")
        self._save_notes(task=commit)
        self._seen_commit = ""
        emit("notice", text=f"waiting for a node with the label {self.placement.label}")

    async def _poll(self) -> Json | None:
        """The outcome, if there is one by now. An outage of the server or of the remote is waited out."""
        try:
            self._push_news()
            try:
                standing = await self._standing()
            except server.Unreachable:
                if outcome := self.collector.catch_up():
                    return outcome
                raise
            outcome = None
            if self._seen_commit != standing.commit or not standing.is_open:
                outcome = self.collector.catch_up()
                self._seen_commit = standing.commit
            self._in_outage = False
            return outcome or (None if standing.is_open else await self._failure())
        except (server.Unreachable, GitError) as error:
            if not self._in_outage:
                emit("notice", text=f"{error.cause}; still trying")
            self._in_outage = True
            return None

    def _push_news(self) -> None:
        messages = [[each["id"], secrets.mask(each["text"])] for each in self.private.messages.events() if each["text"]]
        news = {"messages": messages, "stop": self._is_stopping()}
        if news != self._news:
            commit = self.exchange.write(self.notes["task"], {task.NEWS: json.dumps(news).encode()})
            self.exchange.push(commit, "task")
            self._news, self._is_signal_due = news, True

    async def _standing(self) -> Standing:
        client = self.client = self.client or await server.connect(self.settings)
        with server.answering(self.settings):
            if not (standing := await server.standing(client, self.plan.process_tag)):
                await self._start_workflow(client)
                return Standing(is_open=True, node="", commit="", history=0)
            if self._is_signal_due and standing.is_open:
                handle = client.get_workflow_handle(names.workflow_id(self.plan.process_tag))
                await handle.signal(workflows.Spawn.look, rpc_timeout=server.PATIENCE)
                self._is_signal_due = False
            return standing

    async def _start_workflow(self, client: Client) -> None:
        url = exchange.url_of(self.exchange.repository, self.settings.remote)
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                workflows.Spawn.run,
                args=[self.plan.process_tag, self.node_timeout_seconds],
                id=names.workflow_id(self.plan.process_tag),
                task_queue=names.label_queue(self.placement.label, url),
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                rpc_timeout=server.PATIENCE,
            )

    async def _failure(self) -> Json:
        """Why the workflow has ended with no outcome."""
        assert self.client
        cause: BaseException | None = None
        with server.answering(self.settings):
            try:
                await self.client.get_workflow_handle(names.workflow_id(self.plan.process_tag)).result()
            except WorkflowFailureError as error:
                cause = error.cause.__cause__ or error.cause
        return {"reason": "harness_error", "detail": f"no node saw it through: {cause or 'its result is gone'}"}

    def _given_up(self) -> Json | None:
        """The outcome to give when no node enforces the time limit or answers a stop; None while there is hope."""
        limit, began = self.placement.timeout, self.collector.began
        if limit and self.collector.elapsed > limit + self.node_timeout_seconds:
            return {"reason": "timeout", "detail": f"it ran for longer than {duration(limit)}"}
        if not self._is_stopping():
            return None
        self._stopping_since = self._stopping_since or time.monotonic()
        if not began and not self._in_outage:
            return {"reason": "cancelled"}
        if time.monotonic() - self._stopping_since > 2 * self.node_timeout_seconds + self.plan.limits.grace:
            return {"reason": "cancelled", "warning": "no node confirmed the stop; one that has it stops on its return"}
        return None

    def _is_stopping(self) -> bool:
        return state.read(self.private).stop is not None

    async def _terminate(self) -> None:
        """End the workflow. If the server is away, the loss of the refs stops the node instead."""
        with suppress(MeridianError), server.answering(self.settings):
            client = self.client or await server.connect(self.settings)
            await client.get_workflow_handle(names.workflow_id(self.plan.process_tag)).terminate(
                rpc_timeout=server.PATIENCE
            )

    def _save_notes(self, **notes: object) -> None:
        self.notes |= notes
        files.replace_json(self.private.path / "remote.json", self.notes)


def follow(project: Project) -> None:
    plan = Private.of(os.environ[TAG]).load()
    assert plan
    print(flush=True)  # An earlier follower may have been killed in the middle of a line.
    asyncio.run(Follower(project, plan).see_through())


if __name__ == "__main__":
    delegation.serve(follow)
