"""How checks fare on the code that a spawn starts from. Spawns that start from the same files share the answer."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian import secrets
from meridian.store import codec, files, locks
from meridian.store.project import Project, user_folder
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.verify.preparing import prepares
from meridian.verify.proof import trials
from meridian.workspace.versions import Version

# A result depends on installed packages and services too, which no key can hold. So it is not kept for long.
_LIFETIME = 12 * 3600


def results(
    project: Project, base: Version, gate: Gate, since: float, keep_going: Callable[[], bool]
) -> list[CheckResult]:
    """One result for each command; fewer if a checkout could not be set up, or `keep_going` turned false.

    A check that could not start or did not end says more about the machine than about the code. Such a result is
    reused only if it is newer than `since`, the time at which the spawn began.
    """
    found: list[CheckResult] = []
    for position, command in enumerate(gate.commands):
        own = gate._replace(commands=[*filter(prepares, gate.commands[:position]), command])
        path = _file(project, base, own)
        with _turn_at(path, keep_going):
            result = _stored(path, since)
            if not result and keep_going():
                result = _run_and_store(project, base, own, path, keep_going)
        if not result:
            break
        found.append(result._replace(command=command))
    return found


def _file(project: Project, base: Version, gate: Gate) -> Path:
    """Where a result is kept: under the user's home, since an agent could forge one in the project's folder."""
    key: Sequence[object] = [str(project.root), base.tree, gate.commands, gate.sandboxed, gate.copy, gate.setup]
    folder = user_folder() / "baselines"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.json"


@contextmanager
def _turn_at(path: Path, keep_going: Callable[[], bool]) -> Generator[None, None, None]:
    """Wait while another process works out the same result."""
    while (held := locks.try_lock(path.with_suffix(".flock"))) is None and keep_going():
        time.sleep(0.02)
    try:
        yield
    finally:
        if held is not None:
            os.close(held)


def _stored(path: Path, since: float) -> CheckResult | None:
    try:
        written = path.stat().st_mtime
        result = codec.decode(CheckResult, files.read_json(path))
    except (OSError, codec.MismatchError):
        return None
    has_run_through = result.exit_code not in (None, 126, 127) and not result.was_killed
    is_lasting = has_run_through and time.time() - written < _LIFETIME
    return result if is_lasting or written >= since else None


def _run_and_store(
    project: Project, base: Version, gate: Gate, path: Path, keep_going: Callable[[], bool]
) -> CheckResult | None:
    ran = trials.run(project, base.tree, base.committed, gate, keep_going)
    if not ran or not keep_going():
        return None
    files.replace(path, secrets.mask(json.dumps(codec.encode(ran[-1]._replace(command="", excerpt="")))))
    _forget_old(path.parent)
    return ran[-1]


def _forget_old(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > 2 * _LIFETIME and not locks.is_held(path):
                path.unlink()
