"""Make the words of an agent, a check or a stranger safe to post, or to push in a commit's message.

Code is treated like prose, because forges disagree on what counts as code, and a squash merge copies a description into
a message that has no Markdown. Where a character has to stay, an invisible one after it takes away its meaning.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from meridian import secrets
from meridian.text import code_fence, cut_middle, encode, one_line, plain_newlines, printable

_BREAK = "\u200b"
_LONGEST = 30_000
"""GitHub takes 65,536 characters, and a post has other parts."""

_KEYWORD = r"(?<![a-z0-9])(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:implement|reopen)(?:s|ed|ing)?)"
# White space, and the markup that a forge may drop before it looks for a keyword.
_GAP = r"(?:[\s:*_~`\[\\]|<[^<>\n]{0,200}>|\]\([^()\s]{0,500}\)|&\w{1,8};)"
_REFERENCE = (
    r"[\w./-]{0,200}\\?[#!]\d|gh-\d|issue:[\w./-]{0,200}\d|<?https?://\S{1,300}/(?:issues|work_items|pulls?)/\S*\d"
)
_CLOSING = rf"(?i){_KEYWORD}(?={_GAP}++(?:issues?{_GAP}++)?(?:{_REFERENCE}))|{_KEYWORD}(?=\\?#\d)"
# GitLab also closes the tickets of another tracker, such as ABC-12. The names of standards have the same shape.
_CLOSING_TICKET = rf"((?i:{_KEYWORD}))(?=:? +(?!(?:UTF|SHA|ISO|RFC|CVE|PEP|AES)-)[A-Z][A-Z0-9_]+-\d)"

_MENTION = r"(?<![A-Za-z0-9])@(?=[^\s@\u200b])"
_ENTITY = r"&(?=#\w+;|(?:commat|num|excl|sol);)"
# HTML that could hide the rest of a post, or pass for one of our own marks.
_HIDING_HTML = r"(?i)<(?=[!?]|/?(?:details|script|style|pre|textarea|template|title|xmp|plaintext|iframe|no\w+)\b)"
_QUICK_ACTION = r"(?m)^([^\S\n]*)(?=/[A-Za-z][\w-]*(?:\s|$))"
_URL_PASSWORD = r"(://[^/\s:@]*:)[^/\s@]+(?=@)"

_ABSOLUTE_PATH = r"(?:file://|(?<![\w.~…/<*)\]}-]))((?:/[\w.+@%=~-]+){2,})"
_SAME_EVERYWHERE = ("/dev/", "/etc/", "/proc/", "/bin/", "/usr/bin/")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/var/folders/", "/private/")


def safe(text: str, local_paths: Iterable[Path]) -> str:
    """The text without a secret, a local path, a mention, a closing keyword or a command to the forge.

    A path within one of `local_paths` becomes relative to it. A block of code that was left open is closed.
    """
    text = _harmless(text, local_paths)
    fence = open_fence(text)
    return f"{text.rstrip()}\n{fence}" if fence else text


def safe_title(text: str, local_paths: Iterable[Path]) -> str:
    """Like `safe`, in one line that each forge takes as a title."""
    # White space is collapsed last, so that a secret of several lines is still found.
    return one_line(_harmless(text, local_paths), 240)


def code_block(text: str, local_paths: Iterable[Path]) -> str:
    """Like `safe`, in a fence that the text cannot close."""
    text = _harmless(text, local_paths).strip("\n")
    fence = code_fence(text)
    return f"{fence}\n{text}\n{fence}"


def without_closing(text: str) -> str:
    """The text with `Refs` for each keyword that would close an issue."""
    text = re.sub(_CLOSING, lambda found: "Refs" if found[0][0].isupper() else "refs", text)
    return re.sub(_CLOSING_TICKET, rf"\1{_BREAK}", text)


def open_fence(markdown: str) -> str:
    """The line that would close the block of code in which a text ends; empty if it ends in none."""
    opened = ""
    for indent, fence, rest in re.findall(r"(?m)^( {0,3})(`{3,}|~{3,})(.*)$", markdown):
        if not opened:
            opened = "" if fence[0] == "`" and "`" in rest else indent + fence
        elif fence.startswith(opened.strip()) and not rest.strip():
            opened = ""
    return opened


def _harmless(text: str, local_paths: Iterable[Path]) -> str:
    text = printable(plain_newlines(encode(text).decode()))
    text = re.sub(_URL_PASSWORD, rf"\1{secrets.MASK}", secrets.mask(text))
    text = cut_middle(_without_paths(text, local_paths), _LONGEST)
    for pattern in (_ENTITY, _MENTION, _HIDING_HTML, _QUICK_ACTION):
        text = re.sub(pattern, rf"\g<0>{_BREAK}", text)
    return without_closing(text)


def _without_paths(text: str, local_paths: Iterable[Path]) -> str:
    folders = {spelling for path in local_paths for spelling in (str(path), os.path.realpath(path))} - {"/"}
    homes = (str(Path.home()), os.path.realpath(Path.home()))
    for folder in sorted((each for each in folders if each in text), key=len, reverse=True):
        # A short one, such as /app, may also be the end of a longer path or of an address.
        start = r"(?:file://|(?<![\w./-]))" if folder.count("/") == 1 else r"(?:file://)?"
        pattern = start + re.escape(folder)
        inside, itself = ("~/", "~") if folder in homes else ("", ".")
        text = re.sub(pattern + r"/(?=[\w.])", inside, text)
        text = re.sub(pattern + r"(?![\w-]|\.\w)", itself, text)
    return re.sub(_ABSOLUTE_PATH, _shortened, text)


def _shortened(found: re.Match[str]) -> str:
    """Only the last part of a path on this machine. Another text of that shape, such as a site's route, stays."""
    path = found[1]
    parts = path.rstrip(".").split("/")
    is_local = path.startswith(_TEMPORARY) or os.path.lexists("/".join(parts[:3]))
    if not is_local or path.startswith(_SAME_EVERYWHERE):
        return found[0]
    return f"…/{path.rpartition('/')[2]}"
