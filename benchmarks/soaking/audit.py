"""Hold each verdict against the ledger, and look for what was left behind. Each check yields its faults."""

import fcntl
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress

import psutil
from soaking.steps import WAIT
from soaking.world import read_lines

from support import eventually


class Past:
    """What Meridian says of each spawn, beside what the ledger says."""

    def __init__(self, world):
        self.world, self.notes = world, defaultdict(list)
        self.events = world.events()
        self.starts = {each["id"]: each for each in self.events if each["event"] == "start"}
        self.shown, ids = {}, list(self.starts)
        for first in range(0, len(ids), 100):
            answer = world.ask("spawn", "wait", *ids[first : first + 100], *WAIT)
            self.shown |= {each["spawn_id"]: each for each in answer["spawns"]}
        for note in world.ledger():
            self.notes[note.get("spawn")].append(note)

    def of(self, spawn, what):
        return [note for note in self.notes.get(spawn, ()) if note["what"] == what]

    def killed(self, spawn):
        return {note["part"] for note in self.of(spawn, "killed")}

    def outcome(self, spawn):
        shown = self.shown[spawn]
        return shown["failure_reason"] if shown["status"] == "failed" else shown["status"]

    def children(self, spawn):
        return [each for each, start in self.starts.items() if start.get("parent_id") == spawn]

    def script(self, spawn):
        job = next((note["job"] for note in self.of(spawn, "began")), self.starts[spawn].get("key"))
        if job not in self.world.scripts and (earlier := self.starts[spawn].get("continues")):
            return self.script(earlier)
        return job, self.world.scripts.get(job, {})

    def earned(self, spawn):
        """The outcome that the agent's last run, its check and its review deserve, if they got that far."""
        job, script = self.script(spawn)
        # A sync needs no agent if its check passes.
        outcome, word = "unchecked" if self.of(spawn, "sync") else None, job
        for note in self.notes.get(spawn, ()):
            if note["what"] == "began":
                outcome = None
            elif note["what"] == "wrote":
                word = note["word"]
            elif note["what"] == "ended":
                outcome = "unchecked" if script.get("writes") and note["outcome"] == "succeeded" else note["outcome"]
            elif note["what"] == "checked" and outcome in ("unchecked", "succeeded", "checks"):
                outcome = note["outcome"]
        if outcome == "succeeded" and script.get("reviewed"):
            reviewers = self.children(spawn)
            return "succeeded" if word == job and reviewers and self.earned(reviewers[-1]) else "review"
        return "proof" if outcome == "succeeded" and script.get("is_refused") else outcome

    def was_stopped(self, spawn):
        start = self.starts[spawn]
        parent = start.get("parent_id")
        lost_race = parent and self.starts[parent]["kind"] == "race" and self.won(parent)
        in_vain = any(self.outcome(note["first"]) != "succeeded" for note in self.of(spawn, "follows"))
        asked = self.of(spawn, "cancelled") or ("mission_id" in start and self.of(start["mission_id"], "cancelled"))
        # A new sync of a mission stops the one that a killed conductor has left.
        is_left_over = "mission_id" in start and "task_id" not in start and parent and self.killed(parent)
        return asked or lost_race or is_left_over or in_vain or (parent and self.was_stopped(parent))

    def won(self, race):
        return any(self.outcome(each) == "succeeded" for each in self.children(race))

    def allowed(self, spawn):
        start, killed = self.starts[spawn], self.killed(spawn)
        children = {self.outcome(each) for each in self.children(spawn)}
        if start["kind"] == "race":
            found = {"succeeded"} if self.won(spawn) else children
        elif start["kind"] == "mission":
            # The story holds a mission's result against its branch. Only a task or a sync may fail it.
            tasks = {
                self.outcome(each)
                for each, its in self.starts.items()
                if its.get("task_id") and its["mission_id"] == start["mission_id"]
            }
            found = {"succeeded", *tasks, *children}
            killed |= self.killed(start["mission_id"])
        else:
            found = {self.earned(spawn), self.script(spawn)[1].get("limit")}
        has_begun = children or self.of(spawn, "began")
        another_turn_was_due = self.of(spawn, "sent") or self.earned(spawn) in ("checks", "quota", "review")
        parent = start.get("parent_id")
        lost_its_launcher = "launcher" in killed or (parent and (self.killed(parent) or self.was_stopped(parent)))
        if start.get("key", "").startswith("pull-") and "follower of the forge" in self.world.killed[None]:
            lost_its_launcher = True
        if "wrapper" in killed or (lost_its_launcher and not has_begun):
            found.add("orphaned")
        if "supervisor" in killed and (another_turn_was_due or not has_begun):
            found.add("orphaned")
        # A reviewer's checkout goes with the review, which ends with its parent's supervisor.
        lost_its_folder = start.get("agent") == "reviewer" and lost_its_launcher and not has_begun
        if killed & {"harness", "conductor"} or lost_its_folder:
            found.add("harness_error")
        if self.script(spawn)[1].get("reviewed") and (killed or any(map(self.killed, self.children(spawn)))):
            found.add("review")
        if "test's run" in killed:
            found |= {"checks", "proof"}
        return found | ({"cancelled"} if self.was_stopped(spawn) else set())


