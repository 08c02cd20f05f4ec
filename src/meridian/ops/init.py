"""The `init` command."""

from pathlib import Path

from meridian.ops import _settings, config
from meridian.ops._operation import operation
from meridian.ops._settings import CreatedFile
from meridian.store.project import Project

_NEXT = (
    'Run `meridian` to talk to the orchestrator, or `meridian spawn -p "TASK"`. `meridian doctor` checks the set-up.'
)


class InitResult(CreatedFile):
    repo_root: str


@operation("init", text=lambda result: f"{_settings.created_text(result)}\n{_NEXT}")
def init(project: Project) -> InitResult:
    """Make .meridian/ with a config.toml to edit, which sets `checks.proof` to `intact`. Optional; safe to repeat."""
    from meridian.config import edit

    created = config.init(project)
    if created["created"]:
        edit.put(Path(created["path"]), ("checks", "proof"), "intact")
        # Nobody has said yet that this project's other checks are safe to run several times.
        edit.put(Path(created["path"]), ("checks", "grade_all"), value=False)
    return {**created, "repo_root": str(project.root)}
