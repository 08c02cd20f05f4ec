"""Start the spawns of a case: for a round, for an answer, and after an interruption."""

import glob
import os
from collections.abc import Collection, Sequence

from meridian.errors import MeridianError
from meridian.forge.protocol import Comment, PullRequest
from meridian.inbox import dealing
from meridian.mission import queue
from meridian.mission import sync as mission_sync
from meridian.pulls import causes, handover, spawns
from meridian.pulls.building import Base
from meridian.pulls.cases import Case, Heard, Round
from meridian.pulls.causes import Found
from meridian.pulls.context import Context
from meridian.pulls.posts import Discussion
from meridian.pulls.spawns import StartedRound
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import plan, prompt, questions, sync
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.starting import launch
from meridian.text import cut_middle, one_line

_MEND = (
    "Your work is in a pull request, and your worktree now has its latest files. Mend what is named here, and nothing "
    "else. Do not push: that is done for you once the checks pass. Your report is posted there as the reply."
)
_MOST_FILES = 200


def mend(
    context: Context,
    case: Case,
    pull: PullRequest,
    found: Found,
    discussion: Discussion,
    options: SpawnRequest,
) -> Spawn:
    """Give causes to the session that wrote the change. `options` has the limits of the new spawn."""
    project, begun = context.project, case.state.begun
    author, options = _author(context, case, [each.path for each in found.comments], options)
    base = Base(pull.base, context.remote.tip(pull.base))
    handed = handover.plan(context, case, author, found.head, base, merge_base=found.conflicts)
    found = found._replace(conflicts=handed.merges_base)
    others = handed.changed_by_others[:_MOST_FILES]
    asked = causes.for_agent(context, found, discussion)
    text = prompt.join(
        _MEND,
        prompt.material("Others have pushed commits to it. Keep their changes, which are in", "\n".join(others)),
        "The latest commits of its base are merged in." if handed.merges_base else "",
        sync.about_conflicts(handed.conflicts, found.head) if handed.conflicts else "",
        asked,
    )
    # What a person did to a test is their decision, and must not be graded as the agent's trick.
    allowed = [
        *options.may_change_tests,
        *plan.kept(project, author).get("may_change_tests", ()),
        *map(glob.escape, others),
    ]
    key = f"{spawns.KEY_PREFIX}{pull.number}-{os.urandom(6).hex()}"
    request = options._replace(
        prompt=text,
        continue_from=author.id,
        key=key,
        desc=one_line(f"#{begun.issue or pull.number} {begun.issue_title or pull.title}"),
        may_change_tests=list(dict.fromkeys(allowed)),
    )
    round_ = Round(
        key, handed.base, causes.listed(context, found, pull.base), handed.start, handed.conflicts, handed.shared
    )
    task = prompt.join(f"Mend pull request #{pull.number}.", asked or "It conflicts with its base.")
    admitted = admit(project, request, _role(round_)._replace(task=task))
    case.record(round_)
    started = launch.start_admitted(project, admitted).spawn
    spawns.link(project, case)
    if mission := spawns.mission_of(project, case):
        # From here on the mends stand for the pull request in the inbox.
        dealing.close(project, dealing.of_mission(project, mission.id)[:1], "dismissed")
    return started


def answer(context: Context, case: Case, current: StartedRound, replies: Sequence[Comment]) -> Spawn:
    """Go on with a blocked spawn. The replies to its question are the answer."""
    project, asked = context.project, current.spawns[-1]
    said = prompt.join(*(f"{each.author.login} wrote:\n{cut_middle(each.body, 20_000)}" for each in replies))
    text = prompt.material("What maintainers replied", said)
    if current.round.causes:
        case.record(Heard([each.id for each in replies]))
    request = questions.answer_request(project, asked, text)._replace(key=_next_key(current))
    started = launch.start(project, request, Role(task=prompt.join(Folder.of(project, asked.id).read_task(), text)))
    history.update(project, asked.id, dealt_with="answered", collected=True)
    return started.spawn


def restart(context: Context, current: StartedRound, options: SpawnRequest) -> Spawn:
    """Go on with a spawn whose processes were killed."""
    lost = current.spawns[-1]
    request = options._replace(continue_from=lost.id, key=_next_key(current), desc=lost.desc)
    has_its_files = any(spawn.worktree for spawn in current.spawns)
    return launch.start(context.project, request, Role() if has_its_files else _role(current.round)).spawn


def _role(round_: Round) -> Role:
    return Role(base=round_.base, replaced_by=round_.start, conflicts=round_.conflicts)


def _next_key(current: StartedRound) -> str:
    return f"{current.round.key}-after-{current.spawns[-1].id}"


def _author(context: Context, case: Case, paths: Collection[str], options: SpawnRequest) -> tuple[Spawn, SpawnRequest]:
    """The spawn to go on with, and its options. For a mission, that of the task which wrote most of `paths`."""
    project = context.project
    if not (mission := spawns.mission_of(project, case)):
        if not (every := spawns.every(project, case)):
            raise MeridianError("the records of its spawns were deleted", "Finish this pull request by hand.")
        return every[-1], options
    spec = mission.spec()
    if not (found := mission_sync.author(mission, spec, list(paths))):
        raise MeridianError(f"no task of {mission.id} wrote this work", "Finish this pull request by hand.")
    gate = queue.final_gate(mission, found[1])
    return spawns.chain(project, found[1])[-1], options._replace(
        checks=gate.commands,
        hidden_checks=[each.command for each in gate.hidden],
        may_change_tests=mission_sync.changeable_tests(mission),
    )
