"""Each vendor harness's model when none is named. Empty leaves the choice to the harness."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    claude: Annotated[str, Arg("Claude Code's model", env="MERIDIAN_HARNESS_MODEL_CLAUDE")] = ""
    codex: Annotated[str, Arg("Codex's model", env="MERIDIAN_HARNESS_MODEL_CODEX")] = ""
    opencode: Annotated[str, Arg("OpenCode's model", env="MERIDIAN_HARNESS_MODEL_OPENCODE")] = ""
