"""Find what needs a person. Each search goes by an index or by the branches that exist, never by all past spawns."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, get_args

from meridian.inbox import items
from meridian.inbox.branches import Branches
from meridian.inbox.items import InboxItem, ItemKind
from meridian.records import history, moments
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import questions
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.workspace.git import BRANCH_PREFIX

_WEEK = 7 * 86400
_PAGE = 500
"""How many names go into one query."""
_BATCH = 110
"""How many spawns are examined at a time, so that a search can stop once it has enough."""
# The kinds of spawn that get entries of their own. A person attends the others, or they are part of a mission.
_UNATTENDED = ("child", "race", "evolve")


class Gathered(NamedTuple):
    items: list[InboxItem]
    truncated: list[ItemKind]
    """The kinds of which there are more."""
    running: int
    """How many spawns and missions are at work, without those that they started."""


class _Search(NamedTuple):
    project: Project
    branches: Branches
    since: str
    """Nothing that ended before this time is listed. Empty for no limit."""
    failures_since: str
    """The same, for failures."""


def gather(project: Project, since: str | None, limit: int) -> Gathered:
    """The newest `limit` entries of each kind."""
    live = reconcile.active(project)
    search = _Search(project, Branches(project), since or "", since or moments.ago(_WEEK))
    blocked = history.select(project, error=["blocked"], dealt_with=[None])
    of_missions = _of_missions(search, live, blocked)
    of_spawns: dict[ItemKind, Iterator[InboxItem]] = {
        "question": _questions(search, blocked),
        "failed": _failures(search),
        "ready": _ready(search),
        "waiting": _waiting(search, live),
    }
    found: list[InboxItem] = []
    truncated: list[ItemKind] = []
    for kind in get_args(ItemKind):
        both = [*(item for item in of_missions if item["kind"] == kind), *islice(of_spawns[kind], limit + 1)]
        found += both[:limit]
        if len(both) > limit:
            truncated.append(kind)
    search.branches.save()
    workers = {spawn.id for spawn in live if spawn.kind not in ("primary", "chat")}
    return Gathered(found, truncated, sum(spawn.id in workers and spawn.parent_id not in workers for spawn in live))


def _questions(search: _Search, blocked: list[Spawn]) -> Iterator[InboxItem]:
    for spawn in _not_taken_up(search, blocked):
        if search.branches.work(spawn, spawn.branch).state != "merged":
            yield items.question(search.project, spawn)


def _failures(search: _Search) -> Iterator[InboxItem]:
    project = search.project
    failed = history.since(project, search.failures_since, status=["failed"], mission_id=[None], dealt_with=[None])
    for spawn in _not_taken_up(search, (each for each in failed if each.error != "blocked")):
        if not _was_told_to_an_agent(project, spawn) and search.branches.work(spawn, spawn.branch).state != "merged":
            yield items.failed(project, spawn)


def _ready(search: _Search) -> Iterator[InboxItem]:
    names = search.branches.ours
    pages = (names[start : start + _PAGE] for start in range(0, len(names), _PAGE))
    on_branches = [spawn for page in pages for spawn in history.select(search.project, branch=page, dealt_with=[None])]
    succeeded = sorted((each for each in on_branches if each.status == "succeeded"), key=lambda each: -each.number)
    for spawn in _not_taken_up(search, succeeded):
        if (work := search.branches.work(spawn, spawn.branch)).state == "open":
            yield items.ready(search.project, spawn, work)


def _waiting(search: _Search, live: list[Spawn]) -> Iterator[InboxItem]:
    for spawn in filter(_stands_alone, live):
        if not spawn.dealt_with and (resumes_at := Folder.of(search.project, spawn.id).resume_time()):
            yield items.waiting(search.project, spawn, resumes_at)


def _not_taken_up(search: _Search, spawns: Iterable[Spawn]) -> Iterator[Spawn]:
    """Those of the ended spawns that no later spawn and no agent above them has taken up."""
    remaining = (spawn for spawn in spawns if _stands_alone(spawn) and spawn.last_active >= search.since)
    while page := list(islice(remaining, _BATCH)):
        later = history.select(search.project, continues=[spawn.id for spawn in page])
        # A fork takes the work up too if it has the same worktree.
        taken_up = {each.continues for each in later if each.branch or not questions.is_fork(search.project, each)}
        for spawn in page:
            if spawn.id not in taken_up and not questions.agent_in_charge(search.project, spawn):
                yield spawn


def _stands_alone(spawn: Spawn) -> bool:
    """Whether a spawn can have an entry of its own, being no part of a mission or of another spawn."""
    return spawn.kind in _UNATTENDED and not (spawn.auxiliary or spawn.mission_id)


def _was_told_to_an_agent(project: Project, spawn: Spawn) -> bool:
    """Whether an agent waited for this spawn, and so answers for its failure in its own report."""
    parent = history.get(project, spawn.parent_id) if spawn.parent_id and spawn.collected else None
    return bool(parent and parent.kind not in ("primary", "chat"))


def _of_missions(search: _Search, live: list[Spawn], blocked: list[Spawn]) -> list[InboxItem]:
    conductors = [each for each in _conductors(search, live, blocked) if each.last_active >= search.since]
    if not conductors:
        return []
    from meridian.inbox import missions

    found: list[InboxItem] = []
    for conductor in conductors:
        entries = missions.entries(search.project, conductor, search.branches)
        is_old = conductor.last_active < search.failures_since
        found += (item for item in entries if not (is_old and item["kind"] == "failed"))
    return found


def _conductors(search: _Search, live: list[Spawn], blocked: list[Spawn]) -> Iterator[Spawn]:
    """The latest conductor of each mission that may have an entry, newest first."""
    project = search.project
    asking = {spawn.mission_id for spawn in blocked if spawn.task_id}
    with_branch = {name.removeprefix(BRANCH_PREFIX) for name in search.branches.ours}
    named = {*asking, *with_branch, *(spawn.mission_id for spawn in live)}
    ids = [name for name in named if name and name.startswith("m")]
    latest: dict[str | None, Spawn] = {}
    for start in range(0, len(ids), _PAGE):
        for conductor in history.select(project, mission_id=ids[start : start + _PAGE], kind=["mission"]):
            latest.setdefault(conductor.mission_id, conductor)
    for conductor in sorted(latest.values(), key=lambda each: -each.number):
        is_current = conductor.status == "succeeded" or conductor.last_active >= search.failures_since
        may_be_listed = conductor.mission_id in asking or (is_current and not conductor.dealt_with)
        if may_be_listed and not questions.agent_in_charge(project, conductor):
            yield conductor
