"""A model on MLX, inside the worker's process."""

import json
import re
from collections.abc import Generator
from contextlib import closing, contextmanager
from typing import Any

from meridian.config import settings
from meridian.config.sections.mlx import Settings
from meridian.llm import chat, dimensions, machine, mlx_weights, names
from meridian.llm.draft import THINKING_TAGS, Draft, new_call_id
from meridian.llm.mlx_engine import Engine
from meridian.llm.mlx_weights import as_model_errors
from meridian.llm.residency import ResidentModel
from meridian.llm.types import Notify, OnText, Reply, Request, ToolCall, ToolProtocol, no_room
from meridian.shapes import as_list, as_object, as_text
from meridian.store import files
from meridian.store.project import Project
from meridian.text import encode

_KV_BITS = {"16bit": 16, "8bit": 8.5, "4bit": 4.5}


class MlxModel:
    """A `Model` that runs on mlx-lm."""

    def __init__(self, project: Project, name: str, limits: dimensions.Limits, notify: Notify) -> None:
        config = settings.read(project, Settings)
        self._settings = config
        self._folder = mlx_weights.folder(names.source(project, "mlx", name) or name, config.weights, notify)
        size = sum(path.stat().st_size for path in self._folder.glob("*.safetensors"))
        model_shape = dimensions.from_config(files.read_json(self._folder / "config.json"), size)
        self.context = limits.context(
            model_shape, config.context, machine.memory_for_model(), _KV_BITS[config.kv_cache]
        )
        self.resident = ResidentModel(self._load, notify)
        with self.resident.use() as engine:
            self.parameters = engine.parameters
            self.protocol: ToolProtocol = "native" if engine.tokenizer.has_tool_calling else "constrained"

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        with self.resident.use() as engine:
            prompt, opening_tag = _prompt(engine.tokenizer, request)
            if (room := self.context - len(prompt)) <= 0:
                raise no_room(len(prompt), self.context)
            draft = Draft(on_text, _thinking_tags(engine.tokenizer))
            draft.write(opening_tag)
            with as_model_errors("generate a reply"):
                reply = engine.generate(
                    prompt, request._replace(max_tokens=min(request.max_tokens or room, room)), draft
                )
            if request.tools and not draft.aborted:
                return with_calls(reply, engine.tokenizer, request)
            return reply

    def count(self, request: Request) -> int:
        with self.resident.use() as engine:
            return len(_prompt(engine.tokenizer, request)[0])

    def unload(self) -> None:
        self.resident.release()

    @contextmanager
    def _load(self) -> Generator[Engine, None, None]:
        with as_model_errors(f"load {self._folder}"):
            engine = Engine(self._folder, self._settings)
        with closing(engine):
            yield engine


def with_calls(reply: Reply, tokenizer: Any, request: Request) -> Reply:
    """Move the calls out of the text, by mlx-lm's parser for this model. One that it cannot read stays text."""
    calls: list[ToolCall] = []

    def take_call(match: re.Match[str]) -> str:
        try:
            parsed = tokenizer.tool_parser(match[1], chat.tools(request))
        except (ValueError, LookupError, SyntaxError, TypeError, AttributeError):
            return match[0]
        for call in map(as_object, as_list(parsed) or [parsed]):
            calls.append(ToolCall(new_call_id(), as_text(call.get("name")), json.dumps(call.get("arguments", {}))))
        return ""

    start = re.escape(tokenizer.tool_call_start)
    end = re.escape(tokenizer.tool_call_end) if tokenizer.tool_call_end else r"\Z"
    text = re.sub(f"{start}(.*?){end}", take_call, reply.text, flags=re.S)
    return reply._replace(text=text.strip(), tool_calls=tuple(calls), finish="tool_calls") if calls else reply


def _prompt(tokenizer: Any, request: Request) -> tuple[list[int], str]:
    """The tokens, and the tag if the template has already opened a thinking block for the reply."""
    if not tokenizer.has_tool_calling:
        request = chat.without_tools(request)
    switches = chat.template_switches(request.effort)
    # A schema holds from the first token on, which leaves no place for thinking.
    if request.schema:
        switches["enable_thinking"] = False
    with as_model_errors("apply the model's chat template"):
        text = tokenizer.apply_chat_template(
            [chat.for_template(message) for message in request.messages],
            tools=chat.tools(request) or None,
            add_generation_prompt=True,
            tokenize=False,
            **switches,
        )
        tokens = tokenizer.encode(encode(text).decode(), add_special_tokens=False)
    opening = _thinking_tags(tokenizer)[0]
    return tokens, opening if text.rstrip().endswith(opening) and not request.schema else ""


def _thinking_tags(tokenizer: Any) -> tuple[str, str]:
    return (tokenizer.think_start, tokenizer.think_end) if tokenizer.has_thinking else THINKING_TAGS
