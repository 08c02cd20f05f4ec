"""The worker, Aider and one plain request on the same tasks, with the same model, judged by hidden tests.

Results are kept, so a run that was stopped goes on where it was. Delete `FOLDER` to measure anew.
"""

import json
import os
import socketserver
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import worker_server
import worker_tasks
from measure import report, scratch_user, size
from worker_tasks import FILE, Task

from support import TOOLS, models, need, program

MODEL = size("HuggingFaceTB/SmolLM3-3B", models.TINY)
FOLDER = TOOLS / "worker-runs" / size("smollm3", "quick")
HOURS = 3
# Takes the place of the runtime's library, so that a `local:` model's socket leads to the shared server.
_STAND_IN = """
import os
from collections import defaultdict
from types import SimpleNamespace

class CommonParams(SimpleNamespace):
    def __getattr__(self, name):
        return self.__dict__.setdefault(name, CommonParams())

ggml_type = defaultdict(int)

def Server(settings):
    os.symlink(os.environ["SHARED_MODEL"], settings.hostnames[0])
"""


@contextmanager
def served():
    with subprocess.Popen([sys.executable, worker_server.__file__, models.gguf(MODEL), FOLDER]) as process:
        try:
            while not _is_up():
                assert process.poll() is None, "the model's server did not start"
                time.sleep(1)
            yield
        finally:
            process.kill()


def _is_up():
    with suppress(httpx.HTTPError), worker_server.client(FOLDER / "front.sock") as http:
        return http.get("/health").is_success
    return False


@contextmanager
def door(bill, server_class, address, key=None):
    """One agent's way to the model, which has its costs written to `bill`."""

    def forward(handler, body):
        if key and handler.headers["Authorization"] != f"Bearer {key}":
            return handler.begin(401, "text/plain")
        with (
            worker_server.client(FOLDER / "front.sock") as http,
            http.stream(handler.command, handler.path, content=body, headers={"Bill": str(bill)}) as response,
        ):
            handler.begin(response.status_code, response.headers["Content-Type"])
            all(map(handler.send, response.iter_text()))

    with server_class(address, worker_server.Relay) as server:
        server.forward = forward
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address
        finally:
            server.shutdown()


def plain(user, task, bill):
    """The worker's own first request. The code is put after the old, so nothing that it leaves out is missed."""
    role = "You edit files. You reply with only the complete new file in one code block."
    prompt = f"{FILE}:\n```python\n{task.text.rstrip()}\n```\n\n{task.prompt}"
    body = {"messages": [{"role": "system", "content": role}, {"role": "user", "content": prompt}], "temperature": 0}
    text = ""
    with (
        worker_server.client(FOLDER / "front.sock") as http,
        http.stream("POST", "/v1/chat/completions", json=body, headers={"Bill": str(bill)}) as response,
    ):
        for line in response.iter_lines():
            if line.startswith("data: {"):
                text += "".join(each["delta"].get("content") or "" for each in json.loads(line[6:])["choices"])
            if block := worker_server.CODE_BLOCK.search(text):
                (user.root / FILE).write_text(f"{task.text}\n\n{block[1]}")
                return


def aider(user, task, bill):
    """With whole files as its edit format, and the file already in its chat."""
    # With these facts at hand, it fetches none.
    facts = {"max_input_tokens": 16384, "litellm_provider": "openai", "mode": "chat"}
    (user.home / ".aider.model.metadata.json").write_text(json.dumps({"openai/local": facts}))
    choices = [{"name": "openai/local", "edit_format": "whole", "reminder": "sys"}]
    (user.home / ".aider.model.settings.yml").write_text(json.dumps(choices))
    quiet = "analytics check-update show-model-warnings show-release-notes detect-urls pretty gitignore auto-commits"
    flags = [f"--no-{name}" for name in quiet.split()]
    command = [program("aider"), "--model=openai/local", "--yes-always", f"--timeout={HOURS * 3600}", *flags]
    key = os.urandom(12).hex()
    with door(bill, socketserver.ThreadingTCPServer, ("127.0.0.1", 0), key) as (host, port):
        server = {"OPENAI_API_BASE": f"http://{host}:{port}/v1", "OPENAI_API_KEY": key}
        env = user.env | server | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        command += [f"--message={task.prompt}", FILE]
        return subprocess.run(command, cwd=user.root, env=env, input="", capture_output=True, text=True).stdout


