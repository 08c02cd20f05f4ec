import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meridian.catalog import frontmatter, profiles
from meridian.errors import MeridianError
from meridian.search.memory import note

AUDITOR = """\
---
name: auditor
description: Use it when: the café's code changes
model: sonnet
tools: Read, Grep, Bash(git diff:*)
disallowed-tools: [Write, Edit]
skills:
  - review
sandbox: read-only
autocompact: 80
---
You audit code.
"""


@pytest.fixture
def profile(meridian, project):
    def write(front_matter):
        meridian.write(".agents/agents/mine.md", f"---\n{front_matter}\n---\nBody")
        return profiles.read(project, "mine")

    return write


@pytest.mark.parametrize(
    "saved",
    [
        AUDITOR.encode(),
        AUDITOR.replace("\n", "\r\n").encode("utf-8-sig"),
        AUDITOR.encode("utf-16"),
        AUDITOR.encode("cp1252"),
        ("\n\n" + AUDITOR.replace("\n", "  \n")).encode(),
        AUDITOR.replace("  - ", "\t- ").encode(),
        AUDITOR.replace("  - ", "- ").encode(),
        AUDITOR.replace("sandbox: read-only", "Sandbox:\xa0\u201cRead-Only\u201d  # safe").encode(),
        AUDITOR.replace("sandbox: read-only", "\x1b[31msandbox:read-only\x1b[0m").encode(),
        AUDITOR.replace("disallowed-tools: [Write, Edit]", "disallowedTools: write edit").encode(),
        AUDITOR.replace("disallowed-tools", "Disallowed tools").encode(),
        AUDITOR.replace("model:", "date created: 2026-03-01\nx.origin: web\ncat\xe9gorie: a\nmodel:").encode(),
    ],
    ids=range(12),
)
def test_a_profile_loads_however_it_was_typed_and_saved(meridian, project, saved):
    meridian.write(".agents/agents/other-name.md", "").write_bytes(saved)
    found = profiles.load(project, "auditor")
    assert (found.description, found.body) == ("Use it when: the café's code changes", "You audit code.")
    assert (found.tools, found.disallowed_tools) == (("Read", "Grep", "Bash(git diff:*)"), ("Write", "Edit"))
    assert (found.model, found.skills, found.sandbox, found.autocompact) == ("sonnet", ("review",), "read-only", 80)
    assert found.warnings == ()


@pytest.mark.parametrize(
    ("front_matter", "allowed", "denied"),
    [
        ("tools: Read Bash(npm run a, b)", ("Read", "Bash(npm run a, b)"), ()),
        ('tools: ["Read", "mcp__db__query"]', ("Read", "mcp__db__query"), ()),
        ("tools: {read: true, grep: allow}", ("Read", "Grep"), ()),
        ("tools:\n  write: false\n  bash: true", (), ("Write",)),
        ("tools:\n  '*': deny\n  read: allow", ("Read",), ()),
        ("tools: *", (), ()),
        ("tools:", (), ()),
    ],
)
@pytest.mark.smoke
def test_tools_as_a_string_a_list_or_a_map(profile, front_matter, allowed, denied):
    found = profile(front_matter)
    assert (found.tools, found.disallowed_tools) == (allowed, denied)


def test_claude_codes_own_keys(profile):
    found = profile(
        'description: Use this. Examples:\n\n<example>\nuser: "Hi"\nuser: "Ho"\n</example>\n'
        "model: inherit\ncolor: red\npermissionMode: plan"
    )
    assert (found.model, found.sandbox, found.warnings) == (None, "read-only", ())


@pytest.mark.parametrize(
    ("front_matter", "warning"),
    [
        ("maxTurns: 3", "mine.md:2: maxTurns is not applied"),
        ("permission:\n  edit: deny", "permission is not applied"),
        ("sandbx: read-only", "did you mean sandbox?"),
        ("tools: []", "sets no limit"),
        ("description: Audits\n sandbox: read-only", "sandbox is not applied, since it reads as part of description"),
        ("color: red\ndisallowedTools = Bash", "disallowedTools is not applied, since it reads as part of color"),
        ("disallowed-tools: Bash\ndisallowedTools: Edit", "mine.md:2: disallowed-tools is not applied"),
    ],
)
def test_no_restriction_is_dropped_in_silence(profile, front_matter, warning):
    assert warning in profile(front_matter).warnings[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("---\nname: bad\nsandbox: read-onl\n---\n", "bad.md:3: sandbox cannot be 'read-onl'. Did you mean read-only?"),
        ("---\nautocompact: 200\n---\n", "from 1 to 100"),
        ("---\ntools: [Read, Grep\n---\n", "bad.md:2: tools cannot be read"),
        ("---\ntools:\n  bash:\n    rm: deny\n---\n", "tools.bash must be true or false"),
        ("---\nsandbox: read-only\n", "never ends"),
        ("# Title\n---\nsandbox: read-only\n---\n", "text above the front matter"),
        ("\0", "not text"),
        ("---\nx: &risky [Bash]\ndisallowed-tools: *risky\n---\n", "bad.md:3: disallowed-tools cannot be read"),
        pytest.param("---\nx: " + "[" * 10**6 + "\n---\n", "over 100,000 characters", id="huge"),
    ],
)
def test_a_bad_file_is_named_and_the_others_still_load(meridian, project, text, said):
    meridian.write(".agents/agents/bad.md", text)
    found, problems = profiles.listing(project)
    assert len(problems) == 1 and said in problems[0]
    assert "coder" in [each.name for each in found]
    assert profiles.load(project, "subagent").source == "shipped"


