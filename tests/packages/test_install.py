import hashlib
import json
import os
import shutil
import subprocess
import tomllib

import pytest

from support import program


def locked(meridian):
    return tomllib.loads((meridian.root / "mars.lock").read_text())


@pytest.mark.smoke
def test_a_package_is_installed_locked_linked_and_removed(meridian, hub, team):
    commit = hub.publish("team", "v1.0.0", team | {"README.md": "no", "agents/README.md": "no"})
    hub.mars("add", "@acme/team")

    assert hub.installed() == team
    assert os.access(meridian.root / ".agents/skills/style/scripts/check.sh", os.X_OK)
    assert os.readlink(meridian.root / ".claude/skills/style") == "../../.agents/skills/style"
    checksum = "sha256:" + hashlib.sha256(team["agents/coder.md"].encode()).hexdigest()
    lock = locked(meridian)
    assert lock["version"] == 1
    assert lock["dependencies"] == {
        "team": {"url": "https://github.com/acme/team", "version": "v1.0.0", "commit": commit, "dialect": "claude"}
    }
    assert lock["items"]["agents/coder.md"] == {
        "source": "team",
        "kind": "agent",
        "version": "v1.0.0",
        "dest_path": "agents/coder.md",
        "source_checksum": checksum,
        "installed_checksum": checksum,
    }
    assert "agents: coder, reviewer" in hub.mars("list").stdout
    assert hub.mars("sync").stdout == "Nothing to change.\n"

    hub.mars("remove", "acme/team")
    assert hub.installed() == {}
    assert not list((meridian.root / ".claude").glob("*/*"))


def test_each_way_to_name_a_version(hub):
    commits = {tag: hub.publish("p", tag) for tag in ("v1.2.0", "v1.9.0", "v1.10.0", "2.0.0", "v3.0.0-rc.1", None)}
    for typed, expected in {
        "acme/p": "2.0.0",
        "acme/p@1.2.0": "v1.2.0",
        "acme/p@^1.2": "v1.10.0",
        "git@github.com:acme/p.git@main": None,
        f"acme/p@{commits['v1.9.0'][:8]}": "v1.9.0",
        "https://github.com/acme/p@latest": "2.0.0",
    }.items():
        hub.user.git("config", "--global", f"url.{hub.folder}/acme/p.insteadOf", "git@github.com:acme/p.git")
        hub.mars("add", typed)
        assert hub.installed() == {"agents/p.md": f"p {expected}"}, typed
    assert "It has v3.0.0-rc.1, 2.0.0" in hub.refused("add", "acme/p@^7")


def test_sync_keeps_to_the_lock_and_upgrade_moves_within_the_range(meridian, hub):
    hub.publish("p", "v1.0.0")
    hub.mars("add", "acme/p@^1")
    hub.publish("p", "v1.0.0", {"agents/p.md": "the tag has moved"})
    hub.publish("p", "v1.1.0")
    hub.publish("p", "v2.0.0")
    shutil.rmtree(meridian.root / ".agents")
    shutil.rmtree(meridian.home / ".meridian/cache")

    hub.mars("sync", "--frozen")
    assert hub.installed() == {"agents/p.md": "p v1.0.0"}
    assert hub.mars("outdated", "--json").json()["packages"] == [
        {"name": "p", "locked": "v1.0.0", "allowed": "v1.1.0", "latest": "v2.0.0", "outdated": True}
    ]
    before = hub.snapshot()
    assert "v1.0.0 -> v1.1.0" in hub.mars("upgrade", "--dry-run").stdout
    assert hub.snapshot() == before
    assert "p has v2.0.0, but mars.toml asks for ^1" in hub.mars("upgrade").stdout
    assert hub.installed() == {"agents/p.md": "p v1.1.0"}

    meridian.write("mars.toml", '[dependencies.p]\nurl = "acme/p"\nversion = "^2"\n')
    assert "does not match" in hub.refused("sync", "--frozen")


def test_outdated_compares_releases_by_version_and_branches_by_commit(meridian, hub):
    for name in ("tagged", "ahead", "moving"):
        hub.publish(name, "v1.0.0")
    hub.publish("ahead", "v2.0.0-rc.1")
    hub.mars("add", "acme/tagged@v1.0.0", "acme/ahead@v2.0.0-rc.1", "acme/moving@main")
    assert hub.mars("outdated").stdout == "Every package is up to date.\n"
    meridian.git("tag", "v2.0.0", cwd=hub.folder / "acme/tagged")
    commit = hub.publish("moving")
    behind = [each for each in hub.mars("outdated", "--json").json()["packages"] if each["outdated"]]
    assert [(each["allowed"], each["latest"]) for each in behind] == [
        ("v1.0.0", "v2.0.0"),
        (f"main@{commit[:10]}", "main"),
    ]


