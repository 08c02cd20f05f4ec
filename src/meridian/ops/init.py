"""The `init` command."""

from meridian.ops import _settings
from meridian.ops._operation import operation
from meridian.ops._settings import CreatedFile
from meridian.store.project import Project

# Nobody has said yet that a check which is no known test runner is safe to run several times.
_CHOSEN = {"checks": {"proof": "intact", "grade_all": False}}
_CONFINED = {"defaults": {"confine": True}}
_NEXT = (
    'Run `meridian` to talk to the orchestrator, or `meridian spawn -p "TASK"`. `meridian doctor` checks the set-up.'
)


class InitResult(CreatedFile):
    repo_root: str


@operation("init", text=lambda result: f"{_settings.created_text(result)}\n{_NEXT}")
def init(project: Project) -> InitResult:
    """Make .meridian/ with a config.toml to edit, which turns on --proof and --confine. Optional; safe to repeat.

    It sets `checks.proof` to `intact`, and `defaults.confine` where this machine has a sandbox.
    """
    from meridian.config import overview
    from meridian.process import sandbox

    path = _settings.file_to_change(project, "config.toml", False)
    can_confine = not path.exists() and sandbox.available()
    created = _settings.create(path, overview.template(_CHOSEN | _CONFINED if can_confine else _CHOSEN))
    return {**created, "repo_root": str(project.root)}
