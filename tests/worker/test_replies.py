"""Calls and patches that a model writes in its reply's text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.worker.protocols import patches, text_calls

TOOLS = ("read_file", "write_file")
PIECES = ['{"name": "read_file"', "}", '"', "<tool_call>", "</tool_call>", "<read_file>", "</read_file>", "\n", "a.py"]
PIECES += ["<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "--- a\n+++ b\n", "@@ -1 +1 @@\n", "+x", "-y", "\\"]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "read_file", "arguments": {"path": "a.py"}}',
        'I will look.\n```json\n{"tool": "read_file", "path": "a.py"}\n```',
        '<tool_call>\n{"name": "read_file", "parameters": {"path": "a.py"}}\n</tool_call>',
        '[TOOL_CALLS] [{"name": "read_file", "arguments": {"path": "a.py"}}]',
        json.dumps({"type": "function", "function": {"name": "read_file", "arguments": '{"path": "a.py"}'}}),
        "<tool_call>\n<function=read_file>\n<parameter=path>\na.py\n</parameter>\n</function>\n</tool_call>",
        '<function=read_file>{"path": "a.py"}</function>',
        '<function_calls><invoke name="read_file"><parameter name="path">a.py</parameter></invoke></function_calls>',
        "<read_file><path>a.py</path></read_file>",
        "<tool_call><name>read_file</name><arguments><path>a.py</path></arguments></tool_call>",
    ],
)
def test_a_written_call_is_understood(text):
    assert [call[1:] for call in text_calls.calls(text, TOOLS)] == [("read_file", {"path": "a.py"})]


@pytest.mark.parametrize("text", ['{"name": "Ada", "score": 9}', "I used read_file(path) on it.", "<b>Done</b>"])
def test_a_report_is_not_taken_for_a_call(text):
    assert not text_calls.calls(text, TOOLS) and not text_calls.looks_like_a_call(text, TOOLS)


def test_a_call_inside_a_files_content_is_only_content():
    content = '{"name": "read_file", "arguments": {}} <read_file><path>x</path></read_file>'
    text = json.dumps({"name": "write_file", "arguments": {"path": "a", "content": content}})
    assert [call.name for call in text_calls.calls(text, TOOLS)] == ["write_file"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_parses_to_well_formed_calls_and_patches(text):
    assert all(isinstance(call.arguments, dict) for call in text_calls.calls(text, TOOLS))
    assert all(isinstance(patch.new, str) for patch in patches.find(text, bool))


def test_blocks_diffs_and_written_calls_are_carried_out(worker, meridian):
    meridian.write("a.py", "x = 1\ny = 2\nz = 3\n")
    diff = "--- a/a.py\n+++ b/a.py\n@@ -7,2 +7,2 @@\n y = 2\n-z = 3\n+z = 30\n"
    diff += "--- /dev/null\n+++ b/b.py\n@@ -0,0 +1 @@\n+w = 4\n"
    report = f"I made this change:\n```diff\n{diff}```"
    events = worker(
        "a.py\n```python\n<<<<<<< SEARCH\nx = 1\n=======\nx = 10\n>>>>>>> REPLACE\n```",
        f"```diff\n{diff}```",
        '<tool_call>{"name": "read_file", "arguments": {"file_path": "a.py", "start_line": "1"}}</tool_call>',
        report,
    )
    assert events.results[-1] == "x = 10\ny = 2\nz = 30\n"
    assert (meridian.root / "b.py").read_text() == "w = 4\n"
    assert events.report == report


def test_a_broken_call_or_block_is_corrected_with_an_example(worker, model):
    events = worker("{'name': 'read_file', 'arguments': {", "a.py\n<<<<<<< SEARCH\nx\n", "Done.")
    correction = model.requests[-1]["messages"][-1]["content"]
    assert '<tool_call>{"name": "TOOL"' in correction and ">>>>>>> REPLACE" in correction
    assert events.report == "Done."


def test_a_model_that_never_gets_a_call_right_fails(worker):
    events = worker(*["<tool_call>nonsense"] * 20)
    assert (events[-1]["type"], events[-1]["reason"]) == ("error", "stalled")
    assert "to constrained" in events.notices and "to text" in events.notices


def block(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def test_patches_change_whole_lines_and_only_those_meant(worker, meridian):
    cases = {
        "end.txt": ("max = 1\nx = 1\n", "x = 1\n", "x = 2\n", "max = 1\nx = 2\n"),
        "absent.txt": ("max = 1\n", "x = 1\n", "x = 2\n", "max = 1\n"),
        "start.txt": ("tries = 3\nmax_tries = 300\n", "tries = 3\n", "tries = 30\n", "tries = 30\nmax_tries = 300\n"),
        "deep.txt": ("if a:\n    b()\n", "b()\n", "c()\nd()\n", "if a:\n    c()\n    d()\n"),
        "title.rst": ("Usage\n=====\nold\n", "Usage\n=====\nold\n", "Usage\n=====\nnew\n", "Usage\n=====\nnew\n"),
    }
    for name, (before, *_) in cases.items():
        meridian.write(name, before)
    worker("".join(block(name, old, new) for name, (_, old, new, _) in cases.items()), "Done.")
    assert {name: (meridian.root / name).read_text() for name in cases} == {name: cases[name][3] for name in cases}


def test_a_block_with_two_dividers_is_not_guessed_at():
    text = block("a.rst", "Options\n=======\n", "Choices\n")
    assert patches.find(text, bool) == [patches.Patch("")]


def test_a_removal_that_misses_is_no_report_and_a_patch_inside_a_call_is_only_content(worker, meridian):
    meridian.write("a.txt", "debug(1)\n")
    diff = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-debug(1)\n+debug(2)\n"
    call = f"<write_file><path>fix.patch</path><content>\n{diff}</content></write_file>"
    events = worker(block("a.txt", "debug(l)\n", ""), call, "Done.")
    assert "The nearest lines are" in events.results[0]
    assert [(meridian.root / name).read_text() for name in ("a.txt", "fix.patch")] == ["debug(1)\n", diff]


def test_a_diff_deletes_only_a_file_that_it_shows_whole_and_that_may_be_written(worker, meridian):
    meridian.configure('[worker]\ndeny = ["write_file(kept.txt)"]')
    for name in ("kept.txt", "longer.txt", "old one.txt"):
        meridian.write(name, "a\nb\n" if name == "longer.txt" else "a\n")
    kept, longer, old = (
        f"--- a/{name}.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n" for name in ("kept", "longer", "old one")
    )
    events = worker(kept, longer, old, f"I did this:\n{old}")
    assert {path.name: path.read_text() for path in meridian.root.glob("*.txt")} == {
        "kept.txt": "a\n",
        "longer.txt": "a\nb\n",
    }
    assert "cannot delete kept.txt" in events.notices and events.report.startswith("I did this")


@given(
    st.lists(st.sampled_from([*PIECES, "<function=read_file>", "</function>", "<b>1</b>", "</content>"])).map("".join),
    st.sampled_from(
        [
            "<write_file><path>a</path><content>\n<x>{}</x></content></write_file>",
            "<invoke name=write_file><parameter=path>a</parameter><parameter=content><x>{}</x></parameter></invoke>",
        ]
    ),
)
def test_markup_in_a_files_content_is_never_run_and_never_cuts_it_short_unnoticed(content, form):
    (call,) = text_calls.calls(form.format(content), TOOLS)
    assert call.name == "write_file"
    is_refused = "</content>" in content and not call.arguments
    assert is_refused or call.arguments == {"path": "a", "content": f"<x>{content}</x>"}