def test_the_cache_serves_offline_and_is_rebuilt_when_damaged(meridian, hub):
    hub.publish("p")
    hub.mars("add", "acme/p")
    hub.folder.rename(away := meridian.home / "away")
    assert "cannot read https://github.com/acme/p" in hub.refused("upgrade")
    shutil.rmtree(meridian.root / ".agents")
    hub.mars("sync")
    assert hub.installed() == {"agents/p.md": "p None"}

    away.rename(hub.folder)
    for path in (meridian.home / ".meridian/cache").rglob("objects/*/*"):
        path.unlink()
        path.write_text("damaged")
    shutil.rmtree(meridian.root / ".agents")
    hub.mars("sync")
    assert hub.installed() == {"agents/p.md": "p None"}


def test_filters(hub, team):
    hub.publish("team", "v1.0.0", team)
    for flags, expected in {
        ("--agents", "coder"): {"coder.md", "style"},
        ("--skills", "deploy,style"): {"deploy", "style"},
        ("--exclude", "style", "--exclude", "agents/reviewer.md"): {"coder.md", "deploy"},
        ("--only-agents",): {"coder.md", "reviewer.md", "style"},
        ("--only-skills",): {"deploy", "style"},
    }.items():
        hub.mars("add", "acme/team", *flags)
        assert {path.split("/")[1] for path in hub.installed()} == expected, flags
    assert "Did you mean coder?" in hub.refused("add", "acme/team", "--agents", "codr")
    assert "contradict" in hub.refused("add", "acme/team", "--only-agents", "--only-skills")


def test_dependencies_are_followed_through_a_cycle_and_leave_with_their_parent(hub):
    hub.publish("a", "v1.0.0", needs={"b": "^1"})
    hub.publish("b", "v1.0.0", needs={"a": "^1"})
    hub.publish("b", "v2.0.0")
    assert "added package b v1.0.0 (for a v1.0.0)" in hub.mars("add", "acme/a").stdout
    assert "another package needs it" in hub.refused("remove", "b")
    hub.mars("remove", "a")
    assert hub.installed() == {}


@pytest.mark.smoke
def test_an_older_release_is_taken_to_avoid_a_conflict_and_a_real_one_names_both_sides(hub):
    for tag in ("v1.0.0", "v2.0.0"):
        hub.publish("base", tag)
        hub.publish("app", tag, needs={"base": tag})
    hub.mars("add", "acme/base@^1", "acme/app")
    assert hub.installed() == {"agents/app.md": "app v1.0.0", "agents/base.md": "base v1.0.0"}
    error = hub.refused("add", "acme/app@v2.0.0")
    assert "this project needs ^1" in error and "app v2.0.0 needs v2.0.0" in error
    assert "base stays installed for app v1.0.0" in hub.mars("remove", "base").stdout


def test_folders_and_packages_inside_a_repository(meridian, hub):
    meridian.write("../one/agents/one.md", "one")
    meridian.write("../one/mars.toml", '[package]\nname = "one"\n[dependencies.two]\npath = "../two"\nnovel = 1\n')
    meridian.write("../two/skills/two/SKILL.md", "two")
    inner = {"x/agents/x.md": "x", "x/mars.toml": '[dependencies.y]\npath = "../y"\n', "y/agents/y.md": "y"}
    hub.publish("mono", "v1.0.0", inner)
    assert "--subpath" in hub.refused("add", "acme/mono")
    hub.mars("add", "acme/mono", "--subpath", "x")
    hub.mars("add", "../../one", cwd=meridian.root / ".agents")
    assert locked(meridian)["dependencies"]["one"] == {"path": "../one", "dialect": "mars"}
    meridian.write("../two/skills/two/SKILL.md", "changed")
    hub.mars("sync")
    assert sorted(hub.installed().values()) == ["changed", "one", "x", "y"]


