"""What Meridian asks of a forge, and the records in which a forge answers.

Each text in a record was written by someone else. Each method may raise the errors of `meridian.forge.errors`.
"""

from datetime import datetime
from typing import Literal, NamedTuple, Protocol

Kind = Literal["github", "gitlab", "gitea"]


class Place(NamedTuple):
    """Where a repository is."""

    kind: Kind
    url: str
    """The forge's own address, such as `https://github.com`, with no slash at its end."""
    repo: str
    """`owner/name`. On GitLab the owner may be a path of groups."""


class User(NamedTuple):
    id: int
    login: str


NOBODY = User(0, "ghost")
"""Stands for a deleted account. It has no rights."""


class Repository(NamedTuple):
    default_branch: str
    can_push: bool
    """False if the forge says that the token's user has no write access."""


class Issue(NamedTuple):
    number: int
    url: str
    title: str
    body: str
    author: User
    is_open: bool
    labels: tuple[str, ...]
    updated_at: datetime

    def has_label(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


class Labelling(NamedTuple):
    """The last time that an issue was given a label."""

    id: str
    """Differs each time that the label is given."""
    by: User
    at: datetime
    editors: tuple[User, ...]
    """Who has changed the issue's title or body since. One of them may also be its author, if `certain` is false."""
    certain: bool = True
    """False where the forge shows only that the issue has changed somehow, perhaps by a comment. Its author then
    counts among the editors."""


class Comment(NamedTuple):
    """A comment on an issue or a pull request, the summary of a review, or a review's comment on a line."""

    id: str
    """Unique within its issue or pull request."""
    author: User
    body: str
    created_at: datetime
    updated_at: datetime
    """Only its author, or someone with write access, can have edited it."""
    kind: Literal["comment", "line", "review", "changes_requested", "approval"] = "comment"
    path: str = ""
    line: int | None = None
    diff: str = ""
    """The part of the diff that ends at that line, where the forge gives it."""
    thread: str = ""
    """The same for a comment and the replies to it. Empty where the forge keeps no thread."""
    resolved: bool = False
    """Whether someone has marked the thread as resolved, or dismissed the review. GitHub tells only the latter."""


class Proposal(NamedTuple):
    """What a pull request says."""

    title: str
    body: str
    draft: bool = False


class PullRequest(NamedTuple):
    number: int
    url: str
    title: str
    """Without the prefix by which some forges mark a draft."""
    body: str
    draft: bool
    author: User
    state: Literal["open", "closed", "merged"]
    branch: str
    head: str
    """The branch's commit. The forge may learn of a push a moment late."""
    base: str
    """The name of the branch that it is to be merged into."""


class FailedRun(NamedTuple):
    """A job of CI, or a commit status, that failed on a pull request's head."""

    id: str
    """Differs for each run, also of the same job on the same commit."""
    name: str
    description: str
    url: str
    job: str = ""
    """What `Forge.log` needs. Empty if the forge has no log of this run."""


class Forge(Protocol):
    """One repository on one forge, as the token's user sees it. Threads may share it.

    A list is whole, whatever the paging. Reading again what has not changed costs none of GitHub's quota, in this
    process or a later one. A write is never sent twice: after `Unavailable`, read whether it arrived.
    """

    @property
    def place(self) -> Place: ...

    def me(self) -> User:
        """The token's user."""
        ...

    def repository(self) -> Repository: ...

    def can_write(self, user: User) -> bool:
        """Whether a user has write access to the repository."""
        ...

    def issue(self, number: int) -> Issue:
        """Raises `Missing` if there is none, also if the number is that of a pull request."""
        ...

    def labelled_issues(self, label: str) -> list[Issue]:
        """The open issues with a label, in any case, oldest first. Raises `Missing` if there is no such label."""
        ...

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        """Who last gave the issue this label, and who edited it after that. None if the forge has no record of it."""
        ...

    def issue_comments(self, number: int) -> list[Comment]:
        """An issue's discussion, oldest first."""
        ...

    def comment_on_issue(self, number: int, body: str) -> None: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def open_pull_requests(self) -> list[PullRequest]:
        """The open pull requests from branches of the repository itself, not of forks."""
        ...

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """The pull request from this branch of the repository itself: the open one, else the newest."""
        ...

    def open_pull_request(self, branch: str, base: str, proposal: Proposal) -> PullRequest:
        """Open a pull request from a branch that has been pushed. If it has an open one, return that unchanged."""
        ...

    def update_pull_request(self, number: int, proposal: Proposal) -> PullRequest: ...

    def merge_pull_request(self, number: int, head: str, *, squash: bool) -> None:
        """Merge a pull request if `head` is still its commit. Else, or if a rule forbids it, raises `Rejected`."""
        ...

    def failed_runs(self, pull: PullRequest) -> list[FailedRun]:
        """What has failed on the head, less what has been run again since, and what was cancelled."""
        ...

    def log(self, run: FailedRun) -> str:
        """A run's raw log. Empty if there is none, or the token may not read it."""
        ...

    def pull_comments(self, number: int) -> list[Comment]:
        """All that people wrote on a pull request, oldest first: comments, submitted reviews and their lines."""
        ...

    def comment_on_pull(self, number: int, body: str, reply_to: Comment | None = None) -> None:
        """Comment on a pull request: in the thread of `reply_to`, if that has one."""
        ...
