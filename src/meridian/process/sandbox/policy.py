"""The policy that says what a sandboxed command may do, and its resolution into real paths."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from meridian.store.project import user_folder

_CONFIG, _DATA = "${XDG_CONFIG_HOME:-~/.config}", "${XDG_DATA_HOME:-~/.local/share}"
_GEMINI, _PI = "${GEMINI_CLI_HOME:-~}/.gemini", "${PI_CODING_AGENT_DIR:-~/.pi/agent}"
STAND_INS = "meridian-confined"
"""The name of the subfolder, in a harness's own folder, that holds its stand-ins. They may hold its login."""
CREDENTIALS = (
    *("~/.ssh", "~/.gnupg", "~/.netrc", "~/.password-store", f"{_DATA}/keyrings", "~/.vault-token", "~/.pgpass"),
    *("~/.aws", "~/.azure", "~/.kube", "~/.docker", "~/.config/gcloud", "~/.terraform.d/credentials.tfrc.json"),
    *("~/.git-credentials", f"{_CONFIG}/git/credentials", "~/.git-credential-cache", "~/.cache/git/credential"),
    *("~/.config/gh", f"{_CONFIG}/gh", "${GH_CONFIG_DIR:-~/.config/gh}", f"{_CONFIG}/hub", f"{_CONFIG}/tea"),
    *("${GLAB_CONFIG_DIR:-~/.config/glab-cli}", f"{_CONFIG}/glab-cli", "~/Library/Application Support/glab-cli"),
    *("~/.pypirc", "~/.gem/credentials", "${CARGO_HOME:-~/.cargo}/credentials.toml", "~/.cargo/credentials"),
    *("${HF_HOME:-~/.cache/huggingface}/token", "${HF_HOME:-~/.cache/huggingface}/stored_tokens"),
    *("~/.claude/.credentials.json", "${CLAUDE_CONFIG_DIR:-~/.claude}/.credentials.json"),
    *("~/.codex/auth.json", "${CODEX_HOME:-~/.codex}/auth.json", f"{_DATA}/opencode/auth.json"),
    *(f"{_GEMINI}/{name}" for name in ("oauth_creds.json", "gemini-credentials.json", ".env", STAND_INS)),
    *(f"{_PI}/{name}" for name in ("auth.json", "models.json", STAND_INS)),
    *("${QWEN_HOME:-~/.qwen}/" + name for name in ("oauth_creds.json", "settings.json", ".env", STAND_INS)),
    "${COPILOT_HOME:-~/.copilot}/config.json",
)
"""The usual credential stores, and each harness's login."""
# In the user's folder: the plans of spawns and missions, which name hidden checks, and what examiners wrote.
UNSEEN = ("run", "kept", "hidden", "missions")
_HANDED = "MERIDIAN_CONFINEMENT"


class Policy(NamedTuple):
    """What a sandboxed command may do. It can read all but the credential stores, and write only what is named."""

    cwd: str
    """The command's folder. It is writable only if it is among `writable`."""
    writable: Sequence[str] = ()
    protected: Sequence[str] = ()
    """Paths that are read-only although they lie in a writable folder. A writable path below one wins again."""
    hidden: Sequence[str] = ()
    """Paths that cannot be read, in addition to the credential stores."""
    readable: Sequence[str] = ()
    """Paths that can be read although they are hidden, or lie in the machine's temporary folder."""
    tmp: str = ""
    """A private temporary folder. Without one, a command under Landlock has none."""
    network: bool = False
    hosts: Sequence[str] | None = None
    """If not None, the network is limited to these: `HOST`, `HOST:PORT` or `*.DOMAIN`."""
    variables: Mapping[str, str] = {}
    """What the caller must add to the command's environment."""
    is_harness: bool = False
    """A harness may read the macOS keychain for its login, and gets time to save its session when it is stopped."""

    @property
    def has_open_network(self) -> bool:
        return self.network and self.hosts is None

    def as_variable(self) -> dict[str, str]:
        """The variable that hands this policy to a program of ours, which applies it to each command that it runs."""
        return {_HANDED: json.dumps(self._asdict())}

    @staticmethod
    def handed() -> "Policy | None":
        return Policy(**json.loads(os.environ[_HANDED])) if _HANDED in os.environ else None


