"""What must hold after any kills. The seeded test and the benchmark share it."""

import json
from collections import Counter
from contextlib import suppress

import psutil

# Notes that it began and that it ended, under the task's own name.
AGENT = (
    'task=$(cat); echo "$task" >> "$HOME/began"; sleep "${PAUSE:-0}"; echo "$task" >> "$HOME/ended"; echo "did $task"'
)


def supervisors(user):
    found = []
    for process in user.processes():
        with suppress(psutil.Error):
            if "meridian.spawn.supervisor" in process.cmdline():
                found.append(process)
    return found


def faults(user, printed):
    """Each broken promise, given the id that was printed for each task."""
    user("spawn", "wait", "--timeout", "120s")
    events = [json.loads(line) for line in (user.state / "spawns.jsonl").read_text().splitlines()]
    starts, verdicts = (
        Counter(each["id"] for each in events if each["event"] == kind) for kind in ("start", "finalize")
    )
    verdict = {each["id"]: each for each in events if each["event"] == "finalize"}
    began, ended = (Counter((user.home / name).read_text().split()) for name in ("began", "ended"))
    task_of = {each: (user.state / "spawns" / each / "prompt.md").read_text() for each in starts}
    found = [f"{task} ran {count} times" for task, count in began.items() if count > 1]
    found += [f"{each} was given out {count} times" for each, count in starts.items() if count > 1]
    found += [f"{each} has {verdicts[each]} verdicts" for each in starts if verdicts[each] != 1]
    found += [f"{each} was printed for {task}" for task, each in printed.items() if task_of.get(each) != task]
    found += [f"{task} ran unrecorded" for task in began.keys() - task_of.values()]
    for each, task in task_of.items():
        report = user.state / "spawns" / each / "report.md"
        outcome = verdict.get(each, {}).get("error"), report.exists() and report.read_text()
        if outcome != ((None, f"did {task}\n") if task in ended else ("orphaned", False)):
            found.append(f"{each} ({task}) ended as {outcome}")
    return found
