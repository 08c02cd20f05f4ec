import json
import socket
import time
from email.utils import formatdate

import pytest

from meridian.llm.types import Message, ModelError, Request, ToolCall, ToolSpec

READ = ToolSpec("read_file", "Read a file", {"type": "object", "properties": {"path": {"type": "string"}}})
HELLO = Request([Message("user", "Hello")])


def call(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def failure(model, request=HELLO):
    with pytest.raises(ModelError) as caught:
        model.reply(request)
    return caught.value


def test_a_call_and_its_result_make_a_round_trip(use, model_server, monkeypatch):
    monkeypatch.setenv("LLM_BASE_URL", f"http://127.0.0.1:{model_server.port}/v1")
    model, messages = use(), [Message("user", 'TOOL: read_file {"path": "a.py"}\nSAY: got {result}')]
    first = model.reply(Request(messages, [READ]))
    (made,) = first.tool_calls
    assert (made.name, made.arguments, first.finish) == ("read_file", '{"path": "a.py"}', "tool_calls")
    second = model.reply(Request([*messages, first.message(), Message("tool", "x = 1", tool_call_id=made.id)], [READ]))
    assert (second.text, second.usage[:2], second.finish) == ("got x = 1", (100, 20), "stop")


def test_text_and_thinking_stream_apart(use, scripted):
    usage = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 8}, "cost": 0.5}
    scripted.stream({"reasoning": "hm"}, {"content": "a\u2028b"}, {"content": "\x85c"}, finish="length", usage=usage)
    pieces = []
    reply = use().reply(HELLO, lambda *piece: pieces.append(piece))
    assert pieces == [("hm", True), ("a\u2028b", False), ("\x85c", False)]
    assert (reply.text, reply.thinking, reply.finish, reply.usage[:4]) == (
        "a\u2028b\x85c",
        "hm",
        "length",
        (9, 4, 8, 0.5),
    )


def test_the_listener_can_end_a_reply_and_its_tokens_still_count(use, scripted):
    scripted.stream({"content": "one"}, {"content": "two"})
    reply = use().reply(HELLO, lambda *piece: True)
    assert (reply.text, reply.finish) == ("one", "aborted")
    assert reply.usage.input_tokens > 0 < reply.usage.output_tokens


@pytest.mark.parametrize(
    "deltas",
    [
        [call('{"n"', "a", index=0), call('{"n"', "b", index=1), call(":1}", index=0), call(":2}", index=1)],
        [call('{"n":1}', "a", index=0, id="x"), call('{"n":2}', "b", index=0, id="y")],
        [call({"n": 1}, "a"), call({"n": 2}, "b")],
        [call('{"n"', "a", index=0, id="x"), call(":1}", "a", index=0, id="x"), call('{"n":2}', "b", index=1, id="x")],
        [call('{"n":1}', "a", index=0, id="x"), call("", "b", index=0, id="x"), call('{"n":2}', index=0, id="x")],
        [call("{}", "a", index=0), call('{"n":1}', index=0), call('{"n":2}', "b", index=1), call({"n": 2}, index=1)],
    ],
    ids=["interleaved", "one index", "no index or id", "repeated name and id", "one index and id", "padded"],
)
def test_parallel_calls_are_told_apart(use, scripted, deltas):
    scripted.stream(*deltas)
    calls = use().reply(HELLO).tool_calls
    assert [(each.name, json.loads(each.arguments)) for each in calls] == [("a", {"n": 1}), ("b", {"n": 2})]
    assert len({each.id for each in calls} - {""}) == 2


def test_signed_thinking_goes_back_with_its_turn(use, scripted):
    signature = {"google": {"thought_signature": "g"}}
    scripted.stream(
        {"reasoning_content": "I ", "thinking_blocks": [{"type": "thinking", "thinking": "I "}]},
        {"reasoning_content": "see", "thinking_blocks": [{"type": "thinking", "thinking": "see", "signature": "s"}]},
        call("{}", "a", index=0, id="x", extra_content=signature),
    )
    scripted.stream({"content": "done"})
    model = use()
    model.reply(Request([*HELLO.messages, model.reply(HELLO).message()]))
    turn = scripted.heard[1].body["messages"][1]
    assert turn["thinking_blocks"] == [{"type": "thinking", "thinking": "I see", "signature": "s"}]
    assert (turn["reasoning_content"], turn["tool_calls"][0]["extra_content"]) == ("I see", signature)


def test_broken_history_is_sent_in_a_form_that_servers_accept(use, scripted):
    scripted.stream({"content": "ok"})
    use().reply(Request([Message("assistant", "bad \udcff byte", (ToolCall("x", "a", '{"path": '),))]))
    (turn,) = scripted.heard[0].body["messages"]
    assert (turn["content"], turn["tool_calls"][0]["function"]["arguments"]) == ("bad ? byte", "{}")


