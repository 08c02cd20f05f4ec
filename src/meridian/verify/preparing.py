"""Tell a check that later checks depend on from one that only judges."""

import re

_PREPARES = r"\b(?:build|compile|generate|codegen|install|migrate|setup|cmake)\b|^make\s*(?:all|-j\S*)?$"
# A test runner compiles by itself what these would.
_NOT_NEEDED = r"^(?:cargo|go) build\b[^;&|]*$"


def prepares(command: str) -> bool:
    """Whether a check looks like a step such as `npm run build`."""
    return bool(re.search(_PREPARES, command.strip())) and not re.search(_NOT_NEEDED, command.strip())
