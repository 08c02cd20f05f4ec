import os
import subprocess
import sys
from pathlib import Path

import pytest

from meridian.catalog.packages import transaction
from meridian.catalog.packages.contents import File


def test_a_link_may_not_leave_its_package(meridian, hub):
    secret = meridian.write("../private.txt", "private")
    skill = {"skills/s/SKILL.md": "s"}
    for files in (
        {"agents/a.md": secret},
        skill | {"skills/s/data": Path("../../../../../../etc")},
        {"skills": secret.parent, "agents/a.md": "a"},
        {"mars.toml": secret, "agents/a.md": "a"},
    ):
        hub.publish("p", files=files)
        assert "leads out of the package" in hub.refused("add", "acme/p")
    hub.publish("p", files=skill | {"skills/s/config": Path("../../.git/config")})
    assert "leads out of the package" in hub.refused("add", hub.folder / "acme/p")
    hub.publish("p", files=skill | {"skills/s/loop": Path(".")})
    assert "loop" in hub.refused("add", "acme/p")

    hub.publish("p", files=skill | {"shared/x.md": "x", "skills/s/x.md": Path("../../shared/x.md")})
    hub.mars("add", "acme/p")
    assert hub.installed() == skill | {"skills/s/x.md": "x"}


def test_a_path_may_not_leave_its_package(meridian, hub):
    for path in ("../other", str(meridian.home), "~"):
        hub.publish("p", files={"mars.toml": f'[dependencies.x]\npath = "{path}"\n'})
        assert "leads out of the package" in hub.refused("add", "acme/p")

    def git(*arguments, stdin):
        options = {"cwd": hub.folder / "acme/p", "env": meridian.env, "input": stdin, "text": True}
        return subprocess.check_output(["git", *arguments], **options).strip()

    blob = git("hash-object", "-w", "--stdin", stdin="x")
    inner = git("mktree", stdin=f"100644 blob {blob}\tescaped.md\n")
    for name in ("..", "..", "agents"):
        inner = git("mktree", stdin=f"040000 tree {inner}\t{name}\n")
    git("tag", "v1.0.0", git("commit-tree", inner, stdin="Escape"), stdin="")
    assert "unsafe path" in hub.refused("add", "acme/p")


def test_a_cloned_projects_lock_and_links_reach_nothing_outside(meridian, hub):
    hub.publish("p")
    (meridian.root / ".agents").symlink_to(meridian.home)
    assert "leads out of the project" in hub.refused("add", "acme/p")
    (meridian.root / ".agents").unlink()
    (meridian.root / ".claude").symlink_to(meridian.home)
    assert "was not linked" in hub.mars("add", "acme/p").stdout
    assert not (meridian.home / "agents").exists()
    meridian.write("mars.lock", 'version = 1\n[items.x]\ndest_path = "skills/../../src"\n')
    assert "is not an agent or a skill" in hub.refused("sync")


def test_no_hook_filter_or_script_runs(meridian, hub):
    mark = meridian.home / "ran"
    script = meridian.script("mark", f"touch {mark}")
    hub.publish("p", files={"agents/a.md": "a", ".gitattributes": "* filter=x", "install.sh": script.read_text()})
    for hook in ("post-checkout", "reference-transaction"):
        (meridian.bin / hook).symlink_to(script)
    for key, value in {"core.hooksPath": meridian.bin, "filter.x.smudge": script}.items():
        meridian.git("config", "--global", key, value)
    hub.mars("add", "acme/p")
    for source in (f"ext::{script}", f"--upload-pack={script}", f"acme/p@--upload-pack={script}"):
        hub.refused("add", "--", source)
    assert not mark.exists()


def test_one_bad_source_stops_them_all(hub):
    hub.publish("p")
    assert "cannot read" in hub.refused("add", "acme/p", "acme/absent")


KILLED = """
import os, sys
from meridian.catalog.packages import manager
from meridian.cli.main import run

def killed_at(left, *arguments):
    def audit(event, given):
        nonlocal left
        opened = event == "open" and given[2] & os.O_CREAT
        if (opened or event in WRITES) and "/.meridian" not in str(given) and (left := left - 1) < 0:
            os.kill(os.getpid(), 9)

    if not (child := os.fork()):
        sys.addaudithook(audit)
        sys.stdout = sys.stderr = open(os.devnull, "w")
        os._exit(run(["mars", *arguments]))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

WRITES = ("os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.symlink", "os.chmod")
sys.dont_write_bytecode = True
for step in map(int, sys.stdin):
    code = killed_at(step, "add", "../two", "--name", "two")
    # The run that mends it is killed too, a little later each time.
    next(left for left in range(0, 999, 5) if killed_at(left, "list") == 0)
    print(code, flush=True)
"""


def test_an_install_that_is_killed_at_any_write_is_undone_or_whole(meridian, hub):
    for name in ("../one/agents/old.md", "../one/skills/s/SKILL.md"):
        meridian.write(name, "1")
    hub.mars("add", "../one")
    (meridian.root.parent / "one/agents/old.md").unlink()
    for name in ("../two/agents/new.md", "../one/skills/s/SKILL.md"):
        meridian.write(name, "2")
    before = hub.snapshot()
    options = {"env": meridian.env, "cwd": meridian.root, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", KILLED], text=True, **options) as killer:
        for step in range(200):
            print(step, file=killer.stdin, flush=True)
            assert killer.stdout.readline() == "-9\n"
            if hub.snapshot() != before:
                break
    assert step > 25
    assert hub.installed() == {"agents/new.md": "2", "skills/s/SKILL.md": "2"}
    assert hub.mars("sync").stdout == "Nothing to change.\n"


def test_a_write_that_fails_half_way_is_undone(tmp_path):
    (tmp_path / "mars.toml").write_text("old")
    (tmp_path / "blocked").write_text("a file where a folder is needed")
    new = {"": File(b"new")}
    with pytest.raises(OSError):
        transaction.apply(tmp_path, {"mars.toml": new, ".agents/agents/a.md": new, "blocked/agents/a.md": "link"})
    assert sorted(os.listdir(tmp_path)) == ["blocked", "mars.toml"]
    assert (tmp_path / "mars.toml").read_text() == "old"


def test_installs_at_the_same_time_all_land(meridian, hub):
    for name in "abc":
        hub.publish(name)
    running = [meridian.start("mars", "add", f"acme/{name}", stdout=subprocess.DEVNULL) for name in "abc"]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert len(hub.mars("list", "--json").json()["packages"]) == 3
