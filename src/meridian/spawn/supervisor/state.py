"""How far a live spawn has got: the fold of its supervisor's memo."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, assert_never

from meridian.records.exam import Exam
from meridian.records.facts import Attempt, Check
from meridian.records.folder import Folder
from meridian.records.proof import Proof
from meridian.records.spawn import Phase, Spawn
from meridian.records.usage import Usage
from meridian.shapes import Json
from meridian.spawn import plan
from meridian.spawn.output.turns import Turn
from meridian.spawn.plan import Private
from meridian.spawn.supervisor import memo
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import codec
from meridian.store.project import Project


class Worktree(NamedTuple):
    path: str
    branch: str


class State(NamedTuple):
    phase: Phase = "setup"
    clock: float | None = None
    """When it left the queue, by `time.monotonic`."""
    wall: float | None = None
    """The same moment, by `time.time`."""
    fingerprints: Sequence[memo.Fingerprint] = ()
    interactive: bool = False
    adopted: bool = False
    stop: Verdict | None = None
    """Why the supervisor ended the harness, if it did."""

    cwd: str | None = None
    """The agent's folder, if that is in a worktree."""
    worktree: Worktree | None = None
    base: str | None = None
    """The commit or tree that the agent started from."""
    in_submodules: Mapping[str, Sequence[int]] = {}
    """A stamp for each file in a submodule that was already edited then."""
    conflicts: Sequence[str] = ()
    """The files that a sync has left for the agent to resolve."""
    warnings: Sequence[str] = ()

    target: int = 0
    """The model at work, as an index into the plan's targets."""
    last_fallback: int = 0
    """The furthest of the targets to have had the task. A reset quota can bring an earlier one back."""
    tries: int = 0
    """How often that model was sent back with feedback."""
    repeats: int = 0
    """How often its turn was run again after an outage."""
    attempts: Mapping[str, Attempt] = {}
    """By turn number, so that a successor who judges a turn again does not count it twice."""
    checks: Sequence[Check] = ()
    graded: Sequence[str] = ()
    """The checks that `proof` rests on."""
    proof: Proof | None = None
    exam: Exam | None = None
    review: Json | None = None

    spent: Mapping[int, memo.QuotaSpent] = {}
    """By target: the models that a quota has stopped."""
    refusals: int = 0
    """How many turns in a row a quota has stopped."""
    waited: float = 0
    """How many seconds it has waited for a quota since an agent last got work done."""
    wait: memo.WaitBegan | None = None

    turn: Turn | None = None
    """The latest turn to start."""
    session: str | None = None
    usage_before: Usage = Usage()
    session_before: Usage = Usage()
    session_usage: Usage | None = None
    harness_exit_code: int | None = None
    denials: Sequence[str] = ()
    kept_reports: Mapping[int, str] = {}
    """By turn number: the report so far, which goes before what the agent says in that turn."""

    heard: Sequence[str] = ()
    """The ids of the messages that the agent has had."""
    told: Sequence[str] = ()
    """The texts of those that went into a prompt."""
    forwarded: Mapping[str, bool] = {}
    """The ids of the lines sent to this turn's harness, and whether each had text."""

    @property
    def turn_number(self) -> int:
        """0 before the first turn."""
        return self.turn.number if self.turn else 0


