"""The agent: think, act, look at the result, until there is a report."""

from meridian.llm.types import ToolSpec
from meridian.shapes import Json, as_object, as_text
from meridian.text import encode, one_line
from meridian.worker import reliability, tiers
from meridian.worker import task as tasks
from meridian.worker.caller import Caller
from meridian.worker.context import retrieval
from meridian.worker.context.window import Window
from meridian.worker.hands import Hands
from meridian.worker.mind import Mind
from meridian.worker.planning import plan as plans
from meridian.worker.planning import planners
from meridian.worker.planning.follow import Follower
from meridian.worker.stop import GAVE_UP, Stop, Stuck
from meridian.worker.tools import router
from meridian.worker.tools.mcp import is_for_coding
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Transcript


class Agent:
    def __init__(self, caller: Caller, registry: Registry, transcript: Transcript, window: Window) -> None:
        self._caller, self._registry, self._transcript, self._window = caller, registry, transcript, window
        self._bench, self._channel = registry.bench, registry.bench.channel
        self._mind = Mind(caller, window, transcript, registry)
        self._offer: tuple[tiers.Tier, list[ToolSpec]] | None = None
        self._steps = self._step_limit = 0
        self._errand = self._bench.options.errand

    def work(self, part: str = "") -> str:
        """Do the task, or one part of its plan, and return the report."""
        transcript, first = self._transcript, len(self._transcript.actions)
        hands = Hands(self._registry, transcript, self._window, tasks.read(transcript.task_text()))
        while True:
            self._count_step()
            for message in self._channel.waiting():
                self.hear(message)
                first = len(transcript.actions)  # New orders make new work.
            goal = part or tasks.goal(transcript.latest_words(), transcript.task_text())
            move = self._mind.next_move(self._tools(), goal, transcript.actions[first:])
            transcript.record("step", text=move.text, calls=move.calls, echo=move.echo)
            if move.text.strip():
                self._channel.send("text", text=move.text)
            if not move.calls:
                return _unless_given_up(move.text)
            verdict = hands.run(transcript.actions[-len(move.calls) :], self._caller.last_prompt)
            if verdict.action == "complete":
                return f"Changed {', '.join(transcript.changed_files)}. The model wrote no report: {verdict.why}."
            if verdict.action == "fall back":
                raise Stuck("stalled", f"the model is going in circles: {verdict.why}", "Try a stronger model.")

    def turn(self, message: Json) -> str:
        """Everything from a user's message to its report."""
        self._transcript.close_open_actions()
        if errand := self._errand:
            self._errand = None
            self._channel.send("heard", id=message.get("id"))
            return self._window.summary() if errand == "summary" else self._compact()
        self.hear(message, new_turn=True)
        self._offer, self._steps, self._window.plan = None, 0, ""
        self._step_limit = self._bench.settings.max_steps or self._caller.tier.steps
        if len(self._transcript.entries) == 1 and is_for_coding(self._tools()):
            self._retrieve()
        text = as_text(message.get("text"))
        # A person who interrupted a plan wants something else, unless they say otherwise.
        goes_on = not self._channel.attended or text.lower().startswith(("go on", "continue", "resume"))
        plan = (self._unfinished_plan() if goes_on else None) or self._new_plan(text)
        if plan is None:
            return self.work()
        return Follower(plan, self._transcript.task_text(), self._caller.ask, self._work_on_part, self._publish).run()

    def hear(self, message: Json, *, new_turn: bool = False) -> None:
        if message["type"] == "compact":
            self._compact()
        else:
            self._transcript.record("said", text=encode(as_text(message.get("text"))).decode(), new_turn=new_turn)
            self._channel.send("heard", id=message.get("id"))

    def _compact(self) -> str:
        return self._window.compact(self._mind.dialect, self._tools(), fully=True)

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > self._step_limit:
            raise Stop(
                "harness_error",
                f"the limit of {self._step_limit} steps was reached before the task was done",
                "Go on with --continue, or raise it with --max-steps.",
            )

    def _tools(self) -> list[ToolSpec]:
        """Chosen once for a turn and a tier, since a change of tools empties the server's cache."""
        tier = self._caller.tier
        if self._offer is None or self._offer[0] is not tier:
            if self._offer:
                self._channel.notice(f"Stepping down to the {tier.name} tier.")
            rates = reliability.success_rates(self._bench.project, self._bench.options.model)
            chosen = router.choose(self._registry.usable(), tier, tasks.read(self._transcript.task_text()).text, rates)
            self._offer = tier, [tool.spec for tool in chosen]
        return self._offer[1]

    def _retrieve(self) -> None:
        task = tasks.read(self._transcript.task_text())
        room = self._window.room_for_retrieval(self._mind.dialect, self._tools(), simple=not task.parts)
        self._window.set_retrieved(retrieval.for_task(self._bench, task, self._caller.tier, room))

    def _unfinished_plan(self) -> plans.Plan | None:
        """One that a crash or a limit cut short."""
        stored = as_object(self._transcript.kept.get("plan"))
        plan = plans.from_json(stored) if stored else None
        return plan if plan and plan.current and plan.current.status != "failed" else None

    def _new_plan(self, prompt: str) -> plans.Plan | None:
        planner = planners.choose(self._bench.settings.planner, self._caller.tier, tasks.read(prompt))
        return planners.make(planner, prompt, self._caller.ask)

    def _work_on_part(self, order: str, goal: str) -> str:
        self._window.plan = order
        self._transcript.record("note", text=order)
        return self.work(tasks.read(self._transcript.task_text()).narrowed_to(goal))

    def _publish(self, plan: plans.Plan) -> None:
        self._transcript.keep("plan", plan.to_json())
        self._channel.send("plan", steps=plan.for_display())


def _unless_given_up(report: str) -> str:
    if report.lstrip("*# \n").startswith(GAVE_UP):
        why = one_line(report.partition(GAVE_UP)[2].lstrip("* "), 600)
        raise Stuck("harness_error", f"the model gave up: {why}", "Give it what it lacks with --continue.")
    return report
