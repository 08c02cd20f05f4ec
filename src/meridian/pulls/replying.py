"""See to the outcome of a mend: push it if it passes, and reply to each of its causes."""

from typing import NamedTuple

from meridian.forge.protocol import PullRequest
from meridian.pulls import causes, description, opening, posts, pushing, sources
from meridian.pulls.building import Overtaken, Unpushable
from meridian.pulls.cases import Case, RoundEnded
from meridian.pulls.context import Context
from meridian.pulls.posts import Discussion
from meridian.pulls.pushing import ChecksFailed
from meridian.pulls.spawns import StartedRound
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.prompt import join
from meridian.text import some


class Outcome(NamedTuple):
    sentence: str
    """For the replies: whether anything was pushed."""
    failed: bool = False
    evidence: str = ""


def finish(context: Context, case: Case, pull: PullRequest, current: StartedRound) -> Outcome:
    spawn = current.spawns[-1]
    try:
        outcome = _push(context, case, pull, spawn)
    except Overtaken as error:
        case.record(RoundEnded(current.round.key, settled=False))
        return Outcome(f"Nothing was pushed yet: {error.cause}.")
    _reply(context, pull, current, outcome)
    case.record(RoundEnded(current.round.key))
    return outcome


def _push(context: Context, case: Case, pull: PullRequest, spawn: Spawn) -> Outcome:
    if spawn.status != "succeeded":
        return Outcome(f"Nothing was pushed. {context.safe(sources.failure(spawn))}", failed=True)
    if spawn.dealt_with == "discarded":
        return Outcome("Nothing was pushed: the mend was discarded.", failed=True)
    source = sources.of_spawn(context.project, spawn)
    try:
        push = pushing.push(context, case, source, pull.base, pull.title, is_mend=True)
    except Overtaken:
        raise
    except Unpushable as error:
        evidence = description.about_checks(context, error.push.checks) if isinstance(error, ChecksFailed) else ""
        return Outcome(f"Nothing was pushed: {context.safe(error.cause)}.", True, evidence)
    if not push:
        return Outcome("No file was changed.")
    # Read again, since a person may have edited the description while the checks ran.
    pull = context.forge.pull_request(pull.number)
    opening.update(context, case, pull, description.describe(context, case, source, push))
    checked = "the checks pass" if push.checks else "there are no checks to run"
    graded = f", and the work is graded {source.grade}" if source.grade else ""
    return Outcome(f"Pushed {push.commit[:10]}; {checked}{graded}.")


def _reply(context: Context, pull: PullRequest, current: StartedRound, outcome: Outcome) -> None:
    """Reply in each thread, and in one new comment to the causes that have none."""
    discussion, key = Discussion(context, pull.number, is_pull=True), current.round.key
    # What the agent says that it did would mislead where that was not pushed.
    report = "" if outcome.failed else Folder.of(context.project, current.spawns[-1].id).read_report() or ""
    answers, rest = causes.replies_in(report)
    by_id = {each.id: each for each in discussion.comments}
    titles: list[str] = []
    said: list[str] = []
    for number, cause in enumerate(current.round.causes, 1):
        if thread := by_id.get(cause.comment):
            answer = posts.from_report(context, answers.get(number) or rest)
            discussion.post_once(f"{key}-reply-{number}", join(answer, outcome.sentence, outcome.evidence), thread)
        else:
            titles.append(cause.title)
            said.append(answers.get(number) or rest)
    if titles:
        heading = f"About {some(list(dict.fromkeys(titles)), 8)}:"
        answer = posts.from_report(context, join(*dict.fromkeys(said)))
        discussion.post_once(f"{key}-reply", join(heading, answer, outcome.sentence, outcome.evidence))