class Paths(NamedTuple):
    """The paths of a policy, with links followed. Each exists."""

    cwd: str
    tmp: str
    is_writable: dict[str, bool]
    """Whether each path is writable, parents first. For a file, the longest path above it decides."""
    hidden: list[str]
    revealed: list[str]
    """The readable paths inside hidden folders."""
    essential: list[str]
    """What else the command needs to read, even under a temporary folder, where a project or a program may lie."""

    def hides(self, path: str) -> bool:
        return is_within(path, self.hidden) and not is_within(path, self.revealed)

    def protects(self, path: str) -> bool:
        """Whether a path is read-only although it may lie in a writable folder."""
        above = [each for each in self.is_writable if is_within(path, [each])]
        return bool(above) and not self.is_writable[max(above, key=len)]


def expand(template: str) -> str:
    """The path for one that starts with `~` or `${VARIABLE:-DEFAULT}`."""
    if template.startswith("${"):
        inner, _, rest = template[2:].partition("}")
        name, _, default = inner.partition(":-")
        template = (os.environ.get(name) or default) + rest
    return os.path.expanduser(template)


def is_within(path: str, folders: Iterable[str]) -> bool:
    """Whether a path is one of the folders, or lies in one."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def resolve(policy: Policy, argv: Sequence[str]) -> Paths:
    writable, readable = existing(policy.writable), existing(policy.readable)
    # Git or Meridian later runs what it finds in these, outside the sandbox.
    protected = existing([*policy.protected, user_folder(), *(os.path.join(folder, ".git") for folder in writable)])
    # A protected path could be moved away with a folder above it. A folder that is named itself cannot be moved.
    between = [folder for path in protected for folder in parents(path) if _is_writable(folder, writable, protected)]
    modes = dict.fromkeys([*writable, *between], True) | dict.fromkeys(protected, False)
    hidden = [path for path in secret_paths(policy.hidden) if not is_within(path, readable)]
    hidden = [path for path in hidden if not is_within(os.path.dirname(path), hidden)]
    return Paths(
        cwd=os.path.realpath(policy.cwd),
        tmp=policy.tmp and os.path.realpath(policy.tmp),
        is_writable=dict(sorted(modes.items())),
        hidden=hidden,
        revealed=[path for path in readable if is_within(path, hidden)],
        essential=[path for path in (*_essential(policy.cwd, argv), *readable) if not is_within(path, modes)],
    )


def secret_paths(further: Iterable[str] = ()) -> list[str]:
    """The real paths of the credential stores, of what Meridian keeps from agents, and of `further`."""
    return existing([*map(expand, CREDENTIALS), *(user_folder() / name for name in UNSEEN), *further])


def parents(path: str) -> list[str]:
    """The folders above an absolute path, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) or "/" for count in range(1, len(parts))]


def existing(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The real paths of those that exist, each once."""
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if path and os.path.exists(path)))


def own_code() -> list[str]:
    """The folders that Meridian runs from."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return [sys.prefix, sys.base_prefix, package]


def _is_writable(path: str, writable: Sequence[str], protected: Sequence[str]) -> bool:
    above = [each for each in (*writable, *protected) if is_within(path, [each])]
    return bool(above) and max(above, key=len) not in protected


def _essential(cwd: str, argv: Sequence[str]) -> list[str]:
    named = (os.environ.get(name, "") for name in ("HOME", "MERIDIAN_REPO_ROOT", "MERIDIAN_STATE_ROOT"))
    *prefixes, package = own_code()
    in_command = (word for word in argv if word.startswith("/") and os.path.isfile(word))
    folders = [cwd, *named, user_folder(), *prefixes, os.path.dirname(package), *os.get_exec_path()]
    return existing([*folders, "/etc/resolv.conf", *in_command])
