"""Fetch a model's files from Hugging Face."""

import io
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from meridian import secrets
from meridian.errors import missing_extra
from meridian.llm import cache
from meridian.llm.types import ModelError, Notify
from meridian.shapes import as_list
from meridian.text import one_line

_DESCRIPTION_FILES = (".json", ".jinja", "tokenizer.model", ".tiktoken", "merges.txt")
_TRAINING_LOGS = ("_results.json", "trainer_state.json")


def files_of(repository: str) -> list[str]:
    with _hub_client(repository) as hub:
        return [each.rfilename for each in as_list(hub.model_info(repository, timeout=30).siblings)]


def checkpoint_files(names: Sequence[str]) -> list[str]:
    """The weights among a repository's files, and the files that describe them. Code is never included."""
    top = [name for name in names if "/" not in name]
    weights = [name for name in top if name.startswith("model") and name.endswith(".safetensors")]
    if not weights:
        return []
    return [name for name in top if name.endswith(_DESCRIPTION_FILES) and not name.endswith(_TRAINING_LOGS)] + weights


def fetch_quietly(repository: str, names: Sequence[str], folder: Path) -> None:
    """Fetch a few small files, with no notice and no progress."""
    with _hub_client(repository) as hub:
        for name in names:
            hub.hf_hub_download(repository, name, local_dir=folder, tqdm_class=_progress_bar(hub, 0, lambda done: None))


def download(repository: str, names: Sequence[str], folder: Path, notify: Notify, *, room: float = 1) -> None:
    """Announce the files' size, then fetch them. `room` is how many times that size must be free on disk."""
    for leftover in folder.rglob("*.incomplete"):
        leftover.unlink()
    with _hub_client(repository) as hub:
        sizes = [hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=30).size or 0 for name in names]
    total, label = sum(sizes), f"Downloading {repository}"
    notify(f"{label}: {cache.format_size(total)}, once, into {cache.root()}")
    cache.require_space(total * room - sum(path.stat().st_size for path in folder.rglob("*")))
    report = throttled(lambda done: notify(label, min(done / (total or 1), 0.999)))
    with _hub_client(repository) as hub:
        for position, name in enumerate(names):
            bar = _progress_bar(hub, sum(sizes[:position]), report)
            hub.hf_hub_download(repository, name, local_dir=folder, tqdm_class=bar)
    notify(label, 1)


def throttled(report: Callable[[float], None]) -> Callable[[float], None]:
    """Wrap a progress callback so that it is called at most once a second. Each call becomes a line of a transcript."""
    last, most = -1.0, 0.0

    def report_throttled(done: float) -> None:
        nonlocal last, most
        most = max(most, done)  # The hub's client may drive two meters at once, of which one lags.
        if time.monotonic() - last >= 1:
            last = time.monotonic()
            report(most)

    return report_throttled


def _progress_bar(hub: Any, before: int, report: Callable[[float], None]) -> Any:
    """A progress bar of the kind that the hub's client drives, which reports instead of drawing."""

    class ProgressBar(hub.utils.tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            base: Any = super()
            base.__init__(*arguments, **options | {"file": io.StringIO(), "disable": True})
            self.done = before + options.get("initial", 0)

        def update(self, n: float | None = 1) -> None:
            self.done += n or 0
            report(self.done)

    return ProgressBar


@contextmanager
def _hub_client(repository: str) -> Generator[Any, None, None]:
    """Give the `huggingface_hub` module for a block, and turn its errors into ours."""
    try:
        import huggingface_hub
    except ImportError:
        raise missing_extra("local", "fetching a model") from None
    try:
        yield huggingface_hub
    except Exception as error:  # The client's errors share no base: it has changed HTTP libraries between versions.
        if isinstance(error, OSError) and error.errno:
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404, 410, 451):
            advice = "Check the name. For a gated or private model, accept its terms and set HF_TOKEN."
            raise cache.Unobtainable("other", f"Hugging Face refused {repository} (HTTP {status})", advice) from None
        raise ModelError(
            "outage",
            f"cannot fetch {repository} from Hugging Face: {one_line(secrets.mask(str(error)), 200)}",
            "Check the network and try again, or name a model on this machine, as in local:PATH.",
        ) from None