def test_local_edits_survive_sync_upgrade_and_remove(meridian, hub, team):
    hub.publish("team", "v1.0.0", team)
    hub.mars("add", "acme/team")
    mine = {"agents/coder.md": "mine", "skills/style/notes.md": "mine too"}
    for path, text in mine.items():
        meridian.write(f".agents/{path}", text)
    meridian.write(".agents/skills/deploy/__pycache__/x.pyc", "litter")
    hub.publish("team", "v1.1.0", {path: text + "new" for path, text in team.items()})

    for command in ("upgrade", "sync"):
        assert "agents/coder.md was not updated" in hub.mars(command).stdout
    assert hub.installed()["skills/deploy/SKILL.md"].endswith("new")
    assert "coder (edited), reviewer" in hub.mars("list").stdout
    assert "was not removed" in hub.mars("remove", "team").stdout
    assert hub.installed() == mine | {path: text for path, text in team.items() if "style" in path}


def test_clashes_are_named(meridian, hub, team):
    hub.publish("team", "v1.0.0", team)
    hub.publish("rival", "v1.0.0", {"agents/Coder.md": "rival", "agents/extra.md": "extra"})
    own = meridian.write(".agents/agents/coder.md", "mine")
    assert ".agents/agents/coder.md (from team)" in hub.refused("add", "acme/team")
    own.unlink()
    claudes = meridian.write(".claude/agents/reviewer.md", "mine")
    assert ".claude/agents/reviewer.md was not linked" in hub.mars("add", "acme/team").stdout
    assert "agents/coder.md is in team and rival" in hub.refused("add", "acme/rival")
    assert "--name" in hub.refused("add", "other/team")
    hub.mars("add", "acme/rival", "--exclude", "Coder")
    hub.mars("remove", "team")
    assert hub.installed() == {"agents/extra.md": "extra"}
    assert claudes.read_text() == "mine"


# Both locks were written by mars (0.0.4 and 0.20.3) for the package in the test below.
SKILL = "sha256:43c5080bfb3831ef0bb0f23042ced41bef7fc0a068aa1b6755a120f8386af84f"
VERSION_1 = f"""version = 1
[dependencies.pkg]
path = "/elsewhere/pkg"
[items."skills/style"]
source = "pkg"
kind = "skill"
source_checksum = "{SKILL}"
installed_checksum = "{SKILL}"
dest_path = "skills/style"
"""
VERSION_3 = f"""version = 3
[dependencies.pkg]
path = "/elsewhere/pkg"
[items."skill/style"]
source = "pkg"
kind = "skill"
source_checksum = "{SKILL}"
[[items."skill/style".outputs]]
target_root = ".claude"
dest_path = "skills/style"
state = "installed"
installed_checksum = "{SKILL}"
"""


@pytest.mark.parametrize(("lock", "place"), [(VERSION_1, ".agents"), (VERSION_3, ".claude")], ids=["1", "3"])
def test_an_install_made_by_mars_is_taken_over(meridian, hub, lock, place):
    skill = {"SKILL.md": "---\nname: style\ndescription: d\n---\nhi\n", "a.txt": "y\n", "a/b.txt": "x\n"}
    for path, text in skill.items():
        meridian.write(f"{place}/skills/style/{path}", text)
    if place == ".agents":
        (meridian.root / ".claude").mkdir()
        (meridian.root / ".claude/skills").symlink_to("../.agents/skills")
    meridian.write("pkg/skills/style/SKILL.md", "newer")
    meridian.write("mars.toml", '[dependencies.pkg]\npath = "pkg"\n')
    meridian.write("mars.lock", lock)

    assert "warning" not in hub.mars("sync").stdout
    assert hub.installed() == {"skills/style/SKILL.md": "newer"}
    assert (meridian.root / ".claude/skills/style/SKILL.md").read_text() == "newer"
    assert locked(meridian)["version"] == 1


@pytest.mark.real
def test_claude_code_finds_the_linked_agents_and_skills(meridian, hub, team, model_server):
    hub.publish("team", "v1.0.0", team)
    hub.mars("add", "acme/team")
    meridian.use("claude", model_server)
    command = [program("claude"), "-p", "--output-format", "stream-json", "--verbose"]
    done = subprocess.run(command, input=b"SAY: hi", env=meridian.env, cwd=meridian.root, capture_output=True)
    start = next(event for event in map(json.loads, done.stdout.splitlines()) if event.get("subtype") == "init")
    assert "coder" in start["agents"] and "style" in start["skills"]
