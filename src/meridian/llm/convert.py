"""Convert a safetensors checkpoint of the SmolLM2 family to an 8-bit GGUF file, without torch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from meridian.errors import missing_extra
from meridian.llm.types import ModelError
from meridian.shapes import Json, as_object, as_objects
from meridian.store import files

_ROWS_AT_ONCE = 512


def check(folder: Path, name: str) -> None:
    """Refuse a checkpoint of another architecture or tokenizer. It would convert, into a model that talks nonsense."""
    config = files.read_json(folder / "config.json")
    tokenizer = files.read_json(folder / "tokenizer.json")
    steps = [step.get("type") for step in as_objects(as_object(tokenizer.get("pre_tokenizer")).get("pretokenizers"))]
    if config.get("model_type") != "llama" or config.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
        raise ModelError(
            "other",
            f"{name} has no GGUF file, and only safetensors of the SmolLM2 family are converted",
            "Name a GGUF build of it (mostly a repository that ends in -GGUF), or run it with ollama: or mlx:.",
        )


def to_gguf(folder: Path, target: Path, report: Callable[[float], None]) -> None:
    """Convert the checkpoint in `folder`. `report` is told the fraction that is done."""
    try:
        import_module("ml_dtypes")  # Teaches numpy bfloat16.
        gguf, safetensors = import_module("gguf"), import_module("safetensors")
    except ImportError:
        raise missing_extra("local", "converting a model") from None
    config = files.read_json(folder / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _describe(gguf, writer, config)
        _add_vocabulary(gguf, writer, folder, config["vocab_size"])
        with ExitStack() as stack:
            opened = [stack.enter_context(safetensors.safe_open(path, "np")) for path in folder.glob("*.safetensors")]
            _write(gguf, writer, config, {name: file for file in opened for name in list(file.keys())}, report)
    except (KeyError, ValueError, IndexError, TypeError, safetensors.SafetensorError) as error:
        advice = "Fetch it again: a file may be damaged or missing."
        raise ModelError("other", f"cannot convert the model in {folder}: {error!r}", advice) from None
    finally:
        writer.close()


def _describe(gguf: Any, writer: Any, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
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


def _add_vocabulary(gguf: Any, writer: Any, folder: Path, size: int) -> None:
    tokenizer = files.read_json(folder / "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token.setdefault("bos", False)
    # As in transformers, a template in a file of its own wins over one in the tokenizer's settings.
    special.chat_template = files.read_text(folder / "chat_template.jinja") or special.chat_template
    special.add_to_gguf(writer, quiet=True)


def _write(gguf: Any, writer: Any, config: Json, sources: Json, report: Callable[[float], None]) -> None:
    """Write the tensors. All are declared first and then written one by one, so that only one is ever in memory."""
    numpy, q8 = import_module("numpy"), gguf.GGMLQuantizationType.Q8_0
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    if not sources:
        raise ValueError("no weights")
    for name, file in sources.items():
        shape = file.get_slice(name).get_shape()
        kind = q8 if len(shape) == 2 else gguf.GGMLQuantizationType.F32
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
        if tensor.ndim == 2:
            writer.write_tensor_data(numpy.concatenate([gguf.quants.quantize(rows, q8) for rows in _slices(tensor)]))
        else:
            writer.write_tensor_data(tensor.astype("float32"))
        report(done / len(sources))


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
