"""Run the model's tool calls: each is recorded before and after, shown to the user, checked for loops and logged."""

import time
from collections.abc import Sequence
from itertools import takewhile

from meridian.shapes import as_text
from meridian.worker import reliability
from meridian.worker.context.window import ContextWindow
from meridian.worker.messages import ToolResultEvent
from meridian.worker.monitor import Monitor, Verdict
from meridian.worker.task import Task
from meridian.worker.tools.base import Result
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Action, Transcript

_ADVICE = "Try something else, or write your report."


class ToolRunner:
    """Runs the tool calls of one task, or of one part of its plan."""

    def __init__(self, registry: Registry, transcript: Transcript, window: ContextWindow, task: Task) -> None:
        self._registry, self._transcript, self._window, self._task = registry, transcript, window, task
        self._tool_context = registry.context
        self._monitor = Monitor()

    def run(self, actions: Sequence[Action], context_tokens: int) -> Verdict:
        """Run every call of one step, and return the monitor's verdict on the last."""
        self._tool_context.result_tokens = self._window.zones.for_each_result(len(actions))
        verdicts = [self._run(action, context_tokens) for action in actions]
        return verdicts[-1]

    def _run(self, action: Action, context_tokens: int) -> Verdict:
        channel, call = self._tool_context.channel, action.call
        channel.send({"type": "tool_call", "id": call.id, "name": call.name, "input": action.arguments})
        self._transcript.record("started", number=action.number)
        began = time.monotonic()
        result = self._registry.run(call)
        latency = time.monotonic() - began
        verdict = self._monitor.observe(call, result)
        text = self._window.save_result(action.number, result.text, self._tool_context.result_tokens)
        advice = f"\n[Note: {verdict.why}. {_ADVICE}]" if verdict.action == "interrupt" else ""
        changed = result.change.path if result.change else ""
        self._transcript.record(
            "result", number=action.number, text=text + advice, failed=result.failed, changed=changed
        )
        action.created, action.has_problems = result.created, result.has_problems
        action.text_before, action.exit_code = result.change.old if result.change else "", result.exit_code
        event: ToolResultEvent = {"type": "tool_result", "id": call.id, "text": text, "is_error": result.failed}
        if change := result.change:
            event["diff"] = {"path": change.path, "old": change.old, "new": change.new}
        channel.send(event)
        if advice:
            channel.notice(f"Interrupted the model: {verdict.why}.")
        self._log(action, result, latency, context_tokens)
        return verdict

    def _log(self, action: Action, result: Result, latency: float, context_tokens: int) -> None:
        call = reliability.LoggedCall(
            tool=action.call.name if action.call.name in self._registry.tools else "unknown",
            task_class=self._task.kind,
            model=self._tool_context.options.model,
            success=not result.failed,
            latency_ms=round(latency * 1000),
            retries=self._failures_before(action),
            in_scope=self._is_in_scope(action),
            context_tokens=context_tokens,
        )
        reliability.log(self._tool_context.project, call)

    def _failures_before(self, action: Action) -> int:
        """How many calls of the same tool failed in a row before this one."""
        earlier = self._transcript.actions[: action.number - 1]
        same_tool = [each for each in earlier if each.call.name == action.call.name]
        return len(list(takewhile(lambda each: each.failed, reversed(same_tool))))

    def _is_in_scope(self, action: Action) -> bool | None:
        """Whether the call's path is one that the task names; None if the call or the task names none."""
        path = as_text(action.arguments.get("path"))
        if not path or not self._task.files:
            return None
        return any(f"/{path}".endswith(f"/{name}") for name in self._task.files)
