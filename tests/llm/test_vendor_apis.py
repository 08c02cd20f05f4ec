"""Anthropic's Messages API and OpenAI's Responses API, through the real SDKs."""

import json
import socket

import pytest

from meridian.llm import health
from meridian.llm.types import Message, ModelError, Request, ToolCall, ToolSpec, Usage

READ = ToolSpec("read_file", "Read a file", {"type": "object", "properties": {"path": {"type": "string"}}})
TASK = Request([Message("system", "Be brief."), Message("user", "Read a.py")], [READ])
MARK = {"cache_control": {"type": "ephemeral"}}
THINKING = {"type": "thinking", "thinking": "I must look.", "signature": "signed"}
REDACTED = {"type": "redacted_thinking", "data": "sealed"}
TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a.py"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read_file", "arguments": '{"path":"a.py"}'}


def stream(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def text(words):
    return {"type": "text", "text": words}


def claude_events(*blocks, stop="end_turn"):
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 400,
        "output_tokens": 1,
    }
    yield {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}
    for index, block in enumerate(blocks):
        start = block | {key: "" for key in ("text", "thinking", "signature") if key in block}
        deltas = [
            {"type": f"{key}_delta", key: block[key]} for key in ("text", "thinking", "signature") if key in block
        ]
        if "input" in block:
            start["input"], whole = (
                {},
                block["input"] if isinstance(block["input"], str) else json.dumps(block["input"]),
            )
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in (whole[:5], whole[5:])]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": {"output_tokens": 50, "input_tokens": None},
    }
    yield {"type": "message_stop"}


def claude(*blocks, stop="end_turn"):
    return stream(*claude_events(*blocks, stop=stop))


def message(words, **fields):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}


def response(*items, status="completed", **fields):
    details = {"cached_tokens": 2000, "cache_write_tokens": 400}
    usage = {"input_tokens": 2410, "input_tokens_details": details, "output_tokens": 50, "total_tokens": 2460}
    return {"status": status, "output": items, "usage": usage, **fields}


def gpt(*items, status="completed", **fields):
    events = []
    for item in items:
        events += ({"type": "response.output_text.delta", "delta": part["text"]} for part in item.get("content", []))
        events.append({"type": "response.output_item.done", "item": item})
    return stream(*events, {"type": f"response.{status}", "response": response(*items, status=status, **fields)})


SERVED = Usage(2410, 50, cached_tokens=2000, cache_write_tokens=400)
DONE = {"anthropic": claude(text("Done.")), "openai": gpt(message("Done."))}
CALLING = {"anthropic": claude(THINKING, TOOL_USE, stop="tool_use"), "openai": gpt(REASONING, CALL)}
both = pytest.mark.parametrize("vendor", DONE)


@pytest.fixture(autouse=True)
def vendors(meridian, scripted, monkeypatch):
    for vendor in DONE:
        meridian.configure(f'[providers.{vendor}]\nbase_url = "{scripted.url}/v1"')
        monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "made-up")
        meridian.env[f"{vendor.upper()}_API_KEY"] = "made-up"


def after(reply, request=TASK):
    results = (Message("tool", "x = 1", tool_call_id=call.id) for call in reply.tool_calls)
    return request._replace(messages=[*request.messages, reply.message(), *results])


def failure(model, request=TASK):
    with pytest.raises(ModelError) as caught:
        model.reply(request)
    return caught.value


