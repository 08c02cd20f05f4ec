"""How much context fits in a given memory, from a model's own dimensions."""

from typing import NamedTuple

from meridian.llm.types import ModelError
from meridian.shapes import Json, as_list, as_number, as_object

GB = 1 << 30
_WORKING_MEMORY = 0.3 * GB
_SMALLEST_CONTEXT = 1024
_USUAL_CONTEXT = 16_384


class Shape(NamedTuple):
    """The dimensions of a model that decide how much memory it needs."""

    weight_bytes: int
    trained_context: int
    """0 if it is not stated."""
    kv_values: int
    """How many numbers one token adds to the KV cache, over all layers."""

    def context_in(self, memory: float, kv_bits: float) -> int:
        """How many tokens of context fit in that many bytes beside the weights, in steps of 256."""
        room = memory - self.weight_bytes - _WORKING_MEMORY
        return int(room * 8 / (self.kv_values * kv_bits)) // 256 * 256


class Limits(NamedTuple):
    """The user's `--budget`, in tokens, and `--vram`, in GB."""

    budget: int | None = None
    vram: float | None = None

    def context(self, shape: Shape, configured: int | None, memory: float | None = None, kv_bits: float = 16) -> int:
        """The context to run with. Unless asked for more it stays modest, since the whole cache is reserved at once."""
        if self.vram is not None:
            fits = _context_for_vram(shape, self.vram, kv_bits)
        elif configured:
            fits = configured
        elif memory and shape.kv_values:
            fits = min(self.budget or _USUAL_CONTEXT, max(shape.context_in(memory, kv_bits), 2 * _SMALLEST_CONTEXT))
        else:
            fits = self.budget or _USUAL_CONTEXT
        caps = [cap for cap in (self.budget, configured, max(shape.trained_context, 0)) if cap]
        return min([fits, *caps])


def _context_for_vram(shape: Shape, vram: float, kv_bits: float) -> int:
    if not shape.kv_values:
        raise ModelError("other", "this model does not state its dimensions", "Use --budget TOKENS in place of --vram.")
    if (context := shape.context_in(vram * GB, kv_bits)) >= _SMALLEST_CONTEXT:
        return context
    needed = (shape.weight_bytes + _WORKING_MEMORY + _SMALLEST_CONTEXT * shape.kv_values * kv_bits / 8) / GB
    raise ModelError(
        "other",
        f"this model does not fit in {vram:g} GB: with the least context it needs {needed + 0.05:.1f} GB",
        "Raise --vram, or choose a smaller or more quantized model.",
    )


def from_gguf(metadata: Json, weight_bytes: int) -> Shape:
    """Read a shape from the keys of a GGUF file, which Ollama reports too."""

    def field(name: str) -> object:
        return metadata.get(f"{metadata.get('general.architecture')}.{name}")

    def summed(name: str) -> float:
        # Models whose layers differ give a list.
        return sum(map(as_number, as_list(field(name)))) or as_number(field(name)) * as_number(field("block_count"))

    heads = max(map(as_number, [field("attention.head_count"), *as_list(field("attention.head_count"))]))
    key = as_number(field("attention.key_length")) or as_number(field("embedding_length")) / (heads or 1)
    value = as_number(field("attention.value_length")) or key
    kv_heads = summed("attention.head_count_kv") or summed("attention.head_count")
    return Shape(weight_bytes, int(as_number(field("context_length"))), int(kv_heads * (key + value)))


def from_config(config: Json, weight_bytes: int) -> Shape:
    """Read a shape from a Hugging Face `config.json`."""
    config = config | as_object(config.get("text_config"))
    heads = as_number(config.get("num_attention_heads"))
    size = as_number(config.get("head_dim")) or as_number(config.get("hidden_size")) / (heads or 1)
    kv_heads = (as_number(config.get("num_key_value_heads")) or heads) * as_number(config.get("num_hidden_layers"))
    return Shape(weight_bytes, int(as_number(config.get("max_position_embeddings"))), int(kv_heads * size * 2))
