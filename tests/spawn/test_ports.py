"""`MERIDIAN_PORT` is the first of ten ports that are a spawn's alone."""

import shutil
import socket

import pytest

from meridian.errors import MeridianError
from meridian.process import ports
from support import eventually
from support.crashes import supervisors


@pytest.fixture
def three_blocks(tmp_path, monkeypatch):
    """So few that a reservation which is not honoured shows. Spawns never get these."""
    monkeypatch.setenv("MERIDIAN_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(ports, "_FIRST_PORTS", range(19_000, 19_030, 10))
    monkeypatch.setattr(ports, "_is_in_use", lambda port: False)


def noted(meridian):
    return dict(line.split() for line in (meridian.home / "ports").read_text().splitlines())


def note(name):
    return f'echo {name} $MERIDIAN_PORT >> "$HOME/ports"'


def test_the_agent_set_up_and_checks_share_ports_and_a_child_and_a_merge_get_others(meridian):
    meridian.configure(f"[worktree]\nsetup = ['{note('setup')}']")
    child = meridian.harness("child", note("child"))
    parent = meridian.harness("parent", f"{note('agent')}; touch work; meridian spawn -m {child} -p y --foreground")
    assert meridian.run("-m", parent, "-p", "x", "--worktree", "--check", note("check"))["status"] == "succeeded"
    seen = noted(meridian)
    assert seen["setup"] == seen["agent"] == seen["check"] != seen["child"]
    merged = meridian("spawn", "merge", "p1", "--check", note("merge"), env={"MERIDIAN_PORT": "1234"})
    assert merged.exit_code == 0
    assert 20_000 <= int(noted(meridian)["merge"]) < 30_000


def test_a_spawn_keeps_its_ports_when_its_supervisor_is_killed(meridian, monkeypatch):
    model = meridian.harness("gated", f"{note('agent')}; touch began; until [ -e go ]; do sleep 0.05; done")
    meridian.spawn("-m", model, "-p", "x", "--check", note("check"))
    eventually((meridian.root / "began").exists)
    supervisors(meridian)[0].kill()
    eventually(lambda: not supervisors(meridian))
    first = int(noted(meridian)["agent"])
    monkeypatch.setenv("MERIDIAN_HOME", str(meridian.home / ".meridian"))
    monkeypatch.setattr(ports, "_FIRST_PORTS", range(first, first + 10, 10))
    monkeypatch.setattr(ports, "_is_in_use", lambda port: False)
    with pytest.raises(MeridianError, match="no 10 free ports"):
        ports.reserve_for(meridian.home)
    meridian.write("go", "")
    assert meridian.wait("p1")["status"] == "succeeded"
    assert int(noted(meridian)["check"]) == first == ports.reserve_for(meridian.home)


def test_no_ports_are_given_twice_until_they_are_released(three_blocks, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    one.mkdir()
    two.mkdir()
    with ports.reserved() as held:
        assert {held, ports.reserve_for(one), ports.reserve_for(two)} == {19_000, 19_010, 19_020}
        with pytest.raises(MeridianError):
            ports.reserve_for(tmp_path)
    assert ports.reserve_for(tmp_path) == held
    freed = ports.reserve_for(one)
    shutil.rmtree(one)
    with ports.reserved() as again:
        assert again == freed


def test_ports_of_which_one_is_in_use_are_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("MERIDIAN_HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as server:
        last = server.getsockname()[1]
        monkeypatch.setattr(ports, "_FIRST_PORTS", range(last - 9, last + 1, 10))
        with pytest.raises(MeridianError):
            ports.reserve_for(tmp_path)


def test_checks_get_ports_even_if_the_home_cannot_be_written(three_blocks, tmp_path):
    (tmp_path / "home").write_text("")
    with ports.reserved() as first:
        assert first in (19_000, 19_010, 19_020)
