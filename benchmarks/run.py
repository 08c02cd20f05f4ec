"""Run the benchmarks, each in a process of its own, and print each figure beside its target.

With no name, all run but the long ones; `all` adds those. The exit code is 1 if one broke or the soak found a fault.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import measure
import peers

from support import REPOSITORY

PAGE = REPOSITORY / "docs/benchmarks.md"
# About how many minutes each takes on two idle cores.
MINUTES = {
    "hot": 5,
    "inbox": 1,
    "intake": 2,
    "install": 1,
    "crashes": 4,
    "mission": 3,
    "merge_queue": 1,
    "worktree": 8,
    "confine": 3,
    "proof": 2,
    "proof_history": 20,
    "watched_checks": 2,
    "report_search": 5,
    "code_quality": 3,
    "code_history": 5,
    "code_speed": 2,
    "recall": 1,
    "packages": 2,
    "worker_context": 1,
    "console": 1,
    "cluster": 6,
    "soak": 60,
    "worker_against_aider": 120,
}
LONG = ("soak", "worker_against_aider")
# The option that gives each of these its data, which the repository does not hold.
INPUTS = {
    "code_quality": "queries",
    "code_history": "histories",
    "proof_history": "clones",
    "packages": "checkouts",
    "worker_against_aider": "humaneval",
}
IN_BARE_STARTS = ("hot", "inbox", "mission", "report_search", "code_speed")


def run_one(name, options):
    """Its figures, none if it was skipped; and whether it failed."""
    measure.QUICK = options.quick
    with peers.optional(name):
        if name in IN_BARE_STARTS and not options.quick:
            measure.use_install(peers.base_install())
        try:
            main = importlib.import_module(name).main
        except ModuleNotFoundError as error:
            print(f"Skipped {name}: it needs the package {error.name}, which scripts/test installs", flush=True)
            return [], error.name.startswith(("meridian", "support"))
        return measure.FIGURES, bool(main(getattr(options, INPUTS[name])) if name in INPUTS else main())
    return [], False


def table(figures, load):
    width = 5 if any(figure.peer for figure in figures) else 4 if any(figure.target for figure in figures) else 2
    rows = [("Measure", "Figure", "Target", "Result", "meridian-cli"), ("---",) * 5, *figures]
    lines = ("| " + " | ".join(row[:width]).replace("MISSED", "**missed**") + " |" for row in rows)
    return "\n".join([*lines, "", f"Measured on {time.strftime('%Y-%m-%d')}, starting at a load of {load:.1f}."])


def with_table(page, name, text):
    page, count = re.subn(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", lambda _: f"{text}\n", page, count=1)
    assert count, f"{PAGE} has no place for {name}"
    return page


def parse():
    times = ", ".join(f"{name} {minutes}{' (long)' * (name in LONG)}" for name, minutes in MINUTES.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names, with their minutes: {times}.")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--queries", metavar="FILE", help="labelled queries, for code_quality")
    parser.add_argument("--histories", metavar="FOLDER", help="clones of the repositories that code_history names")
    parser.add_argument("--clones", metavar="FOLDER", help="Python and Go repositories, for proof_history")
    parser.add_argument("--checkouts", metavar="FOLDER", nargs="+", help="collections of agents, for packages")
    parser.add_argument("--humaneval", metavar="FILE", help="HumanEval.jsonl.gz, for worker_against_aider")
    use = parser.add_mutually_exclusive_group()
    use.add_argument("--write", action="store_true", help="put the figures into docs/benchmarks.md")
    use.add_argument("--quick", action="store_true", help="only show that they run: tiny sizes, meaningless figures")
    options = parser.parse_args()
    if unknown := set(options.names) - {*MINUTES, "all"}:
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}. Choose from: all, {', '.join(MINUTES)}")
    options.names = list(MINUTES) if "all" in options.names else options.names or [n for n in MINUTES if n not in LONG]
    return options


def main():
    options, failed = parse(), []
    os.environ.pop("CI", None)  # With it, a part that is missing would be a failure.
    for name in options.names:
        print(f"\n{name}" + f" (about {MINUTES[name]} min)" * (not options.quick), flush=True)
        load = os.getloadavg()[0]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                figures, has_failed = pool.submit(run_one, name, options).result()
            except Exception:
                traceback.print_exc()
                figures, has_failed = [], True
        failed += [name] * has_failed
        if options.write and figures:
            PAGE.write_text(with_table(PAGE.read_text(), name, table(figures, load)))
    return f"\nFailed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
