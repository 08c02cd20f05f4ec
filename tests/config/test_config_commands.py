import re
import shutil
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.catalog import models, models_file
from meridian.config import edit, keys, overview, settings
from meridian.errors import MeridianError
from meridian.ops import config, models_config
from support import REPOSITORY

COMMENTED = """\
# Ours.
[defaults]
model = "opus"  # the best
documents = [
    "a.md",  # first
]

# Patience.
[timeouts]
wait_minutes = 5
"""


def test_show_says_where_each_value_came_from(meridian):
    meridian.configure('[defaults]\nmodel = "haiku"\nagent = "coder"')
    meridian.write(".meridian/config.toml", '[defaults]\nmodel = "opus"\nmax_depth = 1\nmax_retries = 1')
    extra = meridian.write("extra.toml", "defaults.max_retries = 2")
    shown = meridian("config", "show", "--config", extra, env={"MERIDIAN_MAX_DEPTH": "5"}).stdout.splitlines()
    assert {
        f"# project: {meridian.state}/config.toml",
        'defaults.agent = "coder"  # user',
        'defaults.model = "opus"  # project',
        "defaults.max_retries = 2  # file",
        "defaults.max_depth = 5  # env MERIDIAN_MAX_DEPTH",
        "timeouts.wait_minutes = 30  # default",
    } <= set(shown)
    got = meridian("config", "get", "defaults.max_depth", "--json", env={"MERIDIAN_MAX_DEPTH": "5"}).json()
    assert got.items() >= {"key": "defaults.max_depth", "value": 5, "env_var": "MERIDIAN_MAX_DEPTH"}.items()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.smoke
def test_set_and_reset_keep_comments_layout_links_and_mode(meridian, project, newline):
    real = meridian.write("../home/dotfiles/config.toml", COMMENTED.replace("\n", newline))
    real.chmod(0o600)
    (meridian.home / ".meridian/config.toml").symlink_to(real)
    config.set_value(project, "model", "sonnet", user=True)
    config.set_value(project, "defaults.max_depth", "2", user=True)
    expected = COMMENTED.replace('"opus"  # the best\n', '"sonnet"  # the best\nmax_depth = 2\n')
    assert real.read_bytes().decode() == expected.replace("\n", newline)
    assert config.reset(project, "defaults.max_depth", user=True)["value"] == 3
    assert (real.read_text(), real.stat().st_mode & 0o777) == (COMMENTED.replace("opus", "sonnet"), 0o600)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[harnesses.a]\nslots = 1",
        "harnesses.a.slots = 1",
        "harnesses = {a = {slots = 1}}",
        "[harnesses.a]\nslots = 1\n[defaults]\n[harnesses.b]\nslots = 3",
    ],
)
def test_any_layout_can_be_edited(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_text(text)
    for name in "ac":
        edit.put(path, ("harnesses", name, "slots"), 2)
    assert edit.remove(path, ("harnesses", "a", "slots"))
    left = tomllib.loads(path.read_text())["harnesses"]
    assert left["c"] == {"slots": 2} and not left.get("a")


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("defaults.model", '"gpt-5.4"', "gpt-5.4"),
        ("defaults.model", "4", "4"),
        ("defaults.timeout", "90s", "90s"),
        ("defaults.unsandboxed_children", "no", False),
        ("defaults.documents", "a.md, b.md", ("a.md", "b.md")),
        ("checks.commands", "cut -d, -f1 x", ("cut -d, -f1 x",)),
        ("checks.commands", '["a", "b"]', ("a", "b")),
        ("harnesses.mine.command", "agent 'a b' {model}", ("agent", "a b", "{model}")),
        ("providers.mine.headers", '{X-Team = "a"}', {"X-Team": "a"}),
    ],
)
def test_a_value_is_plain_text_or_toml(project, key, typed, value):
    config.set_value(project, key, typed)
    assert config.get(project, key)["value"] == value


