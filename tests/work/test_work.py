import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian import work
from meridian.errors import UsageError
from meridian.records import history, sessions
from support import DATA


def active(meridian, **env):
    items = meridian("work", "list", "--json", env=env).json()["items"]
    return next((item["name"] for item in items if item["active"]), None)


def test_an_items_files_follow_it_through_its_life(meridian):
    started = meridian("work", "start", "Move auth to JWT!", "--description", "Tokens", "--json").json()
    assert (started["name"], started["status"], started["created"]) == ("move-auth-to-jwt", "open", True)
    assert (meridian.state / "fs").is_dir()
    meridian.write(".meridian/work/move-auth-to-jwt/plan.md", "plan")
    assert meridian("work", "start", "move auth to jwt", "--json").json()["description"] == "Tokens"

    meridian("work", "rename", "move-auth-to-jwt", "JWT")
    assert active(meridian) == "jwt"
    meridian("work", "done", "jwt")
    assert (meridian.state / "work-archive/jwt/plan.md").read_text() == "plan"
    assert meridian("work", "list").stdout == "No work items.\n"
    assert "jwt  done" in meridian("work", "list", "--done").stdout
    assert "work reopen jwt" in meridian("work", "switch", "jwt").stderr

    meridian("work", "reopen", "jwt")
    assert "Status: blocked" in meridian("work", "update", "jwt", "--status", "blocked").stdout
    assert "has files" in meridian("work", "delete", "jwt").stderr
    assert (meridian.state / "work/jwt/plan.md").read_text() == "plan"
    assert meridian("work", "delete", "jwt", "--force").exit_code == 0
    assert not (meridian.state / "work/jwt").exists()
    assert "unknown work item 'jwt'" in meridian("work", "show", "jwt").stderr


def test_spawns_join_the_active_item_and_stay_with_it_when_it_is_renamed(meridian):
    model = meridian.harness("w", 'echo "$MERIDIAN_WORK_ID" > "$MERIDIAN_WORK_DIR/seen"; echo done')
    meridian("work", "start", "first")
    inside = meridian.run("-m", model, "-p", "go")["spawn_id"]
    meridian("work", "rename", "first", "second")
    assert (meridian.state / "work/second/seen").read_text() == "first\n"
    assert [spawn["id"] for spawn in meridian("work", "show", "second", "--json").json()["spawns"]] == [inside]
    assert active(meridian, MERIDIAN_WORK_ID="first") == "second"
    meridian("work", "clear")
    assert meridian("spawn", "show", meridian.spawn("-m", model, "-p", "go"), "--json").json()["work_id"] is None


def test_each_session_child_and_shell_has_its_own_active_item(meridian, project):
    first, second = ({"MERIDIAN_CHAT_ID": sessions.start(project).chat_id} for _ in range(2))
    child = first | {"MERIDIAN_SPAWN_ID": "p5", "MERIDIAN_DEPTH": "1", "MERIDIAN_WORK_ID": "b"}
    for name, env in {"a": first, "b": second, "c": {}}.items():
        meridian("work", "start", name, env=env)
    assert [active(meridian, **env) for env in (first, second, {}, child)] == ["a", "b", "c", "b"]

    meridian("work", "switch", "c", env=child)
    meridian("work", "clear", env=second)
    assert [active(meridian, **env) for env in (first, second | {"MERIDIAN_WORK_ID": "b"}, child)] == ["a", None, "c"]
    assert "MERIDIAN_WORK_ID keeps a active" in meridian("work", "clear", env={"MERIDIAN_WORK_ID": "a"}).stdout


def test_stored_items_and_sessions_of_meridian_channel_open(meridian, project):
    shutil.copytree(DATA / "legacy/dot-meridian", meridian.state)
    shown = meridian("work", "show", "auth-refactor", "--json").json()
    assert (shown["description"], shown["created_at"]) == ("Move auth to JWT", "2026-12-25T05:11:47Z")
    assert [spawn["id"] for spawn in shown["spawns"]] == ["p2", "p1"]
    assert meridian("work", "sessions", "auth-refactor", "--json").json()["sessions"] == []
    assert active(meridian, MERIDIAN_CHAT_ID="c7") == "auth-refactor"
    assert meridian("work", "--json").json()["ungrouped_spawns"] == []

    meridian("work", "rename", "auth-refactor", "auth")
    past = meridian("work", "sessions", "auth", "--all", "--json").json()["sessions"]
    assert [session["chat_id"] for session in past] == ["c7", "c2", "c1"]
    assert history.get(project, "p7").work_id == "auth"
    assert sessions.get(project, "c1").harness_session_id == "00000000-0000-4000-8000-000000000001"
    assert sessions.start(project).chat_id == "c11"