def verdicts(past):
    counts = Counter((each["id"], each["event"]) for each in past.events if each["event"] in ("start", "finalize"))
    yield from (f"{spawn} has {count} {event} events" for (spawn, event), count in counts.items() if count > 1)
    yield from (f"{spawn} ran unrecorded" for spawn in past.notes.keys() - past.starts if past.of(spawn, "began"))
    keys = Counter(start["key"] for start in past.starts.values() if "key" in start)
    yield from (f"the key {key} started {count} spawns" for key, count in keys.items() if count > 1)
    for spawn, shown in past.shown.items():
        job, script = past.script(spawn)
        if past.outcome(spawn) not in (allowed := past.allowed(spawn)):
            yield f"{spawn} is {past.outcome(spawn)}, not one of {allowed - {None}}: {shown.get('failure_detail')}"
        if shown["status"] == "succeeded" and job and f"did {job}" not in (shown["report"] or ""):
            yield f"{spawn} ({job}) has the report {shown['report']!r}"
        if (runs := len(past.of(spawn, "began"))) > script.get("turns", 1):
            yield f"{spawn} ran {runs} times"
        for note in past.of(spawn, "told"):
            if note["status"] != shown["status"]:
                yield f"{spawn} was first said to be {note['status']}, and then {shown['status']}"
        for refusal in past.of(spawn, "refused"):
            if any(refusal["at"] < note["at"] < refusal["until"] for note in past.of(spawn, "began")):
                yield f"{spawn} ran again before its quota had reset"
        yield from _messages(past, spawn)


def _messages(past, spawn):
    heard, lost = {note["message"] for note in past.of(spawn, "heard")}, past.shown[spawn].get("undelivered") or ()
    # An agent can be killed with its prompt unread.
    may_be_unread = past.killed(spawn) and past.outcome(spawn) != "succeeded"
    for note in past.of(spawn, "sent"):
        is_heard = note["message"] in heard
        if is_heard if note["status"] == "refused" else not (is_heard or note["message"] in lost or may_be_unread):
            yield f"{note['message']} to {spawn} was {note['status']}, and {'heard' if is_heard else 'never heard'}"


def escapes(past):
    yield from (f"{spawn} wrote outside its sandbox" for spawn in past.starts if past.of(spawn, "escaped"))


def inbox(past):
    """The inbox lists exactly what needs a person. The stories have dealt with every mission."""
    listed = {each["id"]: each["kind"] for each in past.world.ask("inbox", "--limit", "100000")["items"]}
    continued = {start.get("continues") for start in past.starts.values()}
    for spawn, start in past.starts.items():
        kind, outcome = listed.pop(spawn, None), past.outcome(spawn)
        is_dealt_with = spawn in continued or past.of(spawn, "merged") or past.of(spawn, "dropped")
        if is_dealt_with or outcome == "cancelled" or "mission_id" in start:
            allowed = {None}
        elif outcome == "succeeded":
            allowed = {"ready" if past.shown[spawn]["branch"] and "parent_id" not in start else None}
        else:
            # A parent that has waited for its child answers for the child's failure.
            allowed = {"question" if outcome == "blocked" else "failed", *([None] if "parent_id" in start else [])}
        if kind not in allowed:
            yield f"the inbox has {spawn}, which is {outcome}, as {kind} and not as {allowed}"
    yield from (f"the inbox has {name} as {kind}" for name, kind in listed.items())


