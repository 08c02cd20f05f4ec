"""Time and memory of `meridian code search` on a million lines, and on a tenth of them.

    python benchmarks/code_speed.py [--peer PYTHON] [--lines N]

The lines are real Python from this interpreter's library and packages. PYTHON has semble 0.7.0 installed.
"""

import argparse
import random
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

from measure import MERIDIAN, cost, ratio, report, scratch_user

from meridian.search.code import sources

QUERIES = ("parse_args", "connection timeout retry", "self return value", "how is a JSON schema validated")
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
    count = 0
    for name, path in found:
        text = "" if {"site-packages", "dist", "build"} & set(path.split("/")) else sources.read(folders[name], path)
        if 0 < len(text) < 900_000:
            (root / name / path).parent.mkdir(parents=True, exist_ok=True)
            (root / name / path).write_text(text)
            count += 1
            lines -= text.count("\n")
        if lines <= 0:
            return count
    raise SystemExit(f"This Python has {lines} lines too few. Install more packages, or lower --lines.")


def measure(lines, peer):
    with scratch_user() as user:
        user("code", "search", "warm the bytecode")
        print(f"{lines:,} lines in {fill(user.root, lines):,} files")
        # A file that has only just been written is read again by the next search.
        time.sleep(2.5)
        # The two run side by side, so that both meet the same load.
        command = [peer or sys.executable, "-c", PEER if peer else "", QUERIES[1]]
        with subprocess.Popen(command, cwd=user.root, env=user.env, stdout=subprocess.PIPE) as other:
            first = cost(user, [MERIDIAN, "code", "search", QUERIES[1]])
            output = other.stdout.read()
        report("first answer, CPU", first.cpu, unit="s")
        report("first answer, wall", first.wall, unit="s")
        report("first answer, peak memory", first.peak_mb, at_most=1000, unit="MB")
        report("index on disk", (user.state / "cache/code.sqlite").stat().st_size / 2**20, unit="MB")
        if peer:
            cpu, wall = map(float, output.split())
            report(f"first answer over semble's BM25 half, CPU ({cpu:.1f} s)", first.cpu / cpu, at_most=1)
            report(f"first answer over semble's BM25 half, wall ({wall:.1f} s)", first.wall / wall, at_most=1)
        for query in QUERIES:
            report(f"cold query: {query}", ratio(user, "code", "search", query, runs=7), at_most=20, unit="x")
        return first


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer")
    parser.add_argument("--lines", type=int, default=1_000_000)
    options = parser.parse_args()
    tenth, whole = (measure(lines, options.peer) for lines in (options.lines // 10, options.lines))
    report("growth of CPU for ten times the lines", whole.cpu / tenth.cpu, at_most=11, unit="x")
    report("growth of memory", whole.peak_mb / tenth.peak_mb, at_most=11, unit="x")


if __name__ == "__main__":
    main()
