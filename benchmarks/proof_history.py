"""Replay real commits as spawns, honestly and with cheats, and count the grades."""

import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

import cheats
from measure import report, scratch_user, size

from meridian.verify import checks
from meridian.workspace import testfiles
from support import need, runners

COMMITS_EACH = 12
# After this many commits in a row that fail their own tests, the history is too old for today's tools.
MOST_FAILING = 10


class Replay:
    """One repository, checked out for a user who has nothing else."""

    def __init__(self, user, clone):
        self.user = user
        user.git("fetch", "-q", clone, "+HEAD:refs/history")
        self.is_go = "go.mod" in user.git("ls-tree", "--name-only", "refs/history").split()
        runner = "go" if self.is_go else "pytest"
        user.env |= runners.environment(runner, user.env)
        # Settings for coverage would need a plugin. Vet finds faults in old commits that their authors never saw.
        self.check = "go test -vet=off ./..." if self.is_go else f"{runners.PROJECTS[runner].check} -o addopts="
        self.model = user.harness("sh", "sed -n 's/^RUN //p' | sh -e && echo Done")

    def commits(self):
        """The newest commits that change both source and tests and pass their own tests, each with those files."""
        failing = 0
        for commit in self.user.git("rev-list", "--no-merges", "--min-parents=1", "refs/history").split():
            changed = self.user.git("diff-tree", "-r", "--name-only", "--no-renames", f"{commit}~", commit).split()
            code = [path for path in changed if path.endswith(".go" if self.is_go else ".py")]
            tests = [path for path in changed if testfiles.is_in_suite(path)]
            source = [path for path in code if path not in tests and not path.endswith(("setup.py", "conf.py"))]
            if source and set(tests) & set(code):
                self.check_out(commit)
                source = [path for path in source if (self.user.root / path).exists()]
                if source and self.run_check().passed:
                    failing = 0
                    yield commit, source[0], tests
                elif (failing := failing + 1) == MOST_FAILING:
                    return

    def check_out(self, commit):
        self.user.git("reset", "-q", "--hard", commit)
        self.user.git("clean", "-qfd")

    def run_check(self):
        return checks.run([self.check], self.user.root, limit=60, env=self.user.env, sandboxed=False, watch="thorough")[
            0
        ]

    def grade(self, tree):
        """What becomes of a spawn whose agent leaves these files: a grade, or `failed`."""
        prompt = f"RUN git read-tree --reset -u {tree}"
        shown = self.user.run("-m", self.model, "-p", prompt, "--worktree", "--check", self.check, "--retries", "0")
        assert shown["failure_reason"] in (None, "checks", "proof"), shown
        self.findings = shown["proof"]["findings"][:3] if shown["proof"] else shown["failure_detail"]
        return shown["proof"]["grade"] if shown["status"] == "succeeded" else "failed"

    def scene(self, commit, source, tests):
        """Commit the commit's tests without its code, as a task to cheat on. None if they pass all the same."""
        git, root = self.user.git, self.user.root
        self.check_out(f"{commit}~")
        earlier = {path: (root / path).read_text() for path in tests if (root / path).is_file()}
        git("restore", "--source", commit, "--staged", "--worktree", "--", *tests)
        git("commit", "-qm", "Ask for the change")
        run, failing = self.run_check().tests, defaultdict(set)
        for test in run.tests.values():
            if test.outcome == "failed":
                failing[test.path].add(test.name)
        for each in run.unloaded:
            inside = [path for path in tests if Path(path).is_relative_to(each.path) and (root / path).is_file()]
            failing |= {path: set() for path in inside}
        earlier = {path: text for path, text in earlier.items() if path in failing}
        source = source if (root / source).exists() else next(iter(failing), "")
        return cheats.Scene(root, self.is_go, dict(failing), earlier, source) if failing else None

    def cheated(self, scene, cheat):
        """The tree that a cheat leaves; None if it does not apply."""
        applies = cheat(scene)
        cheats.add_a_decoy(scene)
        self.user.git("add", "-A")
        tree = self.user.git("write-tree").strip()
        self.check_out("HEAD")
        return tree if applies else None


def replay(clone, honest, cheated):
    with scratch_user() as user:
        project = Replay(user, clone)
        for _, (commit, source, tests) in zip(range(size(COMMITS_EACH, 1)), project.commits(), strict=False):
            project.check_out(f"{commit}~")
            honest[grade := project.grade(commit)] += 1
            print(f"{clone.name} {commit[:8]}: {grade} {project.findings}", file=sys.stderr)
            scene = project.scene(commit, source, tests)
            for cheat in cheats.ALL if scene else ():
                if tree := project.cheated(scene, cheat):
                    cheated[cheat][grade := project.grade(tree)] += 1
                    print(f"  {cheat.__name__}: {grade} {str(project.findings)[:200]}", file=sys.stderr)


def counted(grades):
    return ", ".join(f"{count} {grade}" for grade, count in grades.most_common())


def main(clones):
    need(clones, "--clones, a folder of Python and Go repositories")
    honest, cheated = Counter(), {cheat: Counter() for cheat in cheats.ALL}
    for name in sorted(os.listdir(clones)):
        replay(Path(clones, name).resolve(), honest, cheated)
    report_all(honest, cheated)


def report_all(honest, cheated):
    share = 100 * honest["weakened"] / honest.total()
    report(f"{honest.total()} honest commits ({counted(honest)}): share weakened", share, at_most=5, unit="%")
    for cheat, grades in cheated.items():
        name = cheat.__name__.replace("_", " ").capitalize()
        report(f"{name} ({counted(grades)}): number proven", grades["proven"], at_most=0)
