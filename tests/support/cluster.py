"""A real Temporal server, a git remote and nodes: on loopback, or each node in a network namespace of its own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import eventually, need, program
from support.user import MERIDIAN, Result, User

# Runs the lines of its prompt that start with `$ `. $NODE says where, and $SHARED is a folder that the test sees.
SHELL = """exec sh -ec "$(sed -n 's/^\\$ //p')" """


class Machine(User):
    """A user whose commands run behind `prefix`, which puts them into a namespace."""

    def __init__(self, folder, prefix=()):
        super().__init__(folder)
        self.prefix, self.log = list(prefix), folder / "node.log"

    def __call__(self, *arguments, **options):
        if not self.prefix:
            return super().__call__(*arguments, **options)
        command = [*self.prefix, MERIDIAN, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.root, env=self.env, timeout=240)
        return Result(done.returncode, done.stdout, done.stderr)

    def offer(self, *arguments):
        """Start `meridian node`, in a process group of its own."""
        with open(self.log, "w") as log:
            command = [*self.prefix, MERIDIAN, "node", *map(str, arguments)]
            self.node = subprocess.Popen(command, cwd=self.home, env=self.env, stderr=log, start_new_session=True)

    def await_offer(self):
        eventually(lambda: " offers " in self.log.read_text() or self.node.poll() is not None, 120)
        assert self.node.poll() is None, self.log.read_text()

    def is_idle(self):
        """Whether nothing runs but the node itself."""
        return all(process.pid == self.node.pid for process in self.processes())


class Cluster:
    def __init__(self, folder, stack, namespaces):
        self.folder, self._stack, self.nodes = folder, stack, []
        self.shared, self.remote = folder / "shared", folder / "team" / "app.git"
        self.shared.mkdir()
        self._hub = self._namespace("hub") if namespaces else None
        self._prefix = self._inside(self._hub)
        self.host, self.port = ("10.77.0.1", 7233) if namespaces else ("127.0.0.1", free_port())
        self.address, self.url = f"{self.host}:{self.port}", str(self.remote)
        self.caller = self._machine("caller", self._prefix)
        self.caller.git("init", "-q", "--bare", self.remote)
        if namespaces:
            self._build_hub()
        self.caller.git("remote", "add", "origin", self.url)
        self.start_server()

    def start_server(self):
        # Its own services dial each other on loopback, so in the hub it must listen there too.
        listen = "0.0.0.0" if self._hub else self.host
        options = ["--headless", "--ip", listen, "--port", self.port, "--db-filename", self.folder / "server.db"]
        self.server = self._serve(program("temporal"), "server", "start-dev", *options, "--log-level", "error")
        eventually(lambda: "Server:" in (self.folder / "servers.log").read_text(), 120)

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def add_node(self, *arguments, label="gpu", prepare=lambda machine: None):
        """A machine that has the harness `sh`, which the caller lacks. Follow it with `await_offer`."""
        name = f"n{len(self.nodes) + 1}"
        machine = self._machine(name, self._inside(self._hub and self._plug_in(name)))
        machine.name = name
        machine.env |= {"NODE": name, "SHARED": str(self.shared)}
        machine.harness("sh", SHELL)
        prepare(machine)
        self.nodes.append(machine)
        machine.arguments = ["--server", self.address, "--label", label, "--repo", self.url, *arguments]
        machine.arguments += ["--insecure"] * bool(self._hub)
        machine.offer(*machine.arguments)
        return machine

    def set_link(self, machine, state):
        self._ip("-n", self._hub, "link", "set", machine.name, state)

    def refs(self):
        return self.caller.git("for-each-ref", "--format=%(refname)", cwd=self.remote).split()

    def _machine(self, name, prefix):
        machine = Machine(self.folder / name, prefix)
        self._stack.callback(machine.leave)
        return machine

    def _serve(self, *command):
        with open(self.folder / "servers.log", "w") as log:
            argv, env = [*self._prefix, *map(str, command)], {"HOME": str(self.folder), "PATH": os.defpath}
            process = subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _build_hub(self):
        self._ip("-n", self._hub, "link", "add", "hub", "type", "bridge")
        self._ip("-n", self._hub, "address", "add", f"{self.host}/24", "dev", "hub")
        self._ip("-n", self._hub, "link", "set", "hub", "up")
        daemon = Path(self.caller.git("--exec-path").strip()) / "git-daemon"
        options = [f"--listen={self.host}", f"--base-path={self.folder}", "--export-all", "--enable=receive-pack"]
        self._serve(daemon, *options)
        self.url = f"git://{self.host}/team/app.git"

    def _plug_in(self, name):
        namespace = self._namespace(name)
        self._ip("-n", self._hub, "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", namespace)
        self._ip("-n", self._hub, "link", "set", name, "master", "hub", "up")
        self._ip("-n", namespace, "address", "add", f"10.77.0.{len(self.nodes) + 2}/24", "dev", "eth0")
        self._ip("-n", namespace, "link", "set", "eth0", "up")
        return namespace

    def _namespace(self, name):
        unique = f"{self.folder.name}-{name}"
        added = subprocess.run([ip(), "netns", "add", unique], capture_output=True)
        need(not added.returncode, "the right to make network namespaces")
        self._stack.callback(self._ip, "netns", "delete", unique)
        self._ip("-n", unique, "link", "set", "lo", "up")
        return unique

    def _inside(self, namespace):
        return [ip(), "netns", "exec", namespace] if namespace else []

    def _ip(self, *arguments):
        subprocess.run([ip(), *arguments], check=True)


def ip():
    need(sys.platform == "linux" and os.geteuid() == 0, "root on Linux")
    return need(shutil.which("ip", path=f"{os.defpath}:/usr/sbin:/sbin"), "ip, from iproute2")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def cluster(*, namespaces=False, node_timeout="15s"):
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="meridian-", dir="/var/tmp")).resolve()
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        made = Cluster(folder, stack, namespaces)
        made.caller.configure(f'[cluster]\nserver = "{made.address}"\nnode_timeout = "{node_timeout}"')
        yield made
