"""The tool calls that carry out a reply's patches, so that rules, hooks and approvals see them like any other."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.llm.types import ToolCall
from meridian.worker.protocols.dialects import MalformedReply, new_call
from meridian.worker.protocols.patches import Patch
from meridian.worker.tools import edits

_EXAMPLE = "src/app.py\n<<<<<<< SEARCH\nthe old lines\n=======\nthe new lines\n>>>>>>> REPLACE"


def for_patches(
    patches: Iterable[Patch], text_of: Callable[[str], str], may_write: Callable[[str], bool], *, after_work: bool
) -> Iterator[ToolCall]:
    """Yield a call for each patch that is not yet applied, or raise MalformedReply.

    Each patch is judged against the file as those before it will have left it.
    """
    texts: dict[str, str] = {}
    for patch in patches:
        if not (path := patch.path):
            raise MalformedReply(
                "That edit could not be read, so nothing was changed", f"Use edit_file, or write:\n{_EXAMPLE}"
            )
        if path not in texts:
            texts[path] = text_of(path)
        text = texts[path]
        if patch.deletes and text:
            if patch.old.split() != text.split() or not may_write(path):
                raise MalformedReply(
                    f"That diff cannot delete {path}, so nothing was changed", "If you may, run `rm` on it."
                )
            texts[path] = ""
            yield new_call("run_command", {"command": f"rm -- {shlex.quote(path)}"})
        elif patch.deletes or patch.is_applied(text, after_work=after_work):
            continue
        elif patch.old or text:
            anchored = patch.anchored(text)
            old, new = anchored.old, anchored.new
            with suppress(MeridianError):  # The call will fail in the same way, and say why.
                texts[path] = edits.replace(text, old, new, path)
            yield new_call("edit_file", {"path": path, "old": old, "new": new})
        else:
            texts[path] = patch.new
            yield new_call("write_file", {"path": path, "content": patch.new})
