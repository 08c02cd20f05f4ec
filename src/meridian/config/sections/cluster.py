"""Other machines: the Temporal server that hands out spawns, and the git remote that carries their work."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg, Duration


class Settings(NamedTuple):
    server: Annotated[str, Arg("The Temporal server, as HOST:PORT", guarded=True)] = ""
    remote: Annotated[str, Arg("A git remote that the nodes reach too", guarded=True)] = "origin"
    namespace: Annotated[str, Arg("The Temporal namespace", guarded=True)] = "default"
    tls: Annotated[bool, Arg("Use TLS; a certificate file or TEMPORAL_API_KEY implies it", guarded=(False,))] = False
    ca_file: Annotated[str, Arg("The authority that signed the server's certificate, as PEM", guarded=True)] = ""
    cert_file: Annotated[str, Arg("This machine's certificate for mutual TLS, as PEM", guarded=True)] = ""
    key_file: Annotated[str, Arg("That certificate's private key, as PEM", guarded=True)] = ""
    server_name: Annotated[str, Arg("The name in the server's certificate, if not its host", guarded=True)] = ""
    node_timeout: Annotated[Duration, Arg("A node that is silent for twice this long loses its task")] = "15s"
