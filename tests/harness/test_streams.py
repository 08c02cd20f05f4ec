"""The parsers, on streams recorded from the real programs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.harness import base, events, failures
from meridian.harness.assembly import Assembler
from meridian.harness.meter import Meter
from meridian.harness.progress import Progress
from meridian.harness.vendors import claude, codex
from meridian.records.usage import Usage
from meridian.spawn.output.turns import Tail
from support import DATA

pytestmark = pytest.mark.quick


def read(harness, case):
    progress = Progress()
    for event in Tail(DATA / "streams" / harness / f"{case}.jsonl").events(base.load(harness), final=True):
        progress.apply(event)
    return progress


@pytest.mark.parametrize("meta", sorted(DATA.glob("streams/*/*.meta.json")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_the_verdict_on_each_recorded_run(meta):
    case, code = meta.name.partition(".")[0], json.loads(meta.read_text())["exit_code"]
    failed = case in ("auth_401", "quota", "rate_429", "sigterm", "resume_unknown", "output_limit")
    # Run without `continue_loop_on_deny`, OpenCode ends at a denial.
    failed |= (meta.parent.name, case) == ("opencode", "denied")
    assert read(meta.parent.name, case).is_success(code) != failed


@pytest.mark.parametrize("case", ["stop_with_tool_call", "compaction", "context_overflow"])
def test_opencode_is_not_ended_while_it_waits_for_its_model(case):
    """The supervisor ends a harness that lingers after a result or a failure."""
    progress, waits = Progress(), 0
    for line in (DATA / f"streams/opencode/{case}.jsonl").read_text().splitlines():
        if (event := json.loads(line))["type"] == "step_start":
            assert not (progress.finished or progress.failure)
            waits += 1
        for each in base.load("opencode").parse(event):
            progress.apply(each)
    assert (waits > 1, progress.finished, progress.said) == (True, True, "the real end")


@pytest.mark.parametrize("harness", base.VENDORS)
def test_a_tool_call(harness):
    progress = read(harness, "tool_call")
    assert (progress.finished, progress.said, progress.acted, bool(progress.session)) == (True, "done", True, True)
    # Copilot's usage is only in its log.
    assert progress.meter.usage(Usage(), [1, 5, 1], {})[:2] == ((0, 0) if harness == "copilot" else (200, 40))


@pytest.mark.parametrize("harness", base.FIRST_VENDORS)
@pytest.mark.parametrize(("case", "reason"), [("auth_401", "auth"), ("quota", "quota"), ("rate_429", "quota")])
def test_a_failure_has_its_cause_and_is_no_report(harness, case, reason):
    progress = read(harness, case)
    assert (progress.finished, progress.failure.reason, progress.said) == (False, reason, None)


@pytest.mark.parametrize(
    ("harness", "usage"),
    [("claude", (100, 20, 0, 0.0008)), ("codex", (200, 40, 0, 0.0004)), ("opencode", (100, 20, 0, 0.0002))],
)
def test_a_resumed_run_counts_only_itself(harness, usage):
    assert read(harness, "resume").meter.usage(Usage(100, 20), [1, 5, 1], {})[:4] == pytest.approx(usage)


@pytest.mark.parametrize(
    ("harness", "denial"), [("claude", "Bash: touch new.txt"), ("opencode", "bash: touch new.txt")]
)
def test_a_denial(harness, denial):
    assert read(harness, "denied").denials == [denial]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("HTTP 429", "quota"),
        ("429", "quota"),
        ("You've hit your weekly limit", "quota"),
        ("Invalid API key · Please run /login", "auth"),
        ("You're out of extra usage", "quota"),
        ("You hit your spend cap set in your workspace.", "quota"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", "quota"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "auth"),
        ("unexpected status 403 Forbidden", "auth"),
        ('File "app.py", line 429, in main', "harness_error"),
        ("401 tests failed", "harness_error"),
    ],
)
def test_the_cause_in_a_programs_words(words, reason):
    assert failures.reason(words) == reason


def test_opencode_does_not_wait_hours_for_a_subscription():
    line = (
        'timestamp=2026-12-25T10:30:58.378Z level=ERROR run=b89f2c1c message="stream error" providerID=mock '
        'small=false agent=build mode=primary error.error="AI_APICallError: The usage limit has been reached"'
    )
    assert failures.is_retry(line) and not failures.is_retry(line.replace("primary", "subagent"))
    assert failures.futile(line)[:3] == ("quota", "AI_APICallError: The usage limit has been reached", True)


def test_a_refusal_that_a_harness_works_around_is_no_reason_to_give_up():
    assert failures.futile("ERROR codex_api: unexpected status 401 Unauthorized")
    # Behind a proxy that refuses WebSockets, Codex falls back to HTTPS.
    assert not failures.futile("unexpected status 403 Forbidden, url: wss://example.com/responses")
    assert not failures.futile('ERROR rmcp::transport::worker: AuthRequired(error_description="Unauthorized")')


def test_a_streamed_message_is_whole_and_only_the_last_is_the_report(tmp_path):
    said = [{"type": "message", "role": "assistant", "content": text} for text in ("Look", "ing.", "All ", "done.")]
    lines = [*said[:2], {"type": "tool_use", "tool_name": "glob"}, *said[2:], {"type": "result", "status": "success"}]
    tail, found = Tail(tmp_path / "output"), []
    for line in lines:
        with open(tail.path, "a") as file:
            file.write(json.dumps(line) + "\n")
        found += (each.text for each in tail.events(base.load("gemini-cli")) if isinstance(each, events.Said))
    assert found == ["Looking.", "All done."]


def test_a_limit_per_minute_is_sat_out_until_it_keeps_coming():
    words = "You exceeded your current quota, please check your plan and billing details."
    assert failures.retried(words, 429).hopeless
    assert isinstance(failures.retried(f"{words} Please retry in 34.2s.", 429), events.Throttled)
    progress = Progress()
    for attempt in (1, 2, 3, 1, 2, 3, 4):
        assert not (progress.failure or progress.hopeless_throttle())
        for event in base.load("gemini-cli").parse_stderr(f"Attempt {attempt} failed: {words}"):
            progress.apply(event)
    assert progress.hopeless_throttle().reason == "quota"
    progress.apply(events.Said("It went through."))
    assert not progress.hopeless_throttle()


def test_each_logged_call_has_its_own_models_price_and_counts_once():
    meter = Progress().meter
    for name, model, output in (("a", "big", 1), ("a", "big", 20), ("b", "small", 20)):
        meter.count(events.Used("call", 100, output, id=name, model=model))
    meter.count(events.Used("step", 300, 40))  # With a side call that no log has.
    used = meter.usage(Usage(), [1, 1, 1], {"big": [10, 10, 10], "small": [2, 2, 2]})
    assert (used.input, used.output, used.cost) == (300, 40, pytest.approx((1200 + 240 + 100) / 1e6))


KEYS = ["subtype", "type", "message", "content", "text", "item", "part", "state", "usage", "error", "result", "tokens"]
WORDS = ["system", "init", "assistant", "user", "result", "api_retry", "text", "tool_use", "item.completed", "error"]
WORDS += ["agent_message", "turn.completed", "turn.failed", "step_finish", "usage", "tool_call", "facts", "notice"]
WORDS += ["message", "message_end", "tool_result", "tool.execution_complete", "session.error", "model.call_failure"]
KEYS += ["data", "role", "stats", "stopReason", "errorMessage"]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
    max_leaves=8,
)


@given(st.sampled_from(WORDS), st.dictionaries(st.sampled_from(KEYS), values, max_size=6))
def test_no_shape_of_event_breaks_a_parser(kind, fields):
    for adapter in (*base.VENDORS, "native"):
        progress = Progress()
        for parsed in base.load(adapter).parse(fields | {"type": kind}):
            for event in Assembler().take(parsed):
                progress.apply(event)
        assert min(progress.meter.usage(Usage(), None, {})[:3]) >= 0


def test_what_claude_reports_as_written_to_the_cache_is_not_charged_again():
    reported = {"inputTokens": 10, "cacheCreationInputTokens": 1000, "outputTokens": 5, "costUSD": 1.0}
    meter = Meter()
    for event in claude.parse({"type": "result", "subtype": "success", "modelUsage": {"m": reported}}):
        if isinstance(event, events.Used):
            meter.count(event)
    meter.count(events.Used("call", 1010, 5, id="reported", cache_written=1000))
    meter.count(events.Used("call", 100, 0, id="only logged"))
    assert meter.usage(Usage(), [1000, 0, 0, 2000], {}).cost == pytest.approx(1.1)


@pytest.mark.parametrize(
    ("model", "effort"),
    [("", "max"), ("gpt-5.6-sol", "max"), ("gpt-6.1-sol", "max"), ("gpt-5.5", "xhigh"), ("gpt-5.3-codex", "xhigh")],
)
def test_codex_gets_the_effort_max_unless_its_model_is_older_than_that(project, model, effort):
    command = codex.command(base.Launch(model, str(project.root), effort="max"))
    assert f'model_reasoning_effort="{effort}"' in command.argv
    assert command.warnings == ([] if effort == "max" else [f"{model} has no effort max; using xhigh"])
