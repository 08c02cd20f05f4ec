"""A patch gives the file that was meant, or is refused."""

import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.errors import MeridianError
from meridian.worker.protocols import patch_calls, patches
from meridian.worker.tools import edits

pytestmark = pytest.mark.quick

WORDS = ["x = 1", "max = 1", "x = 10", "    x = 1", "", "}", "- item", "+ more", "```", "@@", "a", "b", "c", "\\ d"]
LINES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12)


def patched(reply, **files):
    found = patches.find(reply, files.get)
    for call in list(patch_calls.for_patches(found, lambda name: files.get(name, ""), bool, after_work=False)):
        given = json.loads(call.arguments)
        path = given["path"]
        files[path] = given.get("content") or edits.replace(files[path], given["old"], given["new"], path)
    return files


def block(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def diff(before, after):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), "a/f", "b/f")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@given(LINES, LINES, st.sampled_from(["\n", ""]), st.sampled_from(["\n", ""]), st.sampled_from(["", "```\n- Done."]))
def test_a_true_diff_gives_its_result_or_is_refused_as_ambiguous(old, new, old_end, new_end, prose):
    before, after = "\n".join(old) + old_end, "\n".join(new) + new_end
    try:
        result = patched(diff(before, after) + prose, f=before)["f"]
    except MeridianError as error:
        assert "times in f" in error.cause or "is empty" in error.cause
    else:
        assert result.removesuffix("\n") == after.removesuffix("\n") or (result == before and not after.strip())


@given(LINES, LINES, LINES, LINES)
def test_a_block_changes_its_own_lines_or_is_refused_as_ambiguous(head, old, new, tail):
    head, old, new, tail = ("".join(f"{line}\n" for line in lines) for lines in (head, old, new, tail))
    try:
        result = patched(block("f", old, new), f=head + old + tail)["f"]
    except MeridianError as error:
        assert "times in f" in error.cause or "is empty" in error.cause
    else:
        is_there = new.split() and " ".join(new.split()) in " ".join((head + old + tail).split())
        assert result == head + new + tail or (result == head + old + tail and (is_there or not new.split()))


@pytest.mark.parametrize("form", ["```diff\n{}```\nSo:\n- done", "{}\nSo:\n- done", "{}That is all."])
def test_context_without_its_leading_space_does_not_end_a_hunk(form):
    hunk = "--- f\n+++ f\n@@ ... @@\n-a\n+A\nb\n-c\n+C\n"
    assert patched(form.format(hunk), f="a\nb\nc\n") == {"f": "A\nb\nC\n"}


def test_a_block_builds_on_the_one_before_it():
    assert patched(block("f", "a\n", "b\n") + block("", "b\n", "c\n"), f="a\nz\nc\n") == {"f": "c\nz\nc\n"}


def test_a_file_with_an_unusual_name_is_not_mistaken_for_the_one_before():
    files = {"a.txt": "1\n2\n", "my notes": "2\n"}
    reply = block("a.txt", "1\n", "3\n") + block("my notes", "2\n", "4\n")
    assert patched(reply, **files) == {"a.txt": "3\n2\n", "my notes": "4\n"}
