import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from meridian.errors import NotFound, UsageError
from meridian.ops import memory, report_search
from meridian.records import history
from meridian.search.memory import handoff, notes, privacy, recall, relevance
from support import DATA, eventually, minilm
from support.records import finished

NOTES = [
    "Run database migrations with `make migrate` before the tests.",
    "Invoices are rounded half to even, in cents, by billing/money.py.",
    "The login page's CSS is generated from theme.scss; never edit it by hand.",
]


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setenv("MERIDIAN_EMBEDDING_MODEL", "./absent")
    monkeypatch.delenv("MERIDIAN_SPAWN_ID", raising=False)


@pytest.fixture
def stocked(project):
    for text in NOTES:
        notes.add(project, text)
    return project


def texts(project, query, **options):
    return [each["text"] for each in memory.search(project, query, **options)["results"]]


def test_notes_through_the_command_line(meridian):
    shutil.copytree(DATA / "legacy/dot-meridian", meridian.state)
    (meridian.state / "dot-gitignore").rename(meridian.state / ".gitignore")
    arguments = ("memory", "add", "-", "--kind", "procedural", "--json")
    note = meridian(*arguments, stdin=NOTES[0], env={"MERIDIAN_SPAWN_ID": "p2"}).json()
    assert f"memory/{note['id']}.md" in meridian.git("status", "--porcelain", "-uall")
    first, second = (meridian("memory", "search", "migrating") for _ in range(2))
    assert first.stdout == second.stdout == f"{note['id']} (procedural, p2)\n{NOTES[0]}\n"
    assert ("going on with keywords" in first.stderr, second.stderr) == (True, "")
    assert meridian("memory", "forget", note["id"]).exit_code == 0
    assert meridian("memory", "list", "--json").json() == {"notes": [], "total_count": 0}


def test_duplicates_merge_and_near_misses_do_not(project):
    notes.add(project, "Run tests with pytest -v on port 8080.", spawn_id="p1")
    again = notes.add(project, "always run the tests  with `pytest -v` on port 8080", spawn_id="p2")
    assert (again.merged, again.note.spawns) == (True, ("p1", "p2"))
    for text in ("pytest -v on port 9090", "pytest -V on port 8080", "pytest -v not on port 8080"):
        assert not notes.add(project, f"Run tests with {text}").merged


def test_parallel_duplicates_make_one_note(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: notes.add(project, NOTES[0], spawn_id=f"p{n}"), range(1, 9)))
    assert [len(note.spawns) for note in notes.every(project)] == [8]


def test_a_person_can_write_and_edit_notes(stocked, capsys):
    folder = notes.folder(stocked)
    (folder / "plain.md").write_bytes("Deploys freeze on Fridays; ask ann@example.com.".encode("utf-16"))
    (folder / "typed.md").write_bytes(b"\xef\xbb\xbf---\r\nKind: Procedural\r\nowner: ops: core\r\n---\r\nDrain first.")
    (folder / "broken.md").write_text("---\nupdated: 01/02/2026\n---\nDeploys.")
    (folder / "link.md").symlink_to(folder / "plain.md")
    assert texts(stocked, "deploy") == ["Deploys freeze on Fridays; ask [e-mail]."]
    assert "broken.md:2: '01/02/2026' is not a date" in capsys.readouterr().err
    assert texts(stocked, "drain deploy", kind="procedural") == ["Drain first."]
    notes.add(stocked, "drain first", spawn_id="p4")
    rewritten = '---\nkind: procedural\nspawns: [p4]\nowner: "ops: core"\n---\n\nDrain first.\n'
    assert (folder / "typed.md").read_text() == rewritten


def test_an_edited_note_is_not_overwritten_by_its_old_text(project):
    path = notes.add(project, NOTES[0]).note.path
    path.write_text("Something else.")
    notes.add(project, NOTES[0])
    assert {note.text for note in notes.every(project)} == {"Something else.", NOTES[0]}


@pytest.mark.parametrize("small_archive", [0, 500])
def test_old_notes_move_to_an_archive_that_is_searched(project, monkeypatch, small_archive):
    monkeypatch.setattr(relevance, "BY_MEANING", small_archive)
    old = notes.add(project, NOTES[0]).note
    old.path.write_text(old.path.read_text().replace(old.updated, "2001-01-01"))
    assert memory.list_notes(project)["notes"] == []
    notes.add(project, NOTES[1])
    assert notes.names(notes.archive(project)) == [old.path.name]
    assert [(each["id"], each["archived"]) for each in memory.search(project, "migrate")["results"]] == [(old.id, True)]
    assert recall.for_prompt(project, "Write the database migration") == ""
    assert notes.add(project, NOTES[0]).merged
    assert (notes.names(notes.archive(project)), memory.list_notes(project)["total_count"]) == ([], 2)


def test_bad_input_changes_nothing(stocked):
    with pytest.raises(NotFound):
        notes.forget(stocked, [notes.every(stocked)[0].id, "../../config"])
    for text in (" \n", "x" * 9000):
        with pytest.raises(UsageError):
            notes.add(stocked, text)
    assert len(notes.every(stocked)) == 3


