"""Records that another version wrote, or that hold anything at all."""

import json
import random
import re

import pytest

from meridian.cli.main import run
from meridian.records import history
from meridian.records.spawn import Spawn
from support import REPOSITORY
from support.records import finished

READERS = [
    "spawn list --all",
    "spawn tree",
    "spawn stats",
    "report search a",
    "session search a",
    "session list",
    "work",
]


@pytest.mark.parametrize("padding", [0, 20_000], ids=["short", "indexed"])
def test_a_newer_format_is_refused_and_left_alone(meridian, project, padding):
    finished(project, "A tower.", desc="x" * padding)
    journal = history.journal(project)
    journal.append({"v": 2, "event": "update", "id": "p1"})
    before = journal.path.read_bytes()
    for command in (f"spawn -m {meridian.harness('echo', 'cat')} -p x", "spawn show p1", "report search tower", "gc"):
        result = meridian(*command.split())
        assert result.exit_code == 1 and "in format 2, and this Meridian reads format 1" in result.stderr, command
    assert journal.path.read_bytes() == before


def test_unknown_events_and_keys_are_kept(meridian, project):
    finished(project, "A tower.", novel={"a": [1]})
    journal = history.journal(project)
    journal.append({"v": 2, "event": "novel", "id": "p1", "status": "failed"})
    before = journal.path.read_bytes()
    with open(journal.path, "ab") as file:
        file.write(b'{"torn')
    assert meridian.run("-m", meridian.harness("echo", "cat"), "-p", "x")["spawn_id"] == "p2"
    assert "repaired" in meridian("doctor", "--repair").stdout
    assert journal.path.read_bytes().startswith(before)
    assert meridian.show("p1")["status"] == "succeeded"


@pytest.mark.parametrize("seed", range(3))
def test_any_values_in_the_journal_are_read(project, seed, capsys):
    chance, ids = random.Random(seed), [f"p{number}" for number in range(1, 13)]
    values = [*ids, "", "\0", "\ud800", "../..", "x" * 5000, "chat", "mission", "primary", "m1", "c1", "0000-13-45T"]
    values += [None, True, False, -1, 0, 1e17, 10**30, float("nan"), [[]], {"a": {}}]
    project.prepare()
    with open(history.journal(project).path, "w") as file:
        for name in ("start", "update", "finalize"):
            for spawn_id in ids:
                event = {key: chance.choice(values) for key in Spawn._fields if chance.random() < 0.5}
                print(json.dumps(event | {"event": name, "id": spawn_id, "status": "failed"}), file=file)
    each = (f"spawn {verb} {spawn_id}" for spawn_id in ids for verb in ("show", "children", "log"))
    for command in (*READERS, *each):
        assert run(command.split()) == 0, (command, capsys.readouterr().err)


def test_the_page_names_each_file_and_each_key_of_a_spawn(meridian):
    model = meridian.harness("writer", "echo x > made; echo done")
    meridian("work", "start", "auth")
    meridian.run("-m", model, "-p", "x", "--worktree", "--check", "true")
    for command in ("spawn merge p1", "report search done", "session search done", "code search x"):
        assert meridian(*command.split()).exit_code == 0
    folders = (meridian.state, meridian.state / "spawns/p1", meridian.home / ".meridian")
    names = [path.name for folder in folders for path in folder.iterdir() if path.suffix not in (".flock", ".tmp")]
    names += [path.stem for path in (meridian.state / "cache").glob("*.sqlite")]
    page = (REPOSITORY / "docs/reference/format.md").read_text().replace("exit-N", "exit-1")
    names += ["mark" if field == "process_tag" else field for field in Spawn._fields]
    assert [name for name in names if not re.search(f"`{re.escape(name)}[`/]", page)] == []
