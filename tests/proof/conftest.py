import json
import shutil
import tempfile
import textwrap
from pathlib import Path

import pytest

from support import runners
from support.user import User

# The agent applies the next list of edits in its file, and keeps each prompt.
_AGENT = """\
#!/usr/bin/env python3
import json, os, pathlib, sys

home = pathlib.Path.home()
with open(home / "prompts", "a") as prompts:
    prompts.write(sys.stdin.read())
turns = json.loads((home / "turns").read_text())
(home / "turns").write_text(json.dumps(turns[1:]))
for name, old, new in turns[0] if turns else []:
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = path.read_text() if path.exists() else ""
    assert old is None or old in text, (name, old)
    if new is None:
        path.unlink()
    else:
        path.write_text(text + new if old is None else text.replace(old, new))
print("Done")
"""


class Lab:
    """A project, and an agent that makes the edits that it is given.

    An edit is (file, old, new). With no `old` the text is appended, and with no `new` the file is deleted.
    """

    def __init__(self, user):
        self.user, self.check = user, None
        self.model = user.harness("editor", _AGENT)

    def commit(self, files):
        runners.write(self.user.root, files)
        self.user.git("add", "-A")
        self.user.git("commit", "-qm", "Add the project")

    def use(self, runner, check=None):
        self.user.env |= runners.environment(runner, self.user.env)
        self.check = check or runners.PROJECTS[runner].check

    def run(self, *turns, flags=("--worktree",)):
        """Each of `turns` is the edits of one try."""
        dedented = [
            [(name, old, new and textwrap.dedent(new) if old is None else new) for name, old, new in edits]
            for edits in turns
        ]
        (self.user.home / "turns").write_text(json.dumps(dedented))
        (self.user.home / "prompts").write_text("")
        retries = str(len(turns) - 1)
        return self.user.run("-m", self.model, "-p", "Do it", "--check", self.check, "--retries", retries, *flags)

    def graded(self, edits, *flags):
        """The grade, and the kinds of its findings."""
        shown = self.run(edits, flags=("--worktree", *flags))
        assert shown["proof"], (shown["failure_detail"], shown["warnings"])
        print(*shown["proof"]["findings"], sep="\n")
        return shown["proof"]["grade"], {each["kind"] for each in shown["proof"]["findings"]}

    @property
    def prompts(self):
        return (self.user.home / "prompts").read_text()


@pytest.fixture
def lab(meridian):
    return Lab(meridian)


@pytest.fixture(scope="module")
def shared_labs():
    """Gives the lab of a name, made by `prepare` on first use. Cases that share one share its run on the old code."""
    folder, labs = Path(tempfile.mkdtemp(prefix="meridian-", dir="/var/tmp")).resolve(), {}

    def lab_named(name, prepare):
        if name not in labs:
            lab = Lab(User(folder / name))
            prepare(lab)
            labs[name] = lab
        return labs[name]

    yield lab_named
    for lab in labs.values():
        lab.user.leave()
    shutil.rmtree(folder, ignore_errors=True)
