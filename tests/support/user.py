"""A user of the real `meridian` command, with a scratch HOME, a git project and a cleared environment."""

import json
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from support import REPOSITORY, TOOLS, program

MERIDIAN = Path(sys.executable).with_name("meridian")
# The program of each vendor's harness, and a model's name that selects it.
VENDORS = {
    "claude": ("claude", "claude-sonnet-4-6"),
    "codex": ("codex", "gpt-5.3-codex"),
    "opencode": ("opencode", "mock/mock-model"),
    "gemini-cli": ("gemini", "gemini-cli:gemini-2.5-flash"),
    "copilot": ("copilot", "copilot:mock-model"),
    "qwen-code": ("qwen", "qwen-code:mock-model"),
    "pi": ("pi", "pi:mock/mock-model"),
}


@cache
def system_path():
    """The system's programs, less any agent installed there: tests run only the harnesses of our own install."""
    agents, folders = (
        ("claude", "codex", "opencode", "aider", "gemini", "copilot", "qwen", "pi"),
        [Path("/usr/bin"), Path("/bin")],
    )
    if not any((folder / name).exists() for folder in folders for name in agents):
        return "/usr/bin:/bin"
    links = TOOLS / "system"
    links.mkdir(parents=True, exist_ok=True)
    for path in (path for folder in folders for path in folder.iterdir() if path.name not in agents):
        with suppress(FileExistsError):
            (links / path.name).symlink_to(path)
    return str(links)


def _depth(process):
    try:
        return len(process.parents())
    except psutil.Error:
        return 0


class Result(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


class User:
    def __init__(self, folder):
        self.home, self.root, self.bin = folder / "home", folder / "project", folder / "bin"
        for each in (self.home / ".meridian", self.root, self.bin):
            each.mkdir(parents=True)
        self.state = self.root / ".meridian"
        self.link(MERIDIAN)
        for name in ("python", "python3"):
            self.script(name, f'#!/bin/sh\nexec "{sys.executable}" "$@"')
        self.env = {
            "PATH": f"{self.bin}:{system_path()}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "MERIDIAN_DEBUG": "1",
            "MERIDIAN_EMBEDDING_DOWNLOAD": "0",
            "PYTHONPYCACHEPREFIX": str(TOOLS / "bytecode"),
        }
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "-q", "-b", "main")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def __call__(self, *arguments, stdin="", env=None, cwd=None, timeout=240):
        done = subprocess.run(
            [MERIDIAN, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            timeout=timeout,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def start(self, *arguments, **options):
        """Run a command in the background."""
        settings = {"cwd": self.root, "env": self.env, "stdout": subprocess.PIPE, "text": True} | options
        return subprocess.Popen([MERIDIAN, *map(str, arguments)], **settings)

    def spawn(self, *arguments, **options):
        """Start a spawn and return its id."""
        return self("spawn", *arguments, **options).json()["spawn_id"]

    def show(self, spawn_id):
        return self("spawn", "show", spawn_id, "--json").json()

    def wait(self, spawn_id):
        """What `show` says once the spawn has ended."""
        self("spawn", "wait", spawn_id, "--timeout", "200s")
        return self.show(spawn_id)

    def run(self, *arguments, **options):
        return self.wait(self.spawn(*arguments, **options))

    def git(self, *arguments, cwd=None):
        command = ["git", *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd or self.root, env=self.env, check=True, capture_output=True
        ).stdout.decode()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def configure(self, toml):
        """Add to the user's own config, which needs no trust."""
        with open(self.home / ".meridian" / "config.toml", "a") as file:
            file.write(textwrap.dedent(toml) + "\n")

    def link(self, path):
        if not (self.bin / path.name).exists():
            (self.bin / path.name).symlink_to(path)

    def script(self, name, source):
        """Put an executable on the user's PATH; a shell script unless it has a first line of its own."""
        source = textwrap.dedent(source).strip()
        (self.bin / name).write_text((source if source.startswith("#!") else f"#!/bin/sh\n{source}") + "\n")
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def harness(self, name, source, settings=""):
        """Configure a script as a text harness, and return the model name that selects it."""
        command = json.dumps([str(self.script(f"harness-{name}", source)), "{model}"])
        self.configure(f"[harnesses.{name}]\ncommand = {command}\n{settings}")
        return f"{name}:m"

    def use(self, harness, server):
        """Point a vendor's real harness, or our `worker`, at a scripted model; gives a model name."""
        if harness == "worker":
            self.env |= {"LLM_BASE_URL": f"http://127.0.0.1:{server.port}/v1", "LLM_API_KEY": "mock-key"}
            return "api:mock-model"
        name, model = VENDORS[harness]
        self.link(program(name))
        newer_node = TOOLS / "node22/bin/node"
        self.link(newer_node if newer_node.exists() else Path(shutil.which("node")))
        # Otherwise each test would compile the programs again, and unpack Copilot's 200 MB.
        self.env |= {"NODE_COMPILE_CACHE": f"{TOOLS}/node-cache", "COPILOT_PKG_CACHE_HOME": f"{TOOLS}/copilot-cache"}
        script = REPOSITORY / "tests/support/harness_env.sh"
        lines = subprocess.check_output(["sh", script, self.home, str(server.port)], text=True).splitlines()
        self.env |= dict(line.split("=", 1) for line in lines)
        return model

    def worktrees(self):
        """The folders of all its worktrees, in their usual place."""
        return sorted(self.home.glob(".local/state/meridian/worktrees/*/[!.]*"))

    def processes(self):
        """Every live process that this user started, known by its scratch HOME."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get("HOME") == str(self.home) and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def leave(self):
        """Kill its processes, and those that they started between the look and the kill."""
        killed = set()
        while more := set(self.processes()) - killed:
            # Parents go first, or one could live long enough to record its child's death as an ordinary exit.
            for process in sorted(more, key=_depth):
                with suppress(psutil.Error):
                    process.kill()
            killed |= more
