"""Wait for a quota without the hours that it takes."""

import time
from datetime import datetime

from support import REPOSITORY, eventually

# Refuses while $HOME/spent exists, with the words in that file. Each start adds its model to $HOME/starts.
LIMITED = """
echo "$1" >> "$HOME/starts"
if [ -e "$HOME/spent" ]; then cat "$HOME/spent" >&2; exit 1; fi
echo "$MERIDIAN_SPAWN_ID" > "done-$MERIDIAN_SPAWN_ID.txt"; echo finished
"""


def use_laptop(user):
    """Let `sleep` move the wall clock of this user's Python programs."""
    user.env["PYTHONPATH"] = str(REPOSITORY / "tests/support/sleeping_laptop")


def sleep(user, seconds):
    """Have the machine wake up when it has slept this long in all."""
    (user.home / "slept.new").write_text(str(seconds))
    (user.home / "slept.new").replace(user.home / "slept")


def await_wait(user, spawn_id, *, unlike=None):
    """What `show` says once the spawn waits for a quota, until another time than `unlike`."""
    path = user.state / "spawns" / spawn_id / "resumes_at"
    eventually(lambda: path.exists() and path.read_text() != unlike, 200)
    return user.show(spawn_id)


def hours_until(timestamp):
    return round((datetime.fromisoformat(timestamp).timestamp() - time.time()) / 3600)
