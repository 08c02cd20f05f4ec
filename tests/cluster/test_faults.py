"""Kill the caller, the server and a node, and cut a link. Each node has a network namespace of its own."""

import json

import pytest

from support import eventually
from support.cluster import cluster

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def made():
    with cluster(namespaces=True, node_timeout="8s") as made:
        for node in [made.add_node("--slots", "1") for _ in range(2)]:
            node.await_offer()
        yield made


class Held:
    """A spawn that works until the test lets the node that has it finish."""

    def __init__(self, made, name):
        self.made, self.file = made, made.shared / name
        task = (
            f"$ echo began on $NODE; echo $NODE > $NODE.txt; echo $NODE >> {self.file}\n"
            f"$ until [ -e {self.file}-$NODE ]; do sleep 0.1; done; echo finished on $NODE"
        )
        self.id = made.caller.spawn("--on", "gpu", "-m", "sh:m", "-p", task)
        self.first = self.await_start(1)

    def starts(self):
        return self.file.read_text().split() if self.file.exists() else []

    def await_start(self, number):
        eventually(lambda: len(self.starts()) >= number, 90)
        return next(node for node in self.made.nodes if node.name == self.starts()[number - 1])

    def release(self, node):
        self.file.with_name(f"{self.file.name}-{node.name}").touch()

    def assert_done_by(self, node):
        caller = self.made.caller
        shown = caller.wait(self.id)
        assert shown["status"] == "succeeded", shown
        assert shown["report_body"] == f"began on {node.name}\nfinished on {node.name}"
        assert shown["changed_files"] == [f"{node.name}.txt"]
        events = map(json.loads, (caller.state / "spawns.jsonl").read_text().splitlines())
        assert [each["event"] for each in events if each["id"] == self.id].count("finalize") == 1
        for each in self.made.nodes:
            eventually(each.is_idle)
        assert self.made.refs() == []


def test_the_work_goes_on_without_its_caller(made):
    held = Held(made, "caller")
    eventually(lambda: "[assistant] began" in made.caller("spawn", "log", held.id).stdout)
    while made.caller.processes():
        made.caller.leave()
    held.release(held.first)
    eventually(held.first.is_idle)
    held.assert_done_by(held.first)
    assert len(held.starts()) == 1
    assert made.caller("spawn", "log", held.id, "-n", "0").stdout.count("[assistant] began") == 1


def test_a_server_restart_loses_nothing(made):
    held = Held(made, "server")
    made.kill_server()
    eventually(lambda: "cannot reach the Temporal server" in made.caller("spawn", "log", held.id).stdout)
    made.start_server()
    eventually(lambda: made.caller("nodes").stdout.count("busy") == 2)
    assert made.caller("spawn", "send", held.id, "Go on.").stdout == "queued\n"
    held.release(held.first)
    held.assert_done_by(held.first)
    assert set(held.starts()) == {held.first.name}
    assert made.caller("spawn", "log", held.id, "-n", "0").stdout.count("[notice] on ") == 1


def test_another_node_takes_over_from_one_whose_main_process_is_killed(made):
    held = Held(made, "killed")
    held.first.node.kill()
    held.first.node.wait()
    eventually(lambda: not held.first.processes())
    held.first.offer(*[each.replace("gpu", "spare") for each in held.first.arguments])
    second = held.await_start(2)
    held.release(second)
    held.assert_done_by(second)

    # This time its attempt dies too, so the agent lives on until the node returns.
    held.first.await_offer()
    name = made.caller.spawn("--on", "spare", "-m", "sh:m", "-p", "$ touch $SHARED/spare; sleep 300")
    eventually((made.shared / "spare").exists)
    node = held.first
    processes = {each: " ".join(each.cmdline()) for each in node.processes()}
    ours = [each for each, command in processes.items() if each.pid == node.node.pid or "cluster.attempt" in command]
    for signal in ("suspend", "kill"):
        for process in ours:
            getattr(process, signal)()
    node.node.wait()
    assert node.processes()
    node.offer(*node.arguments)
    cancelling = made.caller("spawn", "cancel", name)
    node.await_offer()
    eventually(node.is_idle)
    assert (cancelling.stdout, made.refs()) == (f"{name} cancelled\n", [])


def test_one_result_counts_when_a_node_that_was_cut_off_returns_with_its_own(made):
    held = Held(made, "cut")
    made.set_link(held.first, "down")
    second = held.await_start(2)
    held.release(held.first)
    eventually(lambda: not any("spawn.supervisor" in " ".join(each.cmdline()) for each in held.first.processes()))
    made.set_link(held.first, "up")
    eventually(held.first.is_idle)
    held.release(second)
    held.assert_done_by(second)
