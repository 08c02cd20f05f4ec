import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.workspace import checks
from meridian.workspace.excerpt import Excerpt
from support import eventually, program


@pytest.fixture
def run(meridian):
    def run(*commands, limit=60, sandboxed=False, **options):
        return checks.run(commands, meridian.root, limit=limit, env=meridian.env, sandboxed=sandboxed, **options)

    return run


def excerpt_of(*pieces):
    excerpt = Excerpt()
    for piece in pieces:
        excerpt.feed(piece)
    return excerpt.text()


def test_every_check_runs_and_says_how_it_ended(run, tmp_path):
    results = run("echo bad >&2; exit 3", "cat; printf good", "no-such-program", log=tmp_path / "log")
    assert [(each.passed, each.exit_code) for each in results] == [(False, 3), (True, 0), (False, 127)]
    assert [each.excerpt for each in results[:2]] == ["bad\n[exit code 3]", "good"]
    assert "$ cat; printf good\ngood" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("last", ["true", "sleep 600", "yes"])
def test_no_process_outlives_its_check(run, meridian, last):
    strays = f"(setsid sleep 600 &); (env -i HOME={meridian.home} sleep 600 &)"
    [result] = run(f"{strays}; {last}", limit=60 if last == "true" else 0.5)
    assert result.passed if last == "true" else result.excerpt.endswith("[timed out after 0.5s]")
    eventually(lambda: not meridian.processes())


def test_a_cancel_stops_the_check_and_skips_the_rest(run, meridian):
    results = run("touch began; sleep 600", "true", keep_going=lambda: not (meridian.root / "began").exists())
    assert [(each.passed, each.excerpt) for each in results] == [(False, "[stopped]"), (False, "[not run]")]


def test_secrets_are_masked(run, meridian):
    meridian.env["SERVICE_TOKEN"] = "made-up-value"
    assert run("echo $SERVICE_TOKEN")[0].excerpt == "***"


@pytest.mark.real
def test_a_sandboxed_check_writes_only_in_its_folder(run, meridian, monkeypatch):
    meridian.link(program("bwrap", system=True))
    monkeypatch.setenv("PATH", meridian.env["PATH"])
    assert [each.passed for each in run("touch inside", "touch ~/outside", sandboxed=True)] == [True, False]


def test_a_failure_in_the_middle_of_long_output_is_found():
    noise = "".join(f"test_error_{n} PASSED\nERROR retry {n}\n" for n in range(5000)).encode()
    text = excerpt_of(noise, b"\x1b[31mAssertionError: 2 != 3\x1b[0m\n  at sum.py:4\n", noise, b"1 failed")
    assert "AssertionError: 2 != 3\n  at sum.py:4" in text
    assert text.endswith("1 failed")
    assert len(text) < 3000


@given(st.lists(st.sampled_from([b"\n", b"\r", b"\xff", b"error: x\n", b"\x1b[1m", b"y" * 900]), max_size=300))
def test_an_excerpt_is_short_and_printable_however_the_output_arrives(pieces):
    text = excerpt_of(*pieces)
    assert len(text) < 8000
    assert "\x1b" not in text
