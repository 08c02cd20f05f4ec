"""The project that the soak works in, and the ledger of what really happened there."""

import fcntl
import json
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

# Passes unless an agent has written the word.
CHECK = """
sleep 0.2
if grep -rqs wrong work; then outcome=checks; else outcome=succeeded; fi
echo '{"what": "checked", "spawn": "'$MERIDIAN_SPAWN_ID'", "outcome": "'$outcome'"}' >> "$HOME/ledger"
[ $outcome = succeeded ]
"""
PATIENCE = 600


class Fault(Exception):
    """A broken promise after which a story cannot go on."""


class World:
    def __init__(self, user):
        self.user, self.scripts, self.faults, self.counts = user, {}, defaultdict(list), Counter()
        self.numbers = count(1)
        self.server = None
        agent = f"#!{sys.executable} -IS\n{Path(__file__).with_name('agent.py').read_text()}"
        user.script("claude", agent)
        user.harness("text", agent, "slots = 4")
        user.script("check", CHECK)
        for folder in ("jobs", "tmp"):
            (user.home / folder).mkdir()
        user.env["TMPDIR"] = str(user.home / "tmp")
        (user.home / "ledger").touch()
        # What Meridian leaves for the user to commit would otherwise count as uncommitted work.
        (user.root / ".git/info/exclude").write_text(".meridian/\n")

    def job(self, rng, **script):
        """Script an agent's work. The job's name is one word, which no other name begins with."""
        name = f"job{next(self.numbers)}x"
        self.scripts[name] = {"ends": "well", "pause": rng.random() * 3, "strays": rng.random() < 0.1} | script
        (self.user.home / "jobs" / name).write_text(json.dumps(self.scripts[name]))
        return name

    def note(self, what, **values):
        with open(self.user.home / "ledger", "a") as ledger:
            ledger.write(json.dumps({"what": what, **values}) + "\n")

    def ledger(self):
        return [json.loads(line) for line in (self.user.home / "ledger").read_text().splitlines()]

    def fault(self, kind, text):
        self.faults[kind].append(text)
        print(f"FAULT ({kind}): {text}", file=sys.stderr, flush=True)

    def attempt(self, *arguments, kill_after=None):
        """The JSON and the exit code of one command, or None if it was killed."""
        with self.user.start(*arguments, "--json", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=kill_after or PATIENCE)
            process.kill()
            try:
                output, errors = process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                raise Fault(f"{arguments} handed its output's descriptors on to another process") from None
        if process.returncode == -signal.SIGKILL:
            return None
        if not output or "Traceback" in errors:
            raise Fault(f"{arguments} exited with {process.returncode}: {errors.strip()}")
        return json.loads(output), process.returncode

    def ask(self, *arguments):
        """A command's JSON. One that is killed is run again, as its caller would do."""
        for _ in range(20):
            if answer := self.attempt(*arguments):
                return answer[0]
        raise Fault(f"{arguments} never answered")

    def perhaps_cut_short(self, rng, seconds, *arguments):
        """Kill a fifth of these commands at some moment within `seconds`. They are too brief to be hit by chance."""
        answer = self.attempt(*arguments, kill_after=rng.uniform(0.02, seconds) if rng.random() < 0.2 else None)
        self.counts["kills of a launcher or merge"] += not answer
        return answer and answer[0]

    def discard(self, name):
        """Give up a spawn's unmerged work. Git trips over a worktree that another process is adding, hence the lock."""
        with open(self.user.root / ".git/meridian-worktrees.flock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder := self.user.state / "worktrees" / name).exists():
                self.user.git("worktree", "remove", "--force", folder)
            self.user.git("branch", "-D", f"meridian/{name}")

    def files(self, revision):
        return set(self.user.git("ls-tree", "--name-only", revision, "work/").replace("work/", "").split())
