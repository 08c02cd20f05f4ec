"""The names of task queues and workflows, which a caller and a node must spell alike."""

import re

from meridian.errors import UsageError
from meridian.text import one_line

EVERY_NODE = "meridian/nodes"
"""A task queue that each node polls and that gets no tasks, so Temporal's list of its pollers is the list of nodes."""


def label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:=-]{0,62}", text):
        raise UsageError(f"'{one_line(text, 70)}' cannot be a label", "Use letters, digits, dots and dashes.")
    return text


def repository(url: str) -> str:
    """A repository's name: the last two parts of its path, which are the same by SSH, by HTTPS and on disk."""
    path = re.sub(r"^[^/]*://[^/]*|^[^/]*:", "", url)
    parts = [part for part in path.lower().split("/") if part not in ("", ".", "~", ".git")]
    return "/".join(parts[-2:]).removesuffix(".git")


def label_queue(name: str, url: str) -> str:
    return f"meridian/label/{label(name)}/{repository(url)}"


def node_queue(node: str) -> str:
    return f"meridian/node/{node}"


def workflow_id(process_tag: str) -> str:
    return f"meridian-{process_tag}"
