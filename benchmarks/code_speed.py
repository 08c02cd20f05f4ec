"""Time and memory of `meridian code search` on a million lines, and on a tenth of them.

The lines are real Python from this interpreter's library and packages.
"""

import random
import re
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import peers
from measure import OURS, cost, ratio, report, scratch_user, size

from meridian.search.code import sources
from meridian.search.code.commits import DEPTH
from support import need

QUERIES = ("parse_args", "connection timeout retry", "self return value", "how is a JSON schema validated")
TASK = "Retry the connection after a timeout, and report the last error when parse_args is given no value"
# semble's own steps to a first answer, but with no embeddings, no saved index and no ranking rules.
# Its imports are not timed either, since they load the half that is left out.
PEER = """
import sys, time
from pathlib import Path
from semble.index.bm25 import BM25
from semble.index.create import _chunk_file
from semble.index.file_walker import walk_files
from semble.search import _search_bm25

cpu, wall = time.process_time(), time.perf_counter()
index, chunks, ids = BM25.empty(), [], []
for path in walk_files(Path.cwd(), [".py"]):
    for chunk, tokens in zip(*_chunk_file(path, str(path.relative_to(Path.cwd())))):
        chunks.append(chunk)
        ids.append(str(len(ids)))
        index.add_document(ids[-1], tokens)
index.set_doc_order(ids)
assert _search_bm25(sys.argv[1], index, chunks, 50, None)
print(time.process_time() - cpu, time.perf_counter() - wall)
"""


def fill(root, lines):
    """Copy files in a seeded order. Those that we would skip are left out, so both tools index the same."""
    folders = {name: Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}
    found = [(name, str(path.relative_to(top))) for name, top in folders.items() for path in sorted(top.rglob("*.py"))]
    random.Random(0).shuffle(found)
    for name, path in found:
        text = "" if {"site-packages", "dist", "build"} & set(path.split("/")) else sources.read(folders[name], path)
        if 0 < len(text) < 900_000:
            (root / name / path).parent.mkdir(parents=True, exist_ok=True)
            (root / name / path).write_text(text)
            lines -= text.count("\n")
        if lines <= 0:
            return
    need(False, f"{lines:,} more lines of installed Python")


def first_answer(user, lines, semble=None):
    """Our cost, and semble's CPU and wall time. The two run side by side, so that both meet the same load."""
    user("code", "search", "warm the bytecode")
    fill(user.root, lines)
    # A file that has only just been written is read again by the next search.
    time.sleep(size(2.5, 0))
    command = [semble or sys.executable, "-c", PEER if semble else "", QUERIES[1]]
    with subprocess.Popen(command, cwd=user.root, env=user.env, stdout=subprocess.PIPE) as other:
        return cost(user, [*OURS.command, "code", "search", QUERIES[1]]), [*map(float, other.stdout.read().split())]


def add_history(user, commits):
    """Give the files a history. Each commit changes three of them, and its message has eight words of their paths."""
    chance = random.Random(0)
    paths = sorted(str(path.relative_to(user.root)) for path in user.root.rglob("*.py"))
    words = re.findall(r"[a-z]+", " ".join(paths))
    stream = ["blob\nmark :1\ndata 1\na\nblob\nmark :2\ndata 1\nb\n"]
    for number in range(commits):
        message = " ".join(chance.choices(words, k=8))
        stream.append(f"commit refs/heads/long\ncommitter A <a@example.com> {number} +0000\n")
        stream.append(f"data {len(message)}\n{message}\n")
        # Only the newest commits are read, so the others need no files, which are slow to write.
        if commits - number <= 2 * DEPTH:
            stream += [f"M 644 :{chance.choice('12')} {path}\n" for path in chance.choices(paths, k=3)]
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, input="".join(stream).encode(), cwd=user.root, env=user.env, check=True)
    user.git("symbolic-ref", "HEAD", "refs/heads/long")


def main():
    lines, commits, semble = size(1_000_000, 2_000), size(100_000, 20), None
    with peers.optional("semble"):
        semble = peers.environment("semble", "0.7.0") / "bin/python"
    with scratch_user() as user:
        tenth, _ = first_answer(user, lines // 10, semble)
    with scratch_user() as user:
        whole, theirs = first_answer(user, lines, semble)
        worst = max(ratio(user, "code", "search", query, runs=7) for query in QUERIES)
        add_history(user, commits)
        first_task = cost(user, [*OURS.command, "code", "search", "--task", TASK])
        later_task = ratio(user, "code", "search", "--task", TASK, runs=7)
    report(f"First answer on {lines:,} lines, CPU", whole.cpu, unit="s")
    if semble:
        report("The same, over semble's BM25 half", whole.cpu / theirs[0], at_most=1, unit="x")
        report("Its wall time, over semble's", whole.wall / theirs[1], at_most=1, unit="x")
    report("Its peak memory", whole.peak_mb, at_most=1000, unit="MB")
    report("Its CPU, over that on a tenth of the lines", whole.cpu / tenth.cpu, at_most=11, unit="x")
    report("Its memory, over that on a tenth", whole.peak_mb / tenth.peak_mb, at_most=11, unit="x")
    report(f"The dearest of {len(QUERIES)} later queries, CPU in bare starts", worst, at_most=20)
    report(f"The first `--task` in a history of {commits:,} commits, CPU", first_task.cpu, unit="s")
    report("A later one, CPU in bare starts", later_task)