def apply(state: State, event: memo.Event) -> State:
    """The state after one event."""
    match event:
        case memo.Began(clock, wall, fingerprints, interactive):
            return state._replace(clock=clock, wall=wall, fingerprints=fingerprints, interactive=interactive)
        case memo.ClockMoved(clock):
            return state._replace(clock=clock)
        case memo.Adopted():
            return state._replace(adopted=True)
        case memo.PhaseEntered(phase):
            return state._replace(phase=phase)
        case memo.CheckoutNoted(base, in_submodules):
            return state._replace(base=base, in_submodules=in_submodules)
        case memo.WorktreeMade(path, branch, cwd, base, conflicts):
            return state._replace(worktree=Worktree(path, branch), cwd=cwd, base=base, conflicts=conflicts)
        case memo.Warned(text):
            return state._replace(warnings=list(dict.fromkeys([*state.warnings, text])))
        case memo.TurnStarted(turn, usage_before, session_before):
            return state._replace(
                phase="working",
                proof=None,
                exam=state.exam and state.exam._replace(passed=0, failed=0, set_aside=0),
                turn=turn,
                usage_before=usage_before,
                session_before=session_before,
                forwarded={},
            )
        case memo.MessagesGiven(ids, texts):
            return state._replace(heard=[*state.heard, *ids], told=[*state.told, *texts])
        case memo.MessageForwarded(message_id, has_text):
            return state._replace(forwarded={**state.forwarded, message_id: has_text})
        case memo.SessionFound(session):
            return state._replace(session=session)
        case memo.StopOrdered(stop):
            return state._replace(stop=stop)
        case memo.TurnEnded():
            return state._replace(
                session=event.session,
                harness_exit_code=event.exit_code,
                session_usage=event.session_usage,
                heard=sorted({*state.heard, *event.heard}),
                denials=list(dict.fromkeys([*state.denials, *event.denials])),
            )
        case memo.ReportKept(turn, report):
            return state._replace(kept_reports={**state.kept_reports, turn: report})
        case memo.ChecksRan(checks):
            return state._replace(checks=checks)
        case memo.GradedChosen(commands):
            return state._replace(graded=commands)
        case memo.Graded(proof):
            return state._replace(proof=proof)
        case memo.Examined(exam):
            return state._replace(exam=exam)
        case memo.Reviewed(review):
            return state._replace(review=review)
        case memo.AttemptEnded(attempt):
            return state._replace(attempts={**state.attempts, str(state.turn_number): attempt})
        case memo.Repeated():
            return state._replace(repeats=state.repeats + 1)
        case memo.Retried():
            return state._replace(tries=state.tries + 1)
        case memo.FellBack(target):
            return state._replace(
                phase="waiting",
                target=target,
                last_fallback=target,
                tries=0,
                repeats=0,
                stop=None,
                session=None,
                checks=[],
            )
        case memo.QuotaSpent():
            waited = 0 if event.has_worked else state.waited
            return state._replace(spent={**state.spent, event.target: event}, refusals=event.refusals, waited=waited)
        case memo.QuotaReset(target, waited):
            state = state._replace(waited=state.waited + waited)
            return _back_to(state, state.spent[target]) if target in state.spent else state
        case memo.WaitBegan():
            # The order that ended a refused harness does not end the spawn.
            return state._replace(wait=event, stop=None if event.is_own else state.stop)
        case memo.WaitEnded(clock, wall):
            return state._replace(wait=None, clock=clock, wall=wall)
        case _:
            assert_never(event)


def _back_to(state: State, spent: memo.QuotaSpent) -> State:
    """The state in which a model whose quota has reset is at work again."""
    state = state._replace(spent={target: each for target, each in state.spent.items() if target != spent.target})
    if spent.target != state.target:
        session = None if spent.fork else spent.session
        return state._replace(
            target=spent.target, tries=0, repeats=0, checks=[], session=session, session_usage=spent.session_usage
        )
    # A wait within one model's attempt does not end that attempt.
    last = str(state.turn_number)
    ended = {turn: each for turn, each in state.attempts.items() if (turn, each.failure_reason) != (last, "quota")}
    return state._replace(attempts=ended)


def read(private: Private) -> State:
    state = State()
    for line in private.memo.events():
        if "event" not in line:
            state = _apply_old_note(state, line)
        elif (event := memo.from_json(line)) is not None:
            state = apply(state, event)
    return state


def of(project: Project, spawn: Spawn) -> State | None:
    """The state of a live spawn; None if it has ended, or runs for another user or another copy of the project."""
    held = plan.of(project, spawn.id, spawn.process_tag)
    return read(Private.of(held.process_tag)) if held else None


def common_wait(project: Project, spawns: Sequence[Spawn]) -> float | None:
    """When the first of these live spawns goes on, if all of them wait for a quota."""
    if not all(Folder.of(project, spawn.id).resumes_at.exists() for spawn in spawns):
        return None
    # An agent can write that file, so it is only a quick first test, and the memos decide.
    waits = [found.wait if (found := of(project, spawn)) else None for spawn in spawns]
    return min((wait.until for wait in waits if wait), default=None) if all(waits) else None


def _apply_old_note(state: State, note: Json) -> State:
    """The state after a line that 0.1.0 wrote. Such a line sets fields directly, most under today's names."""
    changes: Json = {}
    for key, value in note.items():
        name = "fingerprints" if key == "secrets" else key
        if key.startswith("said_before_"):
            changes["kept_reports"] = {**state.kept_reports, int(key.removeprefix("said_before_")): value}
        elif key == "judging":
            changes["phase"] = value or "working"
        elif key in ("stop", "session", "session_usage") and not value:
            changes[key] = None
        elif name in State._fields:
            with suppress(codec.MismatchError):
                changes[name] = codec.convert(State.__annotations__[name], value)
    if "turn" in note:
        changes["phase"] = "working"
    return state._replace(**changes)
