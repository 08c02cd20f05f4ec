"""What every step on a pull request needs: the project, its forge and its git remote."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from meridian import notice, secrets
from meridian.forge import connect, posting, tokens
from meridian.forge.errors import Forbidden
from meridian.forge.protocol import Comment, Forge, PullRequest, Repository, User
from meridian.pulls.remote import Remote
from meridian.store import files, worktree_folders
from meridian.store.project import Project, user_folder
from meridian.workspace import git


class Context:
    def __init__(self, project: Project, forge: Forge) -> None:
        self.project, self.forge = project, forge
        self.main = git.require(project.root, "a pull request")
        self.remote = Remote(self.main)
        self.listed_pulls: dict[int, PullRequest] = {}
        """The open pull requests, if this look began by listing them, which costs one request for all."""
        self._writers: dict[User, bool] = {}
        self._unknown: set[User] = set()

    def refresh(self) -> None:
        """Forget what may have changed on the forge or the remote since the last look."""
        self.remote.forget()
        self.listed_pulls = {}
        self._writers.clear()

    @cached_property
    def me(self) -> User:
        """The token's user."""
        return self.forge.me()

    def can_write(self, user: User) -> bool:
        if user not in self._writers:
            self._writers[user] = self.forge.can_write(user)
        return self._writers[user]

    def is_by_writer(self, comment: Comment) -> bool:
        """Like `can_write`. Where the token may not ask, the answer is no, so that no comment can stop the rest."""
        try:
            return self.can_write(comment.author)
        except Forbidden as error:
            self._writers[comment.author] = False
            if comment.author not in self._unknown:
                self._unknown.add(comment.author)
                notice.warn(f"the comments of {comment.author.login} are passed over: {error.cause}. {error.next_step}")
            return False

    def writable_repository(self) -> Repository:
        """The repository, if the token may open pull requests in it."""
        repository = self.forge.repository()
        if not repository.can_push:
            raise Forbidden(
                f"the token's user has no write access to {self.forge.place.repo}",
                "Give that user write access, or use the token of one who has it.",
            )
        return repository

    def safe(self, text: str) -> str:
        """Text of an agent, a check or a stranger, made fit to post."""
        return posting.safe(text, self._local_paths())

    def safe_title(self, text: str) -> str:
        return posting.safe_title(text, self._local_paths())

    def safe_message(self, message: str) -> str:
        """A commit's message, made fit to push."""
        return posting.safe(message, self._local_paths()).rstrip("\n") + "\n"

    def code_block(self, text: str) -> str:
        return posting.code_block(text, self._local_paths())

    def _local_paths(self) -> list[Path]:
        folders = worktree_folders.listed(self.project.state)
        worktrees = [worktree for folder in folders for worktree in folder.glob("*")]
        return [*worktrees, *folders, self.main.top, self.project.state, user_folder(), Path.home()]


@contextmanager
def connected(project: Project) -> Generator[Context, None, None]:
    """Connect to the project's forge. Within the block, nothing that is started gets a forge's token."""
    place, token = connect.find(project)
    context = Context(project, connect.open_forge(place, token))
    if token.value in (files.read_text(context.main.common / "config") or ""):
        notice.warn("the forge's token is in .git/config, where agents can read it; use a credential helper instead")
    with secrets.withholding(_variables_with(token.value)):
        yield context


def _variables_with(token: str) -> list[str]:
    """The forges' own variables, and any other that holds the same token or a header for git to log in with."""
    values = [token, *(os.environ.get(name, "").strip() for name in tokens.VARIABLES)]
    # A short value is no real token, and would be found in every variable.
    long_ones = [value for value in values if len(value) >= 8]
    copies = [name for name, held in os.environ.items() if held == token or any(each in held for each in long_ones)]
    headers = [
        name for name, held in os.environ.items() if name.startswith("GIT_CONFIG_") and "authorization:" in held.lower()
    ]
    return sorted({*tokens.VARIABLES, *copies, *headers})
