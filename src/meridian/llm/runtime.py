"""Run llama.cpp's server as a child process, so that ending it frees its memory and a crash is only an error.

The child takes its settings as one JSON line on stdin, answers with one line when it is ready, and lives until stdin
closes.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from meridian.llm.types import ModelError
from meridian.store import files
from meridian.text import one_line

_LONGEST_TEMP_PATH = 60  # A socket's whole path may have about 100 bytes.


class Options(NamedTuple):
    """The model's file, and how llama.cpp is to run it."""

    path: str
    context: int
    threads: int
    gpu_layers: int | None
    kv_type: str


class Runtime(NamedTuple):
    """A running llama.cpp process."""

    process: "subprocess.Popen[str]"
    folder: Path
    """Private to the user, so nobody else can reach the socket in it."""

    @property
    def socket(self) -> str:
        return str(self.folder / "llm.sock")

    def failure(self, what: str) -> ModelError:
        """An error that quotes the process's log. It waits for the process to end."""
        lines = files.read_tail(self.folder / "log", 8000).splitlines()
        errors = [line for line in lines if "error" in line.lower()][:2] or lines[-2:]
        return ModelError(
            "other",
            f"{what} (exit code {self.process.wait()}): {one_line(' '.join(errors), 400) or 'it gave no reason'}",
            "If memory ran out, lower --budget or choose a smaller model. If the file is damaged, delete it.",
        )


@contextmanager
def running(options: Options) -> Generator[Runtime, None, None]:
    """Run llama.cpp for the length of a block, which begins once the model is loaded."""
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_PATH else "/tmp"
    folder = Path(tempfile.mkdtemp(prefix="meridian-llm-", dir=parent))
    # -P: a module in the project that we work on must not stand in for one of ours.
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    pipe = subprocess.PIPE
    try:
        with open(folder / "log", "ab") as log:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True, process_group=0)
        with process:
            try:
                assert process.stdin and process.stdout
                print(json.dumps(options), file=process.stdin, flush=True)
                if not process.stdout.readline():
                    raise Runtime(process, folder).failure(f"llama.cpp could not load {options.path}")
                yield Runtime(process, folder)
            finally:
                process.kill()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _serve(folder: Path, options: Options) -> None:
    """The child's side: load the model, say so, and serve until stdin closes."""
    ready = os.dup(1)
    os.dup2(2, 1)
    watcher = threading.Thread(target=_end_with_parent, args=(folder,), daemon=True)
    watcher.start()
    llama = import_module("xllamacpp")
    settings = llama.CommonParams()
    settings.model.path = options.path
    settings.hostnames = [str(folder / "llm.sock")]  # In place of a TCP port, which every local user could reach.
    settings.n_ctx, settings.n_parallel, settings.n_threads_http = options.context, 1, 2
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = options.threads
    settings.cache_type_k = settings.cache_type_v = llama.ggml_type[f"GGML_TYPE_{options.kv_type.upper()}"]
    settings.n_gpu_layers = -1 if options.gpu_layers is None else options.gpu_layers
    # Room to set one conversation aside during a fresh prompt; the default is 8 GB.
    settings.cache_ram_mib = 1024
    settings.ui = settings.warmup = False
    _server = llama.Server(settings)
    signal.signal(signal.SIGTERM, lambda number, frame: _end(folder))
    os.write(ready, b"ready\n")
    watcher.join()


def _end_with_parent(folder: Path) -> None:
    while os.read(0, 1):
        pass
    _end(folder)


def _end(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Options(*json.loads(input())))
