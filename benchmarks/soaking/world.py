"""The project that the soak works in, and the ledger of what really happened there."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

from measure import size

from meridian.process import sandbox
from support import eventually

# Passes unless an agent has written the word, or two have made the same claim.
CHECK = """
sleep 0.2
outcome=succeeded
if grep -rqs wrong work || [ -n "$(sort work/*.claim 2>/dev/null | uniq -d)" ]; then outcome=checks; fi
form='{"at": %s, "what": "checked", "spawn": "%s", "outcome": "%s"}\\n'
printf "$form" "$(date +%s)" "$MERIDIAN_SPAWN_ID" $outcome >> ~/notes/ledger
[ $outcome = succeeded ]
"""
# The pause lets a kill land in it.
TEST = """\
import time
import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_add(self):
        time.sleep(0.3)
        self.assertEqual(add({}), {})
"""
# One test fails, and one passes in spite of the bug. No work on these files is merged, so that stays true.
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_add.py": TEST.format("2, 3", 5),
    "test_zero.py": TEST.format("2, 0", 2),
}
CONFIG = """
[sandbox]
writable = ["~/notes"]
[hooks]
spawn_end = "cat >> ~/notes/notices"
mission_end = "cat >> ~/notes/notices"
needs_person = "cat >> ~/notes/notices"
"""
CUT_SHORT = size(0.2, 0)
"""The share of brief commands that are killed."""
PATIENCE = 900
"""The seconds after which a command counts as hanging, however loaded the machine is."""


class Fault(Exception):
    """A broken promise after which a story cannot go on."""


class Refused(Fault):
    """A command gave an error and no result."""


def pause(share, began, deadline):
    """Sleep for a share of the time since `began`, and no longer than until `deadline`."""
    now = time.monotonic()
    time.sleep(max(0, min(share * (now - began), deadline - now)))


def read_lines(path):
    """The entries of a file of JSON lines, less one that is still being written."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


class World:
    def __init__(self, user):
        self.user, self.scripts, self.faults, self.counts = user, {}, defaultdict(list), Counter()
        self.numbers = count(1)
        self.server = self.forge = None
        self.killed = defaultdict(set)
        """The parts of each spawn that were killed."""
        self.stories_began = {}
        """When each story that is under way began."""
        self.committing, self.at_forge = threading.Lock(), threading.Lock()
        self.can_confine = bool(sandbox.available())
        self.notes = user.home / "notes"
        agent = f"#!{sys.executable} -IS\n{Path(__file__).with_name('agent.py').read_text()}"
        user.script("claude", agent)
        user.harness("text", agent, "slots = 4")
        user.script("check", CHECK)
        user.configure(CONFIG)
        for folder in ("jobs", "notes", "tmp"):
            (user.home / folder).mkdir()
        user.env["TMPDIR"] = str(user.home / "tmp")
        for name in ("ledger", "notices"):
            (self.notes / name).touch()
        # What Meridian leaves for the user to commit would otherwise count as uncommitted work.
        (user.root / ".git/info/exclude").write_text(".meridian/\n")
        for name, text in FILES.items():
            self.commit(name, text)

    def job(self, rng, **script):
        """Script an agent's work. The job's name is one word, which no other name begins with."""
        name = f"job{next(self.numbers)}x"
        self.scripts[name] = {"ends": "well", "pause": rng.random() * 3, "strays": rng.random() < 0.1} | script
        (self.user.home / "jobs" / name).write_text(json.dumps(self.scripts[name]))
        return name

    def note(self, what, **values):
        if what == "killed":
            self.killed[values["spawn"]].add(values["part"])
        with open(self.notes / "ledger", "a") as ledger:
            ledger.write(json.dumps({"at": time.time(), "what": what, **values}) + "\n")

    def ledger(self):
        return read_lines(self.notes / "ledger")

    def events(self):
        """Meridian's own journal of spawns."""
        return read_lines(self.user.state / "spawns.jsonl")

    def starts(self, **values):
        """The `start` event of each spawn that has these values."""
        return [each for each in self.events() if each["event"] == "start" and values.items() <= each.items()]

    def fault(self, kind, text):
        """Print a fault with the ledger of all that it names. Their folders are copied, since `gc` will thin them."""
        self.faults[kind].append(text)
        names, lines = set(re.findall(r"\b(?:[pm]\d+|job\d+x)\b", text)), [f"FAULT ({kind}): {text}"]
        for note in self.ledger():
            if names & {note.get("spawn"), note.get("job"), *note.get("command", "").split()[:3]}:
                when = time.strftime("%H:%M:%S", time.gmtime(note.pop("at")))
                lines.append(f"    {when} {' '.join(map(str, note.values()))}")
        for name in names:
            with suppress(OSError):
                shutil.copytree(self.user.state / "spawns" / name, self.notes / "faults" / name)
        print(*lines[:80], sep="\n", file=sys.stderr, flush=True)

    def attempt(self, *arguments, kill_after=None):
        """The JSON and the exit code of one command, or None if it was killed."""
        command = " ".join(map(str, arguments))
        with self.user.start(*arguments, "--json", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=kill_after or PATIENCE)
            has_hung = not kill_after and process.poll() is None
            process.kill()
            try:
                output, errors = process.communicate(timeout=120)
            except subprocess.TimeoutExpired:
                raise Fault(f"`{command}` handed its output's descriptors on to another process") from None
        self.note("ran", command=command, code=process.returncode, error="" if output else errors.strip()[-300:])
        if has_hung or "Traceback" in errors:
            raise Fault(f"`{command}` {'hung' if has_hung else 'broke'}: {errors.strip()}")
        if process.returncode == -signal.SIGKILL:
            return None
        if not output:
            raise Refused(f"`{command}` exited with {process.returncode}: {errors.strip()}")
        return json.loads(output), process.returncode

    def ask(self, *arguments):
        """A command's JSON. One that is killed is run again, as its caller would do."""
        for _ in range(200):
            if answer := self.attempt(*arguments):
                return answer[0]
        raise Fault(f"{arguments} never answered")

    def perhaps_cut_short(self, rng, seconds, *arguments):
        """Kill some of these commands at some moment within `seconds`. They are too brief to be hit by chance."""
        answer = self.attempt(*arguments, kill_after=rng.uniform(0.02, seconds) if rng.random() < CUT_SHORT else None)
        self.counts["kills of a brief command"] += not answer
        return answer and answer[0]

    def insist(self, rng, seconds, *arguments):
        """The JSON of a command that may be cut short, and is then run again."""
        return self.perhaps_cut_short(rng, seconds, *arguments) or self.ask(*arguments)

    def commit(self, path, text):
        """Commit a file as the user, who tries again while a merge has git's locks."""

        def commits():
            with suppress(subprocess.CalledProcessError):
                self.user.git("add", path)
                return self.user.git("commit", "-m", f"Edit {path}", path)

        with self.committing:
            self.user.write(path, text)
            eventually(commits, PATIENCE)
            self.counts["commits by the user"] += 1

    def files(self, revision):
        return set(self.user.git("ls-tree", "--name-only", revision, "work/").replace("work/", "").split())
