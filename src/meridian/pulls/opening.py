"""Open the pull request of a case, or bring it up to date."""

import hashlib
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.forge.protocol import Proposal, PullRequest
from meridian.merge.seen import require_work
from meridian.mission.record import Mission
from meridian.pulls import description, pushing, sources, spawns
from meridian.pulls.cases import Begun, Case, Described, Push
from meridian.pulls.context import Context
from meridian.pulls.sources import Source
from meridian.records.spawn import Spawn
from meridian.shapes import as_text
from meridian.spawn import plan
from meridian.store import locks
from meridian.text import plain_newlines


class Wishes(NamedTuple):
    """What the user has asked of the pull request."""

    base: str | None = None
    title: str | None = None
    draft: bool = False
    seen: str | None = None
    """The stamp of the work that the user was shown. Other work is refused."""


_NO_WISHES = Wishes()


class Opened(NamedTuple):
    pull: PullRequest
    push: Push
    is_new: bool


def open_for(context: Context, work: Spawn | Mission, wishes: Wishes) -> Opened:
    """Push the work of a spawn or a mission, and open or update its pull request."""
    project = context.project
    case = spawns.case_of(project, work)
    with locks.locked(case.lock):
        case.read()
        source = sources.of(project, work)
        require_work(wishes.seen, source.series[-1])
        pull = find(context, case)
        if pull and pull.state == "closed":
            raise MeridianError(f"the pull request of {work.id} was closed: {pull.url}", "Reopen it there first.")
        if pull and pull.state == "merged" and (isinstance(work, Mission) or work.pull_url):
            raise MeridianError(f"the pull request of {work.id} is merged: {pull.url}", "There is nothing to push.")
        if pull and wishes.base not in (None, pull.base):
            raise MeridianError(f"{pull.url} is for the branch {pull.base}", "Leave out --base, or change it there.")
        if (pull and pull.state == "merged") or not (case.state.begun.owner or case.state.rounds):
            case.record(_begun(context, work))
        return publish(context, case, source, wishes)


def publish(context: Context, case: Case, source: Source, wishes: Wishes = _NO_WISHES) -> Opened:
    """Push a case's work whether or not it passes, and have its pull request say which. Hold the case's lock."""
    pull = find(context, case)
    base = pull.base if pull else wishes.base or context.writable_repository().default_branch
    title = context.safe_title(wishes.title) if wishes.title else description.title(context, case, source)
    push = pushing.push(context, case, source, base, title, is_mend=False)
    assert push
    described = description.describe(context, case, source, push)
    is_new = pull is None
    if not pull:
        proposal = Proposal(title, described.body, wishes.draft or described.in_doubt)
        pull = context.forge.open_pull_request(push.branch, base, proposal)
        case.record(Described(pull.number, pull.url, _digest(pull.body), described.in_doubt))
    pull = update(context, case, pull, described, wishes._replace(title=title if wishes.title else None))
    return Opened(pull, push, is_new)


def find(context: Context, case: Case) -> PullRequest | None:
    """The case's pull request. One whose opening was never recorded is found by its branch."""
    if case.state.pull:
        return context.forge.pull_request(case.state.pull.number)
    pushing.confirm(context, case)
    return context.forge.find_pull_request(case.state.pushes[-1].branch) if case.state.pushes else None


def update(
    context: Context, case: Case, pull: PullRequest, described: description.Description, wishes: Wishes = _NO_WISHES
) -> PullRequest:
    """Renew what the pull request says. Its title stays, and so do a person's edits and choice of draft or ready."""
    last = case.state.pull
    is_unedited = last is not None and last.body == _digest(pull.body)
    body = described.body if is_unedited else description.renewed(pull.body, described.body)
    has_verdict_changed = last is not None and last.in_doubt != described.in_doubt
    draft = wishes.draft or (described.in_doubt if has_verdict_changed else pull.draft)
    title = wishes.title or pull.title
    if (title, _digest(body), draft) != (pull.title, _digest(pull.body), pull.draft):
        pull = context.forge.update_pull_request(pull.number, Proposal(title, body, draft))
    if (now := Described(pull.number, pull.url, _digest(described.body), described.in_doubt)) != last:
        case.record(now)
    spawns.link(context.project, case)
    spawns.leave_note(context.project, case, "it is a draft" if pull.draft else "")
    return pull


def _begun(context: Context, work: Spawn | Mission) -> Begun:
    project = context.project
    if isinstance(work, Mission):
        owner, reference = work.id, work.spec().issue
    else:
        owner, reference = spawns.origin(project, work).id, as_text(plan.kept(project, work).get("issue"))
    if not reference:
        return Begun(owner=owner)
    issue = context.forge.issue(int(reference))
    return Begun(issue.number, issue.title, owner)


def _digest(body: str) -> str:
    """Tells bodies apart, but not by the white space that a forge may change."""
    return hashlib.sha256(plain_newlines(body).strip().encode("utf-8", "replace")).hexdigest()[:16]
