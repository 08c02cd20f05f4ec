"""Find the GGUF file for a `local` model: choose, fetch and convert as needed."""

import re
from collections.abc import Sequence
from pathlib import Path

from meridian.errors import suggest
from meridian.llm import cache, convert, hub, machine
from meridian.llm.dimensions import GB
from meridian.llm.types import ModelError, Notify

# Best first, each with the GB of memory from which it leaves room for its context and the user's other programs.
DEFAULTS = (
    ("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", 30),
    ("unsloth/Qwen3-4B-Instruct-2507-GGUF", 7),
    ("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", 0),
    ("HuggingFaceTB/SmolLM3-3B", 7),
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", 0),
)
_PREFERRED = ("q4_k_m", "q4_k_s", "q4_0", "q5_k_m", "q6_k", "q8_0")
# The ending of one file of a model that is split over several, as in `model-00001-of-00003.gguf`.
_PART = r"-\d{5}-of-\d{5}(?=\.gguf$)"


def gguf_file(source: Path | str | None, vram: float | None, notify: Notify) -> Path:
    """The GGUF file for a path, a hub repository or, with None, the default model that fits this machine."""
    if source is None:
        return _default(machine.memory() / GB if vram is None else vram / machine.MODEL_SHARE, notify)
    if isinstance(source, str):
        folder = cache.provide(cache.folder_for(source, "gguf"), lambda into: _fetch(source, into, notify), notify)
    elif not source.is_dir():
        return source
    elif any(source.glob("*.gguf")):
        folder = source
    else:
        convert.check(source, str(source))
        folder = cache.provide(cache.folder_for(source, "gguf"), lambda into: _convert(source, into, notify), notify)
    return folder / choose([path.name for path in folder.glob("*.gguf")], "")[0]


def size(first: Path) -> int:
    """The bytes of a model, which may be split over several files."""
    whole = re.sub(_PART, "", first.name)
    parts = [first] if whole == first.name else first.parent.glob("*-of-*.gguf")
    return sum(path.stat().st_size for path in parts if re.sub(_PART, "", path.name) == whole)


def choose(names: Sequence[str], wanted: str) -> list[str]:
    """The files of one build: of the quantization or file name wanted, or else of a middling one."""
    builds: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.endswith(".gguf") and not re.search("mmproj|imatrix", name):
            builds.setdefault(re.sub(_PART, "", name), []).append(name)
    by_length = sorted(builds, key=len)
    tags = [wanted.lower()] if wanted else [*_PREFERRED, ""]
    for tag in tags:
        for build in by_length:
            if re.search(rf"(^|[^a-z0-9]){re.escape(tag)}(\.gguf)?$", build.lower()) or not tag:
                # Some repositories hold a build both whole and in parts.
                return [build] if build in builds[build] else builds[build]
    raise ModelError("other", f"the model has no GGUF file for '{wanted or 'text'}'", suggest(wanted, builds))


def _default(memory: float, notify: Notify) -> Path:
    """The best default model that fits in `memory` GB and can be had."""
    fitting = [repository for repository, needed in DEFAULTS if memory >= needed]
    # One that is here already wins, so that a run needs no network and a second start fetches nothing.
    fetched = [repository for repository in fitting if cache.has(cache.folder_for(repository, "gguf"))]
    candidates = fetched[:1] or fitting
    for repository in candidates[:-1]:
        try:
            return gguf_file(repository, None, notify)
        except cache.Unobtainable as refusal:
            notify(f"{refusal.cause}; taking the next model on the list")
    return gguf_file(candidates[-1], None, notify)


def _fetch(source: str, folder: Path, notify: Notify) -> None:
    repository, _, wanted = source.partition(":")
    names = hub.files_of(repository)
    if wanted or any(name.endswith(".gguf") for name in names):
        chosen = choose(names, wanted)
        hub.download(repository, chosen, folder, notify)
        for name in chosen:
            (folder / name).rename(folder / Path(name).name)
        return
    checkpoint, needed = folder / "checkpoint", hub.checkpoint_files(names)
    # The small files first: they tell whether the large ones would be of any use.
    hub.fetch_quietly(repository, [name for name in needed if name in ("config.json", "tokenizer.json")], checkpoint)
    convert.check(checkpoint, repository)
    hub.download(repository, needed, checkpoint, notify, room=1.55)
    _convert(checkpoint, folder, notify)


def _convert(checkpoint: Path, folder: Path, notify: Notify) -> None:
    label = "Converting the model to GGUF"
    convert.to_gguf(checkpoint, folder, hub.throttled(lambda fraction: notify(label, fraction)))
    notify(label, 1)
