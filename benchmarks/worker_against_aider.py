"""The worker and Aider on the same tasks, with the same model on the same llama.cpp, on one thread.

    python benchmarks/worker_against_aider.py aider|worker RESULTS.jsonl [TASK...]

Each result is appended as it comes, and a task that the file already has is skipped. A full run takes about an
hour on one core.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from measure import scratch_user

from meridian.worker.benchmark import tasks
from support import models, program

SUITES = ("bug_fix", "refactor_single", "docstring_pass", "test_gen")
SECONDS = 600
CONTEXT = 8192


@contextmanager
def served():
    """The model on loopback, behind a key made for this run."""
    import xllamacpp

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    key = os.urandom(12).hex()
    settings = xllamacpp.CommonParams()
    settings.model.path, settings.hostnames, settings.port = str(models.gguf(models.SMALL)), ["127.0.0.1"], port
    settings.n_ctx, settings.n_parallel, settings.n_predict, settings.api_keys = CONTEXT, 1, 700, [key]
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(settings)
    yield {"OPENAI_API_BASE": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": key}
    del server


def aider(user, task, server):
    """With its defaults for an unknown model (whole files), and with the task's files already added to its chat."""
    # With these facts at hand, it fetches none.
    facts = {"max_input_tokens": CONTEXT, "litellm_provider": "openai", "mode": "chat"}
    (user.home / ".aider.model.metadata.json").write_text(json.dumps({"openai/smollm2": facts}))
    quiet = "analytics check-update show-model-warnings show-release-notes detect-urls pretty gitignore auto-commits"
    flags = [f"--no-{name}" for name in quiet.split()]
    command = [program("aider"), "--model=openai/smollm2", "--yes-always", *flags, f"--message={task.prompt}"]
    env = user.env | server | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with suppress(subprocess.TimeoutExpired):
        names = {**task.files, **task.solution}
        subprocess.run([*command, *names], cwd=user.root, env=env, stdin=subprocess.DEVNULL, timeout=SECONDS)


def worker(user, task, _):
    """With nothing but the prompt."""
    user.link(program("bwrap", system=True)) if sys.platform == "linux" else None
    model = models.embedded(user, models.SMALL)
    user("spawn", "-m", model, "-p", task.prompt, "--timeout", f"{SECONDS}s", "--foreground", timeout=SECONDS * 3)
    print(user("spawn", "log", "p1").stdout, flush=True)


def run(agent, results, names, server=None):
    every = [task for suite in SUITES for task in tasks.load(suite) if not names or task.name in names]
    for task in every:
        if (agent.__name__, task.name) in {(each["agent"], each["task"]) for each in read(results)}:
            continue
        with scratch_user() as user:
            tasks.lay_out(user.root, task.files)
            user.git("add", ".")
            user.git("commit", "-qm", "The task")
            began = time.monotonic()
            agent(user, task, server)
            seconds, failure = round(time.monotonic() - began), tasks.judge(task, user.root)
        line = {"agent": agent.__name__, "suite": task.suite, "task": task.name, "failure": failure, "seconds": seconds}
        with open(results, "a") as file:
            print(json.dumps(line), file=file)


def read(results):
    return [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []


def main(agent, path, *names):
    results = Path(path)
    if agent == "aider":
        with served() as server:
            run(aider, results, names, server)
    else:
        run(worker, results, names)
    for name in ("worker", "aider"):
        own = [each for each in read(results) if each["agent"] == name]
        solved, seconds = sum(not each["failure"] for each in own), sum(each["seconds"] for each in own)
        print(f"{name}: {solved} of {len(own)} solved in {seconds} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
