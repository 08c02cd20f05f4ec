"""Put the harness of a confined spawn in the OS's sandbox for a turn, and take its commits afterwards."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from meridian.config.sections.sandbox import Settings
from meridian.errors import MeridianError
from meridian.harness.base import Command, Footprint
from meridian.process.programs import which
from meridian.process.sandbox import Policy
from meridian.process.sandbox.policy import existing, expand, is_within
from meridian.spawn.supervisor.job import Job
from meridian.store import files
from meridian.verify import confinement
from meridian.workspace import git

_ADDRESS_IN_SETTINGS = r"""(?i)(?:base_?url|endpoint)\w*["']?\s*[:=]\s*["']?(https?://[^\s"']+)"""


def confine(job: Job, command: Command, prompt_file: Path, shared: Sequence[str]) -> tuple[Command, Policy | None]:
    """The harness's command with the sandbox's variables, and the policy to start it under.

    The policy is None for the worker, which applies it itself. `shared` are the parts of `.meridian/` that the agent
    can write if it may change files.
    """
    if job.cwd.resolve() != job.cwd and job.state.worktree:
        raise MeridianError(f"{job.cwd} has been replaced by a link", "Start a new spawn.")
    launch, worktree = job.plan.launch, _worktree(job)
    # Our worker asks a person itself, so it may write under `confirm` too.
    may_write = launch.sandbox != "read-only" if job.quirks.confines_itself else launch.may_write
    scratch, configured = confinement.new_scratch(job.plan.process_tag), Settings(**job.plan.sandbox)
    policy = confinement.policy(job.project, job.cwd, configured, scratch, os.environ, may_write=may_write)
    policy = policy._replace(readable=[*policy.readable, *map(str, (prompt_file, job.private.system)), *command.files])
    if may_write:
        policy = policy._replace(writable=[*policy.writable, *shared])
    if may_write and worktree:
        policy = _with_commits(job, policy, worktree)
    if job.quirks.confines_itself:
        return command._replace(env={**command.env, **policy.as_variable(), "MERIDIAN_SANDBOXED": "1"}), None
    policy = _with_footprint(job, policy, job.quirks.footprint)
    argv = (
        [which(command.argv[0]) or command.argv[0], *command.argv[1:]] if "/" not in command.argv[0] else command.argv
    )
    env = {**command.env, **policy.variables}
    return command._replace(argv=argv, env=env), policy


def end_turn(job: Job) -> None:
    """Take the commits of an agent whose processes have all ended, and remove its stand-in home."""
    if home := job.quirks.footprint.home:
        from meridian.spawn.supervisor import stand_in_home

        with suppress(OSError):
            files.remove_tree(stand_in_home.folder(home, job.plan.process_tag))
    if job.state.worktree and (worktree := _worktree(job)):
        from meridian.workspace import lending

        try:
            lending.take_back(worktree)
        except (git.GitError, OSError) as error:
            cause = error.cause if isinstance(error, MeridianError) else str(error)
            job.warn(f"its files were kept, but its commits could not be: {cause}")


def remove_scratch(job: Job) -> None:
    scratch = confinement.scratch_folder(job.plan.process_tag)
    if not scratch.is_symlink():
        files.remove_folder(scratch)  # This is enough for most, and spares the supervisor an import.
    with suppress(OSError):
        files.remove_tree(scratch)


def _worktree(job: Job) -> git.Repository | None:
    """The worktree that the spawn works in, which may be its parent's."""
    found = git.locate(job.cwd)
    return found if found and found.ours else None


def _with_commits(job: Job, policy: Policy, worktree: git.Repository) -> Policy:
    """The policy with the rights to commit: in the spawn's own worktree, or in that of a confined parent."""
    from meridian.workspace import lending

    if job.state.worktree:
        lending.lend(worktree)
    if not lending.is_lent(worktree):
        return policy
    return policy._replace(
        writable=[*policy.writable, str(lending.private_folder(worktree))],
        protected=[*policy.protected, *map(str, lending.settings_files(worktree))],
    )


def _with_footprint(job: Job, policy: Policy, footprint: Footprint) -> Policy:
    state, login = [*map(expand, footprint.state)], [*map(expand, footprint.login)]
    settings = [path for path in map(expand, footprint.settings) if os.path.isabs(path)]
    for path in (*state, *(each for each in settings if is_within(each, state))):
        _make(path, "{}" if path.endswith(".json") else "")
    # In a worktree the project's settings are files like any other, which reach the user only by a merge.
    in_project = [] if _worktree(job) else [str(job.cwd / each) for each in footprint.settings if each[0] not in "~$/"]
    for name, text in footprint.needed.items():
        path = str(job.cwd / expand(name))
        if os.path.isabs(expand(name)) or is_within(path, existing(in_project)):
            _make(path, text)
    # A login that is renewed must be stored again, since the old one then stops working.
    renewable = [path for path in login if path not in settings]
    if footprint.home:
        from meridian.spawn.supervisor import stand_in_home

        stand_in = stand_in_home.make(footprint.home, job.plan.process_tag, renewable)
        policy = policy._replace(
            writable=[*policy.writable, str(stand_in)],
            readable=[*policy.readable, str(stand_in.parent)],
            variables={**policy.variables, footprint.home.variable: str(stand_in)},
        )
    return policy._replace(
        writable=[*policy.writable, *state, *renewable],
        protected=[*policy.protected, *settings, *in_project],
        readable=[*policy.readable, *login],
        hosts=None if policy.hosts is None else [*policy.hosts, *footprint.hosts, *_addresses(footprint)],
        is_harness=True,
    )


def _make(path: str, text: str) -> None:
    """Make a missing file or folder, since a sandbox can name only what exists."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if not os.path.lexists(path):
        files.replace(Path(path), text, 0o600)


def _addresses(footprint: Footprint) -> Iterator[str]:
    """The hosts at which the user's variables and files say that the harness's models are."""
    from meridian.process.sandbox import hosts

    values = [os.environ.get(name, "") for name in footprint.address_variables]
    texts = [*values, *(files.read_text(Path(expand(path))) or "" for path in footprint.address_files)]
    urls = [*values, *(url for text in texts for url in re.findall(_ADDRESS_IN_SETTINGS, text))]
    return filter(None, map(hosts.of_url, urls))
