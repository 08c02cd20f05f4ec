"""OpenTelemetry traces. Nothing is sent, or loaded, without an endpoint."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    endpoint: Annotated[
        str, Arg("An OTLP/HTTP address, such as http://localhost:4318", guarded=True, env="MERIDIAN_TRACING_ENDPOINT")
    ] = ""
    content: Annotated[bool, Arg("Send prompts and reports too", guarded=(True,))] = False
