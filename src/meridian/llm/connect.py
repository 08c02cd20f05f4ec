"""Turn a model's name into a model."""

from meridian.llm.types import Model, Notify
from meridian.store.project import Project


def connect(
    project: Project, model_name: str, *, notify: Notify, budget: int | None = None, vram: float | None = None
) -> Model:
    """`budget` caps the context in tokens; `vram`, in GB, derives it from the model's shape."""
    raise NotImplementedError
