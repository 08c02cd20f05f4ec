"""Hooks, traces and approvals."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support import DATA, eventually

HOOKS = """
    [hooks]
    spawn_end = ["exit 3", "cat >> $HOME/events"]
    needs_person = "cat >> $HOME/events"
    mission_end = "cat >> $HOME/events"
"""


def told(meridian, count):
    path = meridian.home / "events"
    eventually(lambda: path.exists() and path.read_text().count("\n") >= count)
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_hooks_get_the_event_as_data(meridian):
    meridian.configure(HOOKS)
    model = meridian.harness("broke", "echo 'quota exceeded $(touch pwned)' >&2; exit 1")
    assert meridian.run("-m", model, "-p", "x")["failure_reason"] == "quota"
    events = told(meridian, 2)
    assert [(each["event"], each["spawn_id"]) for each in events] == [("spawn_end", "p1"), ("needs_person", "p1")]
    assert "$(touch pwned)" in events[0]["detail"]
    assert not (meridian.root / "pwned").exists()


def test_a_hook_runs_when_a_mission_ends(meridian):
    meridian.configure(HOOKS)
    plan = f'goal = "g"\nmodel = "{meridian.harness("edit", "echo x > f")}"\n[[task]]\nid = "a"\nprompt = "p"\n'
    meridian("mission", "run", meridian.write("plan.toml", plan))
    [ended] = [each for each in told(meridian, 2) if each["event"] == "mission_end"]
    assert (ended["mission_id"], ended["status"]) == ("m1", "succeeded")


@pytest.mark.parametrize("section", ['[hooks]\nspawn_end = "true"', '[tracing]\nendpoint = "http://127.0.0.1:9"'])
def test_a_projects_own_hooks_and_endpoint_need_trust(meridian, section):
    meridian.write(".meridian/config.toml", section)
    assert "meridian trust" in meridian("spawn", "-m", meridian.harness("echo", "cat"), "-p", "x").stderr


@pytest.mark.parametrize(("flags", "written"), [([], True), (["--deny"], False)])
def test_an_attended_agent_waits_for_a_person(meridian, model_server, flags, written):
    meridian.configure(HOOKS)
    task = 'TOOL: write_file {"path": "a.txt", "content": "x"}\nSAY: done'
    meridian("chat", "say", task, "-m", meridian.use("worker", model_server), "--approval", "confirm")
    assert told(meridian, 1)[0]["detail"] == "it asks to use write_file"
    assert meridian("spawn", "approvals").stdout.startswith('p1 write_file {"path": "a.txt"')
    assert meridian("spawn", "approve", "p1", env={"MERIDIAN_SPAWN_ID": "p1"}).exit_code == 1
    assert meridian("spawn", "approve", "p1", *flags).exit_code == 0
    assert meridian("spawn", "approvals", "--json").json() == {"approvals": []}
    assert meridian.wait("p1")["status"] == "succeeded"
    assert (meridian.root / "a.txt").exists() == written


@pytest.fixture
def receiver():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(
                (self.path, self.headers["Authorization"], request.resource_spans[0].scope_spans[0].spans[0])
            )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


@pytest.mark.parametrize("content", [False, True])
def test_a_tree_is_one_trace_as_langfuse_takes_it(meridian, receiver, content):
    address, received = receiver
    meridian.configure(f'[tracing]\nendpoint = "{address}/api/public/otel"\ncontent = {json.dumps(content)}')
    meridian.script("claude", f"cat {DATA}/streams/claude/success.jsonl")
    model = meridian.harness("top", "meridian spawn -m sonnet -p 'private words' --foreground; exit 1")
    meridian.run("-m", model, "-p", "x", env={"LANGFUSE_PUBLIC_KEY": "pk-made-up", "LANGFUSE_SECRET_KEY": "sk-made-up"})
    eventually(lambda: len(received) == 2)
    token = base64.b64encode(b"pk-made-up:sk-made-up").decode()
    assert {each[:2] for each in received} == {("/api/public/otel/v1/traces", f"Basic {token}")}
    parent, child = sorted((span for _, _, span in received), key=lambda span: span.parent_span_id)
    assert (child.trace_id, child.parent_span_id) == (parent.trace_id, parent.span_id)
    assert (
        parent.start_time_unix_nano < child.start_time_unix_nano < child.end_time_unix_nano < parent.end_time_unix_nano
    )
    assert (parent.status.message, child.status.message) == ("harness_error", "")
    assert {each.key: each.value.int_value for each in child.attributes}["gen_ai.usage.input_tokens"] == 100
    named = [{each.key: each.value.string_value for each in span.attributes} for span in (parent, child)]
    assert (named[0]["error.type"], named[1]["gen_ai.provider.name"]) == ("harness_error", "anthropic")
    assert ("private words" in str(child)) == content


@pytest.mark.smoke
def test_a_spawn_that_never_ran_has_its_span(meridian, receiver):
    address, received = receiver
    meridian.configure(f'[tracing]\nendpoint = "{address}"')
    model = meridian.harness("agent", "exit 1")
    first = meridian.spawn("-m", meridian.harness("gated", "until [ -e go ]; do sleep 0.05; done; exit 1"), "-p", "x")
    meridian.spawn("-m", model, "-p", "x", "--after", first)
    meridian.write("go", "")
    eventually(lambda: len(received) == 2)
    assert sorted(span.status.message for _, _, span in received) == ["", "harness_error"]
