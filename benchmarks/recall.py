"""Which notes go into a prompt, with and without the embedding model.

The notes, the tasks and the pairing are model-written and model-labelled, and few: take the figures as a sanity check.
"""

import os

import measure

from meridian.search import embedding
from meridian.search.memory import relevance
from meridian.store.project import Project
from support import minilm

TASKS_BY_NOTE = {
    "Run database migrations with `make migrate` before the tests.": [
        "Add a last_login column to users and write its migration",
        "Change the SQL schema so that orders have a currency",
    ],
    "Invoices are rounded half to even, in cents, by billing/money.py.": [
        "Invoice totals are off by one cent. Find out why.",
        "Apply a percentage discount to the amount that a customer is billed",
    ],
    "The login page's CSS is generated from theme.scss; never edit it by hand.": [
        "Make the button on the login page blue",
        "Add a dark theme to the stylesheet",
    ],
    "Access tokens are JWTs signed with RS256 and expire after 15 minutes.": [
        "Add an endpoint that refreshes an expired access token",
        "Users are signed out too often; look at JWT lifetimes",
    ],
    "Deploy with scripts/release.sh from a clean checkout of main; staging goes first.": [
        "Deploy the hotfix to staging",
        "Write down how we ship a release to production",
    ],
    "test_upload is flaky because the S3 mock starts slowly; wait for port 9000.": [
        "test_upload fails now and then in CI",
        "Store uploaded avatars in S3",
    ],
    "All timestamps are stored in UTC and converted to the user's time zone in the template.": [
        "The order history shows the wrong time zone",
        "Dates are an hour off after daylight saving starts",
    ],
    "Background jobs go through Celery with Redis, and each must be idempotent.": [
        "Send the weekly digest from a background job",
        "A Celery task ran twice and charged twice",
    ],
}
UNRELATED = [
    "Translate the user guide into German",
    "Fix the failing tests of the markdown parser",
    "Rename the variable tmp in utils.py",
    "Add a --verbose flag to the command line",
    "Upgrade React to the latest version",
    "Review the last commit and report any bugs",
    "Speed up the image thumbnailer",
    "Add a page that lists the team's members",
    "Write the main loop of a snake game",
    "Say hello",
]


def score(name, embedder):
    pool = list(TASKS_BY_NOTE)

    def recalled(task):
        return [pool[each.position] for each in relevance.relevant(task, pool, embedder)[:3]]

    pairs = [(note, recalled(task)) for note, tasks in TASKS_BY_NOTE.items() for task in tasks]
    measure.report(f"{name}: tasks told their note, of {len(pairs)}", sum(note in told for note, told in pairs))
    wrong = sum(len(set(told) - {note}) for note, told in pairs) + sum(len(recalled(task)) for task in UNRELATED)
    measure.report(f"{name}: wrong notes told, in {len(pairs) + len(UNRELATED)} tasks", wrong)


def main():
    with measure.scratch_user() as user:
        score("Keywords", None)
        os.environ |= minilm.variables() | {"HOME": str(user.home)}
        score("With MiniLM", embedding.load(Project(user.root, user.state, user.root), download=False))
