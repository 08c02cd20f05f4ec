"""The embedded runtime, which runs `local` models."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    model: Annotated[
        str, Arg("What `-m local` runs; by default one that fits the memory", env="MERIDIAN_LOCAL_MODEL", guarded=True)
    ] = ""
    context: Annotated[int | None, Arg("The context size in tokens; by default what fits, to 16,384", low=256)] = None
    threads: Annotated[
        int | None, Arg("Inference threads; by default the idle cores but one", low=1, env="MERIDIAN_LOCAL_THREADS")
    ] = None
    gpu_layers: Annotated[int | None, Arg("Layers to put on the GPU; by default as many as fit", low=0)] = None
    kv_type: Annotated[Literal["f16", "q8_0", "q4_0"], Arg("How the KV cache is stored")] = "f16"
