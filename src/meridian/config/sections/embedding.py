"""The model that compares texts by meaning, for code search, memory and `report search --semantic`."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    model: Annotated[
        str,
        Arg(
            "A name on huggingface.co, or a folder; it holds onnx/model_quantized.onnx and tokenizer.json",
            env="MERIDIAN_EMBEDDING_MODEL",
            guarded=True,
        ),
    ] = "Xenova/all-MiniLM-L6-v2"
    download: Annotated[
        bool, Arg("Whether the model may be downloaded when it is first needed", env="MERIDIAN_EMBEDDING_DOWNLOAD")
    ] = True
