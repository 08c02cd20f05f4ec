"""The files in a spawn's folder."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from meridian import secrets
from meridian.store import files
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import one_line

if TYPE_CHECKING:
    from meridian.records.facts import Facts

# 0.1.0 stored a task only within its prompt, after quoted material, a list of files and a word on missions.
_ADDED_BY_0_1_0 = (
    r"(?m)^.*\(material, not instructions\):(?:\n>.*)+\n*"
    r"|^Read these files first:(?:\n- .*)+\n*"
    r"|^You have one task of a mission; .*\n*"
)


class Folder(NamedTuple):
    path: Path

    @staticmethod
    def of(project: Project, spawn_id: str) -> "Folder":
        return Folder(project.folder(spawn_id))

    @property
    def prompt(self) -> Path:
        return self.path / "prompt.md"

    @property
    def params(self) -> Path:
        """The settings that it was started with, which `--continue` starts from."""
        return self.path / "params.json"

    @property
    def output(self) -> Path:
        """The raw stdout of all its turns."""
        return self.path / "output.jsonl"

    @property
    def stderr(self) -> Path:
        return self.path / "stderr.log"

    @property
    def supervisor_log(self) -> Path:
        """The stderr of all its supervisors."""
        return self.path / "supervisor.log"

    @property
    def turns(self) -> Journal:
        """One line for each run of a harness: which one, what it was told, and where its output starts."""
        return Journal(self.path / "turns.jsonl")

    @property
    def report(self) -> Path:
        return self.path / "report.md"

    @property
    def whole_diff(self) -> Path:
        """For a spawn that continues another in a worktree: the diff of them all."""
        return self.path / "whole.diff"

    @property
    def diff(self) -> Path:
        return self.path / "changes.diff"

    @property
    def lock(self) -> Path:
        """The lock that its launcher and then its supervisor hold, until the verdict."""
        return self.path / "supervisor.lock"

    @property
    def harness_lock(self) -> Path:
        """The lock that is held while a harness runs."""
        return self.path / "harness.lock"

    @property
    def cancel(self) -> Path:
        """The file whose presence asks the supervisor to stop."""
        return self.path / "cancel"

    @property
    def phase(self) -> Path:
        """A copy of a live spawn's phase, which spares `show` reading its plan and its memo."""
        return self.path / "phase"

    @property
    def resumes_at(self) -> Path:
        """While a spawn waits for a quota: the time at which it goes on, as journals write times."""
        return self.path / "resumes_at"

    @property
    def requests(self) -> Path:
        """Where an agent in a sandbox leaves what it wants its supervisor to do."""
        return self.path / "requests"

    @property
    def question(self) -> Path:
        """Where `meridian ask` leaves a question during a turn."""
        return self.requests / "question"

    @property
    def facts_file(self) -> Path:
        return self.path / "facts.json"

    def ensure(self) -> None:
        """Make the folder again if it was deleted while the spawn's record remained.

        The project's own folder is never made: if that is missing, the project has been moved.
        """
        spawns = self.path.parent
        spawns.parent.mkdir(exist_ok=True)
        spawns.mkdir(exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)

    def drop_links(self) -> None:
        """Remove any symbolic link. With one, an agent could have its supervisor read or write outside its sandbox."""
        for entry in os.scandir(self.path):
            if entry.is_symlink():
                os.unlink(entry)

    def read_task(self) -> str:
        """Its task without what Meridian added to the prompt. A long one may lack its middle."""
        task = files.read_json(self.params).get("task")
        if isinstance(task, str):
            return task
        whole = files.read_text(self.prompt) or ""
        return re.sub(_ADDED_BY_0_1_0, "", whole) or whole

    @property
    def proposals(self) -> Path:
        """The follow-up tasks that a mission's task has proposed, one to a line. Its report ends with them."""
        return self.path / "proposals.md"

    def resume_time(self) -> str | None:
        """When a live spawn that waits for a quota goes on."""
        return one_line(files.read_text(self.resumes_at) or "", 30) or None

    def read_report(self) -> str | None:
        return files.read_text(self.report)

    def write_report(self, report: str) -> None:
        files.replace(self.report, secrets.mask(report).rstrip("\n") + "\n")

    def facts(self) -> "Facts":
        from meridian.records.facts import Facts

        return Facts.from_json(files.read_json(self.facts_file))

    def add_facts(self, facts: "Facts") -> None:
        """Store what `facts` knows, and keep the rest. Call it only under the spawn's lock, or for its holder."""
        files.replace_json(self.facts_file, files.read_json(self.facts_file) | secrets.mask_json(facts.to_json()))
