"""All that a review is about."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from meridian import schema
from meridian.config.choices import Sandboxing
from meridian.config.sections.review import Settings
from meridian.errors import MeridianError
from meridian.process.tree import TAG
from meridian.records import history
from meridian.records.proof import Proof
from meridian.shapes import Json, as_list, as_object, as_text
from meridian.spawn import plan, prompt
from meridian.spawn.admission import continuation, review_terms
from meridian.store import codec, files
from meridian.store.project import Project
from meridian.workspace import changes, commits, git, patches, scratch, testfiles
from meridian.workspace.changes import Changes
from meridian.workspace.git import Repository

_CODE = (
    *(".py", ".pyi", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".go", ".rs", ".java", ".kt"),
    *(".scala", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".swift", ".m", ".rb", ".php", ".lua", ".ex", ".exs", ".hs"),
    *(".dart", ".zig", ".sh", ".bash", ".sql"),
)
_GUIDES = ("AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md")


class Case(NamedTuple):
    project: Project
    repository: Repository
    spawn_id: str
    goal: str
    report: str
    model: str
    """The model that wrote the change."""
    reviewer: str
    """The model that was asked for, if any."""
    base: str
    head: str
    changes: Changes
    checks: list[str]
    sandboxed: Sandboxing
    terms: Json
    proof: Proof | None = None
    wait_quota: schema.Duration | None = None
    """The author's `--wait-quota`."""

    @property
    def settings(self) -> Settings:
        return Settings(**self.terms["settings"])

    @property
    def limit(self) -> float:
        return schema.seconds(self.settings.timeout)

    @property
    def folder(self) -> Path:
        """The project's files, as the author left them."""
        return self.project.cwd

    @property
    def harness(self) -> str | None:
        """The harness on which the change was written."""
        spawn = history.get(self.project, self.spawn_id)
        return spawn and spawn.harness

    @property
    def byproducts(self) -> Path | None:
        """The supervisor's note of what checks have left, to which the review's tools add."""
        process_tag = os.environ.get(TAG, "")
        return (
            plan.Private.of(process_tag).path / "litter.json"
            if plan.of(self.project, self.spawn_id, process_tag)
            else None
        )

    @property
    def code_files(self) -> list[str]:
        return [path for path in self.changes.files if is_code(path)]

    def checkout(self, tree: str) -> AbstractContextManager[Path]:
        """The project's folder in a copy that lasts as long as the block."""
        parents = list(filter(None, [self.repository.resolve("HEAD")]))
        commit = self.repository.resolve(f"{tree}^{{commit}}")
        return scratch.checkout(self.project, commit or commits.write(self.repository, tree, parents, "For a review"))

    def in_repository(self, path: str) -> str:
        return os.path.relpath(self.folder / path, self.repository.top)

    def content(self, tree: str, path: str) -> str | None:
        """A file as it is in `base` or `head`, by its path in the repository."""
        code, text, _ = self.repository.attempt("cat-file", "blob", f"{tree}:{path}")
        return None if code else text

    def added_lines(self) -> dict[str, dict[int, str]]:
        return {path: patches.added(hunks) for path, hunks in patches.parse(self.changes.diff).items()}

    def guides(self) -> dict[str, str]:
        """How the project says to work, as it said before the change."""
        paths = dict.fromkeys(path for name in _GUIDES for path in (self.in_repository(name), name))
        found = {path: self.content(self.base, path) for path in paths} | as_object(self.terms["documents"])
        return {path: text for path, text in found.items() if text and text.strip()}


def read(project: Project, question: Json) -> Case:
    text = {
        key: as_text(question.get(key)) for key in ("spawn_id", "goal", "report", "model", "reviewer", "base", "head")
    }
    if not (text["base"] and text["head"]):
        raise MeridianError("git could not record the change, so there is nothing to review", "See `git status`.")
    commands, repository = as_list(question.get("checks")), git.require(project.cwd, "a review")
    text["base"] = continuation.unfinished_since(project, text["spawn_id"], text["base"])
    for folder in continuation.unfinished(project, text["spawn_id"]):
        text["goal"] = prompt.join(files.read_text(folder.prompt), text["goal"])
    return Case(
        project=project,
        repository=repository,
        changes=changes.between(project.cwd, text["base"], text["head"], commands),
        checks=commands,
        sandboxed=question.get("sandboxed") or False,
        terms=as_object(question.get("terms")) or review_terms.read(project),
        proof=codec.convert(Proof | None, question.get("proof")),
        wait_quota=question.get("wait_quota"),
        **text,
    )


def is_code(path: str) -> bool:
    return path.endswith(_CODE)


def is_test_code(path: str) -> bool:
    return is_code(path) and testfiles.is_test(path)
