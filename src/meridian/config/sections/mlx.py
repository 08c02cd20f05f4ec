"""MLX, which runs `mlx:` models."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg

Weights = Literal["stored", "8bit", "6bit", "4bit", "3bit", "mixed_4_6", "mixed_3_6", "mixed_3_4", "mixed_2_6"]


class Settings(NamedTuple):
    weights: Annotated[Weights, Arg("Quantize the weights, once; mixed_A_B gives B bits to sensitive layers")] = (
        "stored"
    )
    kv_cache: Annotated[Literal["16bit", "8bit", "4bit"], Arg("How the KV cache is stored")] = "16bit"
    kv_window: Annotated[int | None, Arg("Keep only this many tokens in the KV cache", low=16)] = None
    sink_tokens: Annotated[int, Arg("With kv_window, how many of the first tokens always stay", low=0)] = 4
    context: Annotated[int | None, Arg("The context size in tokens; by default what fits, to 16,384", low=256)] = None
