"""`--race`: start each entrant in a worktree of its own, and keep the first that passes, or the best."""

import signal
import sys
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.records.facts import Attempt
from meridian.records.folder import Folder
from meridian.records.race import Standing
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn.admission import lineage
from meridian.spawn.request import Role
from meridian.spawn.running import control, waiting
from meridian.spawn.starting import delegation, launch
from meridian.spawn.starting.delegation import emit
from meridian.store import codec
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import lookup, removal


def race(project: Project) -> None:
    own = lineage.parent(project).plan
    wants_best = bool(own and own.options.pick == "best")
    ended, running = _wait(project, _start(project), for_all=wants_best)
    ended += _cancel(project, running)
    table: list[Standing] = []
    if wants_best:
        from meridian.race import picking

        table = picking.standings(project, delegation.received(), ended)
        ended = [each for row in table for each in ended if each.id == row.spawn_id]
    winner = next((each for each in ended if each.status == "succeeded"), None)
    kept = winner or max(ended, key=_rank_without_winner)
    others = [each for each in ended if each.id != kept.id]
    attempts = [attempt for each in (*others, kept) for attempt in _attempts(project, each)]
    delegation.report_as_own(project, kept, attempts=attempts, race=codec.encode(table))
    report = Folder.of(project, kept.id).read_report() or ""
    if winner:
        _discard(project, others)
        emit("result", text=report)
    else:
        emit("text", text=report)
        emit("error", reason=kept.error, text="\n".join(["no entrant passed", *map(_failure, ended)]))


def _rank_without_winner(entrant: Spawn) -> tuple[bool, ...]:
    """A sort key. The best entrant to go on with has asked a question, or else got as far as its checks."""
    return entrant.error == "blocked", entrant.error in ("checks", "proof", "review"), entrant.status == "failed"


def _start(project: Project) -> list[Spawn]:
    handed, started = delegation.received(), list[Spawn]()
    try:
        for request in delegation.entrants(handed.request):
            started.append(
                launch.start(
                    project, request, Role(exempt=True, entrant=True, base=handed.base, task=handed.task)
                ).spawn
            )
    except (MeridianError, OSError):
        _cancel(project, started)
        raise
    # So that `--continue` has a model to go on with, should the race be cut short.
    emit("facts", facts={"model": started[0].model, "harness": started[0].harness})
    emit("notice", text="racing " + ", ".join(f"{each.model} as {each.id}" for each in started))
    return started


def _wait(project: Project, running: list[Spawn], *, for_all: bool) -> tuple[list[Spawn], list[Spawn]]:
    """Wait until one has passed, or for all. Returns those that have ended, in that order, and those that have not."""
    ended: list[Spawn] = []
    while running and (for_all or not any(each.status == "succeeded" for each in ended)):
        seen = waiting.wait(project, running, any_one=True)
        ended += sorted((each for each in seen if each.done), key=lambda each: each.duration_secs or 0)
        running = [each for each in seen if not each.done]
    return ended, running


def _cancel(project: Project, running: list[Spawn]) -> list[Spawn]:
    for each in running:
        control.ask_to_stop(project, each)
    return waiting.wait(project, running)


def _attempts(project: Project, entrant: Spawn) -> list[Json]:
    own = Attempt(entrant.model, entrant.status, entrant.error)
    return [attempt._asdict() for attempt in Folder.of(project, entrant.id).facts().attempts or [own]]


def _discard(project: Project, losers: list[Spawn]) -> None:
    """Remove the losers' worktrees and branches. What each changed is still in its own diff."""
    for loser in losers:
        with suppress(MeridianError, OSError):
            removal.discard(project, lookup.name_of(loser))


def _failure(entrant: Spawn) -> str:
    where = f", on {entrant.branch}" if entrant.branch else ""
    return f"{entrant.id} ({entrant.model}{where}): {entrant.error}: {one_line(entrant.detail or '', 200)}"


if __name__ == "__main__":
    # So that a cancel ends the tests in progress and removes their checkout.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    delegation.serve(race)
