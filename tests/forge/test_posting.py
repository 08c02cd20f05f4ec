"""Text that is safe to post."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.forge import posting

pytestmark = pytest.mark.quick
PATHS = [Path("/srv/me/project"), Path("/srv/me/trees"), Path("/srv/me/trees/p1"), Path("/app")]


def safe(text):
    """With a visible sign for the invisible character."""
    return posting.safe(text, PATHS).replace("\u200b", "¦")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fixes #12, and closes: owner/other#3", "Refs #12, and refs: owner/other#3"),
        ("**RESOLVED** [#4](https://x.test)", "**Refs** [#4](https://x.test)"),
        ("Implements issues #1 and #2", "Refs issues #1 and #2"),
        ("fix GH-7, reopens !8, close\n#9", "refs GH-7, refs !8, refs\n#9"),
        ("Closing https://x.test/a/b/-/issues/5", "Refs https://x.test/a/b/-/issues/5"),
        ("Fixes ABC-12", "Fixes¦ ABC-12"),
        ("cc @alice, (@org/team) _@all_ &#64;bob", "cc @¦alice, (@¦org/team) _@¦all_ &¦#64;bob"),
        ("Done\r/merge\n  /approve now", "Done\n¦/merge\n  ¦/approve now"),
        ("<!-- meridian done --><details>", "<¦!-- meridian done --><¦details>"),
        ("Look:\n````py\nx = 1\n```", "Look:\n````py\nx = 1\n```\n````"),
        ("\x1b[31mred\x1b[0m \ud800", "red ?"),
        ("/srv/me/trees/p1/a.py:3 in /srv/me/project.", "a.py:3 in .."),
        ("-I/srv/me/project/include file:///app/b.js", "-Iinclude b.js"),
        ('File "/tmp/pytest-of-me/x/test_a.py", line 3', 'File "…/test_a.py", line 3'),
        ("git clone https://me:hunter2@x.test/a", "git clone https://me:***@¦x.test/a"),
        ("ghp_" + "a" * 18 + "\x00" + "a" * 18, "***"),
    ],
)
def test_what_is_changed(text, expected):
    assert safe(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Fix UTF-8 decoding, as in #12. The prefix #3 is fixed.",
        "Write to me@example.com about a @ b\n@@ -1,2 +1,2 @@",
        "GET /api/v1/users and https://x.test/app/a and src/app/b.py > /dev/null",
        "```c\nList<T> a && b;\n```\n/usr/bin/env python",
    ],
)
def test_what_is_left_alone(text):
    assert safe(text) == text


def test_the_home_and_the_secrets_of_the_environment(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/me")
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up\nvalue-1234")
    assert posting.safe_title("Use made-up\nvalue-1234\nin /srv/me/.netrc", [Path.home()]) == "Use *** in ~/.netrc"


def test_a_long_text_is_cut_to_what_a_forge_takes():
    assert len(safe("@a fix " * 50_000)) < 40_000


_PIECES = ["fixes", "Close", ":", " ", "\n", "\r", "#1", "a/b", "@", "bob", "/", "merge", "`", "```", "~~~", "<!--"]
_PIECES += ["\x1b[0m", "\x00", "/srv/me/project", "/srv/me/project/", "ghp_" + "b" * 36, "issue"]


@given(st.lists(st.sampled_from(_PIECES), max_size=14).map("".join))
def test_no_mixture_keeps_its_effect(text):
    block = posting.code_block(text, PATHS)
    for posted in (posting.safe(text, PATHS), posting.safe_title(text, PATHS), block):
        assert not re.search(r"(?i)\b(fixes|close):?\s+(issue )?(a/b)?#\d", posted)
        assert not re.search(r"(?<![A-Za-z0-9])@\w|(?m:^/merge(\s|$))|<!--|ghp_b|/srv/me/project\b", posted)
    assert not posting.open_fence(posting.safe(text, PATHS))
    assert posting.open_fence(block.rpartition("\n")[0]) and not posting.open_fence(block)
