"""The agent: think, act, look at the result, until there is a report."""

from meridian.llm.types import ToolSpec
from meridian.shapes import as_object
from meridian.text import encode, one_line
from meridian.worker import reliability, tiers
from meridian.worker import task as tasks
from meridian.worker.context import retrieval
from meridian.worker.context.window import ContextWindow
from meridian.worker.conversation import Conversation
from meridian.worker.messages import Compact, Prompt
from meridian.worker.model_client import ModelClient
from meridian.worker.planning import plan as plans
from meridian.worker.planning import planners
from meridian.worker.planning.runner import PlanRunner
from meridian.worker.stop import GAVE_UP, Stop, Stuck, gives_up
from meridian.worker.tool_runner import ToolRunner
from meridian.worker.tools import router
from meridian.worker.tools.ask import ask
from meridian.worker.tools.mcp import is_for_coding
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Transcript


class Agent:
    """Takes a user's message, plans if need be, and alternates between the model and the tools until it is done."""

    def __init__(
        self, client: ModelClient, registry: Registry, transcript: Transcript, window: ContextWindow, own_words: str
    ) -> None:
        """`own_words` is the part of the first prompt that the user wrote, without what Meridian added."""
        self._own_words = own_words
        self._client, self._registry, self._transcript, self._window = client, registry, transcript, window
        self._tool_context, self._channel = registry.context, registry.context.channel
        self._conversation = Conversation(client, window, transcript, registry)
        self._offered_tier: tiers.Tier | None = None
        self._offered_tools: list[ToolSpec] = []
        self._steps = self._step_limit = 0
        self._errand = self._tool_context.options.errand

    def work(self, part: str = "", *, is_last: bool = True) -> str:
        """Do the task, or one part of its plan, and return the report."""
        transcript = self._transcript
        checks = self._tool_context.options.check if is_last else ()
        first_action = len(transcript.actions)
        runner = ToolRunner(self._registry, transcript, self._window, tasks.read(transcript.task_text()))
        while True:
            if not self._conversation.is_searching:
                self._count_step()
            for message in self._channel.take_pending():
                self.receive(message)
                first_action = len(transcript.actions)  # A new message starts a new piece of work.
            goal = part or tasks.goal(transcript.turn_text(), transcript.task_text())
            move = self._conversation.next_move(self._tools(), goal, transcript.actions[first_action:], checks)
            transcript.record("step", text=move.text, calls=move.calls, echo=move.echo)
            if move.text.strip():
                self._channel.send({"type": "text", "text": move.text})
            if not move.calls:
                return _checked_report(move.text)
            verdict = runner.run(transcript.actions[-len(move.calls) :], self._client.last_prompt_tokens)
            self._stop_if_model_asked()
            if self._conversation.is_searching:
                continue  # The search ends by itself, and its repeats are no loop.
            if verdict.action == "complete":
                return f"Changed {', '.join(transcript.changed_files)}. The model wrote no report: {verdict.why}."
            if verdict.action == "give up":
                raise Stuck("stalled", f"the model is going in circles: {verdict.why}", "Try a stronger model.")

    def turn(self, message: Prompt) -> str:
        """Handle a user's message from start to end, and return the report."""
        self._transcript.close_open_actions()
        if errand := self._errand:
            self._errand = None
            self._channel.send({"type": "heard", "id": message.id})
            return self._window.summary() if errand == "summary" else self._compact()
        self.receive(message, new_turn=True)
        self._offered_tier = None
        self._steps = 0
        self._window.plan = ""
        self._step_limit = self._tool_context.settings.max_steps or self._client.tier.steps
        if len(self._transcript.entries) == 1 and is_for_coding(self._tools()):
            self._retrieve()
        text = self._transcript.turn_text()
        # A person who interrupted a plan wants something else, unless they say otherwise.
        continues = not self._channel.attended or text.lower().startswith(("go on", "continue", "resume"))
        plan = self._unfinished_plan() if continues else None
        if plan is None:
            plan = self._new_plan(text)
        if plan is None:
            return self.work()
        task, is_terse = self._transcript.task_text(), tiers.is_small(self._client.model)
        return PlanRunner(plan, task, self._client.ask, self._work_on_part, self._publish, is_terse).run()

    def receive(self, message: Prompt | Compact, *, new_turn: bool = False) -> None:
        """Add a user's message to the transcript, or compact the context if the message asks for that."""
        if isinstance(message, Compact):
            self._compact()
        else:
            text = encode(message.text).decode()
            self._transcript.record("said", text=text, own_words=self._own_words if new_turn else "", new_turn=new_turn)
            self._channel.send({"type": "heard", "id": message.id})

    def _stop_if_model_asked(self) -> None:
        """End the turn as `blocked` if the model has asked the user a question in this step."""
        if question := "\n\n".join(self._tool_context.questions):
            self._tool_context.questions.clear()
            self._channel.send({"type": "facts", "facts": {"question": question}})
            raise Stop("blocked", "the model has asked a question", "Answer it with `meridian spawn answer`.")

    def _compact(self) -> str:
        return self._window.compact(self._conversation.dialect, self._tools(), fully=True)

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > self._step_limit:
            raise Stop(
                "harness_error",
                f"the limit of {self._step_limit} steps was reached before the task was done",
                "Go on with --continue, or raise it with --max-steps.",
            )

    def _tools(self) -> list[ToolSpec]:
        """The tools to offer. They are chosen once for a turn and a tier, since a change empties the server's cache."""
        tier = self._client.tier
        if tier is not self._offered_tier:
            if self._offered_tier:
                self._channel.notice(f"Stepping down to the {tier.name} tier.")
            rates = reliability.success_rates(self._tool_context.project, self._tool_context.options.model)
            task = tasks.read(self._transcript.task_text())
            # A tiny model would ask instead of working.
            usable = [tool for tool in self._registry.usable() if not (tool is ask and self._conversation.is_tiny)]
            chosen = router.choose(usable, tier, task.text, rates)
            self._offered_tier = tier
            self._offered_tools = [tool.spec for tool in chosen]
        return self._offered_tools

    def _retrieve(self) -> None:
        """Put the code that the task is likely to need into the context."""
        task = tasks.read(self._transcript.task_text())
        # A small model that is shown no code invents paths, and its tokens are free.
        is_simple = not task.parts and not tiers.is_small(self._client.model)
        room = self._window.room_for_retrieval(self._conversation.dialect, self._tools(), simple=is_simple)
        self._window.set_retrieved(retrieval.for_task(self._tool_context, task, self._client.tier, room))

    def _unfinished_plan(self) -> plans.TaskPlan | None:
        """The stored plan, if a crash or a limit cut it short."""
        stored = as_object(self._transcript.saved_state.get("plan"))
        if not stored:
            return None
        plan = plans.from_json(stored)
        return plan if plan.current and plan.current.status != "failed" else None

    def _new_plan(self, prompt: str) -> plans.TaskPlan | None:
        planner = planners.choose(self._tool_context.settings.planner, self._client.tier, tasks.read(prompt))
        if planner == "none" and (parts := self._conversation.obvious_parts(self._tools(), prompt)):
            return plans.TaskPlan("rules", [plans.Phase(part) for part in parts])
        return planners.make(planner, prompt, self._client.ask, is_terse=tiers.is_small(self._client.model))

    def _work_on_part(self, instruction: str, goal: str, is_last: bool) -> str:
        self._window.plan = instruction
        self._transcript.record("note", text=instruction)
        return self.work(tasks.read(self._transcript.task_text()).narrowed_to(goal), is_last=is_last)

    def _publish(self, plan: plans.TaskPlan) -> None:
        """Store the plan's progress and show it to the user."""
        self._transcript.save_state("plan", plan.to_json())
        self._channel.send({"type": "plan", "steps": plan.for_display()})


def _checked_report(report: str) -> str:
    """Return the report, or raise Stuck if it says that the model gave up."""
    if gives_up(report):
        why = one_line(report.partition(GAVE_UP)[2].lstrip("* "), 600)
        raise Stuck("harness_error", f"the model gave up: {why}", "Give it what it lacks with --continue.")
    return report
