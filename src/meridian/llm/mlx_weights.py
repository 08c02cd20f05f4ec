"""Find the folder for an `mlx:` model: fetch and quantize as needed."""

import re
import shutil
import sys
from collections.abc import Generator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path

from meridian.errors import MeridianError
from meridian.llm import cache, hub
from meridian.llm.failures import TURN_ORDER
from meridian.llm.types import ModelError, Notify
from meridian.store import files
from meridian.text import one_line


def folder(source: Path | str, weights: str, notify: Notify) -> Path:
    """The folder to load a model from. Unless `weights` is `stored`, that is a quantized copy in the cache."""
    stored = source if isinstance(source, Path) else fetched(source, notify)
    if weights == "stored":
        return stored
    if files.read_json(stored / "config.json").get("quantization"):
        notify(f"{source} is quantized already, so [mlx] weights is not applied")
        return stored
    target = cache.folder_for(source, f"mlx-{weights}")
    return cache.provide(target, lambda into: _quantize(stored, into, weights, notify), notify)


def fetched(repository: str, notify: Notify) -> Path:
    """The cached folder of a repository's checkpoint, which is downloaded if need be."""

    def fetch(into: Path) -> None:
        if not (names := hub.checkpoint_files(hub.files_of(repository))):
            advice = f"If it holds GGUF files, use local:{repository}."
            raise ModelError("other", f"{repository} has no safetensors weights", advice)
        hub.download(repository, names, into, notify)

    return cache.provide(cache.folder_for(repository, "safetensors"), fetch, notify)


@contextmanager
def as_model_errors(what: str) -> Generator[None, None, None]:
    """Turn whatever MLX, transformers or a chat template raises into a ModelError, and keep them off stdout."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (MeridianError, OSError):
        raise
    except Exception as error:
        advice = "Check that mlx-lm supports this model with the settings under [mlx], and that memory suffices."
        reason = "turn_order" if re.search(TURN_ORDER, str(error)) else "other"
        raise ModelError(reason, f"MLX could not {what}: {one_line(str(error) or repr(error), 300)}", advice) from None


def _quantize(stored: Path, into: Path, weights: str, notify: Notify) -> None:
    notify(f"Quantizing the weights to {weights}, once, into {cache.root()}")
    how = {"quant_predicate": weights} if weights.startswith("mixed") else {"q_bits": int(weights.removesuffix("bit"))}
    shutil.rmtree(into)  # mlx-lm insists on making the folder itself.
    with as_model_errors(f"quantize {stored}"):
        import_module("mlx_lm").convert(str(stored), str(into), quantize=True, **how)