@pytest.mark.smoke
def test_claude_gets_its_thinking_back_in_order_and_its_prompt_marked_for_the_cache(use, scripted):
    scripted.pages["/v1/models/m"] = {"id": "m", "max_input_tokens": 200_000, "max_tokens": 48_000}
    second_call = TOOL_USE | {"id": "toolu_2"}
    blocks = [THINKING, text("Looking."), TOOL_USE, REDACTED, second_call]
    scripted.answer(claude(*blocks, stop="tool_use"))
    scripted.answer(DONE["anthropic"])
    model, request = use("anthropic:m"), TASK._replace(effort="max")
    first = model.reply(request)
    assert (first.text, first.thinking, first.usage, model.context) == ("Looking.", "I must look.", SERVED, 200_000)
    assert model.reply(after(first, request)).text == "Done."
    path, _, body = scripted.heard[1]
    results = [{"type": "tool_result", "tool_use_id": name, "content": "x = 1"} for name in ("toolu_1", "toolu_2")]
    assert (path, body["system"], body["max_tokens"]) == ("/v1/messages", [text("Be brief.") | MARK], 48_000)
    assert [turn["content"] for turn in body["messages"]] == [
        [text("Read a.py") | MARK],
        blocks,
        [results[0], results[1] | MARK],
    ]
    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "max"})


@pytest.mark.smoke
def test_openai_gets_its_reasoning_back_and_stores_nothing(use, scripted):
    items = [REASONING, message("Looking.", phase="commentary"), CALL]
    scripted.answer(gpt(*items))
    scripted.answer(DONE["openai"])
    model, request = use("openai:m"), TASK._replace(effort="max")
    first = model.reply(request)
    assert (first.text, first.usage, first.finish) == ("Looking.", SERVED, "tool_calls")
    assert model.reply(after(first, request)).text == "Done."
    path, _, body = scripted.heard[1]
    assert body["input"][2:] == [*items, {"type": "function_call_output", "call_id": "call_1", "output": "x = 1"}]
    assert (path, body["store"], body["reasoning"]["effort"]) == ("/v1/responses", False, "max")
    assert (body["include"], body["tools"][0]["strict"]) == (["reasoning.encrypted_content"], False)


@pytest.mark.parametrize(
    ("vendor", "model"), [("anthropic", "claude-sonnet-4-6"), ("openai", "gpt-5.4")], ids=["anthropic", "openai"]
)
def test_a_spawn_reports_what_was_served_and_prices_the_cache(meridian, scripted, vendor, model):
    meridian.write("a.py", "x = 1\n")
    scripted.answer(CALLING[vendor])
    scripted.answer(DONE[vendor])
    shown = meridian.run("-m", f"{vendor}:{model}", "-p", "What is in a.py?")
    fresh, read = {"anthropic": (3, 0.3), "openai": (2.5, 0.25)}[vendor]
    assert (shown["status"], shown["input_tokens"], shown["output_tokens"]) == ("succeeded", 4820, 100)
    assert shown["cost_usd"] == pytest.approx(2 * (10 * fresh + 2000 * read + 400 * fresh * 1.25 + 50 * 15) / 1e6)
    assert {"anthropic": "signed", "openai": "sealed"}[vendor] in json.dumps(scripted.heard[1].body)


@pytest.mark.parametrize(
    ("vendor", "said"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound elsewhere."),
        ("openai", "The encrypted content for item rs_1 could not be verified."),
    ],
)
def test_thinking_that_is_no_longer_accepted_is_left_out_from_then_on(use, scripted, vendor, said):
    scripted.answer(CALLING[vendor])
    scripted.refuse(400, said)
    scripted.answers += [(200, DONE[vendor], {})] * 2
    model = use(f"{vendor}:m")
    request = after(model.reply(TASK))
    assert [model.reply(request).text for _ in range(2)] == ["Done.", "Done."]
    sent = json.dumps(scripted.heard[-1].body)
    assert "x = 1" in sent and not any(word in sent for word in ("signed", "sealed", "fc_1"))


