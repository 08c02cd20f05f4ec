"""Reading when a quota resets."""

import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.llm import reset_times

pytestmark = pytest.mark.quick
NOW = datetime.fromisoformat("2026-12-30T22:00:00Z").timestamp()


@pytest.fixture(autouse=True)
def _in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rate limit reached. Please try again in 1h2m3s.", "2026-12-30T23:02:03Z"),
        ("You've hit your usage limit. Try again in 2 days 3 hours 5 minutes.", "2027-01-02T01:05:00Z"),
        ("Your quota will reset after 90 seconds", "2026-12-30T22:01:30Z"),
        ("HTTP 429, Retry-After: 3600", "2026-12-30T23:00:00Z"),
        ('{"retryDelay": "30s"}', "2026-12-30T22:00:30Z"),
        ('{"error": {"resets_at": 1798675200}}', "2026-12-31T00:00:00Z"),
        ("Claude AI usage limit reached|1798675200", "2026-12-31T00:00:00Z"),
        ("quota exceeded until 2026-12-31T03:00:00+01:00", "2026-12-31T02:00:00Z"),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01T00:00:00Z"),
        ("hit your usage limit, or try again at 8:58 AM.", "2026-12-30T23:58:59Z"),
        ("try again at 4:58 AM.", "2026-12-31T19:58:59Z"),
        ("try again at 6:59 AM.", "2026-12-30T21:59:59Z"),
        ("try again at Jan 2nd, 2027 12:10 PM.", "2027-01-02T03:10:59Z"),
        ("You've hit your limit · resets 12am (UTC)", "2026-12-31T00:00:59Z"),
        ("weekly limit · resets Jan 5 at 3pm (America/New_York)", "2027-01-05T20:00:59Z"),
        ("retrying in 2s\nrate limit: try again in 5m\ngiving up", "2026-12-30T22:05:00Z"),
    ],
)
def test_a_reset_is_read_from_words(text, expected):
    assert reset_times.in_text(text, NOW) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    "text", ["quota exhausted", "try again later", "retry 3 more times", "resets at 77:10", "try again in 9999 days"]
)
def test_other_words_name_no_reset(text):
    assert reset_times.in_text(text, NOW) is None


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"x-ratelimit-reset-requests": "6m0s", "x-ratelimit-reset-tokens": "2s"}, 360),
        ({"x-ratelimit-reset-requests": "6h", "x-ratelimit-remaining-requests": "7", "ratelimit-reset": "9"}, 9),
        ({"x-ratelimit-reset": "1798675200000"}, 7200),
        ({"anthropic-ratelimit-input-tokens-reset": "2026-12-30T22:01:00Z"}, 60),
    ],
)
def test_a_reset_is_read_from_the_headers_of_spent_limits(headers, seconds):
    assert reset_times.in_headers(headers, NOW) == NOW + seconds


@given(st.lists(st.sampled_from([*"0123456789:-., (/", "resets ", "again in ", "Feb ", "pm", "h", "ms", "Etc/", "T"])))
def test_any_text_gives_a_near_time_or_none(pieces):
    text = "".join(pieces)
    for found in (reset_times.in_text(f"resets {text}", NOW), reset_times.in_headers({"ratelimit-reset": text}, NOW)):
        assert found is None or abs(found - NOW) < reset_times.FURTHEST
