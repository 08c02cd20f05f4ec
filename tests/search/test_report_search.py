import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.errors import UsageError
from meridian.ops.report_search import search
from meridian.records import history
from meridian.records.folder import Folder
from meridian.search.fulltext import index
from meridian.search.history import reports, spawn_index, sweep
from meridian.search.history.filters import Filters
from meridian.store import locks
from support import DATA, eventually, program
from support.records import finished
from support.user import MERIDIAN

REPORTS = [
    "We chose RS256 for signing tokens. The clock skew is thirty seconds.",
    "Renamed parseHTTPReply in src/net/client.py; the reply is now cached.",
    "The skew of the clock tower. Set refresh_token_ttl to an hour.",
    "Database migrations run before authentication starts. Café, JavaScript, 数据库连接失败.",
]


def ids(project, text, **options):
    return [each["spawn_id"] for each in search(project, text, **options)["results"]]


@pytest.fixture
def past(project):
    for report in REPORTS:
        finished(project, report)
    return project


@pytest.fixture
def settled(monkeypatch):
    """Believe the times of files that have only just been written, as those of old files are believed."""
    monkeypatch.setattr(index, "_COARSEST_CLOCK_NS", 0)


def test_words_are_found_however_they_are_written(past):
    expected = {
        "migrating": ["p4"],
        "SIGNED": ["p1"],
        "cafe": ["p4"],
        "http": ["p2"],
        "parse_http_reply": ["p2"],
        "parsehttpreply": ["p2"],
        "refreshTokenTtl": ["p3"],
        "javascript": ["p4"],
        "src/net/client.py": ["p2"],
        "数据库": ["p4"],
        "authenticatoin": ["p4"],
        "databse": ["p4"],
        "parseHttpRepyl": ["p2"],
        '"clock skew"': ["p1"],
        "\u201cclock skew\u201d": ["p1"],
        '"skew clock"': [],
        "RS257": [],
        "what did we decide about the tower?": ["p3"],
        "clock AND NOT (tower": ["p3", "p1"],
        "***": [],
        "": ["p4", "p3", "p2", "p1"],
    }
    assert {text: ids(past, text) for text in expected} == expected


def test_more_matches_rank_higher_than_repeats(project):
    for report in (
        "alpha beta gamma " + "filler " * 300,
        "alpha " * 50,
        "alpha beta",
        "alpha and other words",
        "delta",
    ):
        finished(project, report)
    assert ids(project, "alpha beta gamma") == ["p1", "p3", "p2", "p4"]
    assert ids(project, "alpha beta gamma", limit=2) == ["p1", "p3"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.text(st.sampled_from("\"'*^:(){}-+_ \0\n\ud800²aB数") | st.characters(), max_size=20))
def test_any_text_is_a_query(past, settled, text):
    assert "p3" in ids(past, f"tower {text}")


def test_a_rare_word_at_the_end_of_a_long_query_counts(past):
    assert ids(past, " ".join(f"word{n}" for n in range(500)) + " tower") == ["p3"]


def test_the_snippet_is_the_best_passage_and_hides_secrets(project):
    secret = "sk-" + "a1" * 30
    finished(project, "# Report\n\n" + "A token is mentioned.\n" * 400 + f"\x1b[31mTokens expire soon: {secret}\n")
    assert search(project, "expiring token")["results"][0]["snippet"] == "Tokens expire soon: ***"
    assert ids(project, secret) == []