@pytest.mark.parametrize(
    ("key", "typed", "said"),
    [
        ("defaults.modle", "x", "Did you mean defaults.model"),
        ("wait_minutes", "1", "Did you mean timeouts.wait_minutes"),
        ("harnesses.mine.slot", "1", "Did you mean harnesses.mine.slots"),
        ("defaults.max_depth", "many", "must be a whole number"),
        ("defaults.sandbox", "readonly", "Did you mean read-only"),
        ("defaults.documents", "[a.md]", "Write it in TOML"),
        ("defaults.model=x", "x", "is not a key"),
    ],
)
def test_a_bad_key_or_value_changes_nothing(project, key, typed, said):
    with pytest.raises(MeridianError, match=said):
        config.set_value(project, key, typed)
    assert not project.state.exists()


def test_a_broken_file_is_mended_one_line_at_a_time(meridian):
    meridian.write(".meridian/config.toml", '[defaults]\nmodel = opus\nmax_depth = "x"\nagnt = 1\n[timeout]\na = 1\n')
    assert "config.toml:2: not valid TOML" in meridian("config", "show").stderr
    assert "config.toml:2: not valid TOML" in meridian("config", "set", "max_depth", "2").stderr
    assert "max_depth must be a whole number" in meridian("config", "set", "defaults.model", "opus").stdout
    assert "unknown key 'agnt' in [defaults]. Did you mean agent" in meridian("config", "set", "max_depth", "2").stdout
    assert "unknown section 'timeout'" in meridian("config", "reset", "defaults.agnt").stdout
    assert "Warning" not in meridian("config", "reset", "timeout.a").stdout
    shown = meridian("config", "show", "--changed", "--json").json()["values"]
    assert [row["value"] for row in shown if row["source"] == "project"] == ["opus", 2]


def test_set_says_when_a_stronger_value_hides_it(meridian):
    result = meridian("config", "set", "max_depth", "1", env={"MERIDIAN_MAX_DEPTH": "2"})
    assert "MERIDIAN_MAX_DEPTH wins" in result.stdout


def test_sets_at_the_same_time_lose_nothing(meridian):
    running = [meridian.start("config", "set", f"harnesses.h{number}.slots", 1) for number in range(5)]
    assert all("Changed" in each.communicate()[0] for each in running)
    assert len(tomllib.loads((meridian.state / "config.toml").read_text())["harnesses"]) == 5


def test_init_explains_every_key_sets_only_proof_and_confinement_and_overwrites_nothing(meridian, project):
    assert meridian("init").stdout.startswith("Created")
    path = meridian.state / "config.toml"
    assert [(each.keys[1], each.value) for each in settings.stored(project)] == [
        ("confine", True),
        ("proof", "intact"),
        ("grade_all", False),
    ]
    assert len(re.findall(r"(?m)^(?:# )?\w+ =", path.read_text())) == len(overview.names())
    path.write_text(re.sub(r"(?m)^# (\[.*|\w+ = .+)", r"\1", path.read_text()))
    assert "unchanged" in meridian("init").stdout
    assert config.get(project, "defaults.max_depth")["source"] == "project"
    assert meridian.git("status", "--short", "-uall").split()[1::2] == [".meridian/config.toml"]


def test_the_lines_of_the_models_template_are_valid(project):
    models_config.init(project)
    path = project.state / "models.toml"
    path.write_text(re.sub(r"(?m)^# (\[.*|\S+ = .+)", r"\1", path.read_text()))
    assert {each.keys[0] for each in models_file.stored(project)} == set(models_file.SECTIONS)


def test_the_example_folder_loads(meridian, project):
    shutil.copytree(REPOSITORY / ".meridian.example", meridian.state)
    assert config.get(project, "defaults.max_depth")["source"] == "project"
    assert models.expand(project, "deep").startswith("claude-opus")
    path = meridian.state / "config.toml"
    path.write_text(re.sub(r"(?m)^# (\[.*|\w+ = .+)", r"\1", path.read_text()))
    assert config.get(project, "harnesses.mine.slots")["value"] == 4


@given(st.lists(st.text(min_size=1).filter(str.isprintable).filter(lambda key: not {*key} & {*'"\\'}), min_size=1))
def test_a_key_is_read_as_it_is_spelt(parts):
    assert keys.split(keys.spell(tuple(parts))) == tuple(parts)


@given(st.recursive(st.text() | st.booleans(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_any_value_is_written_as_printable_toml(value):
    assert keys.literal(value).isprintable()
    assert keys.parse_literal(keys.literal(value)) == value
