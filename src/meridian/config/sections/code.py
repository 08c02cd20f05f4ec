"""The further rankings that `code search` uses when keywords give no clear answer."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    semantic: Annotated[bool, Arg("Rerank the best files with the embedding model", env="MERIDIAN_CODE_SEMANTIC")] = (
        False
    )
    graph: Annotated[
        bool, Arg("Follow calls, imports, inheritance and containment from the best hits", env="MERIDIAN_CODE_GRAPH")
    ] = False