def test_filters(project):
    finished(project, "note", agent="coder", model="gpt-5", work_id="auth-work", started_at="2026-01-31T23:00:00Z")
    finished(project, "note", agent="reviewer", model="gpt-5.4", status="failed", started_at="2026-02-01T00:00:00Z")
    finished(project, "note", model="claude-sonnet-4-5", started_at=time.strftime("%FT%TZ", time.gmtime()))
    expected = {
        Filters(agent="coder"): ["p1"],
        Filters(model="gpt-5"): ["p1"],
        Filters(model="GPT-"): ["p2", "p1"],
        Filters(model="sonnet"): ["p3"],
        Filters(status="failed"): ["p2"],
        Filters(work="Auth work"): ["p1"],
        Filters(until="2026-01-31"): ["p1"],
        Filters(since="2026-02-01", until="2026-02-01T03:00+02:00"): ["p2"],
        Filters(since="1h"): ["p3"],
        Filters(agent="coder", status="failed"): [],
    }
    assert {only: ids(project, "note", only=only, limit=2) for only in expected} == expected
    assert ids(project, "note", spawn_id="@last-failed") == ["p2"]
    history.update(project, "p1", work_id="renamed")
    assert ids(project, "note", only=Filters(work="renamed")) == ["p1"]
    with pytest.raises(UsageError, match="--since cannot be '01/02/2026'"):
        ids(project, "note", only=Filters(since="01/02/2026"))


