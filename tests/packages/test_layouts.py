import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.catalog.packages.contents import Package
from meridian.catalog.packages.manifest import Filters
from meridian.errors import MeridianError


def page(name, text="Help."):
    return f"---\nname: {name}\ndescription: Helps\n---\n{text}\n"


def marketplace(*plugins):
    return {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})}


@pytest.fixture
def package(tmp_path):
    def make(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (tmp_path / name).symlink_to(content)
            else:
                (tmp_path / name).write_text(content)
        return Package("team", tmp_path)

    return make


LAYOUTS = {
    "categories": (
        {"agents/test/a.md": page("a"), "skills/docs/s/SKILL.md": page("s"), "skills/docs/s/agents/x.md": page("x")},
        "agents/a.md skills/s",
    ),
    "opencode": (
        {".opencode/agent/core/a.md": page("A"), ".opencode/skill/s/SKILL.md": "s", "docs/agents/b.md": page("b")},
        "agents/a.md skills/s",
    ),
    "copilot": (
        {"agents/a.agent.md": page("An Agent"), ".github/agents/ci.md": page("ci"), "agents/README.md": "Read me"},
        "agents/a.md",
    ),
    "one skill": ({"SKILL.md": page("plain-words"), "notes/x.md": page("x")}, "skills/plain-words"),
    "anywhere": (
        {"design/a.md": page("a"), "commands/c.md": page("c"), "notes.md": "Notes", "README.md": page("r")},
        "agents/a.md",
    ),
    "no front matter beside agents": (
        {"sales/a.md": page("a"), "sales/b.md": "# B", "sales/STYLE.md": "S", "sales/index.md": "I", "x/c.md": "# C"},
        "agents/a.md agents/b.md",
    ),
    "stale links for another tool": (
        {"sales/skills/s/SKILL.md": page("s"), ".gemini/skills/old/SKILL.md": Path("../../../old/SKILL.md")},
        "skills/s",
    ),
    "one file name in two plugins": (
        {"plugins/p/agents/a.md": page("p-a"), "plugins/q/agents/a.md": page("q-a")},
        "agents/p-a.md agents/q-a.md",
    ),
    "one name in two plugins": (
        {"plugins/p/agents/a.md": page("a"), "plugins/q/agents/a.md": page("a", "Differs.")},
        "agents/a.md agents/q-a.md",
    ),
    "copies for other tools": (
        {"team/agents/a.md": page("a"), ".opencode/agent/a.md": page("a", "Differs."), ".claude": Path("team")},
        "agents/a.md",
    ),
    "declared": (
        {
            ".claude-plugin/plugin.json": json.dumps({"agents": "./crew/a.md", "skills": ["./examples/", "../../etc"]}),
            "crew/a.md": "No front matter",
            "crew/b.md": page("b"),
            "examples/s/SKILL.md": "s",
        },
        "agents/a.md skills/s",
    ),
}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_agents_and_skills_are_found_wherever_they_are(package, files, expected):
    assert sorted(package(files).destinations()) == expected.split()


def test_what_is_passed_over_is_named(package):
    files = {"agents/a.md": "a", "tests/skills/s/SKILL.md": "s", "p/agents/bare.md": "No front matter"}
    found = package(files | {".claude-plugin/plugin.json": "{,}", "hooks/hooks.json": "{}"})
    said = " ".join(found.remarks())
    assert found.unusable_parts(Filters()) == ["hooks"]
    assert "p/agents/bare.md, tests/skills/s" in said and "plugin.json was not read" in said


def test_another_tools_links_to_what_is_installed_are_not_named(package):
    links = {".codex/skills/s": Path("../../skills/s"), ".gemini/skills/s/SKILL.md": Path("../../../skills/s/SKILL.md")}
    files = {"agents/a.md": "a", ".claude/agents/a.md": Path("../../agents/a.md"), "skills/s/SKILL.md": "s"}
    assert package(files | links).remarks() == []


def test_a_skill_at_the_top_has_the_packages_visible_files(package):
    found = package({"SKILL.md": page("s"), "bin/run.sh": "", ".github/ci.yml": "", "skills/t/SKILL.md": "t"})
    assert sorted(found.read("skills/s")) == ["SKILL.md", "bin/run.sh"]


def test_a_plugin_has_its_folder_and_what_it_declares(package):
    listed = marketplace(
        {"name": "own", "source": "./plugins/p"},
        {"name": "left", "source": "./", "skills": ["./skills/l"]},
        {"name": "right", "source": "./", "skills": ["./skills/r"]},
        {"name": "far", "source": {"source": "github", "repo": "acme/far"}},
    )
    found = package(
        listed
        | {f"skills/{name}/SKILL.md": page(name) for name in "lr"}
        | {"plugins/p/agents/a.md": page("a"), "plugins/p/skills/r": Path("../../../skills/r")}
        | {"agents/top.agent.md": page("Top")}
        | {"plugins/q/plugin.json": json.dumps({"extensions": {"x": {"agents": ["./agents/top.md"]}}})}
    )
    members = {name: sorted(found.select(Filters(plugins=[name]))) for name in ("own", "left", "q")}
    assert members == {"own": ["agents/a.md", "skills/r"], "left": ["skills/l"], "q": ["agents/top.md"]}
    for name, said in {"far": "mars add acme/far", "lefft": "Did you mean left?"}.items():
        with pytest.raises(MeridianError, match=said):
            found.select(Filters(plugins=[name]))


def test_plugins_of_a_repository_are_added_and_removed_one_by_one(hub):
    files = {f"plugins/{name}/agents/{name}.md": page(name) for name in "abc"}
    hub.publish("many", files=files | {"plugins/a/skills/s/SKILL.md": "s", "plugins/a/skills/s/run.sh": "true"})
    assert "1 agent and 1 skill load." in hub.mars("add", "acme/many", "--plugin", "a").stdout
    hub.mars("add", "acme/many", "--plugin", "b")
    assert sorted(hub.installed()) == ["agents/a.md", "agents/b.md", "skills/s/SKILL.md", "skills/s/run.sh"]
    hub.mars("remove", "many", "--plugin", "a")
    assert list(hub.installed()) == ["agents/b.md"]


KEYS = st.sampled_from(["name", "source", "agents", "skills", "plugins", "metadata", "pluginRoot", "extensions"])
VALUES = st.recursive(
    st.sampled_from([None, 1, "", ".", "..", "/", "\0", "agents", "../x", "x" * 300]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(entry=st.dictionaries(KEYS, VALUES), own=VALUES)
def test_no_manifest_breaks_the_search(package, entry, own):
    files = {"agents/a.md": "a", ".claude-plugin/plugin.json": json.dumps(own)} | marketplace({"name": "p"} | entry)
    found = package(files)
    assert found.destinations() == ["agents/a.md"]
    with suppress(MeridianError):
        assert found.select(Filters(plugins=["p"])) == {"agents/a.md"}
