"""`meridian node`."""

import os
import re
from collections.abc import Sequence
from typing import Annotated

from meridian import notice
from meridian.config import choices
from meridian.config.choices import Sandbox
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project


@operation("node")
def node(
    project: Project,
    server: Annotated[str | None, Arg("The Temporal server, as HOST:PORT; else cluster.server")] = None,
    labels: Annotated[Sequence[str], Arg("A name by which `spawn --on` asks for this machine", "--label")] = (),
    repos: Annotated[Sequence[str], Arg("The URL of a git repository to serve", "--repo")] = (),
    slots: Annotated[int, Arg("How many tasks it runs at once", low=1, high=1000)] = 4,
    max_sandbox: Annotated[
        Sandbox | None, Arg("The highest permission level; workspace-write by default", "--max-sandbox --sandbox")
    ] = None,
    tls: Annotated[bool, Arg("Use TLS. Certificates are set under [cluster]")] = False,
    insecure: Annotated[bool, Arg("Accept a server without TLS that is not on loopback")] = False,
) -> None:
    """Offer this machine for `spawn --on LABEL`, with its own harnesses and keys, until it is stopped."""
    import asyncio
    import socket

    from meridian.spawn.starting import remote

    if not (labels and repos):
        raise UsageError("a node needs a label and a repository", "Such as --label gpu --repo git@host:team/app.git.")
    settings = remote.configured(project, "a node", server)
    from meridian.cluster import admission, directory, names
    from meridian.cluster.node import serve
    from meridian.cluster.server import is_protected

    settings = settings._replace(tls=settings.tls or tls)
    if not (is_protected(settings) or insecure):
        raise MeridianError(
            f"{settings.server} is unprotected: it has no TLS and is not on loopback, so others could send work",
            "Use --tls or an SSH tunnel. On a network that you trust, add --insecure.",
        )
    urls = [_url(each) for each in dict.fromkeys(repos)]
    level = choices.level(max_sandbox or "")
    served = [names.repository(url) for url in urls]
    if twice := next((name for name in served if served.count(name) > 1), None):
        raise UsageError(f"two repositories are both known as {twice}", "Serve each from a node with its own label.")
    name = f"{socket.gethostname().partition('.')[0]}-{os.urandom(3).hex()}"
    offer = directory.Offer(name, [names.label(each) for each in dict.fromkeys(labels)], served, slots, level)
    asyncio.run(
        serve(settings, offer, admission.Terms(name, level, _must_confine_checks(level, bool(max_sandbox))), urls)
    )


def _url(given: str) -> str:
    if re.search(r"://[^/@]*:[^/@]*@", given):
        raise UsageError("a repository's URL holds a password", "Leave it out, and use a credential helper or SSH.")
    is_remote = ":" in given.partition("/")[0]  # As in https://host/app or git@host:app.
    return given if is_remote else os.path.realpath(os.path.expanduser(given))


def _must_confine_checks(level: choices.Level, is_chosen: bool) -> bool:
    """Whether checks must run in the OS sandbox. Where there is none, they must only if the owner chose the level."""
    from meridian.process import sandbox

    if level == "full-access":
        return False
    if sandbox.available():
        return True
    outcome = "tasks with checks are refused" if is_chosen else "checks run unconfined; --max-sandbox refuses them"
    notice.warn(f"this machine has no OS sandbox, so {outcome}. {sandbox.INSTALL}")
    return is_chosen
