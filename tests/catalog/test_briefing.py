import pytest

from meridian.catalog import briefing, profiles
from meridian.errors import MeridianError

STYLE = """\
---
name: house-style
description: >
  How we write:
  briefly.
license: MIT
allowed-tools: Bash(git:*) Read
metadata:
  author: us
---
Be brief.
"""


def test_an_agent_is_given_its_profile_its_skills_and_the_documents(meridian):
    meridian.write(".agents/agents/mine.md", "---\nskills: house-style, absent\n---\nYou are mine.")
    meridian.write(".agents/skills/style/SKILL.md", STYLE)
    script = meridian.write(".agents/skills/style/scripts/lint.sh", "")
    meridian.write("docs/done.md", "Done means tested.")
    meridian("config", "set", "defaults.documents", "docs/done.md")
    started = meridian("spawn", "-m", meridian.harness("echo", "cat"), "-a", "mine", "-s", "review,style", "-p", "Go")
    heard = meridian.wait(started.json()["spawn_id"])["report_body"]
    parts = ["You are mine.", "Be brief.", str(script.parents[1]), "# Skill: review", "Done means tested."]
    assert [heard.count(part) for part in parts] == [1] * 5
    assert sorted(parts, key=heard.index) == parts
    assert "unknown skill 'absent' is left out" in started.stdout + started.stderr


def test_skills_are_listed_and_shown(meridian):
    meridian.write(".agents/skills/style/SKILL.md", STYLE)
    meridian.write(".agents/skills/broken/SKILL.md", "---\nname: broken")
    listed = meridian("skills", "list")
    assert "How we write: briefly." in listed.stdout and "broken/SKILL.md:1" in listed.stderr
    assert meridian("skills", "show", "house-style", "--json").json()["body"] == "Be brief."


def test_a_skill_that_was_asked_for_must_exist(project):
    with pytest.raises(MeridianError, match="Did you mean testing"):
        briefing.compose(project, profiles.load(project, "coder"), ["testng"])


@pytest.mark.parametrize("name", ["../home/diary", "~/diary", "{home}/diary", "link", "loop/../link", ".git/config"])
def test_a_project_cannot_pull_in_files_from_outside(meridian, project, name):
    (meridian.root / "link").symlink_to(meridian.write("../home/diary", "private"))
    (meridian.root / "loop").symlink_to("loop")
    meridian.write(".meridian/config.toml", f'[defaults]\ndocuments = ["{name.format(home=meridian.home)}"]')
    with pytest.raises(MeridianError, match=r"config\.toml:2: .* outside the project"):
        briefing.compose(project, None)


def test_the_users_own_documents_may_be_anywhere(meridian, project):
    meridian.write("../home/way.md", "One")
    meridian.write("../home/.meridian/done.md", "Two")
    meridian.configure('[defaults]\ndocuments = ["~/way.md", "done.md"]')
    assert briefing.documents(project) == {"~/way.md": "One", "done.md": "Two"}
    (meridian.home / "way.md").unlink()
    with pytest.raises(MeridianError, match="is not a file"):
        briefing.documents(project)
