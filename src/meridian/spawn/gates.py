"""What a spawn's work must pass before it is merged or pushed."""

from collections.abc import Sequence

from meridian import schema
from meridian.config import settings
from meridian.config.sections import checks as check_settings
from meridian.config.sections import worktree
from meridian.errors import MeridianError
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import plan
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.running import relay
from meridian.store.project import Project
from meridian.verify import hidden
from meridian.verify.gate import Gate


def of_spawn(project: Project, spawn: Spawn, more: Sequence[str] = ()) -> Gate:
    """The spawn's own checks, or else those in config, and `more`."""
    kept, folder = plan.kept_checks(project, spawn), Folder.of(project, spawn.id)
    if not (kept.commands or kept.hidden or more) and folder.facts().checks:
        raise MeridianError(
            f"{spawn.id} had checks, but they are not known to this user on this machine",
            f"Name them with --check; `meridian spawn show {spawn.id}` lists them.",
        )
    configured = settings.read(project, check_settings.Settings, without=["commands"] if kept.commands else [])
    commands = list(dict.fromkeys([*(kept.commands or configured.commands), *more]))
    if not (commands or kept.hidden):
        return Gate()
    needs = settings.read(project, worktree.Settings)
    limit = kept.limit if kept.commands else schema.seconds(configured.timeout)
    sandboxed = kept.sandboxed or relay.is_relayed()
    proof = plan.kept(project, spawn).get("proof") or configured.proof or "report"
    unseen = hidden.labelled(kept.hidden, HiddenFiles.of_spawn(spawn).log)
    return Gate(commands, limit, sandboxed, needs.copy, needs.setup, folder.path / "merge.log", proof, unseen)
