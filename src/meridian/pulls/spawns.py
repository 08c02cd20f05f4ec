"""The spawns of a case, which are found in the spawn journal by their keys and by what they continue."""

from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.mission import record as missions
from meridian.mission import state as mission_state
from meridian.mission.record import Mission
from meridian.pulls import cases
from meridian.pulls.cases import Case, Round
from meridian.records import history, spending
from meridian.records.spawn import ACTIVE, Spawn, is_spawn_id
from meridian.spawn import questions
from meridian.spawn.running import reconcile
from meridian.spawn.starting import launch
from meridian.store.project import Project

KEY_PREFIX = "pull-"
"""The key of each spawn that a case starts begins so."""


class StartedRound(NamedTuple):
    round: Round
    spawns: list[Spawn]
    """Its first spawn, then those that went on after a question or an interruption."""


def chain(project: Project, first: Spawn) -> list[Spawn]:
    """A spawn, and all that have gone on with its work, oldest first."""
    found = [first]
    while not found[-1].branch and (later := questions.continuation(project, found[-1])):
        found.append(later)
    if branch := found[-1].branch:
        sharing = history.select(project, branch=[branch])[::-1]
        found += [each for each in sharing if each.number > found[-1].number and not each.auxiliary]
    return reconcile.current(project, found)


def started_rounds(project: Project, case: Case) -> list[tuple[Round, Spawn]]:
    """Each round that has a spawn, with that spawn."""
    keys = [each.key for each in case.state.rounds]
    by_key = {spawn.key: spawn for spawn in history.select(project, key=keys)} if keys else {}
    return [(each, by_key[each.key]) for each in case.state.rounds if each.key in by_key]


def open_round(project: Project, case: Case) -> StartedRound | None:
    """The round whose outcome has not been seen to yet."""
    for round_, first in started_rounds(project, case)[-1:]:
        if round_.key not in case.state.ended_rounds:
            return StartedRound(round_, chain(project, first))
    return None


def mission_of(project: Project, case: Case) -> Mission | None:
    owner = case.state.begun.owner
    return Mission(project, owner) if owner and not is_spawn_id(owner) else None


def every(project: Project, case: Case) -> list[Spawn]:
    """All the spawns that worked on a case, oldest first."""
    firsts = [spawn for _, spawn in started_rounds(project, case)]
    if owner := history.get(project, case.state.begun.owner):
        firsts.insert(0, owner)
    mission = mission_of(project, case)
    found = {spawn.id: spawn for spawn in mission.spawns()} if mission else {}
    for first in firsts:
        if first.id not in found:
            found |= {spawn.id: spawn for spawn in chain(project, first)}
    return sorted(found.values(), key=lambda spawn: spawn.number)


def spent(project: Project, case: Case) -> spending.Spent:
    return spending.under(project, every(project, case))


def mends(project: Project, case: Case) -> list[Spawn]:
    """The first spawn of each round of mending."""
    return [first for each, first in started_rounds(project, case) if each.causes]


def at_work(project: Project) -> list[Spawn]:
    """The spawns that cases have started, and that are queued or running."""
    return [spawn for spawn in reconcile.active(project) if (spawn.key or "").startswith(KEY_PREFIX)]


def finish_launches(project: Project) -> None:
    """Start the spawns that a killed process had only recorded. Call it before any reader takes them for orphans."""
    for spawn in history.select(project, status=ACTIVE):
        if (spawn.key or "").startswith(KEY_PREFIX):
            launch.finish_launch(project, spawn)


def find(project: Project, reference: str) -> Spawn | Mission:
    """The mission that a user names, or the latest spawn that has the work of the one that they name."""
    finish_launches(project)
    if reference.startswith("m"):
        return missions.find(project, reference)
    latest = chain(project, reconcile.find(project, reference))[-1]
    if latest.mission_id:
        raise MeridianError(f"{reference} is part of the mission {latest.mission_id}", "Name the mission instead.")
    return latest


def case_of(project: Project, work: Spawn | Mission) -> Case:
    """The case of a spawn or a mission. If it has none, one that has not begun."""
    if isinstance(work, Mission):
        conductors = mission_state.past(work).conductors
        return cases.named(project, f"{work.id}-{conductors[0].process_tag if conductors else ''}")
    first = origin(project, work)
    if first.mission_id:
        return case_of(project, Mission(project, first.mission_id))
    if (first.key or "").startswith(KEY_PREFIX):
        for case in cases.every(project):
            if case.state.begun.owner == first.id or any(each.key == first.key for each in case.state.rounds):
                return case
    # With the process tag, the name is not that of an earlier spawn whose record was deleted.
    return cases.named(project, f"{first.id}-{first.process_tag or ''}".replace("/", ""))


def origin(project: Project, spawn: Spawn) -> Spawn:
    """The spawn with which this one's work began."""
    while (earlier := history.get(project, spawn.continues or "")) and earlier.number < spawn.number:
        if earlier.branch not in (None, spawn.branch):
            break
        spawn = earlier
    return spawn


def link(project: Project, case: Case) -> None:
    """Note the pull request's address on each spawn of a case, for `show`, `inbox` and `why`."""
    if pull := case.state.pull:
        for spawn in every(project, case):
            if spawn.pull_url != pull.url:
                history.update(project, spawn.id, pull_url=pull.url)


def is_unpushed(spawn: Spawn) -> bool:
    """Whether the user has had this spawn go on with a case's work, and nothing was pushed since."""
    is_the_users = not (spawn.mission_id or (spawn.key or "").startswith(KEY_PREFIX))
    return is_the_users and bool(spawn.continues) and not spawn.pull_url


def leave_note(project: Project, case: Case, note: str) -> None:
    """Tell the inbox why the pull request needs a person, or with an empty note that it does not."""
    listed = [each for each in every(project, case) if each.kind == "mission" or not each.mission_id]
    if listed and (listed[-1].pull_note or "") != note:
        history.update(project, listed[-1].id, pull_note=note)
