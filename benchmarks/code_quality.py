"""File-level NDCG@10 of `meridian code search`, and what each tier adds.

`--queries` names a file of the form
{"corpora": [{"requirement", "root", "queries": [{"query", "relevant": [PATH]}]}]}. pip fetches each
requirement, and its `root` folder becomes a project. A corpus may name a `folder` to use as `root` instead.
"""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from measure import report, scratch_user

from meridian.ops import code
from meridian.search import embedding
from meridian.store.project import find_project
from support import minilm, need

DEFAULT = "Keywords, the default"
# For each: the tiers that the config has on, and the arguments.
RUNS = {
    DEFAULT: ((), {"limit": 10}),
    "Cascade with meaning": (("SEMANTIC",), {"limit": 10}),
    "Cascade with the graph": (("GRAPH",), {"limit": 10}),
    "Cascade with both": (("SEMANTIC", "GRAPH"), {"limit": 10}),
    "`--semantic` on every query": ((), {"limit": 10, "semantic": True}),
    "`--graph` on every query": ((), {"limit": 10, "graph": True}),
}


def ndcg(paths, relevant):
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = sum(gain for gain, path in zip(gains, dict.fromkeys(paths), strict=False) if path in relevant)
    return found / sum(gains[: len(relevant)])


def unpack(corpus, user):
    source = corpus.get("folder")
    if not source:
        wheel = user.home / corpus["requirement"]
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "-q", "--root-user-action=ignore"]
        subprocess.run([*pip, "--no-deps", "--no-compile", "--target", wheel, corpus["requirement"]], check=True)
        source = wheel / corpus["root"]
    shutil.copytree(source, user.root / corpus["root"])


def score(project, queries, tiers, arguments):
    os.environ.update({f"MERIDIAN_CODE_{tier}": str(tier in tiers) for tier in ("SEMANTIC", "GRAPH")})
    for query in queries:
        hits = code.search(project, query["query"], **arguments)["results"]
        yield ndcg([hit["path"] for hit in hits], query["relevant"])


def standard_error(values):
    return statistics.stdev(values) / math.sqrt(len(values))


def main(path):
    need(path, "--queries FILE")
    os.environ |= minilm.variables()
    scores = defaultdict(list)
    for corpus in json.loads(Path(path).read_text())["corpora"]:
        with scratch_user() as user:
            unpack(corpus, user)
            os.environ["MERIDIAN_HOME"] = str(user.home / ".meridian")
            project = find_project(user.root)
            need(embedding.load(project), "the `dense` extra")
            for name, (tiers, arguments) in RUNS.items():
                scores[name] += score(project, corpus["queries"], tiers, arguments)
    default = scores.pop(DEFAULT)
    report(
        f"{DEFAULT}, {len(default)} queries (± {standard_error(default):.3f})", statistics.mean(default), at_least=0.89
    )
    for name, values in scores.items():
        gains = [value - base for value, base in zip(values, default, strict=True)]
        report(f"{name} ({statistics.mean(gains):+.3f} ± {standard_error(gains):.3f})", statistics.mean(values))
