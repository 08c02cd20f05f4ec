"""How many of the files that a commit changed are among the first five that `--context auto` quotes for its message.

`--histories` names a folder with a full clone of each repository in `commit_tasks`, under its own name.
Run `code_history.py FOLDER` itself to measure the tuning half instead of the held-out one.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import commit_tasks
import peers
from code_quality import ndcg, standard_error
from commit_tasks import is_source, is_test
from measure import report, scratch_user

from meridian.ops import code
from meridian.search.code import context
from meridian.search.code.index import with_index
from meridian.store.project import find_project
from support import need

AUTO, SEARCH, BASELINES = "`--context auto`", "`code search`", ("plain BM25", "semble")
TARGET = 1.2


def quoted_files(prompt):
    return list(dict.fromkeys(re.findall(r"\n\n> (.+):\d+-\d+$", prompt, re.MULTILINE)))


def our_rankings(project, message):
    searched = code.search(project, message, limit=20)["results"]
    return {
        AUTO: quoted_files(context.for_prompt(project, message)),
        SEARCH: list(dict.fromkeys(hit["path"] for hit in searched)),
    }


def replay(source, clone, python):
    """Yield each task with its rankings: {RANKER: {"all" or "no tests": [PATH]}}."""
    with scratch_user() as user:
        os.environ["MERIDIAN_HOME"] = str(user.home / ".meridian")
        objects = user.git("rev-parse", "--path-format=absolute", "--git-path", "objects", cwd=clone)
        user.write(".git/objects/info/alternates", objects)
        project = find_project(user.root)
        command = [python, Path(__file__).with_name("baselines.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=user.root, env=user.env, **pipes) as baselines:
            for task in commit_tasks.choose(user, source.commit):
                user.git("checkout", "-q", "--force", "--detach", task.parent)
                files = with_index(project, lambda index: list(filter(is_source, index.files)))
                subsets = {"all": files, "no tests": [path for path in files if not is_test(path)]}
                request = {"query": task.message, "files": files, "subsets": subsets}
                print(json.dumps(request), file=baselines.stdin, flush=True)
                ours = {
                    name: {"all": found, "no tests": [path for path in found if path in subsets["no tests"]]}
                    for name, found in our_rankings(project, task.message).items()
                }
                yield task, ours | json.loads(baselines.stdout.readline())


def recalls(results, ranker, subset="all", *, with_tests=False):
    answers = [task.files + task.tests if with_tests else task.files for task, _ in results]
    firsts = [rankings[ranker][subset][:5] for _, rankings in results]
    return [len(set(first) & set(answer)) / len(answer) for first, answer in zip(firsts, answers, strict=True)]


def compare(results, label, *, at_least=None, **setting):
    """Report our recall over that of the better baseline. The error of the ratio allows for the pairing."""
    ours = recalls(results, AUTO, **setting)
    theirs = max((recalls(results, name, **setting) for name in BASELINES), key=sum)
    mine, other = statistics.mean(ours), statistics.mean(theirs)
    error = standard_error([one - mine / other * two for one, two in zip(ours, theirs, strict=True)]) / other
    report(f"{label}: {mine:.3f} over {other:.3f} (± {error:.3f})", mine / other, at_least=at_least, unit="x")


def main(folder, sources=commit_tasks.HELD_OUT):
    need(folder, "--histories FOLDER")
    clones = {source: Path(folder, source.name.partition("/")[2]) for source in sources}
    for source, clone in clones.items():
        need(clone.is_dir(), f"`git clone https://github.com/{source.name} {clone}`")
    python = peers.environment("semble", "0.7.0") / "bin/python"
    by_source = {source: list(replay(source, clone, python)) for source, clone in clones.items()}
    results = [each for found in by_source.values() for each in found]
    for ranker in (*BASELINES, SEARCH, AUTO):
        values = recalls(results, ranker)
        report(f"Recall of {ranker}, {len(values)} tasks (± {standard_error(values):.3f})", statistics.mean(values))
    compare(results, "The last, over the better baseline", at_least=TARGET)
    for source, found in by_source.items():
        compare(found, f"In {source.name}")
    compare(results, "If tests are no candidates", subset="no tests")
    compare(results, "If changed tests are answers too", with_tests=True)
    for ranker in (*BASELINES, SEARCH):
        values = [ndcg(rankings[ranker]["all"], task.files) for task, rankings in results]
        report(f"NDCG@10 of {ranker} (± {standard_error(values):.3f})", statistics.mean(values))


if __name__ == "__main__":
    main(sys.argv[1], commit_tasks.TUNING)
