"""The commands that look after an installation, and those of a package's author."""

import os
from pathlib import Path

import pytest

from meridian.cli.parse import parse
from meridian.errors import MeridianError, UsageError
from meridian.ops import agents, mars, mars_cache, mars_check, mars_doctor, mars_version, mars_why


@pytest.fixture
def added(hub, team, project):
    hub.publish("team", "v1.0.0", team)
    mars.add(project, ["acme/team"])
    return project


def test_why_status_and_the_cache(added):
    found = mars_why.why(added, "style")
    assert (found["source"], found["version"], found["required_by"]) == ("team", "v1.0.0", ["coder"])
    assert mars.list_packages(added, status=True)["agents"][0]["checksum"].startswith("sha256:")
    assert mars_cache.clean(added)["repositories"] == 1 and mars_cache.info(added)["total_bytes"] == 0
    assert mars.sync(added)["written"] == []


def test_rename_and_link(added):
    mars.rename(added, "coder", "agents/builder.md")
    mars.link(added, ".cursor/")
    assert sorted(os.listdir(added.root / ".cursor/agents")) == ["builder.md", "reviewer.md"]
    assert [agents.show(added, name)["source"] for name in ("builder", "coder")] == ["project", "shipped"]
    mars.rename(added, "builder", "coder")
    mars.link(added, ".cursor", unlink=True)
    assert os.listdir(added.root / ".cursor/agents") == [] and "rename" not in (added.root / "mars.toml").read_text()
    with pytest.raises(MeridianError, match="cannot be renamed"):
        mars.rename(added, "coder", "../../x")


def test_an_override_stands_in_for_a_package_until_it_is_removed(meridian, hub, team, added):
    meridian.write("../draft/agents/coder.md", "draft")
    mars.override(added, "team", "../draft")
    assert hub.installed() == {"agents/coder.md": "draft"}
    assert "draft" not in (added.root / "mars.toml").read_text() and meridian.git("check-ignore", "mars.local.toml")
    mars.override(added, "team", remove=True)
    assert hub.installed() == team


def test_resolve_keeps_an_edit_and_repair_sets_it_aside(meridian, hub, team, added):
    mine = meridian.write(".agents/agents/coder.md", "<<<<<<< mine\n")
    hub.publish("team", "v1.1.0", newer := team | {"agents/coder.md": "newer"})
    assert mars.upgrade(added)["warnings"]
    with pytest.raises(MeridianError, match="conflict marks"):
        mars.resolve(added)
    mine.write_text("mine")
    mars.resolve(added, "coder")
    assert mars.sync(added)["warnings"] == [] and mine.read_text() == "mine"

    (added.root / ".claude/skills/style").unlink()
    assert "not linked: .claude/skills/style" in mars_doctor.doctor(added)["problems"][0]
    meridian.write("mars.lock", "<<<<<<< agent_dialects")
    assert "mars repair" in mars_doctor.doctor(added)["problems"][0]
    folder = mars.repair(added)["warnings"][-1].split()[-1].rstrip(".")
    assert hub.installed() == newer and Path(folder, "agents/coder.md").read_text() == "mine"
    assert mars_doctor.doctor(added)["ok"]


def test_an_author_checks_and_releases_a_package(meridian, project):
    mars.init(project)
    meridian.write("mars.toml", '[package]\nversion = "0.9.1"  # Kept.\n')
    meridian.write("agents/a.md", "---\ndescription: A\nskills: [absent]\nsandbox: open\n---\n")
    assert "agents/a.md:4: sandbox cannot be 'open'" in mars_check.check(project)["problems"][0]
    meridian.write("agents/a.md", "---\ndescription: A\nskills: [absent]\n---\n")
    assert mars_check.check(project)["warnings"] == ["a names absent, which the package lacks"]
    with pytest.raises(MeridianError, match="uncommitted"):
        mars_version.version(project, "minor")
    meridian.git("add", "-A"), meridian.git("commit", "-qm", "Add an agent")
    meridian.git("init", "-q", "--bare", "../origin"), meridian.git("remote", "add", "origin", "../origin")
    assert mars_version.version(project, "minor", push=True)["tag"] == "v0.10.0"
    assert meridian.git("-C", "../origin", "show", "v0.10.0:mars.toml") == '[package]\nversion = "0.10.0"  # Kept.\n'


@pytest.mark.parametrize("line", ["kg check kb", "mermaid check", "qi graph .", "artifact serve .", "kg --help"])
def test_a_command_outside_orchestration_gets_one_line(line):
    with pytest.raises(UsageError, match=rf"\AMeridian has no `{line.split()[0]}`.*\Z"):
        parse(line.split())