def test_an_edit_is_found_though_size_and_time_are_kept(past):
    report = Folder.of(past, "p3").report
    assert ids(past, "tower") == ["p3"]
    before = report.stat()
    report.write_text(report.read_text().replace("tower", "spire"))
    os.utime(report, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (ids(past, "spire"), ids(past, "tower")) == (["p3"], [])
    report.unlink()
    assert ids(past, "spire") == []


def test_edits_beyond_the_reports_that_are_always_checked(past, settled, monkeypatch):
    monkeypatch.setattr(reports, "_QUICKLY_CHECKED", 3)
    monkeypatch.setattr(reports, "_NEWEST_CHECKED", 1)
    monkeypatch.setattr(sweep, "_INTERVAL", 10**6)
    past.cache.mkdir()
    (past.cache / "reports.swept").touch()
    report = Folder.of(past, "p1").report
    assert ids(past, "signing") == ["p1"]
    report.write_text("A xylophone.")
    assert search(past, "xylophone migrations")["may_miss_edits"]
    assert not search(past, "migrations")["may_miss_edits"]
    assert not search(past, "xylophone zither", fresh=True)["may_miss_edits"]
    assert ids(past, "xylophone migrations") == ["p1", "p4"]
    report.write_text("Migrations.")
    assert ids(past, "migrations") == ["p4"]
    assert ids(past, "migrations", fresh=True) == ["p1", "p4"]
    report.write_text("Something else.")
    assert ids(past, "migrations") == ["p4"], "each hit is checked"
    report.write_text("Migrations, once more.")
    with monkeypatch.context() as smaller:
        smaller.setattr(reports, "_QUICKLY_CHECKED", 4)
        assert "p1" in ids(past, "migrations"), "a history of a usual size is checked whole"
        report.write_text("Something else.")
        assert ids(past, "migrations") == ["p4"]
    report.write_text("Migrations again.")
    (past.cache / "reports.swept").unlink()
    eventually(lambda: "p1" in ids(past, "migrations"))


@pytest.mark.parametrize("damage", ["delete", "garble", "garble unseen", "file for folder"])
def test_damage_to_the_cache_changes_no_answer(past, settled, damage):
    before = search(past, "clock skew reply")
    database = past.cache / "reports.sqlite"
    status = database.stat()
    assert sorted(os.listdir(past.cache)) == ["reports.lock", "reports.sqlite", "reports.stamp"]
    if "garble" in damage:
        database.write_bytes(b"\xff" * status.st_size)
    else:
        shutil.rmtree(past.cache)
    if damage == "garble unseen":
        os.utime(database, ns=(status.st_atime_ns, status.st_mtime_ns))
    if damage == "file for folder":
        past.cache.touch()
    assert search(past, "clock skew reply") == before


def test_a_cache_that_cannot_be_written_is_used_and_left_alone(past, settled, monkeypatch):
    assert ids(past, "tower") == ["p3"]
    finished(past, "A second tower.")
    stored, locked = (past.cache / "reports.sqlite").read_bytes(), locks.locked

    def read_only(path, *, shared=False):
        if not shared:
            raise PermissionError(path)
        return locked(path, shared=True)

    monkeypatch.setattr(locks, "locked", read_only)
    assert ids(past, "tower") == ["p5", "p3"]
    assert (past.cache / "reports.sqlite").read_bytes() == stored


def test_an_interrupted_build_goes_on_from_its_last_batch(past, settled, monkeypatch):
    monkeypatch.setattr(spawn_index, "BATCH", 2)
    read, read_report = [], Folder.read_report

    def interrupted_once(folder):
        read.append(folder.path.name)
        if read == ["p1", "p2", "p3"]:
            raise KeyboardInterrupt
        return read_report(folder)

    monkeypatch.setattr(Folder, "read_report", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        ids(past, "xylophone")
    assert ids(past, "xylophone") == []
    assert read == ["p1", "p2", "p3", "p3", "p4"]
    assert set(ids(past, "skew migrations")) == {"p1", "p3", "p4"}


def test_a_replaced_journal_leaves_nothing_behind(past):
    assert ids(past, "tower") == ["p3"]
    history.journal(past).path.unlink()
    shutil.rmtree(past.state / "spawns")
    finished(past, "A new tower.", agent="coder")
    assert ids(past, "tower") == ids(past, "") == ["p1"]


@pytest.mark.parametrize("writes", [1, 2])
def test_a_kill_between_a_commit_and_its_stamp(past, meridian, writes):
    script = f"""
import os
from meridian.cli.main import run
from meridian.store import files
left, replace = iter(range({writes} - 1)), files.replace_json
files.replace_json = lambda *given: os.kill(os.getpid(), 9) if next(left, None) is None else replace(*given)
while True:
    run(["report", "search", "tower"])
    os.utime(".meridian/spawns/p3/report.md")
"""
    assert subprocess.run([sys.executable, "-c", script], env=meridian.env, capture_output=True).returncode == -9
    assert ids(past, "tower") == ["p3"]


def test_a_terminal_sees_a_bar_while_the_cache_is_rebuilt(project, meridian):
    finished(project, "A tower.", desc="long " * 50_000)
    screen, terminal = os.openpty()
    command = meridian.start("report", "search", "tower", stderr=terminal, env=meridian.env | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as display, suppress(OSError):
        while block := display.read(4096):
            shown += block
    assert command.communicate()[0] == "p1: A tower.\n"
    assert b"Indexing reports" in shown and b"100%" in shown


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap makes the folder read-only")
def test_a_read_only_project(past, meridian):
    command = [program("bwrap"), "--dev-bind", "/", "/", "--ro-bind", past.root, past.root, "--chdir", past.root]

    def found():
        return subprocess.check_output([*command, MERIDIAN, "report", "search", "tower"], env=meridian.env, text=True)

    assert found() == f"p3: {REPORTS[2]}\n"
    assert ids(past, "tower") == ["p3"]
    Folder.of(past, "p3").report.write_text("The tower fell.")
    assert found() == "p3: The tower fell.\n"


def test_parallel_searches_of_an_inherited_tree(meridian):
    shutil.copytree(DATA / "legacy/dot-meridian", meridian.state)
    running = [meridian.start("spawn", "report", "search", "clock skwe") for _ in range(4)]
    printed = {each.communicate()[0] for each in running}
    assert printed == {"p3: Review: clock skew is not handled.\n(read 'skwe' as skew)\n"}
    assert meridian("report", "search", "RS256", "--json").json()["results"] == [
        {
            "spawn_id": "p2",
            "report_path": str(meridian.state / "spawns/p2/report.md"),
            "snippet": "JWT decision: RS256 with a 15 minute expiry.",
        }
    ]


def test_a_report_is_found_as_soon_as_it_is_written(meridian):
    assert meridian("report", "search", "-rf") == (0, "No report matches.\n", "")
    assert not meridian.state.exists()
    meridian.run("-m", meridian.harness("echo", "echo Moved the gateway."), "-p", "Go")
    assert meridian("report", "search", "gateway").stdout == "p1: Moved the gateway.\n"
    meridian("report", "create", "Kept the proxy.", "--spawn", "p1")
    assert meridian("report", "search", "gateway proxy").stdout == "p1: Kept the proxy.\n"
