"""Move one case a step on, from whatever its journal, its spawns and the forge show."""

import time
from itertools import pairwise, takewhile
from typing import NamedTuple

from meridian import notice, secrets
from meridian.errors import MeridianError
from meridian.forge.errors import Unavailable
from meridian.forge.protocol import PullRequest
from meridian.inbox import dealing
from meridian.pulls import causes, opening, posts, pushing, replying, rounds, sources, spawns
from meridian.pulls.building import Empty, Unpushable
from meridian.pulls.cases import Case, Ended, Ending, Resumed, RoundEnded, Stage
from meridian.pulls.context import Context
from meridian.pulls.posts import Discussion
from meridian.pulls.remote import RemoteError
from meridian.pulls.spawns import StartedRound
from meridian.records import spending
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import questions
from meridian.spawn.prompt import join
from meridian.spawn.request import SpawnRequest
from meridian.spawn.running import control, waiting
from meridian.store import locks
from meridian.text import cut_middle, one_line, quote

MENDS_USD = 10.0
"""What the mends of one pull request may cost together, if no limit is given."""
_MOST_RESTARTS = 2


class Terms(NamedTuple):
    """The limits within which a pull request is mended."""

    max_rounds: int
    max_cost: float | None
    """For all the spawns of a case."""
    options: SpawnRequest = SpawnRequest()
    """Those of each further spawn, besides what it inherits."""


class Standing(NamedTuple):
    """Where a case stands after a step."""

    stage: Stage
    detail: str = ""
    spawn: Spawn | None = None
    """The one that is at work, or has asked."""
    has_started: bool = False
    """Whether the step began a round."""


def advance(context: Context, case: Case, terms: Terms, *, may_begin: bool, has_room: bool = True) -> Standing:
    """Take every step that needs no waiting. Call it under the case's lock.

    A new round begins only if `may_begin`, and no spawn starts without `has_room`.
    """
    current = spawns.open_round(context.project, case)
    listed = context.listed_pulls.get(case.state.pull.number) if case.state.pull and not current else None
    pull = listed or opening.find(context, case)
    if pull and pull.state != "open":
        return end(context, case, pull.state)
    detail = ""
    if current:
        _withdraw_questions(context, case, current)
        if standing := _go_on(context, case, current, terms, has_room=has_room):
            return standing
        waiting.collect(context.project, current.spawns)
        if not (pull and current.round.causes):
            return _finish_first(context, case, current)
        outcome = replying.finish(context, case, pull, current)
        detail = outcome.sentence
        if outcome.failed:
            spawns.leave_note(context.project, case, "its last mend was not pushed")
    if not pull:
        raise MeridianError("the records of its spawns were deleted", "Give the issue its label again.")
    standing = _look(context, case, pull, terms, has_room=has_room) if may_begin else Standing("open")
    return standing._replace(detail=standing.detail or detail)


def end(context: Context, case: Case, how: Ending, detail: str = "") -> Standing:
    """Stop a case's work, and take it off the inbox unless it failed."""
    project = context.project
    if case.state.ended and case.state.ended.how == how:
        return Standing(how, case.state.ended.detail)
    current = spawns.open_round(project, case)
    if current and not current.spawns[-1].done:
        control.cancel(project, current.spawns[-1])
    if how == "merged":
        # What the user has continued since the last push is not merged, and stays in the inbox.
        in_round = {each.id for each in current.spawns} if current else set[str]()
        every = spawns.every(project, case)
        dealing.close(project, [each for each in every if not spawns.is_unpushed(each) or each.id in in_round], how)
        pushing.release(context, case)
    elif how != "failed":
        dealing.close(project, spawns.every(project, case), "dismissed")
    case.record(Ended(how, detail))
    if current:
        case.record(RoundEnded(current.round.key, settled=False))
    return Standing(how, detail)


def follow(context: Context, case: Case, terms: Terms, interval: float | None) -> Standing:
    """Follow a pull request until it is merged, closed or at a limit. With no `interval`, for one round."""
    may_begin, said = True, ""
    while True:
        context.refresh()
        try:
            with locks.locked(case.lock):
                case.read()
                _resume_if_open(context, case)
                standing = advance(context, case, terms, may_begin=may_begin)
        except (Unavailable, RemoteError) as error:
            if interval is None:
                raise
            back_off(error, interval)
            continue
        if standing.stage != "working" and (interval is None or standing.stage not in ("open", "asked")):
            return standing
        if standing.detail and standing.detail != said:
            notice.say(said := secrets.mask(standing.detail))
        may_begin = interval is not None or (may_begin and not standing.has_started)
        if standing.stage == "working" and standing.spawn:
            waiting.wait(context.project, [standing.spawn], interval or 60)
        else:
            time.sleep(interval or 0)


def back_off(error: MeridianError, interval: float) -> None:
    """Warn of a fault that may pass, and sleep for the interval or for as long as the forge has asked."""
    notice.warn(f"{secrets.mask(error.cause)}; still trying")
    time.sleep(max(interval, error.retry_after if isinstance(error, Unavailable) else 0))


def _resume_if_open(context: Context, case: Case) -> None:
    """Go on with a case that had ended, if its pull request is open."""
    if case.state.ended and (pull := opening.find(context, case)) and pull.state == "open":
        case.record(Resumed("", case.state.begun.labelling))


