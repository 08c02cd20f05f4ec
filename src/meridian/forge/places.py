"""Find a project's forge and repository, from `[forge]` and from the address of the remote `origin`."""

import os
import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from meridian.config.sections.forge import Settings
from meridian.errors import MeridianError, UsageError
from meridian.forge.protocol import Kind, Place
from meridian.text import one_line

PUBLIC_HOSTS: dict[str, Kind] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "codeberg.org": "gitea",
    "gitea.com": "gitea",
}
# The variables by which gh, glab and the forges' own CI name a server.
HOST_VARIABLES: dict[Kind, tuple[str, ...]] = {
    "github": ("GH_HOST",),
    "gitlab": ("GITLAB_HOST", "CI_SERVER_URL"),
    "gitea": (),
}
_OTHER_NAMES = {"www.github.com": "github.com", "ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_USUAL_PORTS = {"http": 80, "https": 443}
_HOST = r"[a-z0-9_][a-z0-9_.-]*|[0-9a-f:]+"
_REPO = r"(?!\.\.?/)[\w.+-]+(/(?!\.\.?(/|$))[\w.+-]+)+"


class NoForge(MeridianError):
    """Neither the settings nor `origin` say where the project's forge is."""


class Address(NamedTuple):
    """An address in any of git's forms, without its user and password."""

    scheme: str
    host: str
    port: int | None
    path: str

    @property
    def is_web(self) -> bool:
        return self.scheme in _USUAL_PORTS

    @property
    def site(self) -> str:
        """Where the host serves its pages. The port of ssh says nothing about that."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        if not self.is_web or self.host in PUBLIC_HOSTS:
            return f"https://{host}"
        port = "" if self.port in (None, _USUAL_PORTS[self.scheme]) else f":{self.port}"
        return f"{self.scheme}://{host}{port}"


def parse_address(text: str) -> Address | None:
    """Read a URL, or scp's form `user@host:path`. None for a local path and for nonsense."""
    text = text.strip()
    if "://" not in text:
        scp = re.fullmatch(r"((?:[^@/]+@)?(?:\[[^]/]+\]|[^:/]+)):(?!:)(.*)", text)
        if not scp:
            return None
        text = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(text)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme == "file" or not re.fullmatch(_HOST, host):
        return None
    return Address(parts.scheme, _OTHER_NAMES.get(host, host), port, unquote(parts.path).strip("/"))


def find(settings: Settings, remotes: Sequence[str]) -> Place:
    """The place that the settings give. `remotes` are spellings of `origin`'s address, which fill in the rest."""
    addresses = [address for address in map(parse_address, remotes) if address]
    if not settings.url:
        addresses = [_without_ssh_alias(address) for address in addresses]
    known = [address for address in addresses if _kind_of(address)]
    origin = next(iter(known or addresses), None)
    server = _configured_server(settings.url) if settings.url else origin
    if not server:
        cause = "the remote `origin` is not on a forge" if remotes else "this project has no remote `origin`"
        raise NoForge(cause, "Add it with `git remote add origin ADDRESS`, or set kind, url and repo in [forge].")

    configured_kind = "gitea" if settings.kind == "forgejo" else settings.kind
    kind = _kind_of(server) or configured_kind
    if not kind:
        raise NoForge(
            f"cannot tell what kind of forge {server.site} is",
            "Run `meridian config set forge.kind KIND`, with github, gitlab or gitea.",
        )

    path = origin.path.removesuffix(".git") if origin else ""
    # A forge may be served from a folder of its host, which is then also in the address of a clone over HTTP.
    if settings.url:
        folder = re.sub(r"(^|/)api/v\d$", "", server.path)
    else:
        folder = "/".join(path.split("/")[:-2]) if server.is_web and kind != "gitlab" else ""
    if folder and origin and origin.is_web:
        path = path.removeprefix(f"{folder}/")
    repo = settings.repo.strip("/").removesuffix(".git") or path
    if not re.fullmatch(_REPO, repo) or (kind != "gitlab" and repo.count("/") > 1):
        cause = f"'{one_line(repo, 80)}' is not a repository's name" if repo else "`origin` names no repository"
        raise NoForge(cause, "Run `meridian config set forge.repo OWNER/NAME`.")
    return Place(kind, f"{server.site}/{folder}".rstrip("/"), repo)


def named_hosts(kind: Kind) -> list[str]:
    """The servers of this kind that the user's environment names."""
    values = [os.environ.get(name, "") for name in HOST_VARIABLES[kind]]
    addresses = [parse_address(value if "://" in value else f"https://{value}") for value in values]
    return [address.host for address in addresses if address]


def issue_number(place: Place, text: str) -> int:
    """The number in `12`, `#12`, `owner/name#12` or an issue's address, which must be of this repository."""
    text = text.strip()
    here = parse_address(f"{place.url}/{place.repo}")
    if short := re.fullmatch(r"(?:([^\s#:]*)#)?([1-9][0-9]{0,17})", text):
        is_ours = not short[1] or short[1].casefold() == place.repo.casefold()
        number = short[2]
    else:
        address = parse_address(text if "://" in text else f"https://{text}")
        long = address and re.fullmatch(r"(.+?)(?:/-)?/(?:issues|work_items)/([1-9][0-9]{0,17})", address.path)
        if not address or not long:
            raise UsageError(f"'{one_line(text, 80)}' is not an issue", "Give its number, such as 12, or its address.")
        is_ours = here and (address.host, long[1].casefold()) == (here.host, here.path.casefold())
        number = long[2]
    if not is_ours:
        raise UsageError(
            f"that issue is not in this project's repository, {place.url}/{place.repo}",
            "Run the command in a clone of the issue's repository.",
        )
    return int(number)


def _configured_server(url: str) -> Address:
    address = parse_address(url if "://" in url else f"https://{url}")
    if not address or not address.is_web:
        raise MeridianError("forge.url is not a web address", "Give one such as https://git.example.com.")
    return address._replace(host="github.com") if address.host == "api.github.com" else address


def _kind_of(address: Address) -> Kind | None:
    """The kind of a host that is well known, or that the environment names. A name like `github.*` proves nothing."""
    if address.host.endswith(".ghe.com"):
        return "github"
    named: list[Kind] = [kind for kind in HOST_VARIABLES if address.host in named_hosts(kind)]
    return PUBLIC_HOSTS.get(address.host) or next(iter(named), None)


def _without_ssh_alias(address: Address) -> Address:
    """The address with the public host for which its own stands in `~/.ssh/config`, as `github-work` might."""
    if address.scheme != "ssh" or _kind_of(address):
        return address
    try:
        config = subprocess.run(
            ["ssh", "-G", address.host], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return address
    found = re.search(r"(?m)^hostname (\S+)$", config)
    host = _OTHER_NAMES.get(found[1], found[1]) if found else ""
    return address._replace(host=host) if host in PUBLIC_HOSTS else address
