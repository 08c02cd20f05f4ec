"""A mission's work and its branch. Each task becomes one commit, so that every commit on it is one that was checked.

As with a spawn, the branch holds the work alone. The user's uncommitted files, and the tasks' edits to them, are in
the work's result, from which each task starts.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import worktree
from meridian.errors import MeridianError
from meridian.merge import carry, targets
from meridian.merge.targets import Target
from meridian.mission.record import Mission
from meridian.records.spawn import Spawn
from meridian.shapes import as_text
from meridian.workspace import changes, combine, commits, copies, git, lookup, old_work, versions, worktrees
from meridian.workspace import work as works
from meridian.workspace.work import Work


class Branch:
    def __init__(self, mission: Mission) -> None:
        self.mission, self.project = mission, mission.project
        self.repository = git.require(mission.project.root, "a mission")
        self.ref = f"refs/heads/{mission.branch}"
        self._is_stored = False

    def create(self, plan_file: Path | None) -> None:
        """Start at what the caller sees. An uncommitted plan file is no part of the work."""
        source = self.project.checkout
        origin = git.require(source, "a mission")
        without = copies.find(origin, worktrees.folder_in(self.project, origin), self._copied())
        if plan_file and plan_file.resolve().is_relative_to(origin.top):
            without.append(str(plan_file.resolve().relative_to(origin.top)))
        base = versions.of_checkout(origin, source, without)
        works.save(self.repository, works.begin(self.mission.id, self.mission.id, base, origin.branch()))
        if base.committed:
            self.repository.run("update-ref", self.ref, base.committed, "")
        self.mission.log("start", base=base.id, state=str(self.project.state))

    def work(self) -> Work:
        """The mission's work so far, with any commits that someone has added to its branch."""
        self._is_stored = self._is_stored or bool(old_work.series(self.project, self.mission.id))
        work = worktrees.record(self.project, self.mission.id).work if self._is_stored else None
        if not work or work.discarded:
            raise MeridianError(f"the branch {self.mission.branch} no longer exists", "Start a new mission.")
        return work

    def advance(self, target: Target, former: Work, new: Work) -> list[str]:
        """Make `new` the mission's work. Returns the files in the way, if the branch is checked out with changes."""
        move = None
        if target.checkout and (seen := target.files()):
            trees = self.repository.tree_of(target.tip), self.repository.tree_of(new.result.committed)
            moved = combine.trees(self.repository, trees[0], seen, trees[1])
            move = carry.plan(target.checkout, trees, (seen, moved.tree))
            if blocked := moved.conflicts or move.in_the_way:
                return blocked
        with self.repository.lock(f"work-{self.mission.id}"):
            # While `before` names the branch's old tip, a crash is finished by the next reader.
            works.save(self.repository, new._replace(before=former.result))
            targets.advance(self.repository, target, new.result.committed, move)
            works.save(self.repository, new._replace(before=new.result))
        return []

    def target(self) -> Target:
        found = targets.find(self.project, self.mission.branch)
        return found if found.exists else found._replace(tip=None)

    def merged(self) -> set[str]:
        """The ids of the tasks that have a commit on the mission's branch."""
        bases = [work.base.committed for work in works.series(self.repository, self.mission.id)]
        bases = bases or [as_text(event.get("base")) for event in self.mission.events("start")[:1]]
        selection = ("--ignore-missing", self.ref, *(f"^{base}" for base in bases if base))
        prefix = f"{self.mission.id}/"
        trailers = (trailer for each in commits.read(self.repository, *selection) for trailer in each.our_trailers())
        return {name.removeprefix(prefix) for key, name in trailers if key == commits.TASK and name.startswith(prefix)}

    def changed_files(self) -> list[str]:
        work = self.work()
        return changes.between(self.project.root, work.base.id, work.result.id).files

    def unlock(self) -> None:
        """Remove git's lock on the branch. Call it when nothing else moves the branch, so the lock is a stale one."""
        (self.repository.common / f"{self.ref}.lock").unlink(missing_ok=True)

    def work_of(self, spawn: Spawn) -> list[Work]:
        """The works in an ended spawn's worktree, up to the spawn's own. Empty if they are gone."""
        found = lookup.of_spawn(self.project, spawn)
        if found.discarded:
            return []
        if found.series:
            worktrees.add_target(self.repository, lookup.name_of(spawn), self.mission.branch)
        if found.series and found.is_latest:
            return [*found.series[:-1], worktrees.record(self.project, lookup.name_of(spawn)).work]
        return found.series

    def changes_any(self, before: str, after: str, paths: Sequence[str]) -> bool:
        return not self.repository.ask("diff-tree", "--quiet", "-r", before, after, "--", *paths)

    def own_diff(self, work: Work, paths: Sequence[str]) -> str:
        """What a task did to these files."""
        diff = self.repository.run("diff-tree", "-r", "-p", work.base.tree, work.result.tree, "--", *paths)
        return os.fsencode(diff).decode("utf-8", "replace")

    def hand_to(self, spawn: Spawn, work: Work) -> None:
        """Put a work in a spawn's worktree, for the spawn that continues it."""
        name = lookup.name_of(spawn)
        number = max((each.number for each in works.series(self.repository, name)), default=0) + 1
        handed = work._replace(
            name=name, number=number, owner=self.mission.id, before=work.result, targets=[self.mission.branch]
        )
        former = Path(spawn.worktree) if spawn.worktree else None
        worktrees.reopen(self.project, handed, copy=self._copied(), former=former)

    def _copied(self) -> Sequence[str]:
        return settings.read(self.project, worktree.Settings).copy