def test_a_session_moves_between_the_apis_without_foreign_fields(use, scripted):
    scripted.answers += [(200, body, {}) for body in (*CALLING.values(), *DONE.values())]
    scripted.stream({"content": "Done."})
    foreign = Message(
        "assistant", " ", (ToolCall("functions.read:0", "read_file", "{"),), echo={"reasoning_content": "a"}
    )
    request = TASK._replace(
        messages=[*TASK.messages, foreign, Message("tool", "\udcff", tool_call_id="functions.read:0")]
    )
    for vendor in CALLING:
        request = after(use(f"{vendor}:m").reply(request), request)
    assert [use(f"{name}:m").reply(request).text for name in (*DONE, "api")] == ["Done."] * 3
    sent = [json.dumps(heard.body) for heard in scripted.heard[2:]]
    assert [("signed" in each, "sealed" in each) for each in sent] == [(True, False), (False, True), (False, False)]
    expected = {"type": "tool_use", "id": "functions_read_0", "name": "read_file", "input": {}}
    assert scripted.heard[2].body["messages"][1]["content"] == [expected]


def test_an_older_claude_gets_a_thinking_budget(use, scripted):
    scripted.refuse(400, "adaptive thinking is not supported on this model")
    scripted.refuse(400, "This model does not support the effort parameter.")
    scripted.answer(DONE["anthropic"])
    use("anthropic:m").reply(TASK._replace(effort="medium"))
    body = scripted.heard[-1].body
    assert body["thinking"]["budget_tokens"] == 4000 and "output_config" not in body


@both
def test_a_refused_effort_and_output_limit_are_lowered(use, scripted, notices, vendor):
    scripted.refuse(400, "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for m")
    scripted.refuse(400, "This model does not support effort level 'max'.")
    scripted.answer(DONE[vendor])
    use(f"{vendor}:m").reply(TASK._replace(effort="max"))
    assert notices == ["m refuses the output limit; using 8192 tokens", "m refuses the effort max; using xhigh"]
    assert all(value in json.dumps(scripted.heard[-1].body) for value in (": 8192", '"xhigh"'))


def test_an_unverified_account_gets_whole_responses_without_summaries(use, scripted):
    scripted.refuse(400, "Your organization must be verified to generate reasoning summaries.")
    scripted.refuse(400, "Your organization must be verified to stream this model.")
    scripted.answer(response(message("Whole.")), Content_Type="application/json")
    reply = use("openai:m").reply(TASK._replace(effort="low"))
    assert (reply.text, reply.usage, scripted.heard[-1].body["reasoning"]) == ("Whole.", SERVED, {"effort": "low"})


@both
@pytest.mark.parametrize("status", [404, 200])
def test_a_gateway_with_only_chat_completions_goes_on_working(use, scripted, vendor, status):
    scripted.answer("<html>Not here</html>", status, Content_Type="text/html")
    scripted.stream({"content": "one"})
    scripted.stream({"content": "two"})
    model = use(f"{vendor}:m")
    assert [model.reply(TASK).text for _ in range(2)] == ["one", "two"]
    assert [heard.path for heard in scripted.heard[1:]] == ["/v1/chat/completions"] * 2


