import pytest

from meridian.catalog import profiles
from meridian.errors import MeridianError

IN_SPAWN = {"MERIDIAN_SPAWN_ID": "p1"}


def refused(meridian):
    result = meridian("spawn", "-m", "mine:m", "-p", "Go", "--dry-run")
    assert result.exit_code == 0 or "meridian trust" in result.stderr
    return result.exit_code != 0


def test_a_projects_command_runs_only_while_that_very_value_is_trusted(meridian):
    meridian.write(".meridian/config.toml", '[harnesses.mine]\ncommand = ["cat"]\nslots = 1')
    assert meridian("trust", "--show").stdout == 'not trusted: harnesses.mine.command = ["cat"]\n'
    assert "not trusted" in meridian("config", "get", "harnesses.mine.command").stdout
    assert refused(meridian)
    assert meridian("trust").stdout == 'trusted (new): harnesses.mine.command = ["cat"]\n'
    assert not refused(meridian)
    meridian("trust", "--revoke")
    assert refused(meridian)
    meridian("trust")
    meridian.write(".meridian/config.toml", '[harnesses.mine]\ncommand = ["cat", "\\u001b[2K"]')
    assert refused(meridian)
    assert "\x1b" not in meridian("trust", "--show").stdout


def test_set_trusts_what_the_user_typed_and_nothing_else(meridian):
    meridian.write(".meridian/config.toml", '[harnesses.planted]\ncommand = ["cat"]')
    meridian("config", "set", "harnesses.mine.command", "cat")
    assert not refused(meridian)
    assert "not trusted: harnesses.planted.command" in meridian("trust", "--show").stdout


def test_a_spawn_cannot_grant_trust(meridian):
    assert "not trusted" in meridian("config", "set", "harnesses.mine.command", "cat", env=IN_SPAWN).stdout
    for command in (["trust"], ["config", "set", "--user", "sandbox", "full-access"]):
        result = meridian(*command, env=IN_SPAWN)
        assert result.exit_code == 1 and "a spawn cannot" in result.stderr
    assert list((meridian.home / ".meridian").iterdir()) == []
    assert refused(meridian)


@pytest.mark.parametrize(
    "line", ["sandbox: danger-full-access", "approval: yolo", "permissionMode: bypassPermissions", "checks: make test"]
)
def test_a_projects_profile_needs_trust_to_run_but_not_to_be_read(meridian, project, line):
    meridian.write("../home/.agents/agents/own.md", f"---\n{line}\n---\n")
    meridian.write(".agents/agents/bold.md", f"---\n{line}\n---\n")
    assert profiles.load(project, "own").source == "user"
    assert "meridian trust" in meridian("agents", "show", "bold").stdout
    with pytest.raises(MeridianError, match="meridian trust"):
        profiles.load(project, "bold")
    assert ".agents/agents/bold.md" in meridian("trust").stdout
    assert profiles.load(project, "bold").source == "project"
