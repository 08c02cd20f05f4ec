"""Find the token for a forge, and keep it from hosts that it is not for."""

import hashlib
import os
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

from meridian.forge import places
from meridian.forge.errors import BadToken, NoToken
from meridian.forge.protocol import Kind, Place
from meridian.store import files
from meridian.store.project import user_folder

_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_VARIABLES: dict[Kind, tuple[str, ...]] = {
    "github": ("GH_TOKEN", "GITHUB_TOKEN"),
    "gitlab": ("GITLAB_TOKEN",),
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN"),
}
VARIABLES = (*_ENTERPRISE_VARIABLES, *(name for names in _VARIABLES.values() for name in names))
"""Every variable from which a token is taken."""

RIGHTS: dict[Kind, str] = {
    "github": "the scope `repo`, or write access to issues and pull requests and read access to contents, "
    "actions and commit statuses",
    "gitlab": "the scope `api` and the role Developer",
    "gitea": "the scopes `write:issue`, `write:repository`, `read:user` and `read:organization`",
}


class Token(NamedTuple):
    value: str
    source: str
    """Where it came from, in words for a message."""

    def __repr__(self) -> str:
        return f"Token(from {self.source})"


def find(place: Place, *, url_is_set: bool) -> Token:
    """The token for a place. `url_is_set` says that the user gave its address, which `origin` could not then change."""
    host = urlsplit(place.url).hostname or ""
    is_enterprise = place.kind == "github" and host != "github.com" and not host.endswith(".ghe.com")
    if is_enterprise:
        token = _from_variables(_ENTERPRISE_VARIABLES)
        # To gh, GH_TOKEN is for github.com, so another server gets it only if the user has named that server.
        if not token and (url_is_set or host in places.named_hosts("github")):
            token = _from_variables(_VARIABLES["github"])
    else:
        token = _from_variables(_VARIABLES[place.kind])

    if token:
        _bind(token, place, host, url_is_set=url_is_set)
    elif place.kind == "github":
        token = _from_gh(urlsplit(place.url).netloc)
    if not token:
        variable = _ENTERPRISE_VARIABLES[0] if is_enterprise and not url_is_set else _VARIABLES[place.kind][0]
        login = " Or run `gh auth login`." if place.kind == "github" else ""
        raise NoToken(
            f"there is no token for {place.url}: {variable} is not set",
            f"Set {variable} to a token with {RIGHTS[place.kind]}.{login}",
        )
    if not (token.value.isascii() and token.value.isprintable()) or " " in token.value:
        raise BadToken(f"{token.source} holds characters that no token has", "Copy the token again, and nothing else.")
    return token


def _from_variables(names: tuple[str, ...]) -> Token | None:
    return next((Token(value, name) for name in names if (value := os.environ.get(name, "").strip())), None)


def _from_gh(host: str) -> Token | None:
    """The token of gh's login to this host. gh would prefer the variables, which may be for another host."""
    env = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    value = done.stdout.strip()
    return Token(value, "gh's login") if value and not done.returncode else None


def _bind(token: Token, place: Place, host: str, *, url_is_set: bool) -> None:
    """Refuse a host that only `origin` names, if the token is known to be another's.

    A variable does not say which server its token is for, and a clone or an agent decides `origin`. So the first host
    to which a token goes is noted, under a digest of the token.
    """
    record = user_folder() / "forge" / "hosts" / hashlib.sha256(os.fsencode(token.value)).hexdigest()[:16]
    noted = (files.read_text(record) or "").split()
    named = [] if token.source in _VARIABLES["github"] else places.named_hosts(place.kind)
    is_for = [*named, *noted]
    if is_for and host not in is_for and not url_is_set:
        raise BadToken(
            f"{token.source} is for {is_for[0]}, so it is not sent to {host}, which `origin` names",
            f"Set a token for {host}. If this one is right, run `meridian config set forge.url {place.url}`.",
        )
    if host not in noted:
        record.parent.mkdir(parents=True, exist_ok=True)
        files.replace(record, "\n".join([*noted, host]), mode=0o600)
