"""The size of the worker's first request, and a 200-step run at a 4,096-token budget.

The model is a stateful script. Tokens are counted apart from the worker's own estimate: by SmolLM2's tokenizer, over
each request's messages and tools as JSON.
"""

import json
import re
from itertools import pairwise

from measure import report, scratch_user, size
from tokenizers import Tokenizer

from support import models
from support.scripted_model import scripted_model

BUDGET, STEPS = 4096, size(200, 15)
TASK = "Fix the rounding bug in the price of a cart."


def lay_out(user):
    for number in range(20):
        lines = (f"def price_{number}_{n}(cart):\n    return round(sum(cart) * {n}, 2)\n" for n in range(30))
        user.write(f"shop/cart_{number}.py", "\n\n".join(lines))


def first_request(*flags):
    with scratch_user() as user, scripted_model() as model:
        lay_out(user)
        assert user.run("-m", user.use("worker", model), "-p", TASK, *flags)["status"] == "succeeded"
        return model.sizes[0]


def step(n):
    return [
        ("read_file", {"path": f"shop/cart_{n % 20}.py", "start_line": n // 20 + 1}),
        ("write_file", {"path": f"notes/{n}.txt", "content": f"Note {n}.\n" * 40}),
        ("run_command", {"command": "head -c 48 /dev/urandom | base64 | tee -a drawn.txt"}),
        ("search_code", {"query": f"price_{n % 20}_{n // 20}("}),
        ("run_command", {"command": f"seq {n} {n * 9}"}),
    ][n % 5]


def read_back(request):
    folder = re.search(r"(\.meridian/worker/\w+)/", json.dumps(request))[1]
    return "read_file", {"path": f"{folder}/3.txt"}


def long_run():
    tokenizer = Tokenizer.from_file(str(models.checkpoint() / "tokenizer.json"))
    with scratch_user() as user, scripted_model() as model:
        lay_out(user)
        model.replies += [*map(step, range(STEPS - 1)), read_back, "Done."]
        flags = "--budget", BUDGET, f"--max-steps={STEPS + 1}"
        assert user.run("-m", user.use("worker", model), "-p", TASK, *flags)["status"] == "succeeded"
        stages = re.findall(r"\(stage: ([\w ]+)\)", (user.state / "spawns/p1/output.jsonl").read_text())
        third = (user.root / "drawn.txt").read_text().splitlines(keepends=True)[0]
    sizes = [len(tokenizer.encode(json.dumps([each["messages"], each["tools"]]))) for each in model.requests]
    extending = sum(b["messages"][: len(a["messages"])] == a["messages"] for a, b in pairwise(model.requests))
    report(f"Largest request in {STEPS} steps", max(sizes), at_most=BUDGET, unit="tokens")
    report("Requests that lack the task", sum(TASK not in json.dumps(each) for each in model.requests), at_most=0)
    report(
        f"Compactions without a model, of {len(stages)}",
        100 - 100 * stages.count("summary") / len(stages),
        at_least=95,
        unit="%",
    )
    report("Requests that only extend the one before", 100 * extending / STEPS, unit="%")
    report("The third result read back exactly at the last step, of 1", model.results()[-1] == third, at_least=1)


def main():
    report("First request, large tier", first_request() / 1000, at_most=8, unit="kB")
    report("First request, small tier", first_request("--budget", 8192) / 1000, at_most=3, unit="kB")
    long_run()
