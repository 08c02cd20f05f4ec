"""Meridian and the programs that we compare it with, each in an environment of its own."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import measure
import pytest

from support import DATA, REPOSITORY, TOOLS, need, program

UV = Path(sys.executable).with_name("uv")
STREAM = DATA / "streams/claude/success.jsonl"
# Replays a recorded stream. meridian-cli first asks for the version, and then for a session id of its own choice.
_CLAUDE = r"""
case $1 in --version | auth) exec echo "2.1.358 (Claude Code)" ;; esac
for word; do [ "$last" = --session-id ] && rename="s/\(session_id\":\"\)[^\"]*/\1$word/g"; last=$word; done
sed -e "$rename" -e 1q {stream}
{meanwhile}
sed -e "$rename" -e 1d {stream}
touch "$HOME/exited"
"""


@contextmanager
def optional(what):
    """Go on without a part that is missing, and say why."""
    try:
        yield
    except pytest.skip.Exception as reason:
        print(f"Skipped {what}: it {reason}", flush=True)


def install(folder, python, *arguments):
    need(UV.exists(), "uv, which scripts/setup installs")
    for command in (
        ["venv", "--clear", "--python", python, folder],
        ["pip", "install", "--compile-bytecode", "--python", folder, *arguments],
    ):
        done = subprocess.run([UV, "--quiet", *command], capture_output=True, text=True)
        if done.returncode:
            shutil.rmtree(folder, ignore_errors=True)
            need(False, f"{arguments[-1]} on Python {python}, and uv says: {done.stderr.strip()[-300:]}")


def base_install():
    """The checkout as a user would install it. The developers' environment makes a bare start a tenth dearer."""
    folder = TOOLS / "base-install"
    install(folder, sys.executable, "--constraint", REPOSITORY / "constraints.txt", REPOSITORY)
    return folder


def environment(name, version, python=sys.executable):
    need(not measure.QUICK, "a full run")
    folder = TOOLS / name
    if not any(folder.glob(f"lib/*/site-packages/{name.replace('-', '_')}-{version}.dist-info")):
        install(folder, python, f"{name}=={version}")
    return folder


def meridian_cli():
    return environment("meridian-cli", "0.15.0", ">=3.12")


@contextmanager
def user_of(tool):
    with measure.scratch_user() as user:
        if tool is not measure.OURS:
            (user.bin / "meridian").unlink()
            user.link(tool.command[-1])
            measure.cost(user, [*tool.command, "init"])
        yield user


def on_meridian_cli(work):
    """What `work(tool)` gives for meridian-cli, which runs with no network; or None if it cannot run here."""
    with optional("meridian-cli"):
        programs = meridian_cli() / "bin"
        offline = [program("bwrap", system=True), "--dev-bind", "/", "/", "--unshare-net"]
        need(not subprocess.run([*offline, "true"]).returncode, "a network namespace")
        return work(measure.Tool([*offline, programs / "meridian"], programs / "python", 5, ("--bg",)))
    return None


def script_claude(user, meanwhile=""):
    """A harness that both tools accept, which runs a shell command in the middle of its turn."""
    user.script("claude", _CLAUDE.format(stream=STREAM, meanwhile=meanwhile))


def spawn_arguments(tool):
    return "spawn", "-m", "sonnet", "-p", "a task", *tool.background
