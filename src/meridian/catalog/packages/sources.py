"""Where a package comes from: a git URL or a folder."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from meridian.errors import NotFound, UsageError
from meridian.text import one_line, printable

PROTOCOLS = ("https", "http", "ssh", "git", "file")

_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/]*)(?P<path>/.*|)")
_SCP = re.compile(r"(?:(?P<user>[^/]*?)@)?(?P<host>[^/:@]+):(?P<path>[^:].*)")
_GITHUB = re.compile(r"@?[A-Za-z0-9][\w-]*/[\w.][\w.-]*/?")
_BARE_HOST = re.compile(r"[A-Za-z0-9][\w-]*(\.[\w-]+)*\.[A-Za-z]{2,}(/[\w.~-]+){2,}/?")
_FORMS = "Write owner/repo[@VERSION], a git URL (https, ssh, git or file), or a folder such as ./team."


class Source(NamedTuple):
    """A git repository or a folder, and the package's place in it."""

    url: str = ""
    path: str = ""
    """Absolute. A source has either this or `url`."""
    subpath: str = ""
    """The package's folder inside the source, if it is not the top."""

    @property
    def key(self) -> str:
        """An identity that is the same for each spelling of one package, such as its https and ssh URLs."""
        place = self.path
        if match := _URL.fullmatch(self.url) or _SCP.fullmatch(self.url):
            place = f"{match['host'].lower()}:{match['path'].strip('/').removesuffix('.git').rstrip('/')}"
        return f"{place}//{self.subpath}"

    @property
    def name(self) -> str:
        """The package's default name: the last part of its path."""
        last = re.split(r"[/:]", (self.subpath or self.url or self.path).removesuffix("/.git").rstrip("/"))[-1]
        return re.sub(r"[^\w.-]+", "-", last.removesuffix(".git")).strip("-.") or "package"

    def __str__(self) -> str:
        return (self.url or self.path) + (f" ({self.subpath})" if self.subpath else "")


def parse(typed: str, cwd: Path) -> tuple[Source, str]:
    """The source and the version in what a user typed after `mars add`."""
    typed = typed.strip()
    if typed and os.path.isdir(folder := cwd / os.path.expanduser(typed)):
        return _local(folder, ""), ""
    # An @ before the path belongs to `@owner` or `git@host`.
    remote = _URL.fullmatch(typed) or _SCP.fullmatch(typed)
    at = typed.find("@", remote.start("path") if remote else 1)
    place, version = (typed, "") if at < 0 else (typed[:at], typed[at + 1 :])
    if not remote and place and os.path.isdir(folder := cwd / os.path.expanduser(place)):
        return _local(folder, version), version
    if place.startswith(("/", ".", "~")):
        raise NotFound(f"there is no folder {one_line(typed, 200)}", _FORMS)
    _refuse_credentials(typed)
    return Source(git_url(place)), version


def _local(folder: Path, version: str) -> Source:
    """The source for a folder. With a version, or if it is a bare repository, it is read through git."""
    folder = folder.resolve()
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return Source(folder.as_uri()) if version or is_bare else Source(path=str(folder))


def git_url(text: str) -> str:
    """A URL that is safe to store and to give to git."""
    _refuse_credentials(text)
    if _GITHUB.fullmatch(text):
        return f"https://github.com/{text.strip('@/')}"
    if _BARE_HOST.fullmatch(text):
        return f"https://{text}"
    if text.startswith("/"):
        return Path(text).as_uri()
    match = _URL.fullmatch(text) or _SCP.fullmatch(text)
    if (
        not match
        or not text.isprintable()
        or match.groupdict().get("scheme", "ssh") not in PROTOCOLS
        # Git or ssh would read these as options.
        or any((part or "").lstrip("[").startswith("-") for part in match.group("user", "host", "path"))
    ):
        raise UsageError(f"'{one_line(printable(text), 200)}' is not a package source", _FORMS)
    return text


def _refuse_credentials(text: str) -> None:
    """Refuse a URL with a secret in it, which would be written to committed files. The message does not repeat it."""
    url = _URL.match(text)
    match = url or _SCP.match(text)
    user = (match["user"] or "") if match else ""
    # Over https a token is often given as the user's name; a password with a slash in it reads as a port.
    over_http = url and url["scheme"].lower().startswith("http") and (user or re.search(r":\d*[^\d\]:]", url["host"]))
    if ":" in user or over_http or (match and "?" in text):
        raise UsageError(
            "the URL holds a user name, a password or a query, which must not be stored",
            "Give the URL without it, and let git find the secret: use a credential helper or an ssh key.",
        )


def inner_path(text: str) -> str:
    """A `subpath`, normalized. It must stay inside its source."""
    path = os.path.normpath(text.replace("\\", "/") or ".")
    if path.startswith("/") or {"..", ".git"} & set(path.lower().split("/")) or not path.isprintable():
        raise UsageError(f"'{one_line(text, 80)}' leads out of the package", "Name a folder inside it, or a git URL.")
    return "" if path == "." else path


def folder(base: Path, written: str, subpath: str = "") -> Source:
    """The source for a `path` as it is written in a file in `base`."""
    if not written.isprintable():
        raise UsageError(f"{written[:80]!r} is not a path", "Write a path with backslashes in single quotes.")
    top = base / os.path.expanduser(written.replace("\\", "/"))
    return Source(path=os.path.realpath(top), subpath=inner_path(subpath))
