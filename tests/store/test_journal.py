"""The journal, its fold, and the index that must never change an answer."""

import json
import os
import random
import shutil
import tempfile
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.records import history, sessions
from meridian.records.spawn import Spawn, apply
from meridian.store.journal import Journal
from meridian.store.project import Project

pytestmark = pytest.mark.quick
anything = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.just([{}])
statuses = st.sampled_from(["queued", "running", "succeeded", "failed", "cancelled", "new"])
events = st.builds(
    lambda extra, **fixed: extra | fixed,
    st.dictionaries(st.sampled_from([*Spawn._fields, "unknown"]), anything, max_size=4),
    event=st.sampled_from(["start", "update", "finalize", "from-the-future"]),
    id=st.just("p1"),
    status=statuses,
)
damage = (
    st.just(b"\0" * 4096)
    | st.binary(max_size=20)
    | st.builds(lambda n: b'{"event":"update","id":"p1","x":{"y":1}}'[:n], st.integers(1, 38))
)


@given(st.lists(st.text() | damage, max_size=12))
def test_every_whole_event_survives_any_damage_between_appends(steps):
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder, "j.jsonl"))
        for step in steps:
            if isinstance(step, str):
                journal.append({"event": "note", "text": step})
            else:
                with open(journal.path, "ab") as file:
                    file.write(step)
        read = [each["text"] for each in journal.events() if each.get("event") == "note"]
        assert read == [step for step in steps if isinstance(step, str)]


@pytest.mark.parametrize("before", [b'{"event":"upd', b"\0\0\0", b"\xef\xbb\xbf", b'{"a":{"b":"\xff'])
def test_an_event_that_another_writer_glued_to_damage_is_read(tmp_path, before):
    (tmp_path / "j").write_bytes(before + b'{"event":"start","id":"p1"}\r\n')
    [line] = Journal(tmp_path / "j").lines()
    assert (line.event, line.damaged) == ({"event": "start", "id": "p1"}, True)


@pytest.mark.parametrize("between", [b"", b"\0\0", b'{"event":"sta'])
def test_every_event_of_a_damaged_line_is_read(tmp_path, between):
    (tmp_path / "j").write_bytes(b'{"event":"a"}' + between + b'{"event":"b"}{"event":"c\n')
    assert [each["event"] for each in Journal(tmp_path / "j").events()] == ["a", "b"]


@given(st.lists(events, max_size=10), st.lists(events, max_size=10))
def test_the_first_verdict_stands_whatever_follows(earlier, later):
    before = reduce(apply, earlier, None)
    after = reduce(apply, later, before)
    if before and before.done:
        assert (after.status, after.error, after.exit_code) == (before.status, before.error, before.exit_code)
    json.dumps(after, allow_nan=False, ensure_ascii=False).encode()


def random_history(project, rng, count):
    with open(history.journal(project).path, "a") as file:
        for _ in range(count):
            event = {"event": rng.choice(["start", "start", "update", "finalize"]), "id": f"p{rng.randint(1, 300)}"}
            event |= {"status": rng.choice(["running", "failed", "succeeded"]), "model": rng.choice("ab")}
            event |= {"parent_id": rng.choice([None, "p1", "p2"]), "collected": rng.random() < 0.5}
            file.write(json.dumps(event)[: rng.choice([None] * 30 + [20])] + "\n")


def spoil(project, rng):
    target = project.cache / rng.choice(["spawns.sqlite", "spawns.stamp"])
    match rng.randrange(5) if target.exists() else None:
        case 0:
            shutil.rmtree(project.cache)
        case 1:
            target.write_bytes(target.read_bytes()[: rng.randrange(5000)])
        case 2:
            target.write_bytes(target.read_bytes().replace(b"failed", b"queued") + b" ")
        case 3:
            journal = history.journal(project).path
            journal.write_bytes(journal.read_bytes()[: -rng.randrange(1, 20000)] + b"\n")


@pytest.mark.parametrize("seed", range(3))
def test_answers_equal_the_plain_fold_whatever_happens_to_the_cache(tmp_path, seed):
    rng, project = random.Random(seed), Project(tmp_path, tmp_path, tmp_path)
    for _ in range(15):
        random_history(project, rng, rng.choice([5, 50, 300]))
        spoil(project, rng)
        folded = {}
        for event in history.journal(project).events():
            folded[event["id"]] = apply(folded.get(event["id"]), event)
        truth = sorted(filter(None, folded.values()), key=lambda spawn: -spawn.number)
        assert list(history.each(project)) == truth
        assert (
            history.select(project, 5, status=["running"]) == [each for each in truth if each.status == "running"][:5]
        )
        assert history.select(project, collected=[False], parent_id=[None]) == [
            each for each in truth if not each.collected and not each.parent_id
        ]
    assert (project.cache / "spawns.sqlite").exists()


@pytest.mark.parametrize(
    "line",
    [b'{"a":' * 100_000, b"[" * 10**6, b'{"a":"' + b"x" * 10**7, b'{"' * 10**6, b'{"a":' + b"9" * 10**5 + b"}"],
    ids=["deep objects", "deep lists", "torn and huge", "many starts", "huge number"],
)
def test_a_hostile_line_costs_no_other(tmp_path, line):
    (tmp_path / "j").write_bytes(b'{"event":"a"}\n' + line + b'\n{"event":"b"}')
    assert [each["event"] for each in Journal(tmp_path / "j").events()] == ["a", "b"]


def test_a_journal_that_was_saved_with_other_line_ends(tmp_path):
    (tmp_path / "j").write_bytes(b'{"event":"a"}\r' * 1000)
    assert len(list(Journal(tmp_path / "j").events())) == 1000


def test_a_session_that_started_on_a_torn_line(tmp_path):
    project = Project(tmp_path, tmp_path, tmp_path)
    sessions.journal(project).path.write_text('{"chat_id":"c1","ev{"chat_id":"c2","event":"start","model":"m"}\n')
    assert [sessions.get(project, "c2")] == sessions.every(project) == [sessions.Session("c2", model="m")]


def test_damage_that_the_stamp_cannot_see_changes_no_answer(tmp_path):
    project = Project(tmp_path, tmp_path, tmp_path)
    random_history(project, random.Random(0), 900)
    truth, database = history.select(project), project.cache / "spawns.sqlite"
    before = database.stat()
    database.write_bytes(database.read_bytes().replace(b'["p1', b'\0"p1'))
    os.utime(database, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert history.select(project) == history.select(project) == truth
    assert b'\0"p1' not in database.read_bytes()
