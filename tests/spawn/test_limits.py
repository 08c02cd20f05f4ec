"""Output, lines, reports and messages beyond any real size."""

import pytest

from meridian.spawn.output import turns
from support import DATA, eventually


@pytest.mark.parametrize("kind", ["text", "claude"])
def test_a_harness_that_prints_faster_than_it_is_read_can_be_cancelled(meridian, kind):
    flood = "while :; do yes | head -c 2000000; touch ready; sleep 0.1; done"
    meridian.script("claude", flood)
    meridian.spawn("-m", meridian.harness("flood", flood) if kind == "text" else "sonnet", "-p", "x")
    eventually((meridian.root / "ready").exists)
    assert meridian("spawn", "cancel", "p1").stdout == "p1 cancelled\n"


def test_a_spawn_is_stopped_at_a_gibibyte_of_output(meridian):
    """The file is sparse, and is emptied again so that nothing has to read it."""
    source = """#!/usr/bin/env python
import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: (os.ftruncate(2, 0), os._exit(1)))
os.ftruncate(2, (1 << 30) + 1)
time.sleep(300)
"""
    shown = meridian.run("-m", meridian.harness("huge", source), "-p", "x")
    assert shown["failure_detail"].startswith("it printed more than 1 GiB")


def test_the_result_is_found_after_a_line_that_is_too_long(meridian):
    meridian.script("claude", f"head -c 70000000 /dev/zero; echo; cat {DATA}/streams/claude/success.jsonl")
    assert meridian.run("-m", "sonnet", "-p", "x")["status"] == "succeeded"


def test_a_growing_file_is_read_in_batches_and_without_its_long_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_LINE", 8)
    path = tmp_path / "output"
    path.write_text("one\ntwo\n" + "x" * 20)
    tail = turns.Tail(path)
    assert tail.grew() and list(tail.lines(most=1)) == [b"one\n"]
    assert tail.grew() and list(tail.lines()) == [b"two\n"]
    assert not tail.grew()
    path.write_text("one\ntwo\n" + "x" * 22 + "\nthree\nfo")
    assert list(tail.lines()) == [b"three\n"]
    assert list(tail.lines(final=True)) == [b"fo"]


def test_a_text_report_keeps_its_end(meridian):
    shown = meridian.run("-m", meridian.harness("long", "yes 1234567 | head -c 17000000; echo end"), "-p", "x")
    assert shown["report_body"].startswith("[222788 earlier bytes are in ") and shown["report_body"].endswith("end")


def test_a_huge_message_or_report_is_refused(meridian):
    assert "at most 4,000,000" in meridian("spawn", "send", "p1", "-", stdin="x" * 4_000_001).stderr
    assert "at most 16,777,216" in meridian("report", "create", "-", stdin="x" * 17_000_000).stderr
