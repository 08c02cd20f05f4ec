"""Convert a safetensors checkpoint of SmolLM2 or SmolLM3 to a GGUF file, without torch.

llama.cpp's own converter needs torch and is not published as a package. Its `gguf` library does the writing here.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from meridian.errors import missing_extra
from meridian.llm.types import ModelError
from meridian.shapes import Json, as_object, as_objects
from meridian.store import files

_ROWS_AT_ONCE = 512
_SENSITIVE_TENSORS = ("embed_tokens", "lm_head", "v_proj")


class Family(NamedTuple):
    """A kind of model that can be converted."""

    architecture: str
    """Its name in llama.cpp, and its `model_type` in `config.json`."""
    tokenizer_steps: list[str]
    pre_tokenizer: str
    """llama.cpp's name for those steps."""
    build: Literal["q8_0", "q4_0"]


# Models under 3B parameters lose too much at 4 bits.
_FAMILIES = (
    Family("llama", ["Digits", "ByteLevel"], "smollm", "q8_0"),
    Family("smollm3", ["Split", "ByteLevel"], "llama-bpe", "q4_0"),
)


def check(folder: Path, name: str) -> Family:
    """The checkpoint's family. Any other is refused: it would convert, into a model that talks nonsense."""
    config = files.read_json(folder / "config.json")
    tokenizer = files.read_json(folder / "tokenizer.json")
    steps = [step.get("type") for step in as_objects(as_object(tokenizer.get("pre_tokenizer")).get("pretokenizers"))]
    for family in _FAMILIES:
        is_alike = config.get("model_type") == family.architecture and steps == family.tokenizer_steps
        if is_alike and not config.get("rope_scaling"):
            return family
    raise ModelError(
        "other",
        f"{name} has no GGUF file, and only safetensors of the SmolLM2 family and of SmolLM3 are converted",
        "Name a GGUF build of it (mostly a repository that ends in -GGUF), or run it with ollama: or mlx:.",
    )


def to_gguf(folder: Path, into: Path, report: Callable[[float], None]) -> None:
    """Convert the checkpoint in `folder` to a file in the folder `into`. `report` is told the fraction that is done."""
    try:
        import_module("ml_dtypes")  # Teaches numpy bfloat16.
        gguf, safetensors = import_module("gguf"), import_module("safetensors")
    except ImportError:
        raise missing_extra("local", "converting a model") from None
    config = files.read_json(folder / "config.json")
    family = check(folder, str(folder))
    writer = gguf.GGUFWriter(into / f"model-{family.build}.gguf", family.architecture)
    try:
        _describe(gguf, writer, config, family)
        _add_vocabulary(gguf, writer, folder, config["vocab_size"], family)
        with ExitStack() as stack:
            opened = [stack.enter_context(safetensors.safe_open(path, "np")) for path in folder.glob("*.safetensors")]
            sources = {name: file for file in opened for name in list(file.keys())}
            _write(gguf, writer, config, sources, family, report)
    except (KeyError, ValueError, IndexError, TypeError, safetensors.SafetensorError) as error:
        advice = "Fetch it again: a file may be damaged or missing."
        raise ModelError("other", f"cannot convert the model in {folder}: {error!r}", advice) from None
    finally:
        writer.close()


def _describe(gguf: Any, writer: Any, config: Json, family: Family) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{family.build.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base((as_object(config.get("rope_parameters")) or config)["rope_theta"])


def _add_vocabulary(gguf: Any, writer: Any, folder: Path, size: int, family: Family) -> None:
    tokenizer = files.read_json(folder / "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token.setdefault("bos", False)
    # As in transformers, a template in a file of its own wins over one in the tokenizer's settings.
    special.chat_template = files.read_text(folder / "chat_template.jinja") or special.chat_template
    special.add_to_gguf(writer, quiet=True)


def _write(
    gguf: Any, writer: Any, config: Json, sources: Json, family: Family, report: Callable[[float], None]
) -> None:
    """Write the tensors. All are declared first and then written one by one, so that only one is ever in memory."""
    numpy = import_module("numpy")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    if not sources:
        raise ValueError("no weights")
    for name, file in sources.items():
        shape = file.get_slice(name).get_shape()
        kind = _stored_as(gguf, name, shape, family)
        stored = gguf.quants.quant_shape_to_byte_shape(shape, kind)
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise KeyError(name)
        writer.add_tensor_info(renamed, stored, numpy.dtype("uint8"), int(numpy.prod(stored)), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (name, file) in enumerate(sources.items()):
        tensor = _for_llama_cpp(name, file.get_tensor(name), config)
        kind = _stored_as(gguf, name, tensor.shape, family)
        if tensor.ndim == 2:
            writer.write_tensor_data(numpy.concatenate([gguf.quants.quantize(rows, kind) for rows in _slices(tensor)]))
        else:
            writer.write_tensor_data(tensor.astype("float32"))
        report(done / len(sources))


def _stored_as(gguf: Any, name: str, shape: Sequence[int], family: Family) -> Any:
    """A tensor's type in the file. Those that suffer most from rounding keep 8 bits in every build."""
    if len(shape) != 2:
        return gguf.GGMLQuantizationType.F32
    is_sensitive = any(part in name for part in _SENSITIVE_TENSORS)
    return gguf.GGMLQuantizationType["Q8_0" if is_sensitive else family.build.upper()]


def _for_llama_cpp(name: str, tensor: Any, config: Json) -> Any:
    """Reorder a query or key tensor's rows, and return any other tensor as it is.

    Hugging Face rotates the two halves of each head; llama.cpp rotates neighbouring pairs.
    """
    heads_by_layer = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    heads = heads_by_layer.get(name.split(".")[-2])
    if not heads:
        return tensor
    return tensor.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def _slices(tensor: Any) -> Iterator[Any]:
    for start in range(0, len(tensor), _ROWS_AT_ONCE):
        yield tensor[start : start + _ROWS_AT_ONCE].astype("float32")
