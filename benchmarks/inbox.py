"""`meridian inbox` after a long history, with a night's results in it."""

import past
from measure import ratio, report, scratch_user, size

LONG = size(100_000, 20)


def a_night(user):
    """Leave two questions, two failures, five branches to merge and two that are merged."""
    user.env["MERIDIAN_DEFAULT_MODEL"] = user.harness("sh", r"sed -n 's/^\$ //p' | sh")
    for number in range(size(2, 1)):
        user.run("-p", f"$ meridian ask 'Question {number}?'")
        user.run("-p", "$ exit 1")
        user("spawn", "merge", user.run("-p", f"$ seq 9 > merged-{number}", "--worktree")["spawn_id"])
    for number in range(size(5, 1)):
        user.run("-p", f"$ seq 9 > ready-{number}", "--worktree")
    assert len(user("inbox", "--json").json()["items"]) == size(9, 3)


def main():
    with scratch_user() as user:
        past.fill(user.root, LONG, reports=False)
        report(f"An empty `inbox` at {LONG:,} past spawns, CPU in bare starts", ratio(user, "inbox"), at_most=7)
        a_night(user)
        report("The same with nine entries", ratio(user, "inbox"), at_most=7)
