"""Release a package."""

import subprocess
from pathlib import Path
from typing import Annotated, TypedDict

from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.ops.mars import Root, folder_of
from meridian.schema import Arg
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line


class PackageRelease(TypedDict):
    previous: str
    version: str
    tag: str
    pushed: bool


def _text(result: PackageRelease) -> str:
    rest = "and pushed" if result["pushed"] else "here; `git push --follow-tags` publishes it"
    return f"{result['previous']} -> {result['version']}: committed, tagged {result['tag']} {rest}."


@operation("mars version", text=_text)
def version(
    project: Project,
    bump: Annotated[str, Arg("patch, minor, major, or a version such as 1.2.3", positional=True)],
    push: Annotated[bool, Arg("Push the commit and the tag to origin")] = False,
    root: Root = None,
) -> PackageRelease:
    """Raise the version in a package's mars.toml, commit that, and tag the commit."""
    from meridian.catalog.packages import manifest, versions
    from meridian.ops import mars_check

    folder = folder_of(project, root)
    before = manifest.Manifest.read(folder)
    previous = before.version()
    new = versions.raised(previous, bump)
    tag = f"v{new}"
    if changed := _git(folder, "status", "--porcelain"):
        raise MeridianError(f"there are uncommitted changes: {one_line(changed)}", "Commit or stash them first.")
    if _git(folder, "tag", "--list", tag):
        raise MeridianError(f"the tag {tag} exists already", "Give a higher version.")
    if problems := mars_check.check(project, str(folder))["problems"]:
        raise MeridianError(f"the package is not fit to release: {problems[0]}", "See `meridian mars check`.")
    original = before.path.read_bytes()
    text = before.with_version(new).text
    files.replace(before.path, text.replace("\n", "\r\n") if b"\r\n" in original else text)
    try:
        _git(folder, "commit", "--quiet", "--message", f"Release {tag}", "--", manifest.FILE)
    except MeridianError:
        files.replace(before.path, original)
        raise
    _git(folder, "tag", "--annotate", "--message", tag, tag)
    if push:
        _git(
            folder, "push", "--quiet", "--atomic", "origin", "HEAD", tag, then=f"{tag} is made here; push it yourself."
        )
    return {"previous": previous, "version": new, "tag": tag, "pushed": push}


def _git(folder: Path, *arguments: str, then: str = "Put that right, and try again.") -> str:
    """Run git as the author would, with their hooks and their signing."""
    done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise MeridianError(f"git {arguments[0]} failed: {one_line(done.stderr.decode(errors='replace'), 300)}", then)
    return done.stdout.decode(errors="replace").strip()
