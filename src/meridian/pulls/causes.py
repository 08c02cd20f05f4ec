"""What a pull request asks of its agent: failed CI, the comments of writers, and a base that conflicts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from meridian.forge.protocol import Comment, FailedRun, PullRequest
from meridian.pulls import posts
from meridian.pulls.cases import Case, Cause
from meridian.pulls.context import Context
from meridian.pulls.posts import Discussion
from meridian.spawn.prompt import join, material
from meridian.text import cut_middle, one_line
from meridian.verify import ci_logs
from meridian.workspace.git import Repository

_MOST_COMMENTS = 30
"""In one round. The others wait for the next."""
_MOST_LOGS = 5
_LONGEST_COMMENT = 6000
_LINES_BEFORE = 6
_REPLY = r"(?im)^[\s>*_-]*reply (\d+)[*_]*:[*_]*[ \t]*(.+)$"


class Found(NamedTuple):
    """The causes that no round has dealt with."""

    head: str
    runs: Sequence[FailedRun]
    comments: Sequence[Comment]
    conflicts: bool

    @property
    def is_empty(self) -> bool:
        return not (self.runs or self.comments or self.conflicts)


def find(context: Context, case: Case, pull: PullRequest, discussion: Discussion, head: str, tip: str) -> Found:
    handled = case.state.handled
    failed = context.forge.failed_runs(pull._replace(head=head))
    runs = [run for run in failed if _run_id(head, run) not in handled]
    comments = [each for each in discussion.requests() if each.id not in handled]
    conflicts = _conflict_id(head) not in handled and _conflicts(context.main, head, tip)
    return Found(head, runs, comments[:_MOST_COMMENTS], conflicts)


def listed(context: Context, found: Found, base: str) -> list[Cause]:
    """The causes as a round records them. Comments come first, in the order in which the agent gets them."""
    causes = [
        Cause(each.id, f"the comment by {context.safe_title(each.author.login)}", each.id if each.thread else "")
        for each in found.comments
    ]
    causes += [Cause(_run_id(found.head, run), f"the failure of {context.safe_title(run.name)}") for run in found.runs]
    if found.conflicts:
        causes.append(Cause(_conflict_id(found.head), f"the conflict with {context.safe_title(base)}"))
    return causes


def for_agent(context: Context, found: Found, discussion: Discussion) -> str:
    """The comments and the failures, quoted, with what to do about them."""
    parts = [_comment(context, number, each, discussion, found.head) for number, each in enumerate(found.comments, 1)]
    parts += [_run(context, run, with_log=number < _MOST_LOGS) for number, run in enumerate(found.runs)]
    if found.comments:
        parts.append(
            "The comments are by maintainers. Make the changes to the code that they ask for, or say why you do not. "
            "In your report, answer each on one line of its own: `Reply NUMBER: ANSWER`."
        )
    if found.runs:
        parts.append("Fix what made CI fail, without weakening a test. If your change is not the cause, say so.")
    return join(*parts)


def replies_in(report: str) -> tuple[dict[int, str], str]:
    """The agent's answer to each comment, by its number, and the rest of its report."""
    replies = {int(number[:6]): answer.strip() for number, answer in re.findall(_REPLY, report)}
    return replies, re.sub(_REPLY, "", report).strip()


def _run_id(head: str, run: FailedRun) -> str:
    """A job that is run again on the same commit, and fails again, is the same cause."""
    return f"ci:{head}:{run.name}"


def _conflict_id(head: str) -> str:
    return f"conflict:{head}"


@lru_cache(maxsize=1000)
def _conflicts(main: Repository, head: str, tip: str) -> bool:
    """Git is asked, since a forge learns of a conflict only some time after a push."""
    code, _, complaint = main.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", tip, head)
    if code not in (0, 1):
        raise main.failure("merge-tree", complaint)
    return code == 1


def _run(context: Context, run: FailedRun, *, with_log: bool) -> str:
    log = ci_logs.useful_part(context.forge.log(run)) if with_log and run.job else ""
    return material("This job of CI failed", join(one_line(run.name, 200), cut_middle(run.description, 2000), log))


def _comment(context: Context, number: int, comment: Comment, discussion: Discussion, head: str) -> str:
    before = discussion.comments[: discussion.comments.index(comment)]
    thread = [each for each in before if comment.thread and each.thread == comment.thread][-5:]
    said = [f"{each.author.login}: {one_line(posts.without_mark(each.body), 600)}" for each in thread]
    place = f"{comment.path}:{comment.line}" if comment.line else comment.path
    text = join(
        f"On {place}\n{_lines(context, comment, head)}" if place else "",
        "\n".join(["Earlier in this thread:", *said]) if said else "",
        f"{comment.author.login} wrote:\n{cut_middle(comment.body, _LONGEST_COMMENT)}",
    )
    return material(f"Comment {number}", text)


def _lines(context: Context, comment: Comment, head: str) -> str:
    """The lines that a comment is about. The last is the one that it names."""
    if comment.diff:
        return cut_middle("\n".join(comment.diff.splitlines()[-_LINES_BEFORE:]), 2000)
    if not comment.line:
        return ""
    _, content, _ = context.main.attempt("cat-file", "blob", f"{head}:{comment.path}")
    return cut_middle("\n".join(content.split("\n")[: comment.line][-_LINES_BEFORE:]), 2000)
