"""A seeded run of random git by a user and agents, in which git is also killed, judged by four rules.

1. The files after a merge passed the checks, and differ from before only by the work that was shown.
2. Nothing is deleted until its content is on the target, or the user discards it.
3. The user's uncommitted files are never lost, and no branch of ours holds them.
4. A git step that fails is an error, never "no change".
"""

import json
import random
import subprocess
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from support import eventually
from work_rules import moves
from work_rules.desk import GIT, PAUSE, Desk, Job

LIST_LINES = "grep -r '' . --exclude=.git --exclude-dir=.git --exclude-dir=.meridian"
CHECK = f'! grep -rqs ^agent.*wrong . --exclude-dir=.git && {LIST_LINES} > "$(mktemp "$HOME/passed/XXXXXX")"'
# Once `doom` names a call and a moment, that call of git dies: before it starts, as it works, or when it is done.
MORTAL_GIT = f"""
    [ -z "$IS_AGENT" ] && [ -e "$HOME/doom" ] && read -r call moment < "$HOME/doom" || exec {GIT} "$@"
    echo >> "$HOME/calls"
    [ "$(wc -l < "$HOME/calls")" -ge "$call" ] && mv "$HOME/doom" "$HOME/doomed" 2>/dev/null || exec {GIT} "$@"
    echo "$*" > "$HOME/doomed"
    case $moment in
        during) timeout -s KILL 0.003 {GIT} "$@" ;;
        after) {GIT} "$@" > /dev/null ;;
    esac
    kill -KILL $$
"""
# The agent that is given a conflict keeps both sides.
RESOLVE = """
    for file in $(grep -rlE '^(<<<<<<<|>>>>>>>)' . --exclude-dir=.git); do
        text=$(grep -vE '^(<<<<<<<|=======|>>>>>>>|[|]{7})' $file | awk '!seen[$0]++'); echo "$text" > $file
    done
"""


class Broken(AssertionError):
    """A rule does not hold. Rule 0 is for any other wrong answer."""

    def __init__(self, rule, text):
        super().__init__(f"rule {rule}: {text}")
        self.rule = rule


def require(rule, faults, text):
    if faults:
        raise Broken(rule, f"{text}: {sorted(faults) if isinstance(faults, set) else faults}")


def lines_of(listing):
    return {row.rpartition(":")[2] for row in listing.splitlines()}


def by(author, lines):
    return {line for line in lines if line.startswith(author)}


def shared(listing):
    """The rows of a listing, `path:line`, that a checkout and a worktree should have in common."""
    rows = (row.removeprefix("./").removeprefix("HEAD:") for row in listing.splitlines())
    return Counter(row for row in rows if not row.startswith(moves.APART))


class View(NamedTuple):
    """What the user has. `files` and `commit` are listings."""

    head: str
    files: str
    commit: str
    index: set
    stashes: str

    @property
    def uncommitted(self):
        return lines_of(self.files) - lines_of(self.commit)


class Work:
    """A spawn or mission that is not discarded, and what its agent has really done."""

    def __init__(self, job):
        self.job, self.folder = job, None
        self.owed, self.apart = set(), set()
        """The agent's lines that are not merged yet; and those of them in ignored files or nested repositories."""
        self.added, self.removed = set(), set()
        self.is_plain = True
        """Whether `added` and `removed` are all that may be shown: nothing has given it another base."""
        self.has_failed = False


