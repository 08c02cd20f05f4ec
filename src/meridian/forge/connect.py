"""Give a project's forge."""

from meridian.config import settings
from meridian.config.sections.forge import Settings
from meridian.forge import places, tokens
from meridian.forge.protocol import Forge, Place
from meridian.store.project import Project
from meridian.workspace import git


def connect(project: Project) -> Forge:
    """The project's forge, with the user's token. No request is made yet."""
    return open_forge(*find(project))


def find(project: Project) -> tuple[Place, tokens.Token]:
    """Where the project's forge is, and the user's token for it."""
    chosen = settings.read(project, Settings)
    place = places.find(chosen, _origin(project))
    return place, tokens.find(place, url_is_set=bool(chosen.url))


def open_forge(place: Place, token: tokens.Token) -> Forge:
    match place.kind:
        case "github":
            from meridian.forge.github import GitHub

            return GitHub(place, token)
        case "gitlab":
            from meridian.forge.gitlab import GitLab

            return GitLab(place, token)
        case "gitea":
            from meridian.forge.gitea import Gitea

            return Gitea(place, token)


def _origin(project: Project) -> list[str]:
    """The address of `origin` as git uses it, after any `insteadOf`, and as it is written."""
    repository = git.locate(project.root)
    written = repository and repository.look_up("config", "--get", "remote.origin.url")
    if not repository or not written:
        return []
    return list(dict.fromkeys([repository.run("ls-remote", "--get-url", "origin"), written]))
