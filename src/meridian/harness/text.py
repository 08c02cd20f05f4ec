"""Any program that takes a prompt, prints its report and says by its exit code how it went."""

import re

from meridian.config.sections.harnesses import Entry
from meridian.harness.base import Command, Launch, Quirks, ignored
from meridian.shapes import Json

QUIRKS = Quirks(structured=False, sessions=False, system_prompt=False)

PRESETS = {
    "aider": Entry(
        command=(
            *("aider", "--model={model}", "--message-file={prompt_file}", "--yes-always", "--no-auto-commits"),
            *("--no-dirty-commits", "--no-gitignore", "--no-pretty", "--no-stream", "--no-fancy-input"),
            *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"),
            *("--no-detect-urls", "--chat-history-file=/dev/null", "--input-history-file=/dev/null"),
        ),
        # Aider exits 0 after all of these. Only a last one counts: it prints its token use after each reply.
        fails_on=(
            r"(?ms)^(litellm\.\w+|(Invalid|Ambiguous) command):(?!.*^Tokens: )|^Only \d+ reflections allowed"
            r"|^(Empty response received from LLM|Model \S+ has hit a token limit)"
        ),
    )
}


def command(launch: Launch) -> Command:
    values = {"{model}": launch.model, "{prompt_file}": launch.prompt_file}
    # With no model named, the program's own default is better than an empty flag.
    words = [word for word in launch.command if launch.model or not word.endswith("={model}")]
    argv = [re.sub(r"\{model\}|\{prompt_file\}", lambda found: values[found[0]], word) for word in words]
    warnings = ignored("a text harness", launch)
    if launch.max_cost is not None or launch.max_tokens is not None:
        warnings.append("a text harness cannot apply budgets")
    # Aider would otherwise open a browser on every address that an error names.
    return Command([*argv, *launch.extra_args], {"BROWSER": "true"}, warnings)


def parse(event: Json) -> tuple[()]:
    return ()
