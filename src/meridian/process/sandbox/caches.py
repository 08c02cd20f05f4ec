"""Private caches for package managers. The user's own are read-only in a sandbox, so that nothing can poison them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from meridian.store import files

# For each variable, its folder in the private cache. Most other tools follow XDG_CACHE_HOME.
_FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "npm_config_devdir": "node-gyp",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "CARGO_HOME": "cargo",
    "GRADLE_USER_HOME": "gradle",
    "CCACHE_DIR": "ccache",
}
# These hold programs and models that the user has installed, and that tests only read.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "node")
_USUAL_GO_PROXY = "https://proxy.golang.org,direct"


def variables(cache: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that turn package managers to the private cache. Go still reads what the user's has."""
    added = {name: str(cache / folder) for name, folder in _FOLDERS.items()}
    added |= {name.upper(): added[name] for name in _FOLDERS if name.upper() in env}
    downloads = Path(env.get("GOMODCACHE") or _go_path(env) / "pkg" / "mod", "cache", "download").absolute()
    if downloads.is_dir():
        added["GOPROXY"] = f"{downloads.as_uri()},{env.get('GOPROXY') or _stored_go_proxy() or _USUAL_GO_PROXY}"
    return added


def bypassing(scratch: str, *, is_offline: bool) -> dict[str, str]:
    """The variables for a sandbox with no private cache, since uv and Go refuse to start with a read-only one."""
    added = {"UV_NO_CACHE": "1", "GOCACHE": f"{scratch}/go-build"}
    return added | {"UV_NO_SYNC": "1"} if is_offline else added


def prepare(cache: Path, project_folder: Path, env: Mapping[str, str]) -> None:
    """Make a private cache, with links to the parts that it shares with the user's. An existing one is left alone."""
    try:
        cache.mkdir(mode=0o700)
    except FileExistsError:
        return
    users = Path(env.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    cargo = Path(env.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    gradle = Path(env.get("GRADLE_USER_HOME") or os.path.expanduser("~/.gradle"))
    links = {cache / "xdg" / name: users / name for name in _INSTALLED}
    links[cache / "poetry" / "virtualenvs"] = users / "pypoetry" / "virtualenvs"
    links[cache / "go" / "bin"] = _go_path(env) / "bin"
    links |= {cache / "cargo" / name: cargo / name for name in ("config.toml", "config", "bin")}
    links |= {cache / "gradle" / name: gradle / name for name in ("gradle.properties", "init.d")}
    for link, target in links.items():
        if target.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(target)
    if any((folder / "Cargo.toml").exists() for folder in (project_folder, *project_folder.parents)):
        with suppress(OSError):
            _share_crates(cargo / "registry", cache / "cargo" / "registry")


def adopt_pnpm_modules(cache: Path, folder: Path) -> None:
    """Point a worktree's `node_modules` to the private pnpm store, since pnpm refuses to add to it from another."""
    record = folder / "node_modules" / ".modules.yaml"
    if record.is_file() and record.resolve() == record:
        text = files.read_text(record) or ""
        moved = re.sub(r"""(storeDir"?: ["']?).*(/v\d+)""", lambda found: f"{found[1]}{cache / 'pnpm'}{found[2]}", text)
        if moved != text:
            files.replace(record, moved)


def _share_crates(users: Path, own: Path) -> None:
    """Let Cargo build without downloading again. It rewrites its index, so that is copied; crates are linked."""
    import shutil

    for name in files.names(users / "cache"):
        shutil.copytree(users / "cache" / name, own / "cache" / name, copy_function=os.symlink)
        shutil.copytree(users / "index" / name, own / "index" / name, ignore=shutil.ignore_patterns(".git"))


def _go_path(env: Mapping[str, str]) -> Path:
    return Path((env.get("GOPATH") or os.path.expanduser("~/go")).split(os.pathsep)[0])


def _stored_go_proxy() -> str:
    """The proxy that `go env -w` has stored, which the variable would otherwise override."""
    for folder in (os.environ.get("XDG_CONFIG_HOME") or "~/.config", "~/Library/Application Support"):
        for line in (files.read_text(Path(os.path.expanduser(folder), "go", "env")) or "").splitlines():
            if line.startswith("GOPROXY="):
                return line.removeprefix("GOPROXY=")
    return ""
