"""`[providers.NAME]`: a model server for the worker, used as `NAME:MODEL`; or settings for a built-in one."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg, Duration

ApiName = Literal["chat", "responses", "messages"]


class Entry(NamedTuple):
    base_url: Annotated[str, Arg("The server's address, such as http://localhost:8000/v1", guarded=True)] = ""
    api_key_env: Annotated[str, Arg("The name of the variable that holds the key", guarded=True)] = ""
    kind: Annotated[
        Literal["openai", "azure", "ollama"] | None, Arg("The kind of server; by default `openai`", guarded=True)
    ] = None
    api_version: Annotated[str, Arg("For Azure's dated API, its version; by default the v1 API is used")] = ""
    headers: Annotated[dict[str, str] | None, Arg("More HTTP headers, not for secrets", guarded=True)] = None
    context: Annotated[int | None, Arg("The context size in tokens, if the server does not say", low=256)] = None
    timeout: Annotated[Duration | None, Arg("How long a request may be silent; by default 10m")] = None
    retries: Annotated[int, Arg("How often to repeat a request after an outage or a rate limit", low=0, high=20)] = 4
    slots: Annotated[int | None, Arg("How many spawns may use it at once; the rest queue", low=1)] = None
    api: Annotated[ApiName | None, Arg("Speak only this API; by default it follows the provider and the model")] = None
    max_output_tokens: Annotated[
        int | None, Arg("The longest reply, thinking included; by default 32,000, or 64,000 from effort xhigh", low=256)
    ] = None
