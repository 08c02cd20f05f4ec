"""Which account pays for a model, and what spawns have learnt of its quota. All of a user's projects share that."""

import json
import os
import re
from _blake2 import blake2s  # `hashlib` would load OpenSSL, which is a fifth of a supervisor's memory.
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.harness import base
from meridian.spawn.plan import Target
from meridian.store import codec, files
from meridian.store.project import Project, user_folder


class Refusal(NamedTuple):
    """The latest time that an account turned a spawn away."""

    at: float = 0
    until: float = 0
    """The reset that was named, or else the end of that spawn's back-off."""
    model: str = ""
    process_tag: str = ""


def account(project: Project, target: Target) -> str:
    """A name for the account that pays for a model, as far as the environment shows. It reveals no key."""
    parts = [target.harness, *target.command]
    if target.adapter == "worker":
        from meridian.llm import names, providers

        prefix, _ = names.split(project, target.harness_model)
        parts.append(prefix)
        with suppress(MeridianError):  # A model that runs on this machine has no provider.
            provider = providers.find(project, prefix)
            parts += provider.base_url, provider.key
    else:
        # A harness that serves many providers names a model PROVIDER/NAME, and reads PROVIDER_API_KEY.
        maker = target.harness_model.partition("/")[0] if "/" in target.harness_model else ""
        chosen_by = base.load(target.adapter).QUIRKS.account_variables or f"{re.escape(maker.upper())}_API_KEY"
        parts += (
            maker,
            *sorted(f"{name}={value}" for name, value in os.environ.items() if re.fullmatch(chosen_by, name)),
        )
    return blake2s(json.dumps(parts).encode(), digest_size=8).hexdigest()


def refusal(project: Project, target: Target) -> Refusal | None:
    stored = files.read_json(_file(project, target)) if files.names(_folder()) else {}
    return codec.decode(Refusal, stored) if stored else None


def note(project: Project, target: Target, refused: Refusal) -> None:
    """Tell other spawns of a refusal. If that cannot be stored, each finds out for itself."""
    with suppress(OSError):
        _folder().mkdir(mode=0o700, exist_ok=True)
        files.replace_json(_file(project, target), refused._asdict())


def note_success(project: Project, target: Target, began: float) -> None:
    """Forget a refusal from before a turn that went well: the quota has reset, or the user has added credit."""
    if (refused := refusal(project, target)) and refused.at < began:
        with suppress(OSError):
            _file(project, target).unlink()


def _file(project: Project, target: Target) -> Path:
    return _folder() / f"{account(project, target)}.json"


def _folder() -> Path:
    return user_folder() / "quotas"
