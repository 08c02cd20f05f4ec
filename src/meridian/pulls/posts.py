"""Our own comments. Each ends in a mark that names its occasion, so none is posted twice or taken for a request."""

import re
from collections.abc import Sequence

from meridian.forge.protocol import Comment
from meridian.pulls.context import Context
from meridian.text import cut_middle
from meridian.workspace import subjects

_MARK = r"(?m)^<!-- meridian: (\S+) -->\s*\Z"
_LONGEST_REPORT = 6000


def occasion_of(comment: Comment) -> str | None:
    """What a comment's mark names. A person who quotes one of ours does not end with the bare mark."""
    found = re.search(_MARK, comment.body)
    return found[1] if found else None


def without_mark(body: str) -> str:
    return re.sub(_MARK, "", body)


def from_report(context: Context, report: str) -> str:
    """An agent's report, fit to post."""
    return context.safe(cut_middle(subjects.without_offer(report), _LONGEST_REPORT))


class Discussion:
    """The comments on an issue or a pull request, as they were when it was made."""

    def __init__(self, context: Context, number: int, *, is_pull: bool) -> None:
        self._context, self._number, self._is_pull = context, number, is_pull
        forge = context.forge
        self.comments = forge.pull_comments(number) if is_pull else forge.issue_comments(number)

    def has_posted(self, occasion: str) -> bool:
        return self._position(occasion) is not None

    def post_once(self, occasion: str, body: str, reply_to: Comment | None = None) -> None:
        """Post a comment, unless we have posted one for this occasion."""
        if self.has_posted(occasion):
            return
        marked = f"{body.rstrip()}\n\n<!-- meridian: {occasion} -->"
        if self._is_pull:
            self._context.forge.comment_on_pull(self._number, marked, reply_to)
        else:
            self._context.forge.comment_on_issue(self._number, marked)

    def requests(self) -> list[Comment]:
        """The comments that may start work."""
        return self._requests_among(self.comments)

    def replies_to(self, occasion: str) -> list[Comment]:
        """Those of them that came after our comment for an occasion."""
        position = self._position(occasion)
        return [] if position is None else self._requests_among(self.comments[position + 1 :])

    def _requests_among(self, comments: Sequence[Comment]) -> list[Comment]:
        open_ones = (each for each in comments if each.body.strip() and each.kind != "approval" and not each.resolved)
        return [each for each in open_ones if not occasion_of(each) and self._context.is_by_writer(each)]

    def _position(self, occasion: str) -> int | None:
        # Anyone can copy a mark, so it counts only in a comment by the token's user or another writer.
        context = self._context
        for position, comment in enumerate(self.comments):
            if occasion_of(comment) == occasion and (context.is_by_writer(comment) or comment.author == context.me):
                return position
        return None