def test_a_server_that_does_not_stream_is_understood(use, scripted):
    scripted.answer({"choices": [{"message": {"content": "<think>hm</think>\n\nwhole"}}]})
    assert use().reply(HELLO)[:2] == ("whole", "hm")


@pytest.mark.parametrize(
    ("status", "message", "reason"),
    [
        (401, "Incorrect API key provided: made-up", "auth"),
        (400, "API key not valid. Please pass a valid API key.", "auth"),
        (400, "No connected db.", "auth"),
        (429, "insufficient_quota", "quota"),
        (402, "Payment required", "quota"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context_overflow"),
        (400, "library/m does not support tools", "unsupported"),
        (500, "tools param requires --jinja flag", "unsupported"),
        (400, "Invalid schema for response_format 'reply': schema must be of type object", "unsupported"),
        (400, "ExceededBudget: User=a over budget.", "quota"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8193.", "context_overflow"),
        (500, "error parsing tool call: raw='the context window'", "garbled"),
        (500, "XML syntax error on line 8: unexpected EOF", "garbled"),
        (500, "Failed to parse input at pos 184", "garbled"),
        (400, "Unexpected role 'user' after role 'tool'", "turn_order"),
        (400, "ResponsibleAIPolicyViolation", "filtered"),
        (404, "no such model", "other"),
        (307, "moved", "other"),
    ],
)
def test_what_cannot_get_better_fails_at_once(use, scripted, monkeypatch, status, message, reason):
    monkeypatch.setenv("LLM_API_KEY", "made-up")
    scripted.refuse(status, message, Location=f"{scripted.url}/elsewhere")
    error = failure(use())
    assert (error.reason, len(scripted.heard)) == (reason, 1)
    assert message.replace("made-up", "***") in error.cause


def test_retry_after_is_honoured_in_each_form(use, scripted, pauses, notices):
    scripted.refuse(429, "slow down", Retry_After=7)
    scripted.refuse(429, "slow down", retry_after_ms=1500, Retry_After=2)
    scripted.refuse(503, "busy", Retry_After=formatdate(time.time() + 250, usegmt=True))
    scripted.refuse(500, "oops", Retry_After="soon")
    scripted.stream({"content": "ok"})
    assert use().reply(HELLO).text == "ok"
    assert pauses[:2] == [7, 1.5] and 100 < pauses[2] <= 250 and 4 <= pauses[3] <= 5
    assert notices[0].endswith("slow down; trying again in 7s")


def test_a_wait_of_hours_is_a_failure(use, scripted, pauses):
    scripted.refuse(429, "daily limit", Retry_After=7200)
    error = failure(use())
    assert (error.reason, pauses) == ("quota", []) and "2.0h" in error.cause


def test_retries_run_out(use, scripted, pauses, meridian):
    meridian.configure("[providers.api]\nretries = 2")
    for _ in range(3):
        scripted.refuse(529, "overloaded")
    assert (failure(use()).reason, len(pauses), scripted.answers) == ("outage", 2, [])


def test_half_a_reply_is_never_taken_for_a_whole_one(use, scripted, pauses):
    scripted.stream({"content": "hal"}, finish=None)
    scripted.answer('data: {"error": {"message": "provider fell over", "code": 502}}\n\n')
    scripted.stream({"content": "whole"})
    assert (use().reply(HELLO).text, len(pauses)) == ("whole", 2)


def test_silence_ends_at_the_timeout(use, scripted, meridian):
    meridian.configure('[providers.api]\ntimeout = "50ms"\nretries = 0')
    scripted.answer(None)
    error = failure(use())
    assert error.reason == "outage" and "timeout under [providers.api]" in error.next_step


def test_a_server_that_is_not_running_is_named_without_its_password(use, monkeypatch, pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("LLM_BASE_URL", f"http://me:hunter2@{host}/v1")
        error = failure(use())
    assert error.cause.startswith(f"cannot reach {host}") and "hunter2" not in str(error)


def test_refused_fields_are_mended_once_and_for_all(use, scripted, notices):
    scripted.refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    scripted.refuse(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    scripted.refuse(400, "Unsupported value: 'reasoning_effort' does not support 'xhigh' with this model.")
    scripted.stream({"content": "one"})
    scripted.stream({"content": "two"})
    model, request = use(), HELLO._replace(max_tokens=9, temperature=0, effort="xhigh")
    assert [model.reply(request).text for _ in range(2)] == ["one", "two"]
    body = scripted.heard[-1].body
    assert (body["max_completion_tokens"], body["reasoning_effort"]) == (9, "high")
    assert not {"max_tokens", "temperature"} & set(body)
    assert notices == ["m refuses the effort xhigh; using high"]


def test_the_context_comes_from_the_server_and_is_capped_by_the_budget(use, scripted):
    scripted.pages["/v1/models"] = {"data": [{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 9000}]}
    assert [use(budget=budget).context for budget in (None, 4096, 50_000)] == [9000, 4096, 9000]


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.",
        "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
    ],
)
def test_a_refusal_teaches_the_context_size(use, scripted, message):
    scripted.refuse(400, message)
    model = use()
    assert (failure(model).reason, model.context) == ("context_overflow", 8192)


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ("", "/openai/v1/chat/completions"),
        ('api_version = "2024-10-21"', "/openai/deployments/my%2F..%3Fx/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure(use, scripted, meridian, monkeypatch, settings, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{scripted.url}/")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up")
    meridian.configure(f"[providers.azure]\n{settings}")
    scripted.stream({"content": "ok"})
    use("azure:my/..?x").reply(HELLO)
    (heard,) = scripted.heard
    assert (heard.path, heard.headers["api-key"], "Authorization" in heard.headers) == (path, "made-up", False)


def test_a_configured_provider_gets_its_own_key_and_headers(use, scripted, meridian, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "for-another")
    monkeypatch.setenv("OUR_KEY", "made-up\n")
    monkeypatch.setenv("HTTP_PROXY", f"{scripted.url}/proxy")
    meridian.configure(f'[providers.ours]\nbase_url = "{scripted.url}/x/"\napi_key_env = "OUR_KEY"\nheaders.Team = "a"')
    scripted.stream({"content": "ok"})
    use("ours:org/model:free").reply(HELLO)
    (heard,) = scripted.heard
    assert (heard.path, heard.body["model"]) == ("/x/chat/completions", "org/model:free")
    assert (heard.headers["Authorization"], heard.headers["Team"]) == ("Bearer made-up", "a")


@pytest.mark.parametrize("finish", ["error", "insufficient_system_resource"])
def test_a_reply_that_the_server_broke_off_or_damaged_is_asked_for_again(use, scripted, pauses, finish):
    scripted.stream({"content": "hal"}, finish=finish)
    scripted.answer('data: {"choices": [{"del\n\ndata: [DONE]\n\n')
    scripted.stream({"content": "whole"})
    assert use().reply(HELLO).text == "whole"


def test_a_filtered_reply_is_no_report(use, scripted):
    scripted.stream({"content": "hal"}, finish="content_filter")
    assert failure(use()).reason == "filtered"


@pytest.mark.parametrize("status", [{"code": "401"}, {"code": "denied", "status_code": 401}])
def test_an_error_within_a_stream_keeps_its_status(use, scripted, status):
    scripted.answer(f"event: error\ndata: {json.dumps({'error': {'message': 'no', **status}})}\n\n")
    assert failure(use()).reason == "auth"


def test_a_wait_that_is_named_only_in_the_message_is_honoured(use, scripted, pauses):
    scripted.answer([{"error": {"code": 429, "message": "Quota exceeded.\nPlease retry in 17.5s."}}], 429)
    scripted.stream({"content": "ok"})
    assert (use().reply(HELLO).text, pauses) == ("ok", [17.5])


def test_a_model_that_takes_tools_only_without_reasoning_gets_that_or_another_protocol(use, scripted):
    demand = "Function tools with reasoning_effort are not supported for m. Set reasoning_effort to 'none'."
    model, request = use(), HELLO._replace(tools=[READ])
    scripted.refuse(400, demand)
    scripted.stream({"content": "ok"})
    assert model.reply(request).text == "ok" and scripted.heard[-1].body["reasoning_effort"] == "none"
    scripted.refuse(400, "Unsupported value: 'reasoning_effort' does not support 'none'")
    scripted.refuse(400, demand)
    assert failure(model, request).reason == "unsupported"


def test_thinking_that_a_server_demands_is_supplied_and_not_dropped(use, scripted):
    scripted.refuse(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    scripted.stream({"content": "ok"})
    past = [Message("assistant", "a", echo={"reasoning_content": "hm"}), Message("assistant", "b")]
    use().reply(Request([*past, *HELLO.messages]))
    assert [each.get("reasoning_content") for each in scripted.heard[-1].body["messages"]] == ["hm", " ", None]


def test_an_account_that_may_not_stream_gets_whole_replies(use, scripted):
    scripted.refuse(400, "Your organization must be verified to stream this model.")
    scripted.answer({"choices": [{"message": {"content": "whole"}}]})
    assert use().reply(HELLO).text == "whole" and set(scripted.heard[-1].body) == {"model", "messages", "max_tokens"}