@pytest.mark.parametrize(
    "text",
    [
        "name: mine\nsandbox: read-only\n---\nBody",
        '+++\nsandbox = "read-only"\n+++\nBody',
        "\u2014\nsandbox: read-only\n\u2014\nBody",
        "```markdown\n---\ncolor: red\nsandbox: read-only\n---\nBody\n```",
    ],
)
def test_a_restriction_outside_the_front_matter_is_named(meridian, project, text):
    meridian.write(".agents/agents/mine.md", text)
    assert "sandbox is not applied: put it between two lines of ---" in profiles.read(project, "mine").warnings[0]


def test_the_project_overrides_the_user_who_overrides_us(meridian):
    def coder():
        [listed] = [each for each in meridian("agents", "list", "--json").json()["agents"] if each["name"] == "coder"]
        assert meridian("agents", "show", "coder", "--json").json()["path"] == listed["path"]
        return listed["source"]

    assert coder() == "shipped"
    meridian.write("../home/.agents/agents/coder.md", "Mine")
    assert coder() == "user"
    meridian.write(".agents/agents/team/dev.md", "---\nname: coder\n---\nOurs")
    assert coder() == "project"
    assert meridian("agents", "show", "dev").stdout.endswith("\n\nOurs\n")


def test_the_old_default_names_still_work(meridian, project):
    assert profiles.load(project, "__meridian-orchestrator").name == "orchestrator"
    meridian.write(".agents/agents/__meridian-subagent.md", "---\nname: __meridian-subagent\n---\nOld")
    assert profiles.load(project, "subagent").body == "Old"
    assert [each.body for each in profiles.listing(project).items if "subagent" in each.name] == ["Old"]


def test_an_unknown_name_gets_the_nearest(meridian):
    result = meridian("agents", "show", "reviwer")
    assert result.exit_code == 1 and "Did you mean reviewer" in result.stderr
    meridian.write("README.md", "Not a profile")
    assert "unknown profile" in meridian("agents", "show", "../../README").stderr


def test_a_link_out_of_the_project_must_lead_to_a_profile(meridian, project):
    folder = meridian.write(".agents/agents/own.md", "").parent
    (folder / "shared.md").symlink_to(meridian.write("../home/shared.md", AUDITOR))
    (folder / "subagent.md").symlink_to(meridian.write("../home/diary", "private"))
    assert profiles.load(project, "shared").body == "You audit code."
    with pytest.raises(MeridianError, match="outside the project"):
        profiles.load(project, "subagent")


def test_the_shipped_files_load_without_yaml(meridian):
    code = (
        "import sys; from meridian.catalog import profiles, skills; from meridian.store.project import find_project;"
        "print([each.listing(find_project()).problems for each in (profiles, skills)], 'yaml' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=meridian.root, env=meridian.env, text=True)
    assert printed == "[[], []] False\n"


WORDS = st.text("ab :#,[]{}'\"-*&!|>\\é1", min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.dictionaries(st.sampled_from("abc"), WORDS | st.lists(WORDS, max_size=3), min_size=1), st.booleans())
def test_valid_yaml_means_what_yaml_says(values, flow):
    text = yaml.safe_dump(values, default_flow_style=None if flow else False, allow_unicode=True)
    if not text.startswith("{"):
        document = frontmatter.parse(f"---\n{text}---\n", Path("x.md"))
        assert {key: entry.value for key, entry in document.entries.items()} == values


@given(st.text("ab: \t\n-[]{}'\"#&*!|%?\\U9", max_size=60))
def test_any_front_matter_loads_or_is_refused_with_a_reason(block):
    with suppress(MeridianError):
        assert frontmatter.parse(f"---\ntools: {block}\n---\nBody", Path("x.md")).body.endswith("Body")


BOMB = "[&a0 [p1], " + ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "]"
HOSTILE = st.one_of(
    st.sampled_from([BOMB, "&a [*a]", "!!python/name:os.system", "? [a]", "{[a]: b}", "a\n---x", "[~, {a: [b]}]"]),
    st.sampled_from(['"\\0\\e[2J"', '"\\ud800"', '"\\U99999999"', "9" * 5000, "\xb2", "a(" * 5000, "x\n" * 5000]),
    st.builds(lambda pair, n: pair[0] * n + pair[1] * n, st.sampled_from(["[]", ("{a: ", "}")]), st.integers(1, 600)),
    st.text(max_size=20),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from([*profiles._KEYS, "kind", "spawns", "updated", "x"]), HOSTILE, max_size=2))
def test_hostile_values_give_plain_text_or_a_reason(meridian, project, values):
    text = "".join(f"{key}: {value}\n" for key, value in values.items())
    path = meridian.write(".agents/agents/mine.md", f"---\n{text}---\nBody")
    for read in (lambda: profiles.read(project, "mine"), lambda: note.read(path)):
        with suppress(MeridianError):
            shown = json.dumps(read(), default=str, ensure_ascii=False).encode()
            assert len(shown) < 1000 + 20 * len(text) and b"\\u0000" not in shown


def test_an_alias_bomb_stays_text():
    assert frontmatter.parse(f"---\nx: {BOMB}\n---\n", Path("x.md")).text("x") == BOMB
