"""The operations, through HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from meridian.records import history
from meridian.records.folder import Folder
from support import eventually
from support.records import finished
from support.web import serving

HOLD = "$ until [ -e go ]; do sleep 0.1; done"


@pytest.mark.smoke
def test_a_spawn_reads_the_same_as_on_the_command_line(meridian, agent, web):
    body = {"prompt": "$ echo héllo narwhal", "model": agent, "key": "once", "repo_root": str(meridian.root)}
    assert web.post("/spawns", **body) == {"spawn_id": "p1", "status": "running", "model": agent}
    assert web.post("/spawns", **body)["spawn_id"] == "p1"
    assert web.post("/spawns/p1/wait")["spawns"][0]["report"] == "héllo narwhal"
    assert web.get("/spawns/p1") == meridian.show("p1")
    assert web.get("/spawns") == meridian("spawn", "list", "--all", "--json").json()
    assert web.get("/spawns", status="failed")["spawns"] == []
    assert web.get("/spawns/p1/messages")["messages"][-1]["content"] == "héllo narwhal"
    for source in ("reports", "transcripts"):
        assert [each["spawn_id"] for each in web.get(f"/search/{source}", query="narwhal")["results"]] == ["p1"]


def test_many_waits_keep_out_neither_a_message_nor_a_cancel(agent, web):
    web.post("/spawns", prompt=HOLD, model=agent)
    assert web.post("/spawns/p1/wait", timeout="10ms")["timed_out"]
    with ThreadPoolExecutor(45) as pool:
        waits = [pool.submit(web.post, "/spawns/p1/wait") for _ in range(45)]
        assert web.post("/spawns/p1/messages", text="Hurry")["status"] == "queued"
        assert web.post("/spawns/p1/cancel")["status"] == "cancelled"
        assert {each.result()["status"] for each in waits} == {"cancelled"}
    assert web.post("/spawns/p1/messages", text="Late")["status"] == "refused"


def test_one_change_merges_and_one_that_conflicts_does_not(meridian, agent, web):
    for word in ("one", "two"):
        web.run(prompt=f"$ echo {word} > a.txt", model=agent, worktree=True, checks=["cat a.txt"])
    assert "+one" in web.get("/spawns/p1/diff")["diff"]
    assert "one" in web.get("/spawns/p1/checks")["output"]
    assert web.post("/spawns/p1/merge")["status"] == "merged"
    second = web.client.post("/api/spawns/p2/merge")
    assert (second.status_code, second.json()["conflicts"]) == (409, ["a.txt"])
    assert (meridian.root / "a.txt").read_text() == "one\n"


def test_pages_of_events_hold_each_whole_event_once(project, web):
    assert web.get("/events", after=0) == {"events": [], "cursor": 0, "more": False}
    finished(project)
    journal = history.journal(project).path
    with open(journal, "ab") as file:
        file.write(b'\0\0\n{"event": "update", "id": "p1", "odd": NaN}\n{"event": "upd')
    seen, page = [], {"cursor": 0, "more": True}
    while page["more"]:
        page = web.get("/events", after=page["cursor"], limit=1)
        seen += page["events"]
    assert [(each["event"], each["spawn_id"]) for each in seen] == [
        ("start", "p1"),
        ("finalize", "p1"),
        ("update", "p1"),
    ]
    assert seen[-1]["odd"] is None
    assert web.get("/overview")["cursor"] == page["cursor"]
    with open(journal, "ab") as file:
        file.write(b'ate", "id": "p1", "desc": "whole"}\n')
    assert [each["desc"] for each in web.get("/events", after=page["cursor"])["events"]] == ["whole"]


@pytest.mark.smoke
def test_the_stream_follows_the_journal_and_resumes_at_an_id(project, web):
    def events(response):
        return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))

    with web.client.stream("GET", "/api/events/stream") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        finished(project)
        first = next(events(response))
    with web.client.stream("GET", "/api/events/stream", headers={"Last-Event-ID": str(first["cursor"])}) as response:
        assert [first, next(events(response))] == web.get("/events")["events"]


def test_the_overview_keeps_an_old_active_spawn_and_the_ancestors_of_new_ones(project, agent, web):
    web.post("/spawns", prompt=f"Hold on\n{HOLD}", model=agent)
    finished(project, total_cost_usd=1.0)
    finished(project, parent_id="p2", root_id="p2", total_cost_usd=0.5)
    finished(project)
    finished(project, parent_id="p2", root_id="p2", total_cost_usd=0.25)
    overview = web.get("/overview", limit=1)
    shown = [(each["spawn_id"], each["title"], each["tree_cost_usd"]) for each in overview["spawns"]]
    assert shown == [("p5", "", None), ("p2", "", 1.75), ("p1", "Hold on", None)]
    assert [each["spawn_id"] for each in web.get("/overview", limit=1, before=overview["older"])["spawns"]] == ["p4"]


def test_a_mission_runs_and_merges(meridian, agent, web):
    tasks = [{"id": "a", "prompt": "$ echo a > a.txt"}, {"id": "b", "prompt": "$ cp a.txt b.txt", "after": ["a"]}]
    assert web.post("/missions", plan={"goal": "Two files", "model": agent, "task": tasks})["mission_id"] == "m1"
    assert web.post("/missions/m1/wait")["status"] == "succeeded"
    assert web.get("/missions/m1") == meridian("mission", "show", "m1", "--json").json()
    assert web.post("/missions/m1/merge")["status"] == "merged"
    assert (meridian.root / "b.txt").read_text() == "a\n"


def test_a_chat_from_the_command_line_is_approved_and_continued_here(meridian, model_server):
    model = meridian.use("worker", model_server)
    with serving(meridian) as web:
        meridian(
            "chat", "say", 'Greet\nTOOL: write_file {"path": "a", "content": "x"}', "-m", model, "--approval=confirm"
        )
        [asked] = eventually(lambda: web.get("/approvals")["approvals"])
        assert web.post("/spawns/p1/approvals", approval_id=asked["approval_id"], allow=False)["allowed"] is False
        web.post("/spawns/p1/wait")
        assert not (meridian.root / "a").exists()
        again = web.post("/chat", text="SAY: Again", continue_from="p1")
        assert (again["spawn_id"], again["session_id"]) == ("p2", "p1")
        web.post("/spawns/p2/wait")
        session = web.get("/sessions/p2")
        assert (session["session_id"], session["title"]) == ("p1", "Greet")
        assert [each["report"].strip() for each in session["turns"]] == ["OK", "Again"]
        assert web.post("/chat", text="/compact", continue_from="p1")["session_id"] == "p1"
        compacted = web.post("/spawns/p3/wait")["spawns"][0]
        assert compacted["continues"] == "p2" and "ompact" in compacted["report"]


def test_a_turns_events_come_once_each_and_a_secret_in_pieces_is_masked(project, web):
    def write(*lines):
        with open(folder.output, "a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)

    folder, key = Folder.of(project, "p1"), "ghp_" + "a1" * 18
    finished(project, prompt="Go", kind="chat")
    finished(project)
    folder.output.write_text("")
    folder.turns.append({"event": "sent", "id": "m", "text": "Faster"})
    write(*({"type": "delta", "text": piece} for piece in ("Use ", key[:9], key[9:], " now")))
    first = web.get("/chat/p1/events")
    assert first["events"] == [
        {"type": "user", "text": "Go"},
        {"type": "assistant", "text": "Use *** now", "ends": True},
    ]
    write({"type": "tool_call", "id": "c", "name": "read_file", "input": {"path": "a"}}, {"type": "heard", "id": "m"})
    later = web.get("/chat/p1/events", after=first["cursor"])["events"]
    assert [(each["type"], each.get("subject") or each["text"]) for each in later] == [
        ("tool_call", "a"),
        ("user", "Faster"),
        ("tool_result", "Interrupted."),
    ]
    assert web.client.get("/api/chat/p2/events").status_code == 409


def test_archiving_hides_a_session_and_deletes_nothing(meridian, project, web):
    def listed(**query):
        return [each["session_id"] for each in web.get("/sessions", **query)["sessions"]]

    finished(project, "Kept", kind="primary", chat_id="c1")
    finished(project, kind="chat", chat_id="c2", harness_session_id="one")
    finished(project, kind="chat", harness_session_id="fork", continues="p2")
    finished(project, kind="chat", harness_session_id="one", continues="p2")
    finished(project)
    assert listed() == ["p2", "p3", "c1"]
    assert web.get("/sessions/c2")["latest_spawn_id"] == "p4"
    assert web.post("/sessions/c1/archive") == {"session_id": "c1", "archived": True}
    assert (listed(), listed(archived=True)) == (["p2", "p3"], ["c1"])
    assert web.get("/sessions/c1")["turns"][0]["report"] == "Kept"
    assert "c1" in meridian("session", "list", "--archived").stdout
    assert meridian("session", "archive", "c1", "--restore").stdout == "Restored c1.\n"
    assert listed() == ["p2", "p3", "c1"]
