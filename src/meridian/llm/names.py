"""What can be told from a worker model's name without loading it. `spawn` imports this: it stays light and offline."""

import os
import re
from importlib.machinery import PathFinder
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import local, mlx
from meridian.config.sections import providers as section
from meridian.errors import MeridianError, missing_extra
from meridian.llm import providers
from meridian.store.project import Project

IN_PROCESS = ("local", "mlx")
_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"


def prefixes(project: Project) -> list[str]:
    """Every name that may come before the colon in a worker model's name."""
    return list(dict.fromkeys([*IN_PROCESS, *providers.provider_names(project)]))


def split(project: Project, model: str) -> tuple[str, str]:
    """The back end's name and the model's. A name with no known prefix is one on the `api` server."""
    prefix, colon, name = model.partition(":")
    if model == "local" or (colon and prefix in prefixes(project)):
        return prefix, name.strip()
    return "api", model.strip()


def check(project: Project, model: str) -> None:
    """Refuse a model that cannot run."""
    prefix, name = split(project, model)
    if not name and model != "local":
        raise MeridianError(f"'{model}' names no model", f"Write it as {prefix}:MODEL.")
    if prefix not in IN_PROCESS:
        providers.find(project, prefix)
        return
    if not PathFinder.find_spec("xllamacpp" if prefix == "local" else "mlx_lm"):
        raise missing_extra(prefix, f"the model '{model}'")
    if isinstance(path := source(project, prefix, name), Path):
        _check_path(prefix, path)
    if prefix == "mlx":
        _check_mlx(settings.read(project, mlx.Settings))


def _check_path(prefix: str, path: Path) -> None:
    is_checkpoint = (path / "config.json").is_file() and any(path.glob("*.safetensors"))
    if prefix == "mlx" and not is_checkpoint:
        advice = "Name a folder with config.json and safetensors files. A GGUF file runs with local:PATH."
        raise MeridianError(f"{path} is not a model that MLX can load", advice)
    if not (is_checkpoint or any(map(_is_gguf, path.glob("*.gguf") if path.is_dir() else [path]))):
        raise MeridianError(f"{path} is not a GGUF model", "Name a .gguf file, or a folder that holds one.")


def _is_gguf(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"GGUF"


def _check_mlx(config: mlx.Settings) -> None:
    if config.kv_window and config.kv_cache != "16bit":
        raise MeridianError("mlx-lm cannot quantize a windowed KV cache", "Under [mlx], drop kv_window or kv_cache.")
    if config.kv_window and config.sink_tokens >= config.kv_window:
        raise MeridianError("under [mlx], sink_tokens fills the whole kv_window", "Make it smaller than kv_window.")


def source(project: Project, prefix: str, name: str) -> Path | str | None:
    """A model's path, or its hub repository (for `local`, with an optional `:QUANT`); None for the default."""
    if not (name := name or settings.read(project, local.Settings).model):
        return None
    for folder in (project.cwd, project.root):
        if os.path.exists(path := folder / os.path.expanduser(name)):
            return path.resolve()
    pattern = _REPOSITORY + r"(:[\w./-]+)?" if prefix == "local" else _REPOSITORY
    is_missing_file = ":" not in name and name.lower().endswith(".gguf")
    if re.fullmatch(pattern, name) and not is_missing_file:
        return name
    wanted = "a GGUF file, a model's folder" if prefix == "local" else "a model's folder"
    raise MeridianError(
        f"the model {name} does not exist here", f"After '{prefix}:' name {wanted} or a Hugging Face OWNER/REPOSITORY."
    )


def account(project: Project, model: str) -> str:
    """Who pays for the model's use, in words."""
    prefix, _ = split(project, model)
    if prefix in IN_PROCESS:
        return "nobody: the model runs on this machine"
    provider = providers.find(project, prefix)
    if provider.key:
        return f"the owner of the key in {provider.key_variable}, at {provider.host}"
    return f"whoever runs the server at {provider.host}; no key is sent"


def slots(project: Project, model: str) -> tuple[str, int] | None:
    """The machine-wide pool in which spawns on this model queue, and its size."""
    prefix, _ = split(project, model)
    if prefix in IN_PROCESS:
        return "local", 1
    entry = settings.entry(project, section.Entry, prefix)
    return (f"provider-{prefix}", entry.slots) if entry and entry.slots else None
