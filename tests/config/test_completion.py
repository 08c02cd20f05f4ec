import os
import pty
import select
import shutil
import subprocess

import pytest

from meridian.cli.commands import completion
from support import TOOLS, eventually, need


def shell(name):
    return need(shutil.which(name, path=TOOLS / "shells/bin") or shutil.which(name), name)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sk", ["skills"]),
        ("spawn wa", ["wait"]),
        ("wait --an", ["--any"]),
        ("models config re", ["reset"]),
        ("spawn -a re", ["researcher", "reviewer"]),
        ("spawn -m so", ["sonnet"]),
        ("spawn --sandbox r", ["read-only"]),
        ("spawn -f ", []),
        ("skills show te", ["testing"]),
        ("config set defaults.max_d", ["defaults.max_depth"]),
        ("agents show x", ["x-ray"]),
        ("--json --config my.toml --yes sk", ["skills"]),
        ("--format=json spawn --format text wa", ["wait"]),
        ("--format = json skills --json show te", ["testing"]),
        ("--format j", ["json"]),
        ("spawn --sandbox = r", ["read-only"]),
        ("--config ", []),
        ("-p ", []),
    ],
)
def test_words(meridian, project, line, words):
    meridian.write(".agents/agents/x-ray.md", "")
    meridian.write(".agents/agents/x$(id).md", "")
    assert completion.words(project, line.split(" "))["words"] == words


def test_spawn_ids(meridian):
    meridian.run("-m", meridian.harness("echo", "cat"), "-p", "Go")
    assert meridian("completion", "words", "--", "spawn", "show", "").stdout == "p1\n"


@pytest.mark.parametrize(
    ("name", "flags", "setup"),
    [
        ("bash", "--norc", "source ~/.local/share/bash-completion/completions/meridian"),
        pytest.param("zsh", "-f", "fpath+=(~/.zfunc); autoload -U compinit; compinit -u", marks=pytest.mark.real),
    ],
)
def test_tab_completes_in_a_terminal(meridian, name, flags, setup):
    assert meridian("completion", "install", env={"SHELL": f"/bin/{name}"}).exit_code == 0
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    seen = bytearray()

    def shows(text):
        if select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return text in seen

    with subprocess.Popen([shell(name), flags, "-i"], cwd=meridian.root, env=meridian.env, **streams) as process:
        try:
            os.write(ours, f"{setup}; echo re$((1+1))dy\n".encode())
            eventually(lambda: shows(b"re2dy"))
            os.write(ours, b"meridian skills sh\thand\t\n")
            assert eventually(lambda: shows(b"name: handoff"))
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.real
def test_fish_completes(meridian):
    meridian("completion", "install", "fish")
    command = [shell("fish"), "-c", "complete -C 'meridian spawn -a cod'; complete -C 'meridian skills '"]
    assert subprocess.check_output(command, cwd=meridian.root, env=meridian.env).split() == [b"coder", b"list", b"show"]
