from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.catalog.packages import sources, versions
from meridian.catalog.packages.manifest import Manifest
from meridian.errors import MeridianError

pytestmark = pytest.mark.quick
NOWHERE = Path("/nonexistent")


@pytest.mark.parametrize(
    ("typed", "url", "version"),
    [
        ("acme/team", "https://github.com/acme/team", ""),
        ("@acme/team@feature/x", "https://github.com/acme/team", "feature/x"),
        ("example.org/group/sub/team@^1", "https://example.org/group/sub/team", "^1"),
        ("git@example.org:acme/team.git@v1", "git@example.org:acme/team.git", "v1"),
        ("ssh://git@example.org:22/team.git", "ssh://git@example.org:22/team.git", ""),
        ("https://example.org:8443/acme/team/@>=1, <3", "https://example.org:8443/acme/team/", ">=1, <3"),
        ("file:///srv/team.git@1.0", "file:///srv/team.git", "1.0"),
    ],
)
def test_sources(typed, url, version):
    source, found = sources.parse(typed, NOWHERE)
    assert (source.url, source.name, found) == (url, "team", version)


@pytest.mark.parametrize(
    "typed",
    [
        "https://me:hunter2@example.org/a/b",
        "https://hunter2@example.org/a/b",
        "https://me:hunter2/x@example.org/a/b",
        "ssh://me:hunter2@example.org/a/b",
        "me:hunter2@example.org:a/b",
        "https://example.org/a/b?token=hunter2",
        "ssh://-oProxyCommand=x/a",
        "example.org:-x",
        "fd::7",
        "ftp://example.org/a",
        "team",
        "",
    ],
)
def test_a_source_that_is_unsafe_or_malformed_is_refused_without_echoing_its_secret(typed):
    with pytest.raises(MeridianError) as refusal:
        sources.parse(typed, NOWHERE)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("wanted", "allowed"),
    [
        ("1.2.0", "v1.2.0"),
        ("v1.2", "v1.2.0 v1.2.5"),
        ("== 1.2.5", "v1.2.5"),
        ("~1.2", "v1.2.0 v1.2.5"),
        ("^0.1", "v0.1.0"),
        (">= v1.2.5, < 2", "v1.2.5 1.10"),
        ("2.0.0-rc.1", "v2.0.0-rc.1"),
        ("main", "main"),
    ],
)
def test_versions(wanted, allowed):
    names = ["v0.1.0", "v0.2.0", "v1.2.0", "v1.2.5", "1.10", "v2.0.0-rc.1", "main"]
    assert [name for name in names if versions.allows(versions.check(wanted), name, "")] == allowed.split()


@given(st.text("av1.@:/-^~<>=*, x\\\n\0[", max_size=16))
def test_any_text_is_read_or_refused_with_a_cause(text):
    with suppress(MeridianError):
        source, _ = sources.parse(text, NOWHERE)
        assert not source.url.startswith("-")
    with suppress(MeridianError):
        assert not versions.check(text).startswith("-")
        versions.allows(text, "v1.0.0", "")


def manifest(tmp_path, text):
    (tmp_path / "mars.toml").write_text(text)
    return Manifest.read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '# top\n[dependencies.a]\nurl = "x/a"\n\n# about b\n[dependencies.b]\nurl = "x/b" # why\n\n# end\n[settings]\n',
        '[dependencies]\n# top\na = {url = "x/a"}\n# about b\nb = {url = "x/b"} # why\n# end\n',
        '# top\n[dependencies.a]\nurl = "x/a"\n# about b\n[settings]\n[dependencies.b]\nurl = "x/b" # why\n# end',
        '# top\n# about b\ndependencies = {a = {url = "x/a"}, b = {url = "x/b"}} # why\n# end\n',
        '# top\n[dependencies]\na.url = "x/a"\n# about b\nb.url = "x/b" # why\n# end\n',
    ],
)
def test_edits_keep_comments_in_any_layout(tmp_path, text):
    edited = manifest(tmp_path, text).with_entry("c", {"url": "x/c"}).with_entry("b", {"version": "^1"}).without("a")
    assert sorted((each.name, each.version) for each in edited.dependencies()) == [("b", "^1"), ("c", "")]
    assert [edited.text.count(comment) for comment in ("# top", "# about b", "# why", "# end")] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[dependancies.a]\nurl = "x/a"', ":1: unknown table 'dependancies'\nDid you mean dependencies?"),
        ('[dependencies.a]\nurl = "x/a"\nverison = "1"', ":3: unknown key 'verison'\nDid you mean version?"),
        ('[dependencies.a]\nurl = "x/a"\nversion = 1.10', ":3: 'version' must be text"),
        ('[dependencies]\na = "x/a"', ":2: this must be a table"),
        (
            '[dependencies.a]\nurl = "x/a"\n[dependencies.b]\nurl = "git@github.com:x/a.git"',
            ":3: b has the same source",
        ),
        ("[dependencies.a]\n", ":1: a dependency needs either url or path"),
        ('[dependencies."../a"]\nurl = "x/a"', "cannot name a package"),
    ],
)
def test_a_mistake_in_the_manifest_gets_its_line(tmp_path, text, said):
    with pytest.raises(MeridianError) as refusal:
        manifest(tmp_path, text).dependencies()
    assert said in str(refusal.value)