def notices(past):
    """Each hook runs once, with the verdict. It may be lost only with its supervisor."""
    sent = defaultdict(Counter)
    for notice in read_lines(past.world.notes / "notices"):
        sent[notice["spawn_id"]][notice["event"], notice["failure_reason"] or notice["status"]] += 1
    for spawn, start in past.starts.items():
        outcome, is_mission = past.outcome(spawn), start["kind"] == "mission"
        due = Counter([("mission_end" if is_mission else "spawn_end", outcome)])
        if outcome in ("quota", "conflict") or (outcome == "blocked" and not is_mission):
            due["needs_person", outcome] = 1
        missing = due - sent[spawn]
        # A question that has its answer by then needs nobody.
        if any(each.get("continues") == spawn for each in past.starts.values() if outcome == "blocked"):
            del missing["needs_person", outcome]
        if sent[spawn] - due or (missing and "supervisor" not in past.killed(spawn)):
            yield f"the hooks of {spawn} were told {dict(sent[spawn])}, and not {dict(due)}"


def main_branch(world):
    merged = {note["job"] for note in world.ledger() if note["what"] == "merged"}
    jobs = world.files("main") & world.scripts.keys()
    yield from (f"{job} was merged, and is not on main" for job in merged - jobs)
    yield from (f"{job} is on main, and was not merged" for job in jobs - merged)
    yield from (
        f"main has {job} wrong" for job in jobs & merged if (world.user.root / "work" / job).read_text() != f"{job}\n"
    )
    if changes := world.user.git("status", "--porcelain"):
        yield f"the checkout has changes: {changes}"


def logs(world):
    """A supervisor writes to its log only when something has gone wrong in it."""
    for log in world.user.state.glob("spawns/*/*.log"):
        with suppress(FileNotFoundError):
            text = log.read_text()
            if text and (log.name == "supervisor.log" or re.search(r'File ".*/meridian/(?!worktrees/)', text)):
                yield f"{log.parent.name}/{log.name}: {text[-1500:]}"


def processes(world):
    with suppress(AssertionError):
        eventually(lambda: not world.user.processes(), 180)
    for process in world.user.processes():
        with suppress(psutil.Error):
            yield f"{process.cmdline()} of {process.environ().get('MERIDIAN_SPAWN_ID')} lives on"


def inherited_descriptors(world):
    for note in world.ledger():
        if note.get("inherited"):
            yield f"the agent of {note['spawn']} inherited {note['inherited']} descriptors"


def collect(world):
    """Run `gc` as if an hour later, since it spares what a launcher may still be writing. Gives what it kept."""
    home, state = world.user.home, world.user.state
    for path in (*home.glob(".meridian/*/*"), *home.glob("tmp/*"), *state.glob("*/*"), *home.parent.glob("**/.*.tmp")):
        os.utime(path, (time.time() - 3600,) * 2)
    return world.ask("gc", "--yes", "--older-than", "0s")["kept"]


def _holds_work(world, name):
    """Whether it has changes that are uncommitted, or not in main's history; or is a mission that can be resumed."""
    if name.startswith("m") and world.ask("mission", "show", name)["status"] == "failed":
        return True
    if any(world.user.git("status", "--porcelain", cwd=each) for each in world.user.worktrees() if each.name == name):
        return True
    return bool(world.user.git("diff", "--name-only", f"main...meridian/{name}"))


def worktrees(world, kept):
    folders = {path.name for path in world.user.worktrees()}
    known = {path.name for path in world.user.root.glob(".git/worktrees/*")}
    yield from (f"git has a record of {name}, which has no folder" for name in known - folders)
    yield from (f"{name} is left, and gc does not name it" for name in folders - kept.keys())
    yield from kept_in_vain(world, kept)


def kept_in_vain(world, kept):
    return (f"{name} is kept and holds no work: {kept[name]}" for name in kept if not _holds_work(world, name))


def branches(world, kept):
    # What was pushed stays for a pull request that was closed, since that can be opened again.
    lasting = ("refs/heads/main", "refs/remotes/", "refs/meridian/fetched", "refs/meridian/pushed/")
    for ref in world.user.git("for-each-ref", "--format=%(refname)").split():
        if not ref.startswith(lasting) and kept.keys().isdisjoint(ref.split("/")):
            yield f"{ref} is left, and gc does not name it"


def locks(world):
    user = world.user
    yield from (f"git's {path.relative_to(user.root)} is left" for path in user.root.glob(".git/**/*.lock"))
    for path in user.home.parent.rglob("*lock"):
        with open(path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield f"{path} is held"


def litter(world):
    patterns = ("home/tmp/*", "home/.meridian/run/*", "project/.git/*scratch*", "**/*.tmp")
    folder = world.user.home.parent
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        yield f"{path.relative_to(folder)} is left"
