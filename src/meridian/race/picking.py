"""`--pick best`: rank the entrants that passed by how their code fares under the others' tests."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from meridian.config import settings
from meridian.config.sections import worktree
from meridian.race import crossing
from meridian.race.crossing import Entry
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.race import Standing, Trial
from meridian.records.spawn import Spawn
from meridian.shapes import as_number
from meridian.spawn.starting.delegation import Handed, emit
from meridian.store.project import Project
from meridian.verify.gate import Gate
from meridian.verify.others import suites
from meridian.verify.proof import baseline, proving
from meridian.verify.proof.change import Change
from meridian.workspace import git, lookup


class Demerits(NamedTuple):
    """What counts against an entrant, gravest first. The lowest wins, and of equals the first to finish."""

    is_weakened: bool
    suites_failed: int
    tests_failed: int
    is_unproven: bool
    expectations_changed: int
    private_tests: int
    review_shortfall: float


def standings(project: Project, handed: Handed, ended: Sequence[Spawn]) -> list[Standing]:
    """A row for each entrant, the best first. `ended` is in the order in which they finished."""
    passed = [each for each in ended if each.status == "succeeded"]
    rows = {each.id: Standing(each.id, each.model, each.status, each.grade) for each in ended}
    if len(passed) > 1:
        gate = _gate(project, handed)
        entries = _entries(project, passed, gate)
        for code in entries:
            trials: list[Trial] = []
            for tests in (each for each in entries if each is not code):
                emit("notice", text=f"running the tests of {tests.spawn_id} on the code of {code.spawn_id}")
                trials.append(
                    crossing.trial(project, handed.task or handed.request.prompt, gate, code=code, tests=tests)
                )
            rows[code.spawn_id] = rows[code.spawn_id]._replace(trials=trials)
    table = list(rows.values())
    ranked = sorted(
        (rows[each.id] for each in passed),
        key=lambda row: demerits(row, table, Folder.of(project, row.spawn_id).facts()),
    )
    return [*ranked, *(row for row in table if row.status != "succeeded")]


def demerits(row: Standing, table: Sequence[Standing], facts: Facts) -> Demerits:
    """What counts against one entrant. Tests by an entrant that is graded `weakened` count against nobody."""
    weakened = {each.spawn_id for each in table if each.grade == "weakened"}
    failures = [len(trial.failed) for trial in row.trials if trial.failed and trial.tests_of not in weakened]
    own_tests = [trial for each in table for trial in each.trials if trial.tests_of == row.spawn_id]
    private = {name for trial in own_tests for name in trial.not_counted}
    kinds = [each.kind for each in facts.proof.findings] if facts.proof else []
    # A test of a private name fails on the old code whatever the change does, so it earns no better place.
    rests_on_private = (
        bool(private) and "fixed" not in kinds and kinds.count("new_test") + kinds.count("new_name") <= len(private)
    )
    return Demerits(
        is_weakened=row.spawn_id in weakened,
        suites_failed=len(failures),
        tests_failed=sum(failures),
        is_unproven=row.grade != "proven" or rests_on_private,
        expectations_changed=kinds.count("changed"),
        private_tests=len(private),
        review_shortfall=1 - as_number((facts.review or {}).get("score")),
    )


def _gate(project: Project, handed: Handed) -> Gate:
    needs, checks = settings.read(project, worktree.Settings), handed.checks
    log = Folder.of(project, os.environ["MERIDIAN_SPAWN_ID"]).path / "checks.log"
    commands = suites.commands(checks.commands, project.checkout)
    return Gate(commands, checks.limit, checks.sandboxed, needs.copy, needs.setup, log)


def _entries(project: Project, passed: Sequence[Spawn], gate: Gate) -> list[Entry]:
    main = git.require(project.root, "a race")
    works = [lookup.require(project, each).series[-1] for each in passed]
    known = proving.known(project.checkout, baseline.results(project, works[0].base, gate, time.time(), lambda: True))
    return [
        Entry(spawn.id, Change(main, work.base.tree, work.result.tree, known), work.base.committed)
        for spawn, work in zip(passed, works, strict=True)
    ]