def _go_on(context: Context, case: Case, current: StartedRound, terms: Terms, *, has_room: bool) -> Standing | None:
    """The standing of a round that is not over: its spawn is at work, has asked something, or was killed."""
    spawn = current.spawns[-1]
    if not spawn.done:
        return Standing("working", f"{spawn.id} is at work", spawn)
    if spawn.error == "orphaned" and _orphans_in_a_row(current.spawns) <= _MOST_RESTARTS:
        options = terms.options._replace(
            max_cost=_money_left(context, case, terms) if current.round.causes else terms.max_cost
        )
        if options.max_cost is not None and options.max_cost <= 0:
            return None
        started = rounds.restart(context, current, options)
        return Standing("working", f"{started.id} goes on, since {spawn.id} was killed", started)
    if spawn.error != "blocked" or spawn.dealt_with == "discarded":
        return None
    discussion = _discussion(context, case, current)
    question, occasion = questions.text_of(context.project, spawn), _question_occasion(current, spawn)
    asking = join(
        "The agent needs an answer before it can go on:",
        quote(context.safe(cut_middle(question, 6000))),
        "The next comment here by someone with write access is its answer.",
    )
    discussion.post_once(occasion, asking)
    if not (replies := discussion.replies_to(occasion)):
        return Standing("asked", f"{spawn.id}: {one_line(question, 200)}", spawn)
    if not has_room:
        return Standing("queued")
    started = rounds.answer(context, case, current, replies)
    spawns.link(context.project, case)
    return Standing("working", f"{started.id} goes on with the answer", started, has_started=True)


def _withdraw_questions(context: Context, case: Case, current: StartedRound) -> None:
    """Say so under each posted question that was answered in the console or at the command line instead."""
    for asked, following in pairwise(current.spawns):
        if asked.error == "blocked" and not (following.key or "").startswith(current.round.key):
            discussion, occasion = _discussion(context, case, current), _question_occasion(current, asked)
            if discussion.has_posted(occasion):
                discussion.post_once(f"{occasion}-answered", "A maintainer has answered the agent directly.")


def _discussion(context: Context, case: Case, current: StartedRound) -> Discussion:
    """Where a round's questions go: to the pull request for a mend, and else to the issue."""
    if case.state.pull and current.round.causes:
        return Discussion(context, case.state.pull.number, is_pull=True)
    return Discussion(context, case.state.begun.issue or 0, is_pull=False)


def _question_occasion(current: StartedRound, asked: Spawn) -> str:
    return f"{current.round.key}-question-{asked.id}"


def _orphans_in_a_row(chain: list[Spawn]) -> int:
    return len(list(takewhile(lambda spawn: spawn.error == "orphaned", reversed(chain))))


def _finish_first(context: Context, case: Case, current: StartedRound) -> Standing:
    """Open the pull request of an issue, or say on the issue why there is none."""
    spawn = current.spawns[-1]
    if spawn.status == "cancelled" or spawn.dealt_with == "discarded":
        return end(context, case, "cancelled", f"{spawn.id} was {spawn.dealt_with or spawn.status}")
    why = sources.failure(spawn) if spawn.status == "failed" else "The agent changed nothing."
    if spawn.branch:
        try:
            opened = opening.publish(context, case, sources.of_spawn(context.project, spawn))
        except Empty:
            pass
        except Unpushable as error:
            why = f"The work cannot be pushed: {error.cause}."
        else:
            case.record(RoundEnded(current.round.key))
            return Standing("open", "it is a draft" if opened.pull.draft else "")
    report = Folder.of(context.project, spawn.id).read_report() or ""
    body = join(
        f"No pull request was opened. {context.safe(why)}",
        quote(posts.from_report(context, report)),
        "To have it tried again, remove the label and add it again.",
    )
    Discussion(context, case.state.begun.issue or 0, is_pull=False).post_once(f"{current.round.key}-failed", body)
    return end(context, case, "failed", why)


def _look(context: Context, case: Case, pull: PullRequest, terms: Terms, *, has_room: bool) -> Standing:
    """Begin a round, if the pull request asks for one and the limits allow it."""
    if busy := next((each for each in spawns.every(context.project, case) if not each.done), None):
        return Standing("open", f"{busy.id} is at work on it, outside a round")
    pushing.confirm(context, case)
    if not (head := context.remote.head(pull.branch)):
        return Standing("open", f"its branch {pull.branch} is gone")
    discussion = Discussion(context, pull.number, is_pull=True)
    found = causes.find(context, case, pull, discussion, head, context.remote.tip(pull.base))
    if found.is_empty:
        return Standing("open")
    mends = len(spawns.mends(context.project, case))
    money = _money_left(context, case, terms)
    if mends >= terms.max_rounds or money <= 0:
        limit = (
            f"{terms.max_rounds} rounds (--max-rounds)"
            if money > 0
            else f"${terms.max_cost or MENDS_USD:g} (--max-cost)"
        )
        note = f"mending has stopped at its limit of {limit}"
        discussion.post_once(f"limit-{mends}", f"Meridian's {note}. What is open here now needs a person.")
        spawns.leave_note(context.project, case, note)
        return Standing("stopped", note)
    if not has_room:
        return Standing("queued")
    started = rounds.mend(context, case, pull, found, discussion, terms.options._replace(max_cost=money))
    about = ", ".join(dict.fromkeys(each.title for each in case.state.rounds[-1].causes))
    return Standing("working", f"{started.id} works on {one_line(about, 200)}", started, has_started=True)


def _money_left(context: Context, case: Case, terms: Terms) -> float:
    project = context.project
    if terms.max_cost is not None:
        return round(terms.max_cost - (spawns.spent(project, case).cost or 0), 6)
    firsts = spawns.mends(project, case)
    mends = [each for each in spawns.every(project, case) if firsts and each.number >= firsts[0].number]
    return round(MENDS_USD - (spending.under(project, mends).cost or 0), 6)
