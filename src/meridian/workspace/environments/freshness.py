"""Track which version of its lock files an environment was installed from."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from meridian.shapes import as_object, as_text
from meridian.store import files
from meridian.workspace import snapshot
from meridian.workspace.environments.base import Survey, Update


def digest(folder: Path, names: Sequence[str]) -> str:
    import hashlib

    total = hashlib.sha256()
    for name in names:
        if (folder / name).is_file():
            total.update(os.fsencode(name) + b"\0" + (folder / name).read_bytes())
    return total.hexdigest()


def at_home(survey: Survey, update: Update) -> str:
    """The digest of the inputs that the user's own environment agrees with.

    Those are the inputs as we first saw them after the user's last install. A merge or a pull may have changed them
    since, and the next worktree must not lack the dependency that it brought.
    """
    home = survey.at_home(update.here)
    present = digest(home, update.inputs)
    if not (update.trace and update.inputs):
        return present
    file, key = survey.main.git_dir / "meridian-installs.json", f"{update.trace}: {home / update.inputs[0]}"
    known, stamp = files.read_json(file), snapshot.stamp(update.trace)
    if (seen := as_object(known.get(key))).get("stamp") == stamp:
        return as_text(seen.get("digest"))
    with suppress(OSError):
        files.replace_json(file, known | {key: {"stamp": stamp, "digest": present}})
    return present
