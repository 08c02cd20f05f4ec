"""What is refused before any work starts, and TLS."""

import asyncio
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.cluster import directory, names, probe, server
from meridian.cluster.admission import Terms
from meridian.cluster.exchange import Exchange, Superseded
from meridian.cluster.node import Node
from meridian.config.sections.cluster import Settings
from meridian.errors import MeridianError
from meridian.spawn.starting import remote
from meridian.workspace import git
from support import REPOSITORY, need
from support.cluster import cluster, free_port


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/App.git",
        "https://me@example.com/team/app",
        "ssh://example.com:2222/srv/team/app.git/",
        "/srv/team/app.git",
        "file:///srv/team/app/.git",
    ],
)
def test_a_repository_has_one_name_however_it_is_reached(url):
    assert names.repository(url) == "team/app"


@given(st.text(":/@[].~agit"))
def test_any_url_has_a_name(url):
    assert names.repository(url).count("/") <= 1


def test_a_missing_extra_names_its_installation(project, monkeypatch):
    monkeypatch.setattr(remote, "find_spec", lambda name: None)
    with pytest.raises(MeridianError, match=r"pip install '.\[cluster\]'"):
        remote.configured(project, "--on")


def test_a_missing_untrusted_or_unreachable_server_is_said_and_nothing_is_recorded(meridian):
    def refusal():
        result = meridian("spawn", "--on", "gpu", "-p", "Hello")
        assert result.exit_code == 1
        return result.stderr

    assert "config set cluster.server" in refusal()
    table = f'[cluster]\nserver = "127.0.0.1:{free_port()}"'
    own = meridian.write(".meridian/config.toml", table)
    assert "meridian trust" in refusal()
    own.unlink()
    meridian.configure(table)
    meridian.git("remote", "add", "origin", meridian.home / "app.git")
    assert "cannot reach the Temporal server at 127.0.0.1" in refusal()
    assert not (meridian.state / "spawns.jsonl").exists()


def test_only_the_node_that_last_claimed_a_task_can_publish(meridian):
    meridian.git("init", "-q", "--bare", url := str(meridian.home / "app.git"))
    repository, mark = git.require(meridian.root, "a test"), "0" * 16
    caller, first, second = (Exchange(repository, url, mark, name) for name in ("caller", "first", "second"))
    start = caller.write(repository.resolve("HEAD"), {"task": b"\0\xff\n"})
    caller.push(start, "task", "run")
    first.advance(start, lost := first.write(start, {"by": b"first"}))
    first.advance(start, claimed := first.write(lost, {"by": b"first, which missed an answer"}))
    second.advance(claimed, taken := second.write(claimed, {"by": b"second"}))
    with pytest.raises(Superseded):
        first.advance(claimed, first.write(claimed, {"by": b"too late"}))
    assert caller.read(caller.fetch()["run"], bool) == {"by": b"second", "task": b"\0\xff\n"}
    caller.withdraw()
    with pytest.raises(Superseded):
        second.advance(taken, second.write(taken, {"by": b"after the clean-up"}))
    assert meridian.git("for-each-ref", cwd=url) == ""


@pytest.mark.real
def test_a_node_refuses_an_unprotected_server_off_loopback():
    with cluster(namespaces=True) as made:
        refused = made.caller("node", "--server", made.address, "--label", "gpu", "--repo", made.url)
    assert refused.exit_code == 1
    assert "has no TLS" in refused.stderr and "--insecure" in refused.stderr


@pytest.mark.real
def test_a_node_that_is_still_starting_is_waited_for():
    async def start_slowly(made):
        settings, level = Settings(server=made.address), "workspace-write"
        client = await server.connect(settings, "late")
        offer = directory.Offer("late", ["gpu"], ["team/app"], 1, level)
        every, own, labelled = Node(client, settings, offer, Terms("late", level, False)).workers([made.url])
        placement = remote.Placement("gpu", {"server": made.address}, None, None, [], False, [], None)
        async with every, own:
            await directory.until_listed(client, "late", [every.task_queue, own.task_queue])
            assert [each.name for each in await directory.offers(client)] == ["late"]
            asking = asyncio.create_task(probe.require_node(made.caller.root, placement, level))
            assert not (await asyncio.wait([asking], timeout=2))[0], asking.exception()
            async with labelled:
                await asking

    with cluster() as made:
        asyncio.run(start_slowly(made))


@contextmanager
def gate(folder, port, key):
    command = [need(shutil.which("node"), "Node"), REPOSITORY / "tests/support/temporal_gate.js", str(port), key]
    with subprocess.Popen(command, cwd=folder, env={}, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def certificate(folder, name, *options):
    new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}"]
    command = [need(shutil.which("openssl"), "openssl"), *new, "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)


@pytest.mark.real
def test_a_spawn_runs_over_mutual_tls_with_an_api_key_that_no_agent_gets(tmp_path):
    certificate(tmp_path, "ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(tmp_path, "peer", *signed, "-addext", "subjectAltName=DNS:temporal.test")
    key = {"TEMPORAL_API_KEY": "made-up-temporal-key"}
    with cluster() as made, gate(tmp_path, made.port, *key.values()) as port:
        made.address = f"127.0.0.1:{port}"
        table = f'[cluster]\nserver = "{made.address}"\nserver_name = "temporal.test"\nca_file = "{tmp_path}/ca.pem"\n'
        config = made.caller.home / ".meridian" / "config.toml"
        config.write_text(table)
        assert "cannot reach" in made.caller("nodes", env=key).stderr
        config.write_text(table := f'{table}cert_file = "{tmp_path}/peer.pem"\nkey_file = "{tmp_path}/peer.key"')
        for wrong in ({}, {"TEMPORAL_API_KEY": "another-made-up-key"}):
            assert "refused this machine: Request unauthorized" in made.caller("nodes", env=wrong).stderr
        made.caller.env |= {"TEMPORAL_API_KEY": key["TEMPORAL_API_KEY"] + "\n"}

        def prepare(machine):
            machine.configure(table)
            machine.env |= key

        node = made.add_node(prepare=prepare)
        node.await_offer()
        shown = made.caller.run("--on", "gpu", "-m", "sh:m", "-p", "$ echo key=$TEMPORAL_API_KEY")
        assert (shown["status"], shown["report_body"]) == ("succeeded", "key=")
        node.node.terminate()
        assert node.node.wait() == 0
