import signal
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.verify import checks
from meridian.verify.excerpt import Excerpt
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


@pytest.mark.parametrize("last", ["true", "sleep 600; sleep 600", "yes"])
def test_no_process_outlives_its_check(run, meridian, last):
    bare = f"env -i HOME={meridian.home}"
    strays = f"(setsid sleep 600 &); ({bare} sleep 600 &)"
    if sys.platform == "linux":
        strays += f"; ({bare} setsid sh -c 'trap \"\" TERM; touch up; sleep 600' &)"
        strays += "; until [ -e up ]; do sleep 0.05; done"
    [result] = run(f"{strays}; {last}", limit=60 if last == "true" else 0.5)
    assert result.passed if last == "true" else result.excerpt.endswith("[timed out after 0.5s]")
    eventually(lambda: not meridian.processes())


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("sleep 600 & true; kill 0", 0),
        ("sleep 600 & (exit 3); kill 0", 3),
        ("false || kill -s TERM 0", 1),
        ("trap 'kill 0' EXIT; sleep 600 & true", 0),
        ("trap 'kill 0' EXIT; sleep 600 & exit 3", 3),
        ("sh -c 'sleep 600 & trap \"\" TERM; kill 0' && true", 0),
        ("sleep 600 & false; kill $!", 0),
    ],
)
def test_a_check_may_clean_up_with_kill_0(run, meridian, command, code):
    assert run(command)[0].exit_code == code
    assert not meridian.processes()


def test_a_spawn_and_its_merge_survive_kill_0_and_end_daemons(meridian):
    check = f"env -i HOME={meridian.home} setsid sleep 999 & kill 0"
    shown = meridian.run("-m", meridian.harness("new", "touch new; echo ok"), "-p", "x", "--worktree", "--check", check)
    assert shown["status"] == "succeeded"
    assert meridian("spawn", "merge", "p1", "--check", f"{check} # again").exit_code == 0
    eventually(lambda: not meridian.processes())


def test_a_check_ends_when_its_caller_is_killed(meridian):
    meridian.run("-m", meridian.harness("new", "touch new; echo ok"), "-p", "x", "--worktree")
    with meridian.start("spawn", "merge", "p1", "--check", "setsid sleep 999 & touch ~/began; sleep 999") as merge:
        eventually((meridian.home / "began").exists)
        merge.kill()
    eventually(lambda: not meridian.processes())


def test_huge_output_keeps_its_first_failure_its_end_and_the_next_checks_log(run, tmp_path):
    flood = "echo Error: early; yes a line of noise | head -n 20000000; echo Error: late; seq 1000; false"
    first, _ = run(flood, "echo second", log=tmp_path / "log", limit=200)
    assert first.excerpt.startswith("Error: early") and first.excerpt.endswith("1000\n[exit code 1]")
    assert "[19999992 lines cut]\na line of noise\na line of noise\nError: late" in first.excerpt
    log = (tmp_path / "log").read_bytes()
    assert len(log) < 18 << 20 and log.endswith(b"second\n")


def test_a_check_can_source_a_file(run, meridian):
    meridian.write("env/activate", "WORD=active")
    assert run("source env/activate && echo $WORD")[0].excerpt == "active"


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


def test_the_end_of_a_check_is_noticed_although_no_signal_interrupts_the_wait(run):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    try:
        assert run("sleep 0.1; exit 3")[0].exit_code == 3
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
