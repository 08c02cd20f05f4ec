"""MiniLM on onnxruntime, with vectors cached by content. Without the model there are no vectors at all."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from meridian import notice
from meridian.config import settings
from meridian.config.sections.embedding import Settings
from meridian.errors import MeridianError, missing_extra
from meridian.search import memo
from meridian.store.cache import Cache
from meridian.store.project import Project
from meridian.text import encode, one_line

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

_PACKAGES = ("onnxruntime", "tokenizers", "huggingface_hub", "numpy")
_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_MAX_TOKENS = 128
_RETRY_SECONDS = 3600
_warned: set[Path] = set()


class Model:
    """The ONNX model and its tokenizer."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        runtime: Any = import_module("onnxruntime")
        options = runtime.SessionOptions()
        # Agents share the machine, and threads that fight for busy cores are far slower than one.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = runtime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._tokenizer = import_module("tokenizers").Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._weights = weights

    @cached_property
    def identity(self) -> str:
        """Changes whenever the model's vectors could, and so keys their cache."""
        status = self._weights.stat()
        return f"{self._weights.resolve()}:{status.st_size}:{status.st_mtime_ns}:{_MAX_TOKENS}"

    def embed(self, text: str) -> bytes:
        """A text's unit vector, as float32 bytes.

        Texts are not batched: a quantized model scales by the batch, so a vector would depend on its neighbours.
        """
        import numpy as np

        ids = np.array([self._tokenizer.encode(encode(text[: _MAX_TOKENS * 40]).decode()).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        feed = {each.name: inputs[each.name] for each in self._session.get_inputs()}
        mean = self._session.run(None, feed)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).astype(np.float32).tobytes()


class Embedder:
    """A model together with the project's cache of its vectors."""

    def __init__(self, model: Model, store: Cache) -> None:
        self._model = model
        self._store = store

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """The exact cosine of each text to the query. A text that is not in the cache costs about 30 ms."""
        wanted, *others = self.vectors([query, *texts])
        return [float(wanted @ other) for other in others]

    def vectors(self, texts: Sequence[str]) -> "list[Vector]":
        """A unit vector for each text."""
        import numpy as np

        packed = memo.each(self._store, self._model.identity, texts, self._model.embed)
        return [np.frombuffer(vector, dtype=np.float32) for vector in packed]


def load(project: Project, *, download: bool = True) -> Embedder | None:
    """The embedder, or None if the extra or the model is missing.

    With `download`, that is warned of once for the project. Without it, the caller has nobody to read a warning.
    """
    config = settings.read(project, Settings)
    with suppress(OSError):
        project.prepare()
        project.cache.mkdir(exist_ok=True)
    warned_marker = project.cache / "embedding.said"
    try:
        if not all(map(find_spec, _PACKAGES)):
            raise missing_extra("dense", "ranking by meaning")
        model = _open(*_locate(project, config.model, download and config.download))
    except MeridianError as error:
        if not download:
            return None
        if warned_marker not in _warned and not warned_marker.exists():
            notice.warn(f"{error.cause}; going on with keywords. {error.next_step}")
        _warned.add(warned_marker)
        with suppress(OSError):
            warned_marker.touch()
        return None
    with suppress(OSError):
        warned_marker.unlink()
    return Embedder(model, memo.store(project, "vectors"))


@cache
def _open(weights: Path, vocabulary: Path) -> Model:
    try:
        return Model(weights, vocabulary)
    except Exception as error:  # Neither library has a common base for its errors.
        raise MeridianError(
            f"the embedding model did not load ({one_line(str(error))})",
            f"Replace {vocabulary.parent}, or set embedding.model.",
        ) from None


def _locate(project: Project, name: str, download: bool) -> list[Path]:
    """The paths of the model's weights and tokenizer: in a folder, in the hub's cache, or newly downloaded."""
    folder = project.root / os.path.expanduser(name)
    # A folder that is named like a model on the hub must not let a cloned project supply the default one.
    if name != Settings().model and (folder.is_dir() or name.startswith(("/", ".", "~"))):
        return [folder / file for file in _FILES]
    with suppress(OSError, ValueError):
        return _from_hub(name, local_files_only=True)
    failed = project.cache / "embedding.failed"
    # Without the pause, each search on a machine with no network would wait for the download to fail again.
    if not download or (failed.exists() and time.time() - failed.stat().st_mtime < _RETRY_SECONDS):
        raise MeridianError(
            f"the embedding model {name} is not on this machine", f"Fetch it: hf download {name} {' '.join(_FILES)}"
        )
    try:
        return _from_hub(name, local_files_only=False)
    except Exception as error:  # The hub's client lets through the errors of whichever HTTP library it uses.
        with suppress(OSError):
            failed.touch()
        raise MeridianError(
            f"the embedding model {name} could not be downloaded ({one_line(str(error), 80)})",
            "It is tried again in an hour; or set embedding.model to a folder that holds it.",
        ) from None


def _from_hub(name: str, *, local_files_only: bool) -> list[Path]:
    utilities: Any = import_module("huggingface_hub.utils")
    utilities.logging.set_verbosity_error()
    fetch: Any = import_module("huggingface_hub").hf_hub_download
    with utilities.disable_progress_bars():
        return [Path(fetch(name, file, token=False, local_files_only=local_files_only)) for file in _FILES]
