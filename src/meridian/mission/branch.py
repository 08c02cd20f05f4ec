"""A mission's branch. Each task becomes one commit, so that every commit on it is one that was checked."""

import os
from collections.abc import Sequence
from pathlib import Path

from meridian import secrets
from meridian.config import settings
from meridian.config.sections import worktree
from meridian.errors import MeridianError
from meridian.mission.plan import Task
from meridian.mission.record import Mission
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_text
from meridian.text import encode, one_line
from meridian.workspace import changes, commits, copies, git, snapshot, submodules, worktrees

TASK = "Meridian-Task"
"""Names the mission and the task that a commit holds. It is written with the merge, so no crash can part them."""


class Branch:
    def __init__(self, mission: Mission) -> None:
        self.mission, self.project = mission, mission.project
        self.repository = git.require(mission.project.root, "a mission")
        self.ref = f"refs/heads/{mission.branch}"

    def create(self, plan_file: Path | None) -> None:
        """Start at what the caller sees. An uncommitted plan file is no part of the work."""
        source = self.project.checkout
        origin = git.require(source, "a mission")
        patterns = settings.read(self.project, worktree.Settings).copy
        without = copies.find(origin, worktrees.folder_in(self.project, origin), patterns)
        if plan_file and plan_file.resolve().is_relative_to(origin.top):
            without.append(str(plan_file.resolve().relative_to(origin.top)))
        base = worktrees.as_seen(origin, source, without)
        self.repository.run("update-ref", self.ref, base, "")
        self.mission.log("start", base=base)

    def tip(self) -> str:
        if found := self.repository.resolve(self.ref):
            return found
        raise MeridianError(f"the branch {self.mission.branch} no longer exists", "Start a new mission.")

    def merged(self) -> set[str]:
        """The tasks that have a commit on it."""
        selection = ("--ignore-missing", self.ref, *(f"^{base}" for base in self._bases()))
        named = (each.trailer(TASK) or "" for each in commits.read(self.repository, *selection))
        return {name.partition("/")[2] for name in named if name.startswith(f"{self.mission.id}/")}

    def changed_files(self) -> list[str]:
        return [path for base in self._bases() for path in changes.between(self.project.root, base, self.tip()).files]

    def trees(self, *revisions: str) -> list[str]:
        return self.repository.run("rev-parse", *(f"{each}^{{tree}}" for each in revisions)).split()

    def commit(self, tree: str, tip: str, task: Task, spawn_id: str, head: str) -> str:
        """The task's commit, not yet on the branch. `why` knows it by `head`, or by the date that they share."""
        subject = one_line(secrets.mask(f"{task.id}: {task.prompt}"), 72)
        trailers = f"{TASK}: {self.mission.id}/{task.id}\n{commits.SPAWN}: {spawn_id}\n{commits.SOURCE}: {head}\n"
        author = commits.read(self.repository, "-1", head)[0].author
        return commits.write(self.repository, tree, [tip], encode(f"{subject}\n\n{trailers}").decode(), author)

    def unlock(self, branch: str) -> None:
        """For a branch that nothing else is moving, so that git's lock on it is that of a process that was killed."""
        (self.repository.common / "refs/heads" / f"{branch}.lock").unlink(missing_ok=True)

    def work_of(self, spawn: Spawn) -> str | None:
        """The tip of an ended spawn's branch. Work that its supervisor could not commit is committed now."""
        if not (spawn.branch and (head := self.repository.resolve(f"refs/heads/{spawn.branch}"))):
            return None
        if Folder.of(self.project, spawn.id).facts().head:
            return head
        return worktrees.commit(self._reopen(spawn.branch), spawn.id, spawn.desc or "")

    def changes_any(self, before: str, after: str, paths: Sequence[str]) -> bool:
        return self.repository.attempt("diff-tree", "--quiet", "-r", before, after, "--", *paths)[0] != 0

    def own_diff(self, tip: str, head: str, paths: Sequence[str]) -> str:
        """What a task did to these files since it left the branch."""
        diff = self.repository.attempt("diff-tree", "-r", "-p", "--merge-base", tip, head, "--", *paths)[1]
        return os.fsencode(diff).decode("utf-8", "replace")

    def move_onto(self, task_branch: str, tip: str, tree: str, conflicts: Sequence[str]) -> None:
        """Put a task's worktree on `tip`, with the files of `tree` as uncommitted changes.

        A file in conflict is left as `tip` has it. That works for deleted and binary files too, and no conflict marker
        can ever be merged.
        """
        reopened = self._reopen(task_branch)
        repository = git.require(reopened.path, "a mission")
        if conflicts:
            with snapshot.scratch_index(repository, empty=True) as index:
                repository.run("read-tree", tree, env=index)
                named = ("--pathspec-from-file=-", "--pathspec-file-nul")
                repository.run("reset", "--quiet", "--no-refresh", *named, tip, stdin=git.join(conflicts), env=index)
                tree = repository.run("write-tree", env=index)
        # No agent is at work there, so a lock on the index is one that a killed process left.
        (repository.git_dir / "index.lock").unlink(missing_ok=True)
        repository.run("read-tree", "--reset", "-u", tree)
        # One that stayed at its old commit would undo another task's move of it.
        if not submodules.stranded(repository):
            submodules.fill(repository, self.repository.top)
        repository.run("update-ref", "-m", f"meridian: {self.mission.id}", f"refs/heads/{reopened.branch}", tip)

    def _reopen(self, task_branch: str) -> worktrees.Worktree:
        reopened = worktrees.reopen(self.project, task_branch, copy=settings.read(self.project, worktree.Settings).copy)
        self.unlock(reopened.branch)
        return reopened

    def _bases(self) -> list[str]:
        """The commit that it started from, unless the journal has lost it."""
        return [as_text(event.get("base")) for event in self.mission.events("start")[:1]]
