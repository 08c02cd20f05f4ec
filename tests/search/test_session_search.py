import json
import shutil

import pytest

from meridian.errors import MeridianError, NotFound
from meridian.ops.session import log, search
from meridian.search.history.filters import Filters
from meridian.spawn.output import transcript
from meridian.spawn.output.transcript import Message
from support import DATA, eventually
from support.records import finished


@pytest.fixture
def inherited(project):
    shutil.copytree(DATA / "legacy/dot-meridian", project.state)
    return project


def places(result):
    return [(each["spawn_id"], each["role"]) for each in result["results"]]


def test_the_transcripts_of_every_harness_are_searched(inherited):
    best = {text: search(inherited, text)["results"][0]["spawn_id"] for text in ("cookies", "expiry", "skew")}
    assert best == {"cookies": "p6", "expiry": "p2", "skew": "p3"}
    assert places(search(inherited, "skew expiry", only=Filters(agent="coder"))) == [("p2", "user")]
    assert places(search(inherited, "session_id subtype")) == [], "the stream's own keys are not text"


def test_a_session_is_named_by_spawn_chat_or_harness(inherited):
    assert set(places(search(inherited, "cookie", "p6"))) == {("p6", "user"), ("p6", "assistant")}
    assert places(search(inherited, "cookie", "p1")) == []
    for name in ("c1", "00000000-0000-4000-8000-000000000001"):
        assert {spawn_id for spawn_id, _ in places(search(inherited, "cookie issued", name))} == {"p1", "p6"}
    for name in ("p99", "c99", "../p1"):
        with pytest.raises(NotFound):
            log(inherited, name)


def test_a_hit_says_where_the_log_has_it(project):
    said = [Message("assistant", f"step {n}") for n in range(1, 8)]
    said += [Message("compaction", "summary"), Message("assistant", "the end")]
    transcript.keep(project, finished(project), said)
    (hit,) = search(project, '"step 3"')["results"]
    assert (hit["segment"], hit["message_index"], hit["snippet"]) == (1, 3, "step 3")
    page = log(project, "p1", compaction=1, last=2, offset=4)
    assert [(each["index"], each["content"]) for each in page["messages"]] == [(2, "step 2"), (3, "step 3")]
    assert (page["showing"], page["has_older"], page["has_newer"], page["total_compactions"]) == ("2-3", True, True, 1)
    assert log(project, "p1", compaction=1)["showing"] == "3-7"
    assert [each["content"] for each in log(project, "p1")["messages"]] == ["summary", "the end"]
    assert log(project, "p1", offset=9)["messages"] == []
    with pytest.raises(MeridianError, match="from 0 to 1"):
        log(project, "p1", compaction=2)


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_a_stream_in_a_file(project, harness):
    stream = str(DATA / "streams" / harness / "tool_call.jsonl")
    call = next(each for each in log(project, file=stream, last=0)["messages"] if each["role"] == "tool")
    assert search(project, call["content"], file=stream)["results"][0]["message_index"] == call["index"]


def test_a_running_spawn_is_found_as_it_goes(meridian):
    script = "echo Reading the ledger.; until [ -e go ]; do sleep 0.1; done; echo Found an overdraft.; sleep 200"
    meridian.spawn("-m", meridian.harness("slow", script), "-p", "Audit")

    def found(text):
        return json.loads(meridian("session", "search", text, "--json").stdout)["results"]

    assert eventually(lambda: found("ledgers"))[0]["snippet"] == "Reading the ledger."
    meridian.write("go", "")
    assert eventually(lambda: found("overdraft"))[0]["spawn_id"] == "p1"
    assert meridian("session", "log").stdout.startswith("Session p1, messages 1-2 of 2\n1 [user] Audit\n")


@pytest.mark.real
@pytest.mark.parametrize("harness", ["claude", "codex", "worker"])
def test_what_a_real_harness_said_is_found(meridian, model_server, harness):
    spawn = meridian.run("-m", meridian.use(harness, model_server), "-p", "Say hello")
    said = spawn["report_body"].strip()
    for scope in ((), (spawn["harness_session_id"],)):
        best = meridian("session", "search", f'"{said}"', *scope, "--json").json()["results"][0]
        assert (best["spawn_id"], best["role"], best["snippet"]) == ("p1", "assistant", said)
