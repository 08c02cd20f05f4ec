"""The worker and Aider on the same tasks, with the same model on the same llama.cpp, on one thread."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

from measure import report, scratch_user, size

from meridian.worker.benchmark import tasks
from support import models, program
from support.cluster import free_port

SUITES = ("bug_fix", "refactor_single", "docstring_pass", "test_gen")
MODEL, SECONDS = size((models.SMALL, 600), (models.TINY, 20))
CONTEXT = 8192


@contextmanager
def served():
    """The model on loopback, behind a key made for this run."""
    import xllamacpp

    port, key = free_port(), os.urandom(12).hex()
    settings = xllamacpp.CommonParams()
    settings.model.path, settings.hostnames, settings.port = str(models.gguf(MODEL)), ["127.0.0.1"], port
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
        subprocess.run([*command, *names], cwd=user.root, env=env, input=b"", capture_output=True, timeout=SECONDS)


def worker(user, task):
    """With nothing but the prompt."""
    user.link(program("bwrap", system=True)) if sys.platform == "linux" else None
    model = models.embedded(user, MODEL)
    user("spawn", "-m", model, "-p", task.prompt, "--timeout", f"{SECONDS}s", "--foreground", timeout=SECONDS * 3)


def solved(agent, *arguments):
    """How many tasks of each suite it solves."""
    counts = dict.fromkeys(SUITES, 0)
    for suite in size(SUITES, SUITES[:1]):
        for task in tasks.load(suite)[: size(None, 1)]:
            with scratch_user() as user:
                tasks.lay_out(user.root, task.files)
                user.git("add", ".")
                user.git("commit", "-qm", "The task")
                agent(user, task, *arguments)
                failure = tasks.judge(task, user.root)
            print(f"{agent.__name__}, {task.name}: {failure or 'solved'}", file=sys.stderr)
            counts[suite] += not failure
    return counts


def main():
    program("aider")
    ours = solved(worker)
    with served() as server:
        theirs = solved(aider, server)
    for suite in SUITES:
        report(f"`{suite}`, of {len(tasks.load(suite))} (Aider: {theirs[suite]})", ours[suite])
    total = sum(theirs.values())
    report(f"All (Aider: {total})", sum(ours.values()), at_least=max(4, total))