class Game:
    def __init__(self, user, seed, moments=("before", "after")):
        self.desk, self.home, self.rng = Desk(user), user.home, random.Random(seed)
        self.moves, self.moments = moves.Moves(self.rng, count(1)), moments
        self.works, self.log, self.counts = [], [], Counter()
        self.answer = {}
        """What the latest `merge` printed."""
        self.published = set()
        """Every line that the user has ever committed."""
        user.script("git", MORTAL_GIT)
        user.script("check", CHECK)
        (self.home / "passed").mkdir()
        self.desk.sh(moves.SETUP)

    def play(self, steps):
        weights = {
            self.begin: 5,
            self.merge: 5,
            self.go_on: 2,
            self.sync: 2,
            self.gc: 2,
            self.discard: 1,
            self.rename: 1,
        }
        try:
            for _ in range(steps):
                self.user_acts()
                step = self.rng.choices(list(weights), list(weights.values()))[0] if self.works else self.begin
                self.counts[step.__name__] += 1
                step()
            for work in list(self.works):
                self.merge(work)
            self.gc()
        except AssertionError as error:
            error.add_note("\n".join(self.log))
            raise

    # What the user and the agents do

    def user_acts(self):
        for _ in range(self.rng.randint(0, 3)):
            script = self.moves.of_user()
            self.log.append(f"user: {script}")
            self.desk.sh(f"set +e; {script}", check=False)
            self.published |= lines_of(self.desk.sh("git grep '' HEAD"))

    def rename(self):
        self.log.append("user: renames the project")
        self.desk.rename()

    def script(self):
        """An agent's turn, which lists its files before and after; and whether it stays on its base."""
        steps = [self.moves.of_agent() for _ in range(self.rng.randint(1, 4))]
        is_plain = self.rng.random() > 0.25
        if not is_plain:
            steps.insert(self.rng.randrange(len(steps)), self.moves.upheaval())
        if self.rng.random() < 0.05:
            steps.append(f"echo {self.moves.name('agent')}wrong >> a.txt")
        steps.insert(self.rng.randint(0, len(steps)), PAUSE)
        self.log += (f"agent: {step}" for step in steps)
        return "\n".join(["set +e", f'{LIST_LINES} > "$HOME/began"', *steps, f'{LIST_LINES} > "$HOME/ended"']), is_plain

    def begin(self):
        kind = self.rng.choice(["spawn", "spawn", "spawn", "mission"])
        self.log.append(f"meridian: a new {kind}")
        script, is_plain = self.script()
        with self.git_may_die(60):
            started = self.command(lambda: self.desk.launch(script, "--check", "check", "--json", kind=kind))
            if not started.exit_code:
                self.works.append(work := Work(Job(self.desk, kind, started.json()[f"{kind}_id"])))
                work.is_plain = is_plain
                self.follow(work)
        if not started.exit_code:
            self.judge_turn(work)

    def go_on(self):
        work = self.rng.choice(self.works)
        if work.job.kind == "spawn":
            self.log.append(f"meridian: --continue {work.job.id}")
            script, is_plain = self.script()
            work.is_plain &= is_plain
            self.another_turn(work, script, "spawn", "--continue", work.job.id, "-p", "Go on", "--retries=0")

    def sync(self):
        work = self.rng.choice(self.works)
        self.log.append(f"meridian: sync {work.job.id}")
        work.is_plain = False
        self.another_turn(work, RESOLVE, work.job.kind, "sync", work.job.id)

    def another_turn(self, work, script, *words):
        self.desk.next_turn(script)
        with self.git_may_die(60):
            started = self.command(lambda: self.desk.user(*words, "--json"))
            if not started.exit_code:
                work.job = Job(self.desk, work.job.kind, started.json()[f"{work.job.kind}_id"])
                self.follow(work)
        if not started.exit_code:
            self.judge_turn(work)

    def follow(self, work):
        """Wait for the work, while the user goes on in the checkout."""
        before = self.view()
        with self.desk.user.start(
            work.job.kind, "wait", work.job.id, "--timeout", "200s", stderr=subprocess.STDOUT
        ) as waiting:
            eventually(lambda: waiting.poll() is not None or (self.home / "paused").exists(), 220)
            if (self.home / "paused").exists():
                self.require_untouched(before)
                self.user_acts()
                before = self.view()
                self.desk.release()
            said = waiting.communicate()[0]
        self.log.append(f"  {work.job.id}: {said.strip()}")
        require(0, (waiting.returncode == 124 or "Traceback" in said) and said, "waiting")
        self.require_untouched(before)
        work.has_failed = bool(waiting.returncode)

    def discard(self):
        work = self.rng.choice(self.works)
        self.log.append(f"meridian: discard {work.job.id}")
        with self.git_may_die(15):
            result = self.command(lambda: work.job("discard"))
        if result.exit_code:
            result = self.command(lambda: work.job("discard"))
        require(0, result.exit_code and result.stderr, "discard fails")
        require(0, work.folder and work.folder.exists() and str(work.folder), "discard left the worktree")
        self.works.remove(work)
        self.require_kept()

    def gc(self):
        self.log.append("meridian: gc")
        with self.git_may_die(30):
            self.command(self.desk.gc)
        self.require_kept()
        self.works = [work for work in self.works if work.owed or (work.folder and work.folder.exists())]

    def merge(self, work=None):
        work = work or self.rng.choice(self.works)
        flags = self.rng.choice([[], [], ["--squash"], ["--into", self.moves.name("landed")]])
        self.log.append(f"meridian: merge {work.job.id} {' '.join(flags)}")
        added, removed = self.shown(work)
        before = self.view()
        with self.git_may_die(60) as deaths:
            status = self.status_of_merge(work, flags)
        if deaths and status == "error":
            status = self.status_of_merge(work, flags)
        self.counts[f"merges: {status}"] += 1
        if not status.endswith("merged") or "--into" in flags:
            self.require_untouched(before)
        if status.endswith("merged") and "--into" in flags:
            self.judge_branch(work, flags[1], before, added, removed, status)
        elif status.endswith("merged"):
            self.judge_checkout(work, before, added, removed, status)
        self.require_private()

    def status_of_merge(self, work, flags):
        result = work.job("merge", "--json", *flags)
        self.log.append(f"  {result.stdout.strip()} {result.stderr.strip()}")
        self.answer = json.loads(result.stdout or "{}")
        return self.answer.get("status", "error")

    def command(self, run):
        """Run a command that must leave the checkout as it is."""
        before = self.view()
        result = run()
        self.log.append(f"  {result.stdout.strip()} {result.stderr.strip()}")
        self.require_untouched(before)
        return result

    @contextmanager
    def git_may_die(self, calls):
        """A third of the time, one of the next `calls` calls of git is killed. Gives a list that then names it."""
        deaths, doom = [], f"{self.rng.randint(1, calls)} {self.rng.choice(self.moments)}\n"
        if self.rng.random() < 1 / 3:
            (self.home / "calls").write_text("")
            (self.home / "doom").write_text(doom)
        yield deaths
        (self.home / "doom").unlink(missing_ok=True)
        if call := self.take("doomed"):
            deaths.append(call)
            self.counts["kills of git"] += 1
            self.log.append(f"  killed {doom.split()[1]}: git {call.strip()}")
            # Git itself tells the user to do this after a kill.
            self.desk.sh("find .git -name '*.lock' -delete", check=False)

    # What can be seen from outside

    def take(self, name):
        """The text of a note that a script has left, which is then removed."""
        path = self.home / name
        text = path.read_text() if path.exists() else ""
        path.unlink(missing_ok=True)
        return text

    def view(self):
        commands = (
            "git rev-parse HEAD --symbolic-full-name HEAD",
            f"{LIST_LINES} | sort -s -t: -k1,1",
            "git grep '' HEAD",
        )
        commands += "git grep --cached ''", "git stash list --format=%H"
        head, files, commit, index, stashes = self.desk.sh("; echo ===; ".join(commands)).split("===\n")
        return View(head, files, commit, lines_of(index), stashes)

    def shown(self, work):
        """The lines that `diff` adds, and those that it removes. A mission shows its tasks' changes."""
        spawns = [work.job.id] if work.job.kind == "spawn" else [task["spawn_id"] for task in work.job.show()["tasks"]]
        rows = [row for name in spawns if name for row in self.desk.user("spawn", "diff", name).stdout.splitlines()]
        added, removed = ({row[1:] for row in rows if row[:1] == sign and row[:3] != sign * 3} for sign in "+-")
        return added - removed, removed - added

    def passed(self):
        return [shared(path.read_text()) for path in (self.home / "passed").iterdir()]

    # The rules

    def judge_turn(self, work):
        (self.home / "turn").unlink(missing_ok=True)
        began, ended = self.take("began"), self.take("ended")
        if ended:
            require(2, work.owed - lines_of(began), "the agent went on without its earlier work")
            added, removed = lines_of(ended) - lines_of(began), lines_of(began) - lines_of(ended)
            work.added, work.removed = work.added | added, work.removed | removed
            work.owed = (work.owed | by("agent", added) - self.published) - removed
            work.apart |= lines_of(
                "\n".join(row for row in ended.splitlines() if row.startswith(("./nested", f"./{moves.APART}")))
            )
        spawn = work.job.id if work.job.kind == "spawn" else work.job.show()["tasks"][0]["spawn_id"]
        if spawn and (folder := self.desk.user.show(spawn)["worktree"]):
            work.folder = Path(folder)
        self.counts["turns that failed" if work.has_failed else "turns that succeeded"] += 1
        if not work.has_failed:
            added, removed = self.shown(work)
            missing = work.owed - work.apart - added - lines_of(self.view().files)
            require(4, missing, f"{work.job.id} succeeded, and its diff lacks")
            if work.is_plain:
                require(1, (added - work.added) | (removed - work.removed), "the diff has what the agent did not do")
        self.require_private()

    def judge_checkout(self, work, before, added, removed, status):
        after = self.view()
        old, new = lines_of(before.files), lines_of(after.files)
        require(3, by("user", before.uncommitted) - self.published - new, "the user's uncommitted lines are gone")
        require(
            3, by("user", before.index - lines_of(before.commit)) - self.published - after.index, "no longer staged"
        )
        require(3, by("user", before.uncommitted) - self.published & lines_of(after.commit), "a draft was committed")
        require(3, before.stashes != after.stashes, "the stash has changed")
        if not (work.job.kind == "mission" and work.has_failed):
            require(4 if status == "already_merged" else 1, added - new, f"{status}, but without")
            require(4 if status == "already_merged" else 1, removed & new, f"{status}, but still with")
            require(2 if status == "merged" else 4, work.owed - work.apart - new, f"{status}, but without the agent's")
        self.require_only_shown(old, new, added, removed)
        self.require_only_shown(lines_of(before.commit), lines_of(after.commit), added, removed)
        if new != old:
            # The checks see the user's uncommitted files only if `merge` says so.
            landed = after.files if self.answer["checked_with"] else after.commit
            require(1, shared(landed) not in self.passed(), "no check passed on what landed")
        self.published |= lines_of(after.commit)
        work.owed -= new
        work.is_plain = False

    def judge_branch(self, work, branch, before, added, removed, status):
        listing = self.desk.sh(f"git grep '' {branch}", check=status == "merged").replace(f"{branch}:", "")
        old, new = lines_of(before.commit), lines_of(listing or before.commit)
        self.require_only_shown(old, new, added, removed)
        require(3, by("user", new) - self.published, f"a draft is on {branch}")
        if new != old:
            require(1, shared(listing) not in self.passed(), f"no check passed on {branch}")
        work.owed -= new
        work.is_plain = False

    def require_only_shown(self, old, new, added, removed):
        require(1, new - old - added, "the merge added what was not shown")
        require(1, old - new - removed, "the merge removed what was not shown")

    def require_untouched(self, before):
        after = self.view()
        changed = {name for name in View._fields if getattr(before, name) != getattr(after, name)}
        require(3, changed, "a command that merged nothing here has changed the user's")

    def require_private(self):
        rows = self.desk.history("--glob=refs/heads/meridian main").splitlines()
        held = by("user", {row[1:] for row in rows if row.startswith("+")})
        require(3, held - self.published, "a branch holds the user's uncommitted lines")

    def require_kept(self):
        """What is not merged is still in a worktree, or on a branch."""
        found = lines_of(self.view().files) | {row[1:] for row in self.desk.history().splitlines()}
        for work in self.works:
            there = work.folder and work.folder.exists() and self.desk.sh(LIST_LINES, cwd=work.folder, check=False)
            missing = work.owed - found - lines_of(there or "")
            if missing and work.job.kind == "mission":
                # A task's edits to a draft are on no branch, and its worktree goes once the mission has them.
                missing -= self.shown(work)[0]
            require(2, missing, f"the work of {work.job.id} was deleted")
