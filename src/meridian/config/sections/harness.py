"""Each vendor harness's model when none is named. Empty leaves the choice to the harness."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    claude: Annotated[str, Arg("Claude Code's model", env="MERIDIAN_HARNESS_MODEL_CLAUDE")] = ""
    codex: Annotated[str, Arg("Codex's model", env="MERIDIAN_HARNESS_MODEL_CODEX")] = ""
    opencode: Annotated[str, Arg("OpenCode's model", env="MERIDIAN_HARNESS_MODEL_OPENCODE")] = ""
    gemini_cli: Annotated[str, Arg("Gemini CLI's model", env="MERIDIAN_HARNESS_MODEL_GEMINI_CLI")] = ""
    copilot: Annotated[str, Arg("Copilot CLI's model", env="MERIDIAN_HARNESS_MODEL_COPILOT")] = ""
    qwen_code: Annotated[str, Arg("Qwen Code's model", env="MERIDIAN_HARNESS_MODEL_QWEN_CODE")] = ""
    pi: Annotated[str, Arg("pi's model", env="MERIDIAN_HARNESS_MODEL_PI")] = ""