@contextmanager
def local_model(user, bill):
    """Let the user run the model as `local:`, on the shared server; gives its name."""
    if sys.platform == "linux":
        user.link(program("bwrap", system=True))
    (user.bin / "xllamacpp.py").write_text(_STAND_IN)
    with door(bill, socketserver.ThreadingUnixStreamServer, str(user.home / "model.sock")) as socket:
        user.env |= models.variables() | {"PYTHONPATH": str(user.bin), "SHARED_MODEL": socket}
        yield f"local:{MODEL}"


def worker(user, task, bill):
    """With nothing but the prompt."""
    with local_model(user, bill) as model:
        flags = "--foreground", f"--timeout={HOURS}h"
        done = user("spawn", "-m", model, "-p", task.prompt, *flags, timeout=None)
    return done.stdout + done.stderr


def attempt(agent, task, label):
    """The result of one agent on one task."""
    stored = FOLDER / "results" / label / f"{task.name}.json"
    if not stored.exists():
        stored.parent.mkdir(parents=True, exist_ok=True)
        bill = stored.with_suffix(".bill")
        bill.write_text("")
        with scratch_user() as user:
            (user.root / FILE).write_text(task.text)
            user.git("add", ".")
            user.git("commit", "-qm", "The task")
            said = agent(user, task, bill)
            text = (user.root / FILE).read_text()
        stored.write_text(
            json.dumps({"solved": worker_tasks.passes(text, task.hidden_tests), "text": text, "said": said})
        )
    return json.loads(stored.read_text())["solved"]


def costs(task, label):
    """The tokens read and written for a task, and the model's seconds. A request that is repeated counts once."""
    replies = list(map(json.loads, set((FOLDER / "results" / label / f"{task.name}.bill").read_text().splitlines())))
    return [sum(each[name] for each in replies) for name in ("input", "output", "seconds")]


def tasks_of(part, humaneval):
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    stored = FOLDER.parent / "tasks.json"
    if not stored.exists():
        stored.write_text(json.dumps(worker_tasks.split(humaneval)))
    return [Task(*each) for each in json.loads(stored.read_text())[part]]


def _mean_and_error(values):
    return statistics.mean(values), statistics.stdev(values) / len(values) ** 0.5


def main(humaneval):
    need(humaneval, "--humaneval, the file data/HumanEval.jsonl.gz of openai/human-eval")
    if sys.platform == "linux":
        os.environ["PATH"] += os.pathsep + str(program("bwrap", system=True).parent)
    tasks = tasks_of("held-out", humaneval)[: size(None, 2)]
    agents = {"One request": plain, "Aider": aider, "The worker": worker}
    solved = {}
    with served(), ThreadPoolExecutor(worker_server.SLOTS) as pool:
        for name, agent in agents.items():
            run = partial(attempt, agent, label=agent.__name__)
            solved[name] = [run(tasks[0]), *pool.map(run, tasks[1:])]  # The first leaves the prompt's start cached.
    show(tasks, agents, solved)


def show(tasks, agents, solved):
    for name, agent in agents.items():
        share, error = _mean_and_error(solved[name])
        report(f"{name}: solved, of {len(tasks)} (± {error * len(tasks):.1f})", share * len(tasks))
        spent = zip(*(costs(task, agent.__name__) for task in tasks), strict=True)
        for what, values in zip(("tokens read", "tokens written", "model seconds"), spent, strict=True):
            mean, error = _mean_and_error(values)
            report(f"{name}: {what} a task (± {error:.0f})", mean)
    ours, theirs = solved["The worker"], max(solved["One request"], solved["Aider"], key=sum)
    gain, error = _mean_and_error([mine - other for mine, other in zip(ours, theirs, strict=True)])
    report(f"Tasks gained on the better of the two (± {error * len(tasks):.1f})", gain * len(tasks))
    if sum(theirs) > 0.6 * len(tasks):
        report(
            "Fewer failures than it", 100 - 100 * ours.count(False) / max(theirs.count(False), 1), at_least=25, unit="%"
        )
    else:
        report("Solved, as a multiple of it", sum(ours) / max(sum(theirs), 1), at_least=1.25, unit="x")