@pytest.mark.parametrize(("name", "path"), [("api", "/v1/responses"), ("azure", "/openai/v1/responses")])
def test_a_model_that_exists_only_on_responses_is_followed_there(use, scripted, meridian, monkeypatch, name, path):
    meridian.configure(f'[providers.azure]\nbase_url = "{scripted.url}"\napi_version = "2024-10-21"')
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "for-azure")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: for-openai")
    scripted.refuse(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
    scripted.answer(DONE["openai"])
    assert use(f"{name}:m").reply(TASK).text == "Done."
    heard = scripted.heard[-1]
    headers = {key.lower(): value for key, value in heard.headers.items()}
    assert heard.path == path and not {"authorization", "x-secret"} & set(headers)
    assert headers.get("api-key") == ("for-azure" if name == "azure" else None)


def test_a_configured_api_is_kept_to_with_its_own_key_and_headers(use, scripted, meridian, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "our-own")
    monkeypatch.setenv("HTTP_PROXY", f"{scripted.url}/proxy")
    settings = f'base_url = "{scripted.url}/x?team=a"\napi = "messages"\napi_key_env = "OUR_KEY"\nheaders.Team = "a"'
    meridian.configure(f"[providers.ours]\n{settings}")
    scripted.refuse(404, "Not found")
    assert failure(use("ours:m")).reason == "other"
    ((path, headers, _),) = scripted.heard
    assert (path, headers["Authorization"], headers["Team"]) == ("/x/v1/messages?team=a", "Bearer our-own", "a")


@both
@pytest.mark.parametrize(
    ("status", "said", "reason"),
    [
        (401, "invalid x-api-key made-up", "auth"),
        (400, "Your credit balance is too low", "quota"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context_overflow"),
        (404, "model: m", "other"),
        (307, "moved", "other"),
    ],
)
def test_what_cannot_get_better_fails_at_once(use, scripted, vendor, status, said, reason):
    scripted.refuse(status, said, Location=f"{scripted.url}/elsewhere")
    error = failure(use(f"{vendor}:m"))
    assert (error.reason, len(scripted.heard)) == (reason, 1) and said.replace("made-up", "***") in error.cause


@both
def test_a_reply_that_fails_breaks_off_or_is_damaged_is_asked_for_again(use, scripted, pauses, vendor):
    failed = {
        "anthropic": stream({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        "openai": gpt(status="failed", error={"code": "server_error", "message": "Oops"}),
    }
    scripted.refuse(429, "slow down", Retry_After=7)
    scripted.answer(failed[vendor])
    scripted.answer(DONE[vendor].partition("\n\n")[0] + "\n\n")
    scripted.answer('event: message_start\ndata: {"type": "mess\n\n')
    scripted.answer(DONE[vendor])
    assert (use(f"{vendor}:m").reply(TASK).text, pauses[0], len(pauses)) == ("Done.", 7, 4)


@both
def test_a_silent_server_and_an_absent_one_are_told_apart(use, scripted, meridian, pauses, vendor):
    api = {"anthropic": "messages", "openai": "responses"}[vendor]
    meridian.configure(f'[providers.slow]\nbase_url = "{scripted.url}"\napi = "{api}"\ntimeout = "50ms"\nretries = 0')
    scripted.answer(None)
    assert "silent for too long" in failure(use("slow:m")).cause
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        meridian.configure(f'[providers.off]\nbase_url = "http://127.0.0.1:{unused.getsockname()[1]}"\napi = "{api}"')
        assert failure(use("off:m")).cause.startswith("cannot reach")


@both
def test_a_filtered_reply_fails_and_is_counted_and_a_cut_call_stays_cut(use, scripted, vendor):
    cut = '{"path": "a.py", "content": "hal'
    if vendor == "anthropic":
        answers = claude(text("hal"), stop="refusal"), claude(TOOL_USE | {"input": cut}, stop="max_tokens")
    else:
        filtered = gpt(status="incomplete", incomplete_details={"reason": "content_filter"})
        answers = filtered, gpt(CALL | {"arguments": cut}, status="incomplete")
    scripted.answers += [(200, answer, {}) for answer in answers]
    model = use(f"{vendor}:m")
    error, reply = failure(model), model.reply(TASK)
    assert (error.reason, error.usage, reply.finish, reply.tool_calls[0].arguments) == (
        "filtered",
        SERVED,
        "length",
        cut,
    )


@both
def test_the_listener_can_end_a_reply(use, scripted, vendor):
    scripted.answer(DONE[vendor])
    reply = use(f"{vendor}:m").reply(TASK, lambda *piece: True)
    assert reply.finish == "aborted" and reply.usage.input_tokens > 0 < reply.usage.output_tokens


def test_doctor_reaches_both(project, scripted):
    scripted.pages["/v1/models"] = {"data": [{"id": "m"}]}
    assert all(finding.ok and "listed: 1" in finding.detail for finding in health.servers(project))
