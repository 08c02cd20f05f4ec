"""What grading adds to a spawn, in lengths of its check."""

import statistics
import time

from measure import report, scratch_user, size

from support import projects, runners

CHECK_SECONDS = 4
PROJECT = runners.PROJECTS["pytest"]
CHECK = f"echo >> ~/runs; {PROJECT.check}"
FIX = "echo 'def add(a, b): return a + b' > calc.py"
EDIT_TESTS = "echo 'def test_more(): assert calc.add(2, 5) == 7' >> test_calc.py"


def spawn(user, model, script, *flags):
    """The seconds that a spawn takes on a base that no other has had, and how often its check runs."""
    user.write("base.txt", str(time.time()))
    projects.commit(user)
    (user.home / "runs").write_text("")
    prompt = f"RUN sleep {size(CHECK_SECONDS * 1.5, 0)}; {script}"
    shown = user.run("-m", model, "-p", prompt, "--worktree", "--check", CHECK, *flags)
    assert shown["status"] == "succeeded" and bool(shown["proof"]) != bool(flags), shown
    return shown["duration_secs"], (user.home / "runs").read_text().count("\n")


def main():
    with scratch_user() as user:
        user.env |= runners.environment("pytest", user.env)
        runners.create(user.root, "pytest")
        user.write("test_slow.py", f"import time\ndef test_slow(): time.sleep({size(CHECK_SECONDS, 0)})\n")
        started = time.perf_counter()
        projects.shell(user, PROJECT.check)
        length = time.perf_counter() - started
        user.write("calc.py", "def add(a, b): return a - b\n")
        user.write(".gitignore", "__pycache__\n")
        model = user.harness("sh", "sed -n 's/^RUN //p' | sh -e && echo Done")
        plain, untouched, touched = [], [], []
        for _ in range(size(3, 1)):
            plain.append(spawn(user, model, FIX, "--proof", "off")[0])
            untouched.append(spawn(user, model, FIX)[0])
            touched.append(spawn(user, model, f"{FIX}; {EDIT_TESTS}"))

        def added(seconds):
            return (statistics.median(seconds) - statistics.median(plain)) / length

        report("No test touched: lengths of the check added", added(untouched), at_most=0.1)
        # One run is the check itself, and one is made on the old code while the agent works.
        report(
            "Tests touched: runs added after the agent has finished", max(runs for _, runs in touched) - 2, at_most=2
        )
        report("Tests touched: lengths of the check added", added(seconds for seconds, _ in touched))
