"""Which files of a checkout are indexed, and their text."""

import codecs
import os
import re
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from meridian import secrets
from meridian.decoding import decode
from meridian.process import git_variables, programs
from meridian.store import files
from meridian.text import plain_newlines
from meridian.workspace import git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_BYTES = 2_000_000
_SKIPPED_FOLDERS = (
    *(".git", ".hg", ".svn", ".meridian", ".ssh", ".aws", ".gnupg", ".kube"),
    *("node_modules", "site-packages", ".venv", ".tox", "__pycache__", "dist", ".next"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
)
_SECRET_NAME = re.compile(
    r"\.env([._-].*|rc)?|.*\.(env|pem|key|p8|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate(\.backup)?)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[^.]*|[._](netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg)|kubeconfig"
    r"|(.*[._-])?(secrets?|credentials?|service[_-]?account)([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|txt|properties)"
    r"|\.?(secrets?|credentials)"
)
_GENERATED_NAME = re.compile(
    r".*(\.min\.(js|css)|\.(js|css|ts|mjs)\.map|[.-]lock(\.json|\.yaml)?|_pb2(_grpc)?\.pyi?|\.pb\.\w+|\.generated\.\w+)"
    r"|.*\.(svg|snap)|go\.sum|npm-shrinkwrap\.json"
)
# Not compiled, since a search that reads no such file should not pay for it.
_GENERATED_MARK = (
    r"(?im)^[ \t]*(#|//|/?\*|--|;|<!--|\"\"\")"
    r".*(@generated|generated\b.*\bdo not (edit|modify)|do not edit\b.*\bgenerated)"
    r"|^\W*(this (file|code) (is|was|has been) )?(auto-?|automatically )generated( (by|from|file|code)\b|\W*$)"
)


def survey(checkout: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each regular file that is not ignored, with its status. Links are left out: one could lead anywhere."""
    prefix = f"{checkout}/"
    for path in _listed(checkout):
        try:
            status = os.lstat(prefix + path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            yield path, status


def read(checkout: Path, path: str) -> str:
    """A file's text with its secrets masked; empty if it is binary, generated, secret, too large or unreadable."""
    name = path.rpartition("/")[2].lower()
    if _SECRET_NAME.fullmatch(name) or _GENERATED_NAME.fullmatch(name):
        return ""
    try:
        with open(os.open(checkout / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_BYTES + 1) if os.fstat(file.fileno()).st_size <= MAX_BYTES else b""
    except OSError:
        return ""
    if b"\0" in data[:8192] and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ""
    text = plain_newlines(decode(data))
    is_key = text.lstrip().startswith("-----BEGIN") and "PRIVATE KEY" in text
    return "" if is_key or _is_generated(name, text) else _masked(text)


def _is_generated(name: str, text: str) -> bool:
    is_minified = len(text) > 2000 + 300 * text.count("\n") and not name.endswith((".md", ".txt", ".rst"))
    head = "\n".join(text[:1500].split("\n")[:20])
    return is_minified or ("generated" in head.lower() and bool(re.search(_GENERATED_MARK, head)))


def _masked(text: str) -> str:
    """The text with its secrets starred out. Unlike `secrets.mask`, this keeps every line where it is."""
    for start, end in list(secrets.spans(text, secrets.known())):
        text = text[:start] + re.sub(r"[^\n]", "*", text[start:end]) + text[end:]
    return text


def _listed(folder: Path) -> Iterator[str]:
    listed = _from_git(folder)
    # A folder may also lie inside a repository that ignores it, such as one for the dotfiles in a home folder.
    if listed is None or not (listed or (folder / ".git").exists()):
        listed = _walk(folder, "", [])
    for path in listed:
        if path.endswith("/"):  # Git names a submodule or a nested repository, but does not enter it.
            yield from (path + inner for inner in _listed(folder / path))
        else:
            yield path


def _from_git(folder: Path) -> list[str] | None:
    """The files that git does not ignore; None if this is no repository."""
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--exclude-standard"]
    environment = git_variables.without_location(os.environ) | programs.trusted_first()
    # With no index to read, every file counts as untracked, and the ignore rules alone decide.
    environment["GIT_INDEX_FILE"] = str(folder / ".meridian" / "no-such-index")
    if (worktree := git.locate(folder)) and worktree.ours:  # Its `.git` files are an agent's to rewrite.
        top = folder if os.path.lexists(folder / ".git") else worktree.top
        environment |= {"GIT_DIR": str(worktree.git_dir), "GIT_WORK_TREE": str(top)}
    try:
        done = subprocess.run(
            [*command, *(f"--exclude={name}/" for name in _SKIPPED_FOLDERS)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return [path for path in os.fsdecode(done.stdout).split("\0") if path not in ("", "./")]


def _walk(top: Path, prefix: str, rules: "list[tuple[str, GitIgnoreSpec]]") -> Iterator[str]:
    """Yield the files under `top / prefix` without git's help.

    `rules` holds the .gitignore files so far, innermost first.
    """
    try:
        entries = list(os.scandir(f"{top}/{prefix}"))
        has_rules = any(entry.name == ".gitignore" and entry.is_file() for entry in entries)
        ignore_file = files.read_text(top / prefix / ".gitignore") if has_rules else None
    except OSError:
        return
    if ignore_file:
        rules = [(prefix, _ignore_rules(ignore_file)), *rules]
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{prefix}{entry.name}/" if is_folder else prefix + entry.name
        if entry.name in _SKIPPED_FOLDERS or _is_ignored(path, rules):
            continue
        if is_folder:
            yield from _walk(top, path, rules)
        else:
            yield path


def _is_ignored(path: str, rules: "list[tuple[str, GitIgnoreSpec]]") -> bool:
    """Whether a path is ignored. The innermost .gitignore that says anything about it decides."""
    for base, spec in rules:
        is_ignored = spec.check_file(path.removeprefix(base)).include
        if is_ignored is not None:
            return is_ignored
    return False


def _ignore_rules(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False  # Git passes over a malformed pattern too.
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, text.split("\n")))
