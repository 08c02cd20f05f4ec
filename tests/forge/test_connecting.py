"""Finding the forge and its token. No request leaves this machine: connecting makes none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.config.sections.forge import Settings
from meridian.errors import MeridianError, UsageError
from meridian.forge import connect, github, places, tokens
from meridian.forge.errors import BadToken, NoToken
from meridian.forge.protocol import Place
from meridian.ops._doctor.forge import access

HUB = Place("github", "https://github.com", "o/r")
LAB = Place("gitlab", "https://gitlab.com", "group/sub/r")
ENTERPRISE = Place("github", "https://git.example.test", "o/r")


@pytest.fixture(autouse=True)
def _own_environment(tmp_path, monkeypatch):
    for name in (*tokens.VARIABLES, "GH_HOST", "GITLAB_HOST", "CI_SERVER_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MERIDIAN_HOME", str(tmp_path / "home"))
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    program(tmp_path, "gh", "exit 1")
    program(tmp_path, "ssh", 'if [ "$2" = work ]; then echo hostname ssh.github.com; else echo hostname 10.0.0.1; fi')


def program(folder, name, source):
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{source}\n")
    (folder / "bin" / name).chmod(0o755)


@pytest.mark.parametrize(
    ("origin", "settings", "expected"),
    [
        ("https://github.com/o/r.git", {}, HUB),
        ("http://me:secret@WWW.GitHub.com/o/r/", {}, HUB),
        ("git@github.com:o/r", {"kind": "gitea"}, HUB),
        ("ssh://git@ssh.github.com:443/o/r.git", {}, HUB),
        ("work:o/r.git", {}, HUB),
        ("git@gitlab.com:group/sub/r.git", {}, LAB),
        ("git@github.com:fork/r.git", {"repo": "o/r"}, HUB),
        ("git@acme.ghe.com:o/r.git", {}, ("github", "https://acme.ghe.com", "o/r")),
        ("https://codeberg.org/o/r", {}, ("gitea", "https://codeberg.org", "o/r")),
        ("ssh://git@git.example.test:2222/o/r.git", {"kind": "github"}, ENTERPRISE),
        ("http://[::1]:3000/sub/o/r.git", {"kind": "forgejo"}, ("gitea", "http://[::1]:3000/sub", "o/r")),
        (
            "https://h.test/lab/g/r.git",
            {"kind": "gitlab", "url": "h.test/lab/"},
            ("gitlab", "https://h.test/lab", "g/r"),
        ),
        ("git@ssh.h.test:o/r.git", {"kind": "github", "url": "https://git.example.test/api/v3"}, ENTERPRISE),
        ("/srv/r.git", {"url": "https://api.github.com", "repo": "o/r"}, HUB),
    ],
)
def test_the_place(origin, settings, expected):
    assert places.find(Settings(**settings), [origin]) == expected


@pytest.mark.parametrize(
    ("origins", "settings", "cause"),
    [
        ([], {}, "has no remote `origin`"),
        (["../r.git"], {}, "is not on a forge"),
        (
            ["https://me:secret@github.com.example.test/o/r"],
            {},
            "what kind of forge https://github.com.example.test is",
        ),
        (["https://github.com/o"], {}, "'o' is not a repository's name"),
        ([], {"url": "github.com", "repo": "o/../x"}, "is not a repository's name"),
        ([], {"url": "ftp://h.test"}, "not a web address"),
    ],
)
def test_no_place(origins, settings, cause):
    with pytest.raises(MeridianError, match=cause) as refused:
        places.find(Settings(**settings), origins)
    assert "secret" not in str(refused.value)


_PIECES = [
    "https://",
    "ssh://",
    "git@",
    "github.com",
    "h.test",
    ":",
    "/",
    "o",
    "..",
    "[",
    "]",
    "%2f",
    "?",
    "#",
    " ",
    "22",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join))
def test_any_origin_gives_a_clean_place_or_an_error(start):
    try:
        place = places.find(Settings(kind="gitea"), [f"{start}/o/r.git"])
    except places.NoForge:
        return
    assert place.repo == "o/r" and not set(place.url) & set("@?# ")


def test_an_issue_by_its_number_or_address():
    for text in (
        "12",
        " #12",
        "O/r#12",
        "https://github.com/o/R/issues/12#issuecomment-3",
        "github.com/o/r/issues/12/",
    ):
        assert places.issue_number(HUB, text) == 12
    assert places.issue_number(LAB, "https://gitlab.com/group/sub/r/-/work_items/12?x=1") == 12
    for text in ("", "0", "-1", "twelve", "https://github.com/o/r/pull/12"):
        with pytest.raises(UsageError, match="is not an issue"):
            places.issue_number(HUB, text)
    for text in ("o/other#12", "https://github.com/o/other/issues/12", "https://gitlab.com/o/r/-/issues/12"):
        with pytest.raises(UsageError, match="not in this project's repository"):
            places.issue_number(HUB, text)


def test_the_addresses_of_githubs_apis():
    assert github.endpoints(HUB.url) == ("https://api.github.com", "https://api.github.com/graphql")
    assert github.endpoints("https://acme.ghe.com")[0] == "https://api.acme.ghe.com"
    assert github.endpoints(ENTERPRISE.url)[1] == "https://git.example.test/api/graphql"


def test_githubs_token_in_its_order(tmp_path, monkeypatch):
    with pytest.raises(NoToken, match=r"GH_TOKEN is not set\nSet GH_TOKEN .*gh auth login"):
        tokens.find(HUB, url_is_set=False)
    program(tmp_path, "gh", 'echo "${GH_TOKEN:-login-for-$4}"')
    assert tokens.find(HUB, url_is_set=False).value == "login-for-github.com"
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        monkeypatch.setenv(name, f"made-up-{name}\r\n")
        assert tokens.find(HUB, url_is_set=False) == (f"made-up-{name}", name)

    assert tokens.find(ENTERPRISE, url_is_set=False).value == "login-for-git.example.test"
    assert tokens.find(ENTERPRISE, url_is_set=True).source == "GH_TOKEN"
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "made-up-enterprise")
    assert [tokens.find(place, url_is_set=True).source for place in (ENTERPRISE, HUB)] == [
        "GH_ENTERPRISE_TOKEN",
        "GH_TOKEN",
    ]


def test_a_token_stays_with_its_host(tmp_path, monkeypatch):
    own = LAB._replace(url="https://lab.example.test")
    monkeypatch.setenv("GITLAB_TOKEN", "made-up-value")
    monkeypatch.setenv("GITLAB_HOST", "lab.example.test")
    assert places.find(Settings(), ["git@lab.example.test:group/sub/r"]) == own
    with pytest.raises(BadToken, match=r"is for lab\.example\.test, so it is not sent to gitlab\.com"):
        tokens.find(LAB, url_is_set=False)

    assert "made-up" not in repr(tokens.find(own, url_is_set=False))
    monkeypatch.delenv("GITLAB_HOST")
    with pytest.raises(BadToken, match=r"is for lab\.example\.test"):
        tokens.find(LAB, url_is_set=False)
    assert tokens.find(LAB, url_is_set=True).value == "made-up-value"
    assert not any("made-up" in f"{file}{file.read_text()}" for file in tmp_path.glob("home/forge/*/*"))

    monkeypatch.setenv("GITLAB_TOKEN", "made-up\nvalue")
    with pytest.raises(BadToken, match="characters that no token has"):
        tokens.find(LAB, url_is_set=True)


def test_a_clone_from_github_needs_only_a_token(meridian, project, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up-value")
    meridian.git("remote", "add", "origin", "hub:o/r")
    meridian.git("config", "url.git@github.com:.insteadOf", "hub:")
    assert connect.connect(project).place == HUB


def test_doctor_and_trust(meridian, project, gitlab, monkeypatch):
    def finding():
        (found,) = access(project)
        return f"{found.level}: {found.detail}"

    assert finding().startswith("ok: this project has no remote `origin`")
    meridian.git("remote", "add", "origin", f"{gitlab.url}/{gitlab.repo}.git")
    meridian.write(".meridian/config.toml", '[forge]\nkind = "gitlab"')
    monkeypatch.setenv("GITLAB_TOKEN", gitlab.token)
    assert finding().startswith("warning: this project sets forge.kind")
    assert gitlab.requests == []
    assert meridian("trust").exit_code == 0
    shown = meridian("doctor", env={"GITLAB_TOKEN": gitlab.token}).stdout
    assert f"ok: forge: {gitlab.url}/group/sub/demo (gitlab), as bot\n" in shown
