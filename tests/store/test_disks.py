"""Full and read-only disks, as real mounts in a namespace of the test's own."""

import json
import subprocess

import pytest

from support import program


def inside(meridian, mounts, script):
    command = [program("bwrap", system=True), "--dev-bind", "/", "/", *mounts, "sh", "-c", script]
    return subprocess.run(command, cwd=meridian.root, env=meridian.env, capture_output=True, text=True)


@pytest.mark.real
@pytest.mark.parametrize("cached", [False, True])
def test_a_read_only_state_is_read_and_not_written(meridian, cached):
    model = meridian.harness("echo", "cat")
    meridian.run("-m", model, "-p", "walrus")
    with open(meridian.state / "spawns.jsonl", "a") as journal:
        journal.write((json.dumps({"event": "update", "id": "p1", "desc": "padding"}) + "\n") * 1000)
    if cached:
        meridian.show("p1")
    readers = "meridian spawn wait p1 && meridian spawn list --all && meridian report search walrus"
    done = inside(
        meridian, ["--ro-bind", meridian.state, meridian.state], f"{readers} && meridian spawn -m {model} -p x"
    )
    assert done.stdout.count("walrus") == 2
    assert (done.returncode, done.stderr.partition(": /")[0]) == (1, "error: Read-only file system")


@pytest.mark.real
def test_a_full_disk_fails_writers_with_the_cause_and_damages_nothing(meridian):
    model = meridian.harness("gated", 'echo the report; until [ -e "$HOME/go" ]; do sleep 0.05; done')
    meridian.state.mkdir()
    script = f"""
        meridian spawn -m {model} -p x
        until [ -s .meridian/spawns/p1/output.jsonl ]; do sleep 0.05; done
        cat /dev/zero > .meridian/filler 2>/dev/null
        meridian spawn -m {model} -p y
        touch "$HOME/go"
        meridian spawn wait p1
        meridian doctor
        meridian spawn list
        rm .meridian/filler
        meridian spawn wait p1
        meridian spawn -m {model} -p z --foreground
    """
    done = inside(meridian, ["--size", "1000000", "--tmpfs", meridian.state], script)
    assert done.stderr.startswith("error: No space left on device")
    assert "error: no supervisor can run for p1: No space left on device" in done.stderr
    assert "error: locks: no file can be written or locked in" in done.stdout
    assert "p1  running" in done.stdout
    assert "p1 succeeded" in done.stdout
    assert '"spawn_id": "p2", "status": "succeeded"' in done.stdout


def test_a_torn_start_does_not_give_its_id_out_again(meridian):
    model = meridian.harness("echo", "cat")
    meridian.run("-m", model, "-p", "first")
    journal = meridian.state / "spawns.jsonl"
    journal.write_bytes(journal.read_bytes()[:30] + b"\0" * 100)
    assert meridian.run("-m", model, "-p", "second")["spawn_id"] == "p2"
    assert (meridian.state / "spawns/p1/report.md").read_text() == "first\n"