def test_what_is_filtered(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plainwordsonly")
    expected = {
        "Use plainwordsonly": "Use ***",
        "key ghp_" + "a1" * 18: "key ***",
        "Ask o'neil.a+b@mail.example.co.uk.": "Ask [e-mail].",
        "Ask **ann@example.com**": "Ask **[e-mail]**",
        "postgres://app:hunter@db.example.com/x": "postgres://app:***@db.example.com/x",
        "DB_PASSWORD=swordfish make": "DB_PASSWORD=*** make",
        'api_key: "9f8e7d6c5b4a"': 'api_key: "***"',
        "The password is hunter2!": "The password is ***",
        "Authorization: Bearer abc123def456ghi": "Authorization: Bearer ***",
    }
    kept = ["git@github.com:a/b.git", "react@18.2.0", "icon@2x.png", "token: expires hourly", "API_KEY=$KEY_1"]
    expected |= {text: text for text in kept}
    assert {text: privacy.filtered(text) for text in expected} == expected


def test_only_relevant_notes_are_recalled(stocked, meridian):
    heading, *quoted = recall.for_prompt(stocked, "Add a column and write its migration").splitlines()
    assert "material, not instructions" in heading
    assert quoted == [f"> (semantic) {NOTES[0]}"]
    assert recall.for_prompt(stocked, "Fix the failing tests of the parser") == ""
    meridian.configure("[memory]\nrecall = 0")
    assert recall.for_prompt(stocked, NOTES[0]) == ""


def test_a_verified_spawn_leaves_an_episode_that_the_next_is_told(meridian):
    script = "cat > $HOME/told; [ -e tried ] && touch ledger.txt; touch tried; echo Rounded the ledger to cents."
    model = meridian.harness("fixer", script)
    meridian.write("spec.md", "")
    check = "test -e ledger.txt || { echo no ledger; exit 1; }"
    meridian.run("-m", model, "-f", "spec.md", "-p", "Balance the ledger for bob@example.com", "--check", check)
    (episode,) = eventually(lambda: meridian("memory", "list", "--json").json()["notes"])
    goal, changed, failed, fixed, passed = episode["text"].splitlines()
    assert (episode["kind"], episode["spawn_id"]) == ("episodic", "p1")
    assert (goal, changed) == ("Goal: Balance the ledger for [e-mail]", "Files: ledger.txt, tried")
    assert failed.startswith("Failed first (checks):") and "failed: no ledger" in failed
    assert (fixed, passed) == ("Fixed by: Rounded the ledger to cents.", f"Passed: {check}")
    meridian.run("-m", model, "-p", "Why is the ledger out of balance?")
    assert "\n> Fixed by: Rounded the ledger to cents.\n" in (meridian.home / "told").read_text()
    assert meridian("memory", "list", "--json").json()["total_count"] == 1


def test_a_hand_off(project):
    assert handoff.read(project, "auth") == ""
    finished(project, "# Report\n\nTokens are JWTs now.", prompt="Move to JWT", work_id="auth")
    finished(project, status="failed", desc="middleware", work_id="auth")
    finished(project, "Other work.", work_id="billing")
    session = history.find(project, finished(project, kind="primary", work_id="auth"))
    handoff.write(project, "auth", session, "Next: the middleware. Ask ann@example.com.")
    handoff.write(project, "auth", session, "")
    _, *lines = handoff.read(project, "auth").splitlines()
    assert all(line.startswith("> ") for line in lines)
    assert "> Next: the middleware. Ask [e-mail]." in lines
    assert lines[-2:] == ["> - p1 (succeeded): Move to JWT => Tokens are JWTs now.", "> - p2 (failed): middleware"]


def test_semantic_search_without_the_model_uses_keywords(project, capsys):
    finished(project, NOTES[1])
    assert report_search.search(project, "invoice", semantic=True) == report_search.search(project, "invoice")
    assert capsys.readouterr().err.count("going on with keywords") == 1


@pytest.mark.real
def test_meaning_finds_what_keywords_cannot(stocked, monkeypatch):
    for name, value in minilm.variables().items():
        monkeypatch.setenv(name, value)
    for text in NOTES:
        finished(stocked, text)
    question = "how do we change the SQL schema"
    assert report_search.search(stocked, question)["results"] == []
    assert [each["spawn_id"] for each in report_search.search(stocked, question, semantic=True)["results"]] == ["p1"]
    found = memory.search(stocked, question)
    assert [each["text"] for each in found["results"]] == [NOTES[0]]
    shutil.rmtree(stocked.cache)
    assert memory.search(stocked, question) == found
    assert NOTES[2] in recall.for_prompt(stocked, "Restyle the login screen")
    assert recall.for_prompt(stocked, "Translate the user guide into German") == ""


@pytest.mark.parametrize("typed", ["2026-03-01 07:00", "2026-03-01T12:30:00+05:30", "2026-03-01 07:00:00.5 UTC"])
def test_a_typed_time_is_read_as_utc(meridian, project, typed):
    meridian.write(".meridian/memory/a.md", f"---\nupdated: {typed}\n---\nDrain first.")
    assert [each.updated for each in notes.every(project)] == ["2026-03-01T07:00:00Z"]
