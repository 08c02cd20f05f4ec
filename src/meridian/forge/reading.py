"""What the three forges' modules share in reading their replies. Gitea's are modelled on GitHub's."""

from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from datetime import UTC, datetime

from meridian.errors import suggest
from meridian.forge.errors import Missing, Rejected
from meridian.forge.protocol import NOBODY, Comment, Forge, Issue, Place, PullRequest, User
from meridian.shapes import Json, as_number, as_object, as_objects, as_text
from meridian.text import one_line, plain_newlines


def whole(value: object) -> int:
    return int(as_number(value))


def prose(value: object) -> str:
    """A text that a person wrote. A browser sends it with CRLF."""
    return plain_newlines(as_text(value))


def moment(value: object) -> datetime:
    """A time in ISO's form; the start of 1970 if there is none."""
    try:
        found = datetime.fromisoformat(as_text(value))
    except ValueError:
        return datetime.fromtimestamp(0, UTC)
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def user(value: object) -> User:
    found = as_object(value)
    login = as_text(found.get("login") or found.get("username"))
    return User(whole(found.get("id")), login) if login else NOBODY


def issue(found: Json) -> Issue:
    """An issue of GitHub or Gitea."""
    return Issue(
        number=whole(found.get("number")),
        url=as_text(found.get("html_url")),
        title=as_text(found.get("title")),
        body=prose(found.get("body")),
        author=user(found.get("user")),
        is_open=found.get("state") == "open",
        labels=tuple(names(as_objects(found.get("labels")))),
        updated_at=moment(found.get("updated_at")),
    )


def comment(found: Json, prefix: str = "comment") -> Comment:
    """A comment, note or review of any forge. Each sort is numbered apart, so `prefix` keeps their ids apart."""
    created = found.get("created_at") or found.get("submitted_at")
    return Comment(
        id=f"{prefix}-{found.get('id')}",
        author=user(found.get("user") or found.get("author")),
        body=prose(found.get("body")),
        created_at=moment(created),
        updated_at=moment(found.get("updated_at") or created),
    )


def pull_request(found: Json) -> PullRequest:
    """A pull request of GitHub or Gitea."""
    head = as_object(found.get("head"))
    is_merged, is_open = bool(found.get("merged_at")), found.get("state") == "open"
    return PullRequest(
        number=whole(found.get("number")),
        url=as_text(found.get("html_url")),
        title=as_text(found.get("title")),
        body=prose(found.get("body")),
        draft=bool(found.get("draft")),
        author=user(found.get("user")),
        state="merged" if is_merged else "open" if is_open else "closed",
        branch=as_text(head.get("ref")),
        head=as_text(head.get("sha")),
        base=as_text(as_object(found.get("base")).get("ref")),
    )


def is_from_fork(pull: Json) -> bool:
    """Whether a pull request of GitHub or Gitea comes from another repository, which may have been deleted."""
    head, base = (as_object(as_object(pull.get(side)).get("repo")).get("id") for side in ("head", "base"))
    return head != base


def names(labels: Iterable[Json]) -> list[str]:
    return [as_text(label.get("name")) for label in labels]


def same_name(one: str, other: object) -> bool:
    return one.casefold() == as_text(other).casefold()


def spelling(label: str, known: list[str], place: Place) -> str:
    """A label as the repository spells it."""
    matching = [name for name in known if same_name(label, name)]
    if not matching:
        raise Missing(
            f"{place.repo} has no label '{one_line(label, 80)}'",
            f"{suggest(label, known)} To use this one, create it at {place.url}/{place.repo}.",
        )
    return label if label in matching else matching[0]


def oldest_first(comments: Iterable[Comment]) -> list[Comment]:
    return sorted(comments, key=lambda each: each.created_at)


def in_order(issues: Iterable[Issue], label: str) -> list[Issue]:
    """The open issues that really have the label, each once: pages can shift while they are read."""
    found = {each.number: each for each in issues if each.is_open and each.has_label(label)}
    return [found[number] for number in sorted(found)]


def best(pulls: Iterable[PullRequest]) -> PullRequest | None:
    """The open pull request, else the newest."""
    return max(pulls, key=lambda each: (each.state == "open", each.number), default=None)


def open_once(forge: Forge, branch: str, create: Callable[[], PullRequest]) -> PullRequest:
    """Create a pull request. Each forge rejects a second one from a branch, and then the first is returned."""
    try:
        return create()
    except Rejected:
        existing = forge.find_pull_request(branch)
        if existing and existing.state == "open":
            return existing
        raise


@contextmanager
def naming(forge: Forge, what: str) -> Generator[None, None, None]:
    """Say what was not found, unless it is the whole repository that cannot be seen."""
    try:
        yield
    except Missing:
        forge.repository()
        raise absent(forge.place, what) from None


def absent(place: Place, what: str) -> Missing:
    return Missing(f"{place.repo} has no {what}", f"Check the number at {place.url}/{place.repo}.")
