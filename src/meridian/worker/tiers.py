"""Three sizes of agent, for three sizes of model."""

from typing import NamedTuple

from meridian.config.sections.worker import PlannerName, TierName
from meridian.llm.types import Model

_SMALL_MODEL_PARAMETERS = 10e9


class Tier(NamedTuple):
    """How much context, how many tools and steps, and which planner a size of model gets."""

    name: str
    context: int
    extra_tools: int
    """How many tools it gets beyond the five that every tier gets (`registry.FIRST_FIVE`)."""
    planner: PlannerName
    hits: int
    """How many pieces of code are retrieved for a task."""
    first_request_bytes: int
    """The bytes up to which retrieved code may fill the first request of a simple task."""
    steps: int


SMALL = Tier("small", context=32_768, extra_tools=2, planner="rules", hits=2, first_request_bytes=3_000, steps=30)
MEDIUM = Tier("medium", context=65_536, extra_tools=6, planner="flat", hits=5, first_request_bytes=6_000, steps=100)
LARGE = Tier(
    "large", context=200_000, extra_tools=60, planner="hierarchical", hits=10, first_request_bytes=8_000, steps=300
)
TIERS = (SMALL, MEDIUM, LARGE)


def is_small(model: Model) -> bool:
    """Whether the model is known to have few parameters. Such a one runs at home, where tokens are free."""
    return 0 < model.parameters < _SMALL_MODEL_PARAMETERS


def choose(name: TierName, model: Model) -> Tier:
    """The named tier, or for `auto` the one that suits the model's size and context."""
    if name != "auto":
        return next(tier for tier in TIERS if tier.name == name)
    if is_small(model):
        return SMALL
    return next((tier for tier in TIERS if model.context <= tier.context), LARGE)


def step_down(tier: Tier, share_left: float) -> Tier:
    """The tier for what is left of the token allowance: one lower at 10%, two lower at 5%."""
    if share_left <= 0.05:
        steps_down = 2
    elif share_left <= 0.10:
        steps_down = 1
    else:
        return tier
    return TIERS[max(0, TIERS.index(tier) - steps_down)]
