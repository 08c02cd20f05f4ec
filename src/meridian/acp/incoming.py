"""Convert the prompts and the MCP servers that an editor sends."""

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import schema

from meridian import notice
from meridian.chat.conversation import Server
from meridian.errors import UsageError
from meridian.spawn import prompt


def text(blocks: Sequence[object]) -> str:
    """The prompt as one text. A mentioned file becomes its path, and attached text follows at the end, quoted."""
    words: list[str] = []
    attached: list[str] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(_path_or_uri(block.uri))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                words.append(_path_or_uri(resource.uri))
                attached.append(prompt.material(f"Attached: {_path_or_uri(resource.uri)}", resource.text))
            case schema.EmbeddedResourceContentBlock():
                words.append(_path_or_uri(block.resource.uri))
            case _:
                raise UsageError("the worker takes only text and text files", "Send it again without images or audio.")
    joined = ""
    for piece in filter(None, words):
        if joined and not joined[-1].isspace() and not piece[0].isspace():
            joined += " "
        joined += piece
    if not joined.strip():
        raise UsageError("the prompt is empty", "Say what to do.")
    return prompt.join(joined, *attached)


def servers(given: Sequence[object]) -> dict[str, Server]:
    found: dict[str, Server] = {}
    for server in given:
        match server:
            case schema.McpServerStdio():
                found[server.name] = Server([server.command, *server.args], env={e.name: e.value for e in server.env})
            case schema.HttpMcpServer():
                found[server.name] = Server(url=server.url, headers={each.name: each.value for each in server.headers})
            case _:
                notice.warn(f"left out the MCP server {getattr(server, 'name', '')}: only stdio and HTTP are supported")
    return found


def _path_or_uri(uri: str) -> str:
    return unquote(urlsplit(uri).path) if uri.startswith("file:///") else uri