def test_a_clone_sees_the_items_whose_folders_were_committed(meridian):
    meridian.write(".meridian/work/open-one/plan.md", "")
    meridian.write(".meridian/work-archive/closed-one/plan.md", "")
    assert meridian("work", "list").stdout.split() == ["open-one", "open"]
    assert meridian("work", "list", "--done").stdout.split() == ["closed-one", "done"]


def test_nothing_is_overwritten_by_a_move(meridian):
    for name in "ab":
        meridian("work", "start", name)
    assert "already exists" in meridian("work", "rename", "a", "b").stderr
    copies = [meridian.write(f".meridian/{place}/a/plan.md", place) for place in ("work", "work-archive")]
    assert "hold plan.md" in meridian("work", "done", "a").stderr
    assert [copy.read_text() for copy in copies] == ["work", "work-archive"]


def test_reading_one_session_backwards_agrees_with_the_whole_fold(project):
    session = sessions.start(project, harness="claude")
    with open(sessions.journal(project).path, "a") as journal:
        for number in range(2, 2000):
            print(json.dumps({"event": "start", "chat_id": f"c{number}", "forked_from_chat_id": "c1"}), file=journal)
        journal.write('{"event":"update","chat_id":"c1","active_wo')
    (project.state / "session-id-counter").write_text("damaged")
    session = sessions.stop(project, sessions.update(project, session, active_work_id="a"))

    everything = sessions.every(project)
    assert sessions.get(project, "c1") == everything[-1] == session
    assert all(sessions.get(project, each.chat_id) == each for each in everything[::37])
    assert sessions.start(project).chat_id == "c2000"


@pytest.mark.parametrize(
    ("label", "name"), [("../../etc", "etc"), ("Fix_bug #12", "fix-bug-12"), ("Été", "été"), ("认证 重构", "认证-重构")]
)
def test_slugs(label, name):
    assert work.slug(label) == name


@given(st.text(max_size=200))
def test_a_slug_is_a_safe_file_name_and_its_own_slug(label):
    try:
        name = work.slug(label)
    except UsageError:
        return
    assert work.slug(name) == name
    assert len(name.encode()) <= 200 and not set(name) & set("/.\0")


@pytest.mark.parametrize("command", [("done", "notes"), ("rename", "notes", "other"), ("delete", "notes", "--force")])
def test_a_link_that_came_with_a_clone_moves_and_deletes_none_of_the_users_files(meridian, command):
    private = meridian.write("../home/notes/diary", "mine")
    meridian.state.mkdir()
    (meridian.state / "work").symlink_to(meridian.home)
    assert "is a link" in meridian("work", *command).stderr
    assert private.read_text() == "mine"


def test_a_linked_item_is_not_emptied_into_the_archive(meridian):
    private = meridian.write("../home/notes/diary", "mine")
    meridian.write(".meridian/work-archive/notes/plan.md", "")
    (meridian.state / "work").mkdir()
    (meridian.state / "work/notes").symlink_to(private.parent)
    assert "is a link" in meridian("work", "done", "notes").stderr
    assert private.exists()


def test_a_link_opens_no_folder_to_a_sandbox(meridian):
    meridian.script("codex", 'printf "%s\\n" "$@" > $HOME/arguments')
    meridian("work", "start", "notes")
    (meridian.state / "fs").rmdir()
    (meridian.state / "fs").symlink_to(meridian.home)
    meridian.run("-m", "codex", "--worktree", "-p", "x")
    opened = [each for each in (meridian.home / "arguments").read_text().split() if each.startswith("--add-dir=")]
    assert [each.rpartition("/")[2] for each in opened] == ["requests", "notes"]


def test_a_record_that_a_person_has_edited(meridian):
    mistyped = '{"description": "Tokens", "status": "Done", "owner": "ops",}'
    record = meridian.write(".meridian/work-items/auth.json", mistyped)
    listed, refused = meridian("work", "list"), meridian("work", "done", "auth")
    assert listed.stdout.startswith("auth") and "auth.json is not valid JSON" in listed.stderr
    assert (refused.exit_code, record.read_text()) == (1, mistyped)

    record.write_text(mistyped.replace(",}", "}"), "utf-16")
    assert meridian("work", "list", "--done").stdout.split() == ["auth", "done", "Tokens"]
    meridian("work", "rename", "auth", "jwt")
    assert json.loads(record.with_name("jwt.json").read_text())["owner"] == "ops"
