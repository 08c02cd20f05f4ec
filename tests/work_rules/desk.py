"""A user who gives work to a scripted agent, and sees only what `meridian`, git and the files show."""

import json
import shutil
import subprocess
from itertools import count
from pathlib import Path

from support import eventually
from support.user import system_path

GIT = shutil.which("git", path=system_path())
LINES = "".join(f"line {number}\n" for number in range(1, 31))
KINDS = "spawn", "mission"

# Each turn runs the script that the test left for it, if there is one.
AGENT = """
    cat > "$HOME/$MERIDIAN_SPAWN_ID.prompt"
    export IS_AGENT=yes
    if [ -e "$HOME/turn" ]; then
        mv "$HOME/turn" "$HOME/$MERIDIAN_SPAWN_ID.sh"
        sh -e "$HOME/$MERIDIAN_SPAWN_ID.sh" >&2 || exit
    fi
    cat "$HOME/report"
"""
# A command for an agent, a check or a filter, which holds it until the test lets it go.
PAUSE = 'touch "$HOME/paused"; while [ -e "$HOME/paused" ]; do sleep 0.05; done'
PAUSE_ONCE = f'if mkdir "$HOME/once" 2> /dev/null; then {PAUSE}; fi'


class Desk:
    """The project has one commit of its own, with `a.txt`."""

    def __init__(self, user):
        self.user, self.model, self.numbers = user, user.harness("sh", AGENT), count(1)
        self.report("Did the work.")
        user.write("a.txt", LINES)
        self.sh("git add a.txt; git commit -qm 'Add the lines'")

    def sh(self, script, cwd=None, check=True):
        """Run a script as the user, with the real git, and give its output."""
        env = self.user.env | {"PATH": f"{Path(GIT).parent}:{self.user.env['PATH']}"}
        command = ["sh", "-ec", script]
        done = subprocess.run(command, cwd=cwd or self.user.root, env=env, capture_output=True, text=True)
        assert not (check and done.returncode), f"{script}: {done.stderr}"
        return done.stdout

    def next_turn(self, script):
        (self.user.home / "turn").write_text(script)

    def report(self, text):
        (self.user.home / "report").write_text(text)

    def launch(self, script, *flags, kind="spawn"):
        """The answer to starting a spawn in a worktree, or a mission of one task."""
        self.next_turn(script)
        if kind == "spawn":
            return self.user("spawn", "-m", self.model, "--worktree", "--retries=0", "-p", "Do the chore", *flags)
        plan = self.user.home / "plan.toml"
        plan.write_text('goal = "Chores"\nretries = 0\n[[task]]\nid = "only"\nprompt = "Do the chore"\n')
        return self.user("mission", "run", plan, "-m", self.model, *flags)

    def start(self, script, *flags, kind="spawn"):
        return Job(self, kind, self.launch(script, *flags, kind=kind).json()[f"{kind}_id"])

    def run(self, script, *flags, kind="spawn"):
        return self.start(script, *flags, kind=kind).succeeds()

    def until_paused(self):
        eventually((self.user.home / "paused").exists)

    def release(self):
        (self.user.home / "paused").unlink()

    def rename(self):
        self.user.root = self.user.root.rename(self.user.root.with_name(f"renamed {next(self.numbers)}"))
        self.user.state = self.user.root / ".meridian"

    def gc(self):
        return self.user("gc", "--yes", "--older-than", "0s")

    def read(self, name):
        return (self.user.root / name).read_text()

    def files(self, revision="HEAD"):
        return self.sh(f"git ls-tree -r --name-only {revision}").splitlines()

    def status(self):
        return self.sh("git status --porcelain -- ':!.meridian'").splitlines()

    def subjects(self, revisions="HEAD"):
        return self.sh(f"git log --format=%s {revisions}").splitlines()

    def our_branches(self):
        return self.sh("git for-each-ref --format='%(refname:short)' refs/heads/meridian").split()

    def history(self, revisions="--branches"):
        """Every patch that pushing these would publish."""
        return self.sh(f"git log --patch -m --format= {revisions}")

    def everything(self):
        """The branch, the index and the files, for showing that nothing has changed."""
        return self.sh("git rev-parse HEAD; git diff; git diff --cached"), self.status()


class Job:
    """A spawn or a mission."""

    def __init__(self, desk, kind, name):
        self.desk, self.kind, self.id = desk, kind, name

    def __call__(self, verb, *flags):
        return self.desk.user(self.kind, verb, self.id, *flags)

    def wait(self):
        waited = self("wait", "--timeout", "200s")
        assert waited.exit_code != 124, waited
        return waited

    def succeeds(self):
        waited = self.wait()
        assert waited.exit_code == 0, waited
        return self

    def show(self):
        return self("show", "--json").json()

    def spawn(self):
        """The spawn that did the work."""
        return self if self.kind == "spawn" else Job(self.desk, "spawn", self.show()["tasks"][0]["spawn_id"])

    def worktree(self):
        return Path(self.spawn().show()["worktree"])

    def diff(self, *flags):
        """The files that `diff` shows."""
        lines = self.spawn()("diff", *flags).stdout.splitlines()
        return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff --git")]

    def merge(self, *flags):
        """The status that `merge` gives, or `error` if it refused to try."""
        result = self("merge", "--json", *flags)
        status = json.loads(result.stdout or "{}").get("status", "error")
        assert (result.exit_code == 0) == status.endswith("merged"), result
        return status

    def merges(self, *flags):
        result = self("merge", *flags)
        assert result.exit_code == 0 and "Nothing to merge" not in result.stdout, result
        return result.stdout + result.stderr

    def merge_while(self, script, then="true"):
        """Merge, while the user runs a script during the checks. Gives the exit code."""
        merging = self.desk.user.start(self.kind, "merge", self.id, "--check", f"{PAUSE_ONCE}; {then}")
        self.desk.until_paused()
        self.desk.sh(script)
        self.desk.release()
        merging.communicate(timeout=200)
        return merging.returncode

    def go_on(self, script, *flags):
        self.desk.next_turn(script)
        return Job(self.desk, "spawn", self.desk.user.spawn("--continue", self.id, "-p", "Go on", *flags))

    def sync(self):
        return Job(self.desk, self.kind, self("sync", "--json").json()[f"{self.kind}_id"])


def change(number, text):
    """A command that replaces a line of `a.txt`."""
    return f"sed 's/^line {number}$/{text}/' a.txt > a.new; mv a.new a.txt"


def commit(name):
    """A command that commits a new file, which holds its own name."""
    return f"echo {name} > {name}; git add {name}; git commit -qm 'Add {name}' {name}"
