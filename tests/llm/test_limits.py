"""Output limits, rate limits, caching and usage on Chat Completions. The refusals are in each provider's words."""

import subprocess
import sys

import pytest

from meridian.llm.types import Message, ModelError, Request

HELLO = Request([Message("user", "Hello")])
TOO_LARGE = "Request too large for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Requested {}."


def limits(scripted):
    return [heard.body.get("max_tokens") for heard in scripted.heard]


@pytest.mark.parametrize(
    ("status", "said", "lower"),
    [
        (402, "This request requires more credits. You requested up to 32000 tokens, but can only afford 9,000.", 8100),
        (400, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.", 16384),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (400, "`max_tokens` is too high for m-2024-05-13", 16000),
        (400, "integer above maximum value, expected a value <= 12288, but got 32000 instead", 12288),
        (429, "Request too large for model `m` on output tokens per minute (OTPM): Limit 1000, Requested 1263.", 1000),
        (400, "Param Incorrect", None),
    ],
)
def test_a_refused_output_limit_is_lowered_for_good(use, scripted, status, said, lower):
    scripted.refuse(status, said)
    scripted.stream({"content": "one"})
    scripted.stream({"content": "two"})
    model = use()
    assert [model.reply(HELLO).text for _ in range(2)] == ["one", "two"]
    assert limits(scripted) == [32_000, lower, lower]


@pytest.mark.parametrize(
    ("status", "said", "most"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 32009 tokens.", 8192),
        (429, TOO_LARGE.format(32009), 30_000),
        (400, "context length exceeded", 4096),
    ],
)
def test_a_short_prompt_is_not_blamed_for_an_overflow_that_the_limit_caused(use, scripted, status, said, most):
    scripted.refuse(status, said)
    scripted.stream({"content": "ok"})
    assert use().reply(HELLO).text == "ok" and most - 100 < limits(scripted)[1] <= most


def test_an_account_that_can_afford_next_to_nothing_is_out_of_credit(use, scripted):
    scripted.refuse(402, "You requested up to 32000 tokens, but can only afford 12.")
    with pytest.raises(ModelError) as caught:
        use().reply(HELLO)
    assert caught.value.reason == "quota"


def test_the_limit_follows_the_listing_and_the_config(use, scripted, meridian):
    scripted.pages["/v1/models"] = {"data": [{"id": "m", "top_provider": {"max_completion_tokens": 9000}}]}
    for configured in ("", "[providers.api]\nmax_output_tokens = 500"):
        meridian.configure(configured)
        scripted.stream({"content": "ok"})
        use().reply(HELLO)
    assert limits(scripted) == [9000, 500]


@pytest.mark.parametrize(
    ("status", "said", "context"),
    [
        (400, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 7424),
        (500, "The number of tokens to keep is greater than the context length (n_keep: 13055>= n_ctx: 4096).", 4096),
        (429, TOO_LARGE.format(62051), 30_000),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 41000", 6000),
    ],
)
def test_a_prompt_that_can_never_pass_lowers_the_context_without_a_wait(use, scripted, pauses, status, said, context):
    scripted.refuse(status, said)
    model = use()
    with pytest.raises(ModelError) as caught:
        model.reply(Request([Message("user", "word " * 25_000)]))
    assert (caught.value.reason, model.context, pauses) == ("context_overflow", context, [])


@pytest.mark.parametrize("statuses", [[429], [429] * 4, [500, 500, 429, 429]])
def test_a_rate_limit_with_no_named_wait_is_outlasted(use, scripted, pauses, meridian, statuses):
    meridian.configure(f"[providers.api]\nretries = {len(statuses)}")
    for status in statuses:
        scripted.refuse(status, "Try later")
    scripted.stream({"content": "ok"})
    assert use().reply(HELLO).text == "ok" and 60 < sum(pauses[statuses.index(429) :]) < 90


def test_a_rate_limit_that_ends_in_hours_is_not_waited_for(use, scripted, pauses):
    scripted.refuse(429, "Rate limit reached on tokens per day. Please try again in 2h5m.")
    with pytest.raises(ModelError) as caught:
        use().reply(HELLO)
    assert caught.value.resets_at and pauses == []


@pytest.mark.parametrize(
    ("more", "output", "cost"),
    [
        ({"total_tokens": 410}, 310, None),
        (
            {"total_tokens": 410, "completion_tokens_details": {"reasoning_tokens": 300}, "cost_in_usd_ticks": 5e9},
            310,
            0.5,
        ),
        ({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 8}}, 10, None),
    ],
    ids=["Gemini", "xAI", "OpenAI"],
)
def test_thinking_is_counted_once(use, scripted, more, output, cost):
    scripted.stream({"content": "ok"}, usage={"prompt_tokens": 100, "completion_tokens": 10, **more})
    assert use().reply(HELLO).usage[:4] == (100, output, 0, cost)


def test_claude_behind_a_gateway_is_marked_for_the_cache_unless_that_is_refused(use, scripted):
    request = Request([Message("system", "Be brief."), *HELLO.messages])
    usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 3}}
    scripted.stream({"content": "ok"}, usage=usage)
    scripted.refuse(422, "messages.0.content: Input should be a valid string")
    scripted.stream({"content": "ok"})
    model = use("api:anthropic/claude-x")
    used = model.reply(request).usage
    assert (used.cached_tokens, used.cache_write_tokens, model.reply(request).text) == (5, 3, "ok")
    assert [str(heard.body).count("cache_control") for heard in scripted.heard] == [2, 2, 0]


def test_the_worker_loads_no_sdk_until_it_needs_one():
    code = "import sys, meridian.worker.__main__; print({'anthropic', 'openai', 'httpx2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
