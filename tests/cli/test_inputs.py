"""Prompts and config as people save them."""

import io
import zlib

import pytest

from meridian import inputs
from meridian.config import toml
from meridian.errors import MeridianError
from meridian.records.folder import Folder

PROMPT = "# Fix the café's parser\n\n\tIt is “broken”.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_is_read_as_it_was_saved(encoding, ending):
    assert inputs.read(io.BytesIO(PROMPT.replace("\n", ending).encode(encoding)), "stdin") == PROMPT


@pytest.mark.parametrize("text", ["£5", "ééé", "\x1b[31m✓\x1b[0m", '<?xml encoding="latin-1"?>é', ""])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_valid_utf8_is_never_taken_for_something_else(text, encoding, capsys):
    assert inputs.read(io.BytesIO(text.encode(encoding)), "stdin") == text
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "start"),
    [
        ("直す\n".encode() + b"caf\xe9", "直す\ncafé"),
        ("é\n直す".encode()[:-1], "é\n直"),
        ("Fix\n直す。".encode("shift_jis"), "Fix\n"),
    ],
)
def test_invalid_bytes_are_named_once_and_spoil_no_other_text(data, start, tmp_path, capsys):
    name = str(tmp_path / "task.md")
    for _ in range(2):
        assert inputs.read(io.BytesIO(data), name).startswith(start)
    assert capsys.readouterr().err.count("task.md:2 is not valid UTF-8") == 1


def test_a_report_that_was_saved_again_as_utf16_reads(tmp_path):
    Folder(tmp_path).report.write_text(PROMPT, "utf-16")
    assert Folder(tmp_path).read_report() == PROMPT


def test_a_log_with_a_stray_nul_is_text():
    assert inputs.read(io.BytesIO(f"{PROMPT}\0{PROMPT}".encode()), "stdin") == f"{PROMPT}\0{PROMPT}"


@pytest.mark.parametrize("flags", [("-p", "-"), ("--prompt-file", "-"), ("--prompt-file", "task.docx")])
def test_binary_data_starts_no_agent(meridian, flags):
    data = b"PK\3\4\0\0" + zlib.compress(repr(list(range(900))).encode())
    (meridian.root / "task.docx").write_bytes(data)
    result = meridian("spawn", "-m", meridian.harness("echo", "cat"), *flags, stdin=data)
    assert (result.exit_code, meridian.state.exists()) == (2, False)
    assert "is not plain text" in result.stderr


def test_a_file_may_be_named_as_windows_spells_it(meridian):
    meridian.write("docs/my plan.md", "")
    model = meridian.harness("echo", "cat")
    planned = meridian("spawn", "-m", model, "-p", "Go", "-f", "docs\\my plan.md", "--dry-run").json()
    assert "- docs/my plan.md\n" in planned["composed_prompt"]


def test_a_named_file_that_git_ignores_reaches_a_worktree_and_is_not_committed(meridian):
    meridian.write(".gitignore", "local/\n")
    meridian.write("local/spec [1].md", "The spec.")
    model = meridian.harness("reader", "cat local/*; touch made")
    shown = meridian.run("-m", model, "-p", "Go", "-f", "local/spec [1].md", "--worktree")
    assert (shown["report_body"], shown["changed_files"]) == ("The spec.", ["made"])
    assert "local" not in meridian.git("ls-tree", "--name-only", shown["branch"])


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("```toml\n[defaults]\n```\n", 1, "backticks"),
        ('[defaults]\nmodel\xa0= "opus"\n', 2, "U+00A0"),
        ('[review]\nbrowser = "C:\\Users\\me"\n', 2, "single quotes"),
        ("[defaults]\nmodel = “opus”\n", 2, "straight quotes"),
        ('[defaults]\nmodel = "opus', 2, "straight quotes"),
    ],
)
def test_a_flaw_in_toml_is_named_with_its_line(tmp_path, text, line, advice):
    with pytest.raises(MeridianError, match=f"config.toml:{line}: not valid TOML") as raised:
        toml.parse(text, tmp_path / "config.toml")
    assert advice in raised.value.next_step


def test_a_number_in_quotes_is_named(meridian):
    meridian.configure('[defaults]\nmax_depth = "2"')
    assert "without quotes" in meridian("config", "show").stderr
