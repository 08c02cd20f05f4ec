"""What a supervisor knows of its spawn: the plan, the state, the clock and the budget."""

import os
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from meridian import schema
from meridian.errors import MeridianError
from meridian.harness import base
from meridian.harness.base import Launch, Quirks
from meridian.process import entry_points, ports, tree
from meridian.process.detach import detach
from meridian.records import history
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.spawn import ACTIVE, Phase, Spawn
from meridian.records.usage import Usage
from meridian.shapes import Json
from meridian.spawn import plan
from meridian.spawn.budget import Ledger
from meridian.spawn.plan import Private, SpawnPlan, Target
from meridian.spawn.running import reconcile, relay
from meridian.spawn.starting import environment
from meridian.spawn.supervisor import memo, state
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.store.journal import timestamp
from meridian.store.project import Project
from meridian.text import duration

_CHILD_WATCH = 5.0
"""Seconds between two looks at the children of an agent in a sandbox."""
_WAIT_WATCH = 1.0
"""Seconds between two looks at whether its children wait for a quota."""
_USAGE_INTERVAL = 15.0


class Job:
    def __init__(
        self,
        project: Project,
        spawn: Spawn,
        process_tag: str,
        *,
        first: bool,
        lock: int | None = None,
        ticket: int | None = None,
    ) -> None:
        self.project, self.spawn, self.folder = project, spawn, Folder.of(project, spawn.id)
        self.is_first_supervisor = first
        """Whether this is the spawn's first supervisor. Only that has the caller's credentials, to start agents."""
        self.ticket = ticket
        """The descriptor that holds its place in the queue for a slot."""
        # `is_erased` watches the lock file's link count, which some file systems always give as 0.
        self._lock = lock if lock is not None and os.fstat(lock).st_nlink else None
        held = plan.of(project, spawn.id, process_tag)
        self.has_plan = held is not None
        # Without its plan, as in a copy of the project, a spawn is judged from its output and nothing is run.
        self.plan = held or SpawnPlan(
            Launch(), [Target(spawn.harness, "text", spawn.model)], process_tag=tree.new_tag()
        )
        self.private = Private.of(self.plan.process_tag)
        self.state = state.read(self.private)
        self.ledger = Ledger(self.plan.budgets)
        self.usage = Usage()
        self.report: str | None = None
        """The agent's last words, which become the report unless it has written one."""
        self.learned = Facts()
        """Facts that come from the harness's own output or log. They override those of the state."""
        self.is_subreaper = first and tree.become_subreaper()
        # The agent proves its requests with this. It is in our own environment so that it is masked as a secret.
        os.environ[environment.PASS] = os.urandom(16).hex()
        self._published = Usage(), time.monotonic()
        self._shown: tuple[Phase, float | None] | None = None
        self._waits_seen = 0.0
        self._served: set[str] = set()
        self._children_seen = time.monotonic()

    @property
    def target(self) -> Target:
        return self.plan.targets[self.state.target]

    @property
    def quirks(self) -> Quirks:
        return base.load(self.target.adapter).QUIRKS

    @property
    def cwd(self) -> Path:
        named, former_root = (
            Path(self.state.cwd or self.plan.launch.cwd or self.project.root),
            Path(self.plan.state).parent,
        )
        if not named.exists() and named.is_relative_to(former_root):
            return self.project.root / named.relative_to(former_root)  # The project has been moved.
        return named

    @property
    def elapsed(self) -> float:
        """Seconds since the spawn left the queue, less its waits for a quota.

        All processes share this clock, and it stops in a laptop's sleep.
        """
        if self.state.wait:
            return self.state.wait.elapsed
        return 0 if self.state.clock is None else max(0, time.monotonic() - self.state.clock)

    @property
    def quota_wait_left(self) -> float:
        """How many more seconds `--wait-quota` lets it wait."""
        allowed = self.plan.options.wait_quota
        left = schema.seconds(allowed) - self.state.waited if allowed else 0
        return left if left >= 1 else 0

    @property
    def is_erased(self) -> bool:
        """True if the spawn's folder was deleted, for example by `git clean -x`.

        The spawn must then stop, since nobody can wait for it or cancel it, and its id may be given out again.
        """
        return self._lock is not None and not os.fstat(self._lock).st_nlink and not self.state.interactive

    @property
    def byproducts(self) -> Path:
        """The file that lists what checks and set-up commands left behind, which is not the agent's work."""
        return self.private.path / "litter.json"

    @cached_property
    def port(self) -> int:
        """The first of the spawn's ten ports. They are reserved on first use, and a successor finds the same."""
        return ports.reserve_for(self.private.path)

    def record(self, event: memo.Event) -> None:
        """Apply an event to the state, and store it for a successor."""
        self.state = state.apply(self.state, event)
        if self.has_plan:
            self.private.memo.append(memo.to_json(event))
        with suppress(OSError):  # No verdict depends on it.
            self._show_phase()

    def _show_phase(self) -> None:
        wait = self.state.wait
        shown: tuple[Phase, float | None] = ("waiting", wait.until) if wait else (self.state.phase, None)
        if shown == self._shown:
            return
        self._shown = shown
        if wait:
            files.replace(self.folder.resumes_at, timestamp(wait.until))
        files.replace(self.folder.phase, shown[0])
        if not wait:
            self.folder.resumes_at.unlink(missing_ok=True)

    def share_wait(self, until: float | None) -> None:
        """Stop this spawn's clock while the spawns that it waits for wait for a quota. None starts it again."""
        if until is None:
            self.end_wait()
        elif not self.state.wait or self.state.wait.until != until:
            self.record(memo.WaitBegan(until, self.elapsed, is_own=False))

    def end_wait(self) -> None:
        if self.state.wait:
            self.record(memo.WaitEnded(time.monotonic() - self.elapsed, time.time() - self.elapsed))

    def warn(self, text: str) -> None:
        """Add to the warnings that `wait` and `show` give."""
        self.record(memo.Warned(text))

    def leave_if_moved(self) -> None:
        """Exit if the project's folder was renamed. The next command that runs there starts a successor."""
        if self._lock is not None and not self.folder.lock.exists() and os.fstat(self._lock).st_nlink:
            os._exit(0)

    def environment(self, harness: dict[str, str] | None = None) -> dict[str, str]:
        """The variables for the agent and for checks. `harness` has those that a harness asks for."""
        added = environment.for_spawn(self.project, self.plan, str(self.cwd), harness or {})
        added[ports.VARIABLE] = str(self.port)
        if self.state.worktree:
            from meridian.workspace import redirect, stash

            added |= redirect.for_agent(self.cwd, os.environ | added)
            added |= stash.variables(self.cwd, os.environ | added)
        return os.environ | added

    def interruption(self) -> Verdict | None:
        """Why the spawn must stop now, whatever it is doing. Call it often: it also answers the agent's requests."""
        if self.is_erased:
            return Verdict("orphaned", "its folder was deleted")
        self.leave_if_moved()
        self._serve_requests()
        self._follow_waits()
        if self.state.stop:
            return self.state.stop
        limit = self.plan.limits.timeout
        if self.folder.cancel.exists():
            return Verdict("cancelled")
        if limit and self.elapsed > limit:
            return Verdict("timeout", f"it ran for longer than {duration(limit)}")
        return None

    def over_budget(self) -> Verdict | None:
        """Enter the usage so far in the ledger, and return a verdict if the budget is spent."""
        self.ledger.enter(self.plan.process_tag, self.usage)
        return Verdict("budget", spent) if (spent := self.ledger.left().spent) else None

    def usage_fields(self) -> Json:
        """The usage so far, as fields of the spawn's record."""
        usage = self.usage
        counts = {"input_tokens": usage.input, "output_tokens": usage.output} if usage.input or usage.output else {}
        return counts | {"total_cost_usd": None if usage.cost is None else round(usage.cost, 8)}

    def publish_usage(self) -> None:
        """Write the usage so far to the journal, for `show`, but not after every request."""
        shown, when = self._published
        if self.usage != shown and time.monotonic() - when > _USAGE_INTERVAL:
            self._published = self.usage, time.monotonic()
            history.update(self.project, self.spawn.id, **self.usage_fields())

    def call_person(self, why: str) -> None:
        """Run the `needs_person` hooks in the background."""
        if self.plan.notices.hooks:
            from meridian.spawn.supervisor import hooks

            spawn = self.spawn._replace(status="running")
            threading.Thread(
                target=hooks.run, args=[self.project, self.plan.notices, "needs_person", spawn, why]
            ).start()

    def has_live_child(self) -> bool:
        return bool(reconcile.active(self.project, parent_id=[self.spawn.id]))

    def end_processes(self) -> None:
        """End every process that the spawn has started."""
        # A subreaper with no children has no descendants, so there is no need to scan every process.
        if not self.is_subreaper or tree.reap():
            tree.end(self.plan.process_tag, self.plan.limits.grace, own_children=self.is_subreaper)
            tree.reap()

    def remove_private_files(self) -> None:
        self.private.remove()
        if self.plan.launch.confined:
            from meridian.spawn.supervisor import confining

            confining.remove_scratch(self)

    def _follow_waits(self) -> None:
        """Stop this spawn's clock while its children wait for a quota: tasks, entrants, a reviewer or an examiner."""
        wait = self.state.wait
        if self.plan.remote or (wait and wait.is_own) or time.monotonic() - self._waits_seen < _WAIT_WATCH:
            return
        self._waits_seen = time.monotonic()
        may_await_helpers = self.plan.options.wait_quota and self.state.phase != "working"
        if wait or may_await_helpers or self.quirks.delegates:
            children = history.select(self.project, history.END, history.END, status=ACTIVE, parent_id=[self.spawn.id])
            awaited = [each for each in children if each.auxiliary or self.quirks.delegates]
            self.share_wait(state.common_wait(self.project, awaited))

    def _serve_requests(self) -> None:
        """Carry out the new requests of an agent in a sandbox."""
        for name in files.names(self.folder.requests):
            if name.endswith(relay.ASKED) and name not in self._served:
                self._served.add(name)
                self._relay(self.folder.requests / name)
        # Looking at the children gives a new supervisor to any that lost theirs, which the agent cannot do.
        if self._served and time.monotonic() - self._children_seen > _CHILD_WATCH:
            self._children_seen = time.monotonic()
            self.has_live_child()

    def _relay(self, request: Path) -> None:
        if not self.is_first_supervisor:
            cause = "this spawn's first supervisor has died, and its successor may start nothing"
            relay.answer(request, MeridianError(cause, "Do the work yourself, or report what is left."))
            return
        env = self.environment() | {environment.RELAYED: str(self.cwd)}
        detach(entry_points.command("relay", str(request)), env, self.folder.supervisor_log)
