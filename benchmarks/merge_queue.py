"""How many lengths of a slow check a mission of independent tasks takes."""

import time

from measure import report, scratch_user, size

TASKS, CHECK = size((16, 2), (2, 0.1))
# It adds the file that the last line of its prompt names.
AGENT = 'touch "$(tail -n 1)"; echo Done'


def lengths(condition, merged):
    """The time from `mission run` to the end of `mission wait`, over that of the check's sleep."""
    with scratch_user() as user:
        model = user.harness("bench", AGENT)
        tasks = "".join(f'[[task]]\nid = "t{number}"\nprompt = "t{number}"\n' for number in range(TASKS))
        checks = [f"sleep {CHECK}; {condition}"]
        user.write("plan.toml", f'model = "{model}"\nparallel = {TASKS}\nchecks = {checks}\n{tasks}')
        user("mission", "run", "plan.toml", "--plan-only")
        started = time.perf_counter()
        user("mission", "run", "plan.toml")
        shown = user("mission", "wait", "m1", "--timeout", "1h", "--json").json()
        took = time.perf_counter() - started
        assert sum(task["status"] == "succeeded" for task in shown["tasks"]) == merged, shown["report"]
        return took / CHECK


def main():
    report(f"{TASKS} tasks, in lengths of the check", lengths("true", TASKS), at_most=5)
    bad = f"t{TASKS // 2}"
    report("With two tasks that fail only together", lengths(f"! ls t0 {bad}", TASKS - 1), at_most=8)
    only_merged = f"git symbolic-ref -q HEAD || ! ls {bad}"
    report("With one task that fails only in a fresh checkout", lengths(only_merged, TASKS - 1), at_most=8)
