"""Carry out one call: checkpointed before and after, shown, watched and logged."""

import time
from collections.abc import Sequence
from itertools import takewhile

from meridian.shapes import as_text
from meridian.worker import reliability
from meridian.worker.context.window import Window
from meridian.worker.monitor import Monitor, Verdict
from meridian.worker.task import Task
from meridian.worker.tools.base import Result
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Action, Transcript

_ADVICE = "Try something else, or write your report."


class Hands:
    def __init__(self, registry: Registry, transcript: Transcript, window: Window, task: Task) -> None:
        self._registry, self._transcript, self._window, self._task = registry, transcript, window, task
        self._bench = registry.bench
        self._monitor = Monitor()

    def run(self, actions: Sequence[Action], context_tokens: int) -> Verdict:
        """Every call gets its result. The verdict is the monitor's on the last one."""
        self._bench.room = self._window.zones.for_each_result(len(actions))
        return [self._run(action, context_tokens) for action in actions][-1]

    def _run(self, action: Action, context_tokens: int) -> Verdict:
        channel, call = self._bench.channel, action.call
        channel.send("tool_call", id=call.id, name=call.name, input=action.arguments)
        self._transcript.record("started", number=action.number)
        began = time.monotonic()
        result = self._registry.run(call)
        latency = time.monotonic() - began
        verdict = self._monitor.observe(call, result)
        text = self._window.admit(action.number, result.text, self._bench.room)
        advice = f"\n[Note: {verdict.why}. {_ADVICE}]" if verdict.action == "interrupt" else ""
        changed = result.change.path if result.change else ""
        self._transcript.record(
            "result", number=action.number, text=text + advice, failed=result.failed, changed=changed
        )
        diff = {"diff": result.change._asdict()} if result.change else {}
        channel.send("tool_result", id=call.id, text=text, is_error=result.failed, **diff)
        if advice:
            channel.notice(f"Interrupted the model: {verdict.why}.")
        self._log(action, result, latency, context_tokens)
        return verdict

    def _log(self, action: Action, result: Result, latency: float, context_tokens: int) -> None:
        earlier = (
            each
            for each in reversed(self._transcript.actions[: action.number - 1])
            if each.call.name == action.call.name
        )
        path, files = as_text(action.arguments.get("path")), self._task.files
        call = reliability.Call(
            tool=action.call.name if action.call.name in self._registry.tools else "unknown",
            task_class=self._task.kind,
            model=self._bench.options.model,
            success=not result.failed,
            latency_ms=round(latency * 1000),
            retries=len(list(takewhile(lambda each: each.failed, earlier))),
            in_scope=any(f"/{path}".endswith(f"/{name}") for name in files) if path and files else None,
            context_tokens=context_tokens,
        )
        reliability.log(self._bench.project, call)
