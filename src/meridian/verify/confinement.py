"""The sandbox of checks and set-up commands. Under `--confine`, a harness's policy starts from the same one."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from meridian.config.choices import Sandboxing
from meridian.config.sections.sandbox import Settings
from meridian.errors import MeridianError
from meridian.process import sandbox
from meridian.process.sandbox import Policy, caches
from meridian.process.sandbox.policy import UNSEEN, is_within, own_code
from meridian.store import temporary
from meridian.store.project import Project, find_project, user_folder
from meridian.workspace import git

_CACHE = "meridian-cache"
"""In a worktree's git folder: the package managers' caches, which last as long as the worktree."""


def policy(
    project: Project, cwd: Path, configured: Settings, scratch: Path, env: Mapping[str, str], *, may_write: bool
) -> Policy:
    """The policy for work in `cwd`. `scratch` is a private folder that the caller removes afterwards."""
    repository = git.locate(cwd)
    worktree = repository if repository and repository.ours else None
    own, tmp = worktree.top if worktree else cwd, scratch / "tmp"
    cache = worktree.git_dir / _CACHE if worktree and may_write else scratch / "cache"
    tmp.mkdir(exist_ok=True)
    is_new = not cache.exists()
    caches.prepare(cache, cwd, env)
    if worktree and is_new and may_write:
        for folder in {worktree.top, cwd}:
            caches.adopt_pnpm_modules(cache, folder)
    # A sandbox can hide only what exists when it starts.
    for name in UNSEEN:
        (user_folder() / name).mkdir(mode=0o700, parents=True, exist_ok=True)

    writable = [str(cache), *([str(own)] if may_write else []), *placed(project, configured.writable)]
    git_folders = [str(repository.git_dir), str(repository.common)] if repository else []
    # Meridian may be installed in the checkout that the agent can write.
    ours = [str(project.state), *git_folders, *map(os.path.realpath, own_code())]
    return Policy(
        cwd=str(cwd),
        writable=writable,
        protected=[path for path in ours if is_within(path, writable) and path not in writable],
        hidden=placed(project, configured.hidden),
        readable=[*git_folders, *placed(project, configured.readable)],
        tmp=str(tmp),
        network=True,
        hosts=configured.hosts if configured.network == "limited" else None,
        variables=caches.variables(cache, env) | {"TMPDIR": str(tmp), "MERIDIAN_SANDBOXED": "1"},
    )


def placed(project: Project, names: Sequence[str]) -> list[str]:
    """The paths that a setting names. A relative one starts at the project's root."""
    return [str(project.root / os.path.expanduser(name)) for name in names]


@contextmanager
def for_check(
    project: Project | None, cwd: Path, env: Mapping[str, str], sandboxed: Sandboxing, *, is_offline: bool
) -> Generator[Policy, None, None]:
    """The policy for one check or set-up command. Its temporary folder lasts until the block ends."""
    repository = git.locate(cwd)
    worktree = repository if repository and repository.ours else None
    with temporary.folder(temporary.SHORT_PATH) as scratch:
        if isinstance(sandboxed, bool):
            own = str(worktree.top if worktree else cwd)
            git_folders = [str(repository.common)] if repository else []
            chosen = Policy(str(cwd), [own], [f"{own}/.meridian"], readable=git_folders, tmp=str(scratch))
        else:
            from meridian.config import settings

            project = project or find_project()
            may_write = sandboxed == "confined" or worktree is not None
            chosen = policy(project, cwd, settings.read(project, Settings), scratch, env, may_write=may_write)
        if is_offline or sandboxed is True:
            offline = caches.bypassing(str(scratch), is_offline=True) | {"TMPDIR": chosen.tmp}
            chosen = chosen._replace(network=False, hosts=None, variables={**offline, **chosen.variables})
        yield chosen


def wrapped(argv: Sequence[str], env: Mapping[str, str], chosen: Policy) -> tuple[list[str], dict[str, str]]:
    """The command line and the variables that run a check under a policy."""
    variables = {**env, **chosen.variables}
    # This leads into the worktree, so the program that sets the sandbox up would load the agent's libraries.
    if libraries := variables.pop("LD_LIBRARY_PATH", ""):
        argv = ["/usr/bin/env", f"LD_LIBRARY_PATH={libraries}", *argv]
    return sandbox.wrap(argv, chosen), variables


def scratch_folder(name: str) -> Path:
    """Where a spawn's private folder goes."""
    return Path(temporary.SHORT_PATH).resolve() / f"meridian-{name}"


def new_scratch(name: str) -> Path:
    """Make a private folder, unless this user has made it already."""
    folder = scratch_folder(name)
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        raise MeridianError(f"{folder} belongs to someone else", "Try again.")
    return folder
