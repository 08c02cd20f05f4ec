"""A model loaded in mlx-lm, with the KV cache that it keeps between requests."""

import gc
import json
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from meridian.config.sections.mlx import Settings
from meridian.llm.draft import Draft
from meridian.llm.types import ModelError, Reply, Request, Usage
from meridian.shapes import Json

_TEMPERATURE = 0.2
_OPENING_TOKENS = 16
"""The most tokens with which a template opens the reply. The next prompt may spell them differently."""


class _Checkpoint(NamedTuple):
    """Copies of the cache's layers that cannot be cut back, as they were after `length` tokens."""

    length: int
    layers: dict[int, Any]


class Engine:
    """Generates replies from tokens, reusing the cache for the start that a prompt shares with the last one."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._mx, self._lm = import_module("mlx.core"), import_module("mlx_lm")
        self._caches = import_module("mlx_lm.models.cache")
        self._folder, self._settings = folder, settings
        self._model, self.tokenizer = self._lm.load(str(folder), tokenizer_config={"trust_remote_code": False})
        self.parameters: int = import_module("mlx_lm.utils").get_total_parameters(self._model)
        self.layers: list[Any] = []
        """The KV cache, layer by layer."""
        self._prompt: list[int] = []
        self._checkpoint: _Checkpoint | None = None

    def close(self) -> None:
        self._model, self.layers, self._checkpoint = None, [], None
        gc.collect()
        self._mx.clear_cache()

    def generate(self, prompt: list[int], request: Request, draft: Draft) -> Reply:
        cached = self._reuse_cache(prompt)
        read = self._take_checkpoint(prompt, cached)
        written, finish = 0, None
        with closing(self._steps(prompt[read:], request)) as steps:
            for step in steps:
                self._prompt = prompt  # Only now is all of it in the cache.
                written, finish = step.generation_tokens, step.finish_reason
                draft.write(step.text)
                if draft.aborted:
                    break
        return draft.reply("length" if finish == "length" else "stop", Usage(len(prompt), written, cached))

    def _steps(self, tokens: list[int], request: Request) -> Any:
        temperature = _TEMPERATURE if request.temperature is None else request.temperature
        return self._lm.stream_generate(
            self._model,
            self.tokenizer,
            tokens,
            max_tokens=request.max_tokens,
            prompt_cache=self.layers,
            sampler=import_module("mlx_lm.sample_utils").make_sampler(temperature),
            logits_processors=[self._constraint(request.schema)] if request.schema else None,
            kv_bits=self._kv_bits,
            quantized_kv_start=0,
        )

    @property
    def _kv_bits(self) -> int | None:
        bits = int(self._settings.kv_cache.removesuffix("bit"))
        return bits if bits < 16 else None

    def _take_checkpoint(self, prompt: list[int], cached: int) -> int:
        """Read most of the prompt, and copy the layers that need it. Returns how many tokens are now in the cache.

        Neither a sliding window (Gemma 3) nor a recurrent state (Qwen 3.5) can be cut back to an earlier token.
        """
        plain = (self._caches.KVCache, self._caches.QuantizedKVCache)
        uncuttable = [index for index, layer in enumerate(self.layers) if type(layer) not in plain]
        length = len(prompt) - _OPENING_TOKENS
        if not uncuttable or length <= cached:
            return cached
        steps = import_module("mlx_lm.generate").generate_step(
            self._mx.array(prompt[cached:length]),
            self._model,
            max_tokens=0,
            prompt_cache=self.layers,
            kv_bits=self._kv_bits,
            quantized_kv_start=0,
        )
        next(steps, None)
        self._checkpoint = _Checkpoint(length, {index: deepcopy(self.layers[index]) for index in uncuttable})
        return length

    def _return_to(self, checkpoint: _Checkpoint) -> None:
        for index, layer in enumerate(self.layers):
            if index in checkpoint.layers:
                self.layers[index] = deepcopy(checkpoint.layers[index])
            else:
                layer.trim(layer.offset - checkpoint.length)

    def _reuse_cache(self, prompt: list[int]) -> int:
        """Cut the cache back to what it shares with a new prompt; returns how many tokens that is."""
        shared = 0
        # The last token is always fed again, since generation needs at least one.
        for old, new in zip(self._prompt, prompt[:-1], strict=False):
            if old != new:
                break
            shared += 1
        self._prompt = []
        if self._checkpoint and self._checkpoint.length > shared:
            self._checkpoint = None
        offset = next((layer.offset for layer in self.layers if hasattr(layer, "offset")), None)
        if shared and offset and self._caches.can_trim_prompt_cache(self.layers):
            self._caches.trim_prompt_cache(self.layers, offset - shared)
            return shared
        if self._checkpoint:
            self._return_to(self._checkpoint)
            return self._checkpoint.length
        self.layers = self._empty_cache()
        return 0

    def _empty_cache(self) -> list[Any]:
        layers: list[Any] = self._caches.make_prompt_cache(self._model)
        if not (window := self._settings.kv_window):
            return layers
        # mlx-lm's own max_kv_size fixes the sinks at four, and does nothing on models that make their own cache.
        rotating, sinks = self._caches.RotatingKVCache, self._settings.sink_tokens
        return [rotating(window, keep=sinks) if type(layer) is self._caches.KVCache else layer for layer in layers]

    @cached_property
    def _vocabulary(self) -> Any:
        path, ends = self._folder / "tokenizer.json", sorted(self.tokenizer.eos_token_ids)
        if not path.exists():
            advice = "Run `meridian models probe` on it, to find another tool protocol."
            raise ModelError("unsupported", "this model has no tokenizer.json to apply a schema with", advice)
        return import_module("llguidance").LLTokenizer(path.read_text("utf-8"), eos_token=ends)

    def _constraint(self, schema: Json) -> Callable[[Any, Any], Any]:
        """A logits processor that leaves only the tokens which the schema allows."""
        mx, matcher_class = self._mx, import_module("llguidance").LLMatcher
        # With free white space, a weak model can pad its reply for ever.
        layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
        matcher = matcher_class(
            self._vocabulary, matcher_class.grammar_from_json_schema(json.dumps(schema), layout), log_level=0
        )
        if matcher.is_error():
            raise ModelError("unsupported", f"the schema cannot be applied: {matcher.get_error()}", "Simplify it.")
        started = False

        def constrain(tokens: Any, logits: Any) -> Any:
            nonlocal started
            if started and not matcher.is_stopped():
                matcher.consume_token(tokens[-1].item())
            started = True
            size = logits.shape[-1]
            allowed = mx.array(memoryview(matcher.compute_logit_bias()[:size].ljust(size, b"\0"))) > 0
            return mx.where(allowed, logits, -mx.inf)

        return constrain
