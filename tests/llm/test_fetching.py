"""First use, against a stand-in for the hub that serves a real model."""

import json
import subprocess
import sys

import pytest

from meridian.llm import cache, weights
from meridian.llm.types import ModelError
from support import models

FETCH = """if True:
    from meridian.errors import MeridianError
    from meridian.llm.weights import gguf_file
    try:
        print(gguf_file({source!r}, {vram}, lambda text, fraction=None: print(text if fraction is None else fraction)))
    except MeridianError as error:
        print("error:", error)"""
BEST, SECOND, THIRD, *_ = (repository for repository, _ in weights.DEFAULTS)


@pytest.fixture
def fetch(meridian, scripted):
    """The hub's client reads its address on import, hence a process."""

    def run(source=None, vram=None):
        command = [sys.executable, "-c", FETCH.format(source=source, vram=vram)]
        return subprocess.check_output(
            command, env=meridian.env | {"HF_ENDPOINT": scripted.url}, text=True
        ).splitlines()

    models.gguf()
    return run


def publish(scripted, repository, files):
    scripted.pages[f"/api/models/{repository}"] = {"id": repository, "siblings": [{"rfilename": n} for n in files]}
    scripted.pages |= {f"/{repository}/resolve/main/{name}": content for name, content in files.items()}


@pytest.mark.real
@pytest.mark.smoke
def test_a_refused_default_gives_way_to_the_next_which_then_works_offline(fetch, scripted):
    scripted.pages[f"/api/models/{SECOND}"] = (403, {})
    publish(scripted, THIRD, {"m-q8_0.gguf": b"8" * 4_000_000, "m-q4_k_m.gguf": b"4" * 2_000_000})
    refusal, size, *progress, path = fetch(vram=8)
    assert refusal == f"Hugging Face refused {SECOND} (HTTP 403); taking the next model on the list"
    assert size.startswith(f"Downloading {THIRD}: 2 MB") and progress[-1] == "1"
    assert path.endswith("/m-q4_k_m.gguf")
    scripted.pages.clear()
    assert fetch(vram=8) == [path]


@pytest.mark.real
def test_an_outage_does_not_settle_on_a_worse_model(fetch, scripted):
    scripted.pages[f"/api/models/{BEST}"] = (500, {})
    assert fetch(vram=24)[0].startswith(f"error: cannot fetch {BEST}")


@pytest.mark.real
def test_weights_that_cannot_be_converted_are_not_fetched(fetch, scripted):
    publish(
        scripted, "a/b", {"config.json": json.dumps({"model_type": "qwen3"}).encode(), "model.safetensors": (500, {})}
    )
    assert fetch("a/b")[0].startswith("error: a/b has no GGUF file")


def test_an_interrupted_model_is_never_taken_for_a_whole_one(tmp_path):
    def fill(into, finish):
        (into / "m.gguf").write_text("whole" if finish else "hal")
        if not finish:
            raise OSError(28, "No space left on device")

    folder = tmp_path / "model"
    with pytest.raises(ModelError, match="No space left"):
        cache.provide(folder, lambda into: fill(into, False), print)
    assert not cache.has(folder)
    assert (cache.provide(folder, lambda into: fill(into, True), print) / "m.gguf").read_text() == "whole"
