"""Connect to the Temporal server, and read how a task stands there."""

import asyncio
import ipaddress
import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import KeepAliveConfig, RetryConfig, RPCError, RPCStatusCode, TLSConfig

from meridian import secrets
from meridian.cluster import names
from meridian.config.sections.cluster import Settings
from meridian.errors import MeridianError, UsageError
from meridian.text import one_line

API_KEY = "TEMPORAL_API_KEY"
PATIENCE = timedelta(seconds=15)
_CONNECT_PATIENCE = 6
_REFUSALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
_ADDRESS = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]+)(?::(?P<port>\d{1,5}))?")


class Unreachable(MeridianError):
    """The server did not answer, or refused."""


class Standing(NamedTuple):
    """What the server knows of a task."""

    is_open: bool
    node: str
    """The node that has the task; empty while none has."""
    commit: str
    """The last that this node published."""
    history: int
    """Grows with each signal."""


def is_protected(settings: Settings) -> bool:
    return _is_loopback(settings) or _wants_tls(settings)


async def connect(settings: Settings, identity: str | None = None) -> Client:
    host, port = _address(settings)
    connecting = Client.connect(
        f"{host}:{port}",
        namespace=settings.namespace,
        api_key=os.environ.get(API_KEY, "").strip() or None,
        tls=_tls(settings),
        identity=identity,
        # The client's own log would mix with a command's output. Only a node, which has a name, keeps it.
        runtime=None if identity else Runtime(telemetry=TelemetryConfig(logging=None)),
        retry_config=RetryConfig(max_retries=2),
        keep_alive_config=KeepAliveConfig(15_000, 10_000),
    )
    with answering(settings):
        return await asyncio.wait_for(connecting, _CONNECT_PATIENCE)


@contextmanager
def answering(settings: Settings) -> Generator[None, None, None]:
    """Turn the client's failures into ours. It reports a failed connection as a RuntimeError."""
    try:
        yield
    except (RPCError, RuntimeError, TimeoutError) as error:
        raise _explained(error, settings) from None


def _explained(error: Exception, settings: Settings) -> Unreachable:
    server = f"the Temporal server at {settings.server}"
    status = error.status if isinstance(error, RPCError) else None
    said = re.findall(r'message: "([^"]+)"|error: (\w[^{}]*?)\)* ?}', str(error))
    why = one_line(secrets.mask("".join(said[-1]) if said else str(error)), 200).rstrip(".") or "no answer"
    if status in _REFUSALS or re.search("code: (Unauthenticated|PermissionDenied)", str(error)):
        next_step = f"Set {API_KEY} to a key that may use the namespace '{settings.namespace}' (cluster.namespace)."
        return Unreachable(f"{server} refused this machine: {why}", next_step)
    if status == RPCStatusCode.NOT_FOUND:
        return Unreachable(f"{server} says: {why}", "Set cluster.namespace to one that it has.")
    if "InvalidContentType" in why:
        return Unreachable(f"{server} does not speak TLS", "Turn TLS on there, or reach it through an SSH tunnel.")
    return Unreachable(
        f"cannot reach {server}: {why}", "Check that it runs, and the address and the TLS keys under [cluster]."
    )


async def standing(client: Client, process_tag: str) -> Standing | None:
    """Ask the server about a task. None if it knows no such task."""
    try:
        found = await client.get_workflow_handle(names.workflow_id(process_tag)).describe(rpc_timeout=PATIENCE)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    beats = [beat for each in found.raw_description.pending_activities for beat in each.heartbeat_details.payloads]
    node, commit = await client.data_converter.decode(beats) if beats else ("", "")
    return Standing(found.status == WorkflowExecutionStatus.RUNNING, node, commit, found.history_length)


def _address(settings: Settings) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(settings.server)
    if not found or not 0 < int(found["port"] or 1) < 65536:
        shown = one_line(settings.server.rpartition("@")[2], 80)
        raise UsageError(f"'{shown}' is not a server's address", "Write it as HOST:PORT, such as 127.0.0.1:7233.")
    return found["host"], int(found["port"] or 7233)


def _is_loopback(settings: Settings) -> bool:
    host = _address(settings)[0]
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _wants_tls(settings: Settings) -> bool:
    """True if config asks for TLS, or if an API key would otherwise cross a network in the clear."""
    has_key = os.environ.get(API_KEY) and not _is_loopback(settings)
    return bool(settings.tls or settings.ca_file or settings.cert_file or settings.key_file or has_key)


def _tls(settings: Settings) -> TLSConfig | bool:
    if bool(settings.cert_file) != bool(settings.key_file):
        raise MeridianError("mutual TLS needs both cluster.cert_file and cluster.key_file", "Set the other too.")
    if not _wants_tls(settings):
        return False
    return TLSConfig(
        server_root_ca_cert=_pem(settings.ca_file),
        domain=settings.server_name or None,
        client_cert=_pem(settings.cert_file),
        client_private_key=_pem(settings.key_file),
    )


def _pem(name: str) -> bytes | None:
    if not name:
        return None
    path = Path(os.path.expanduser(name))
    if not path.is_absolute():
        raise MeridianError(f"'{name}' under [cluster] is a relative path", "Give the full path, or start it with ~/.")
    if b"-----BEGIN" not in (content := path.read_bytes()):
        raise MeridianError(f"{path} is not a PEM file", "Convert it with `openssl x509` or `openssl pkey`.")
    return content
