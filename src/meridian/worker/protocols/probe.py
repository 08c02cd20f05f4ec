"""One request in a given protocol, read as the worker would read it. Nothing is run."""

from collections.abc import Sequence
from contextlib import suppress

from meridian.llm.types import Message, Model, ToolCall, ToolProtocol, ToolSpec
from meridian.worker.protocols.dialects import DIALECTS, MalformedReply


def calls_for(model: Model, protocol: ToolProtocol, tools: Sequence[ToolSpec], prompt: str) -> Sequence[ToolCall]:
    """The calls with which a model answers a prompt; none if its reply cannot be used.

    In the constrained protocol, a call to write or edit a file is `write_file` with only its path.
    """
    dialect = DIALECTS[protocol]
    request = dialect.request([Message("system", dialect.instructions(tools)), Message("user", prompt)], tools)
    with suppress(MalformedReply):
        return dialect.read(model.reply(request._replace(max_tokens=400)), [tool.name for tool in tools]).calls
    return ()
