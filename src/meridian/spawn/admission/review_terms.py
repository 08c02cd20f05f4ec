"""What a review will judge by. It is read before the agent starts, since the agent can write the files that say it."""

from meridian.catalog import briefing, profiles
from meridian.config import settings
from meridian.config.sections import review
from meridian.shapes import Json
from meridian.spawn.admission import model_choice
from meridian.store.project import Project


def read(project: Project) -> Json:
    profile = model_choice.first_runnable(project, profiles.load(project, "reviewer"), None)
    return {
        "settings": settings.read(project, review.Settings)._asdict(),
        "documents": briefing.documents(project),
        "reviewer": [profile.model, profile.harness, briefing.compose(project, profile).text],
    }
