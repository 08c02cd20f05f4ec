import textwrap
from contextlib import suppress

import psutil
import pytest
import tomlkit

# It runs the lines of its prompt that start with `$ `, and keeps each prompt for the test to read.
AGENT = """
    cat > "$HOME/$MERIDIAN_SPAWN_ID.prompt"
    sed -n 's/^[$] //p' "$HOME/$MERIDIAN_SPAWN_ID.prompt" | sh -e
"""


class Missions:
    def __init__(self, user):
        self.user, self.model = user, user.harness("sh", textwrap.dedent(AGENT))

    def task(self, name, command=None, **keys):
        """By default it writes a file of its own name. Each run is counted."""
        lines = [f"echo {name} >> $HOME/runs", command or f"echo {name} > {name}"]
        return {"id": name, "prompt": "".join(f"$ {line}\n" for line in lines), **keys}

    def plan(self, *tasks, **keys):
        return self.user.write(
            "plan.toml", tomlkit.dumps({"goal": "Test", "model": self.model, **keys, "task": [*tasks]})
        )

    def start(self, *tasks, **keys):
        return self.user("mission", "run", self.plan(*tasks, **keys)).json()["mission_id"]

    def run(self, *tasks, **keys):
        return self.wait(self.start(*tasks, **keys))

    def wait(self, mission="m1"):
        return self.user("mission", "wait", mission, "--timeout", "200s", "--json").json()

    def statuses(self, shown=None):
        shown = shown or self.user("mission", "show", "m1", "--json").json()
        return {task["id"]: task["status"] for task in shown["tasks"]}

    def prompt(self, shown, name):
        (spawn_id,) = (task["spawn_id"] for task in shown["tasks"] if task["id"] == name)
        return (self.user.home / f"{spawn_id}.prompt").read_text()

    def runs(self):
        path = self.user.home / "runs"
        return path.read_text().split() if path.exists() else []

    def files(self, revision="meridian/m1"):
        return self.user.git("ls-tree", "-r", "--name-only", revision).split()

    def until(self, name):
        """A command that ends once `open(name)` has been called."""
        return f"until [ -e $HOME/{name} ]; do sleep 0.05; done"

    def open(self, name):
        (self.user.home / name).touch()

    def kill(self, matching=""):
        """They are all stopped first, as by a power cut, so that none can record the death of another."""
        for signal in ("suspend", "suspend", "kill"):
            for process in self.user.processes():
                with suppress(psutil.Error):
                    if matching in " ".join(process.cmdline()):
                        getattr(process, signal)()

    def until_merged(self, name):
        return f"until git cat-file -e meridian/m1:{name} 2>/dev/null; do sleep 0.05; done"


@pytest.fixture
def missions(meridian):
    return Missions(meridian)
