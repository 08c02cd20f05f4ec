"""HTTP to a forge: conditional requests, redirects, retries and limits."""

import os
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from meridian.forge import client
from meridian.forge.errors import ForgeError, RateLimited, Unavailable
from support.forges.server import Reply, Server


@pytest.fixture
def pauses(monkeypatch):
    """The seconds for which the client would have slept."""

    class Clock:
        time, monotonic = time.time, time.monotonic

        def sleep(seconds):
            if seconds:
                asked.append(seconds)

    asked = []
    monkeypatch.setattr(client, "time", Clock)
    return asked


def first(*replies):
    """An interceptor that gives these replies, and then lets the forge answer."""
    left = list(replies)
    return lambda request, answer: left.pop(0) if left else answer(request)


def test_a_later_process_reads_what_is_unchanged_for_free(github):
    number = github.open_issue("Title", f"I pasted {github.token}")
    github.label(number)

    def look():
        forge, before = github.connect(github.token), github.quota_used
        (issue,) = forge.labelled_issues("meridian")
        labelling = forge.labelling(issue, "meridian")
        seen = (issue.body, forge.can_write(labelling.by), [each.body for each in forge.issue_comments(number)])
        return seen, github.quota_used - before

    assert look() == (("I pasted ***", True, []), 6)
    assert look() == (("I pasted ***", True, []), 0)
    github.comment(number, "News")
    github.set_access("owner", "read")
    assert look()[0] == ("I pasted ***", False, ["News"])

    kept = list(github.folder.glob("home/forge/answers/*"))
    assert not any(github.token in file.read_text() or file.stat().st_mode & 0o077 for file in kept)
    for file in kept:
        file.write_bytes(b'{"etag": \xff')
    unused = kept[0].with_name("unused")
    unused.touch()
    os.utime(unused, (0, 0))
    assert look() == (("I pasted ***", False, ["News"]), 6)
    assert not unused.exists()


def test_a_redirect_is_followed_only_within_the_forge(gitlab):
    number = gitlab.open_issue("Title")
    with gitlab.intercepting(first(Reply(301, b"", {"Location": "/api/v4/projects/group%2Fsub%2Fdemo/issues/1"}))):
        assert gitlab.connect(gitlab.token, "old/name").issue(number).title == "Title"

    received = []
    with closing(Server(received.append)) as other:
        moved = Reply(302, b"", {"Location": f"{other.url}/api/v4/user"})
        with gitlab.intercepting(first(moved)), pytest.raises(ForgeError, match="to which the token is not sent"):
            gitlab.client.me()
    assert received == []


def test_a_read_is_tried_twice_and_a_write_once(gitlab, pauses):
    number = gitlab.open_issue("Title")
    with gitlab.intercepting(first(None)):
        assert gitlab.client.issue(number).title == "Title"

    def lose_the_reply(request, answer):
        answer(request)

    with gitlab.intercepting(lose_the_reply), pytest.raises(Unavailable, match=f"cannot reach {gitlab.url}"):
        gitlab.client.comment_on_issue(number, "Once")
    assert [each.body for each in gitlab.comments(number)] == ["Once"]


def test_a_page_where_data_was_expected_is_never_an_empty_answer(gitlab):
    with (
        gitlab.intercepting(first(Reply(200, b"<html>Log in</html>"))),
        pytest.raises(Unavailable, match="check forge"),
    ):
        gitlab.client.open_pull_requests()


def test_a_short_rate_limit_is_waited_for(gitlab, pauses):
    number = gitlab.open_issue("Title")
    with gitlab.intercepting(first(gitlab.limit_reply(client.LONGEST_WAIT))):
        gitlab.client.comment_on_issue(number, "Once")
    assert len(pauses) == len(gitlab.comments(number)) == 1


NOW = 1_700_000_000


@pytest.mark.parametrize(
    ("status", "message", "headers", "seconds"),
    [
        (403, "", {"Retry-After": "90", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": NOW + 900}, 90),
        (403, "", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": NOW + 900}, 900),
        (403, "You have exceeded a secondary rate limit", {"X-RateLimit-Remaining": "7", "X-RateLimit-Reset": 1}, 60),
        (429, "", {"RateLimit-Reset": NOW + 40}, 40),
        (429, "", {"Retry-After": formatdate(NOW + 300, usegmt=True)}, 300),
    ],
)
def test_how_long_a_limit_lasts_by_the_servers_clock(gitlab, status, message, headers, seconds):
    reply = Reply(status, {"message": message}).with_headers(headers | {"Date": formatdate(NOW, usegmt=True)})
    with gitlab.intercepting(first(reply)), pytest.raises(RateLimited) as limited:
        gitlab.client.me()
    assert limited.value.retry_after == pytest.approx(seconds, abs=20)


def test_a_servers_words_stay_text_and_hold_no_token(gitlab):
    reply = Reply(400, {"message": [f"\x1b[2Jbad header Bearer {gitlab.token}"]})
    with gitlab.intercepting(first(reply)), pytest.raises(ForgeError) as refused:
        gitlab.client.me()
    assert refused.value.cause.endswith("rejects GET /api/v4/user with 400: bad header Bearer ***")


def test_github_gets_a_pause_between_writes(github, pauses, monkeypatch):
    monkeypatch.setattr("meridian.forge.github.WRITE_GAP", 1000)
    number = github.open_issue("Title")
    for text in ("One", "Two"):
        github.client.comment_on_issue(number, text)
    assert len(pauses) == 1
