"""The environment variables that tie git to one repository.

Git sets them for its hooks and aliases. A program that we start from there must not inherit them, or its git commands
would act on that repository and index instead of its own.
"""

from collections.abc import Mapping

# Those of `git rev-parse --local-env-vars` that name a place, and the two that hooks of a push get as well.
LOCATION = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


def without_location(env: Mapping[str, str]) -> dict[str, str]:
    """A copy of `env` in which git finds its repository from the current folder."""
    cleaned = {name: value for name, value in env.items() if name not in LOCATION}
    if "GIT_INDEX_FILE" in env:
        # A commit's hooks get its date, which every later commit would then carry.
        cleaned.pop("GIT_AUTHOR_DATE", None)
    return cleaned
