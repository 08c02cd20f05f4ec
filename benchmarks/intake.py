"""How much of GitHub's quota `intake` uses while nothing happens."""

import shutil
from contextlib import closing

from measure import report, scratch_user, size

from meridian.ops import pr
from support.forges.github import HOURLY_QUOTA, GitHub

PULLS = size(50, 2)


def a_round(user, forge):
    """The requests that one round sends, and how many of them count against the quota."""
    sent, used = len(forge.requests), forge.quota_used
    rows = user("intake", "--label", "meridian", "--once", "--no-confine", "--json", timeout=3600).json()["issues"]
    assert [row["state"] for row in rows] == ["open"] * PULLS, rows
    return len(forge.requests) - sent, forge.quota_used - used


def main():
    with scratch_user() as user, closing(GitHub(user.root.parent)) as forge:
        user.env["MERIDIAN_DEFAULT_MODEL"] = user.harness("sh", 'echo new > "$MERIDIAN_SPAWN_ID.txt"; echo Done.')
        forge.attach(user)
        for number in range(PULLS):
            forge.label(forge.open_issue(f"Add file {number}"))
        a_round(user, forge)
        for pull in forge.pulls():
            forge.set_ci(pull.number, "success", log="")
            forge.comment_on_pull(pull.number, "Thanks!", by="stranger")
        a_round(user, forge)

        sent, used = a_round(user, forge)
        rounds_an_hour = 3600 / pr.interval_seconds(pr.INTERVAL)
        share = 100 * used * rounds_an_hour / HOURLY_QUOTA
        report(f"An idle hour with {PULLS} open pull requests, of GitHub's quota", share, at_most=5, unit="%")
        report("Requests in an idle round, free ones included", sent)
        shutil.rmtree(user.home / ".meridian/forge")
        report("One round with nothing kept, of GitHub's quota", 100 * a_round(user, forge)[1] / HOURLY_QUOTA, unit="%")
