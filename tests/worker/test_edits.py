import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.errors import MeridianError
from meridian.worker.tools import edits, source

pytestmark = pytest.mark.quick


def edited(data, old, new):
    file = source.decode(data, "f")
    return file.with_text(edits.replace(file.text, old, new, "f"))


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc", "a\nB\nc", b"a\r\nB\nc\r\nd\n"),
        (b"a\rb\r", "b", "c", b"a\rc\r"),
        (b"a\nb", "b", "c", b"a\nc"),
        (b"a\n  b", "b \n", "c\n", b"a\n  c"),
        (codecs.BOM_UTF8 + b"a\nb\n", "a", "c", codecs.BOM_UTF8 + b"c\nb\n"),
        ("é\r\nb\r\n".encode("utf-16"), "b", "ü", "é\r\nü\r\n".encode("utf-16")),
        (b"caf\xe9\nb\n", "café\nb", "café\nü", b"caf\xe9\n\xfc\n"),
        ("é".encode() + b"\xff\nb\n", "b", "c", "é".encode() + b"\xff\nc\n"),
        (b"a\x0cb\nc\r\n", "c", "d", b"a\x0cb\nd\r\n"),
        (b"if a:\n\tb()\n", "    b()", "    if c:\n        b()", b"if a:\n\tif c:\n\t\tb()\n"),
        (b"if a:\n    b()\n", "\tb()", "\tif c:\n\t\tb()", b"if a:\n    if c:\n        b()\n"),
        (b"    if a:  \n        b()\n", "if a:\n    b()", "if a:\n    c()", b"    if a:  \n        c()\n"),
        (b"if a:\n        b()\n", "    b()", "    b()\n    c()", b"if a:\n        b()\n        c()\n"),
        ("e\u0301\nb\n".encode(), "é\nb", "é\nc", "e\u0301\nc\n".encode()),
        (b"x = 1\n", "1", r"\1 \g<0>", b"x = \\1 \\g<0>\n"),
    ],
)
def test_only_the_edited_bytes_change(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize("old", ["x = 1", "x  =  1"])
def test_text_that_occurs_twice_is_refused_with_both_places(old):
    with pytest.raises(MeridianError, match="2 times in f, at lines 2, 4") as refusal:
        edited(b"def a():\n    x = 1\ndef b():\n    x = 1\n", old, "y")
    assert "1: def a():" in refusal.value.cause and "3: def b():" in refusal.value.cause


def test_overlapping_matches_are_ambiguous():
    with pytest.raises(MeridianError, match="2 times"):
        edited(b"aaa", "aa", "b")


@pytest.mark.parametrize("old", ["return totl * 2", "if ready:\nreturn total * 2\nelse:"])
@pytest.mark.smoke
def test_text_that_is_not_quite_there_shows_the_nearest_lines(old):
    with pytest.raises(MeridianError, match="52:     return total"):
        edited(b"pass\n" * 50 + b"if ready:\n    return total * 2\nelse:\n", old, "x")


def test_a_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(MeridianError, match="cp1252"):
        edited(b"caf\xe9\n", "café", "日本")


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]), st.binary())
def test_any_text_file_survives_a_round_trip(bom, body):
    data = bom + body
    try:
        file = source.decode(data, "f")
    except MeridianError as error:
        assert "not a text file" in error.cause
    else:
        assert file.with_text(file.text) == data


@given(st.lists(st.tuples(st.text("ab \t", max_size=3), st.sampled_from(["\n", "\r\n"]))), st.integers(0, 50))
def test_an_edit_leaves_every_other_line_as_it_was(lines, at):
    head, tail = ("".join(map("".join, part)) for part in (lines[:at], lines[at:]))
    assert edited(f"{head}OLD\n{tail}".encode(), "OLD", "NEW") == f"{head}NEW\n{tail}".encode()


def test_a_last_line_without_a_newline_is_a_second_place():
    with pytest.raises(MeridianError, match="2 times in f, at lines 1, 3"):
        edited(b"x\ny\nx", "x\n", "z\n")


@pytest.mark.parametrize("line", ["é".encode() + b"\xff", "”".encode() + b"\xff", "直す。".encode("shift_jis")])
def test_bytes_of_no_known_encoding_survive_the_rewriting_of_the_file(line):
    file = source.decode(line + b"\r\nb\r\n", "f")
    assert file.with_text(file.text.replace("\nb", "\nc")) == line + b"\r\nc\r\n"
    assert file.with_text(f"x{file.text}") == b"x" + line + b"\r\nb\r\n"


def test_damaged_utf8_is_shown_and_extended_as_utf8():
    assert edited("é".encode() + b"\xff\n", "é", "é日本") == "é日本".encode() + b"\xff\n"


@given(*[st.text("ab \t\n", max_size=size) for size in (20, 5, 5)])
def test_an_edit_is_refused_or_changes_one_place_that_reads_as_the_old_text(text, old, new):
    try:
        result = edits.replace(text, old, new, "f")
    except MeridianError as error:
        assert "nothing was changed" in error.cause
        return
    have, gone, come, left = ("".join(each.split()) for each in (text, old, new, result))
    assert text.count(old) < 2 or not old
    assert any(left == have[:at] + come + have[at + len(gone) :] for at in range(21) if have.startswith(gone, at))
