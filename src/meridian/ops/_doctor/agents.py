"""What can run an agent here, and who pays for it."""

import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from meridian.config import settings
from meridian.config.sections import defaults, harnesses
from meridian.errors import MeridianError, NotFound
from meridian.harness import base
from meridian.llm import health
from meridian.ops._doctor.finding import Finding
from meridian.spawn.admission import route
from meridian.spawn.plan import Target
from meridian.store.project import Project
from meridian.text import one_line

_PATIENCE = 60


def programs(project: Project) -> list[Finding]:
    """Whether each harness is installed, and in which version. Those that are absent and not needed share a finding."""
    configured = settings.entry_names(project, harnesses.Entry)
    names = [name for name in dict.fromkeys([*base.VENDORS, *configured]) if name != "worker"]
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(partial(_program, project, configured), names))
    if absent := [name for name, each in zip(names, found, strict=True) if not each]:
        found.append(Finding("ok", f"optional, and not installed: {', '.join(absent)}"))
    return [each for each in found if each]


def _program(project: Project, configured: list[str], name: str) -> Finding | None:
    try:
        target = route.resolve(project, None, name)
    except MeridianError as error:
        if isinstance(error, NotFound) and name not in configured:
            return None
        return Finding("warning", f"{name}: {error.cause}", error.next_step)
    return _version(target) if target.adapter in base.VENDORS else Finding("ok", f"{name} runs {target.command[0]}")


def _version(target: Target) -> Finding:
    name, quirks = target.harness, base.load(target.harness).QUIRKS
    install, tested = quirks.install, quirks.tested
    try:
        done = subprocess.run([*target.command, "--version"], input=b"", capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("warning", f"{name} does not start: {error}", f"Install it again: `{install}`.")
    said = (done.stdout or done.stderr).decode("utf-8", "replace")
    if done.returncode or not (found := re.search(r"\d+\.\d+\.\d+", said)):
        return Finding("warning", f"`{name} --version` gave: {one_line(said)}", f"Install it again: `{install}`.")
    if _numbers(found[0]) < _numbers(tested):
        detail = f"{name} {found[0]} is older than the tested {tested}, and may lack flags that Meridian passes"
        return Finding("warning", detail, f"Update it: `{install}`.")
    if tested and tested != found[0]:
        return Finding("ok", f"{name} {found[0]} (tested: {tested})")
    return Finding("ok", f"{name} {found[0]}")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def accounts(project: Project) -> Iterator[Finding]:
    for name in base.VENDORS:
        try:
            target = route.resolve(project, None, name)
        except MeridianError:
            continue  # `programs` has said why.
        if target.adapter in base.VENDORS:
            yield Finding("ok", f"{name} is paid by {route.account(project, target)}")


def default_model(project: Project) -> Iterator[Finding]:
    try:
        target = route.resolve(project, None)
    except MeridianError as error:
        chosen = settings.read(
            project, defaults.Settings, without=["sandbox", "approval", "unsandboxed_children", "confine"]
        )
        level = "error" if chosen.model or chosen.harness else "warning"
        yield Finding(level, f"a spawn that names no model cannot start: {error.cause}", error.next_step)
        return
    payer = "" if target.adapter in base.VENDORS else f", paid by {route.account(project, target)}"
    model = "" if target.model == target.harness else f" with {target.model}"
    yield Finding("ok", f"a spawn that names no model runs on {target.harness}{model}{payer}")


def servers(project: Project) -> Iterator[Finding]:
    for each in health.servers(project):
        yield Finding("ok" if each.ok else "warning", f"{each.name}: {each.detail}", each.fix)
