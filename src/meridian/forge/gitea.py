"""Gitea, and Forgejo, which has its API."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Literal
from urllib.parse import quote, unquote, urljoin, urlsplit

from meridian.forge import memory, reading
from meridian.forge.client import Client
from meridian.forge.errors import Forbidden, Missing, Rejected
from meridian.forge.protocol import Comment, FailedRun, Issue, Labelling, Place, Proposal, PullRequest, Repository, User
from meridian.forge.tokens import Token
from meridian.shapes import Json, as_object, as_objects, as_text, parse_object

_DRAFT_PREFIX = r"(?i)^(\s*(wip:|\[wip\]))+\s*"
_WRITING = ("write", "admin", "owner")
_REVIEW_KINDS: dict[str, Literal["review", "changes_requested", "approval"]] = {
    "COMMENT": "review",
    "REQUEST_CHANGES": "changes_requested",
    "APPROVED": "approval",
}
_MOST_SEARCHED = 200
"""Gitea cannot filter closed pull requests by branch, nor jobs by commit, so only the latest are searched."""


class Gitea:
    def __init__(self, place: Place, token: Token) -> None:
        self.place = place
        headers = {"Authorization": f"token {token.value}"}
        self._client = Client(place, token, f"{place.url}/api/v1", ("limit", 50), headers)
        self._repo = f"/repos/{place.repo}"

    def me(self) -> User:
        return reading.user(self._client.get("/user"))

    def repository(self) -> Repository:
        found = self._client.get(self._repo)
        return Repository(as_text(found.get("default_branch")), bool(as_object(found.get("permissions")).get("push")))

    def can_write(self, user: User) -> bool:
        if user.id <= 0:
            return False
        # Only an administrator of the repository may ask this, and the answer leaves out most teams.
        with suppress(Missing, Forbidden):
            found = self._client.get(f"{self._repo}/collaborators/{quote(user.login, safe='')}/permission")
            if found.get("permission") in _WRITING:
                return True
        return _is_among(user, self._client.get_list(f"{self._repo}/assignees")) and not self._only_reads(user)

    def issue(self, number: int) -> Issue:
        with reading.naming(self, f"issue {number}"):
            found = self._client.get(f"{self._repo}/issues/{number}")
        if found.get("pull_request"):
            raise reading.absent(self.place, f"issue {number}: that is a pull request")
        return reading.issue(found)

    def labelled_issues(self, label: str) -> list[Issue]:
        known = reading.names(self._client.pages(f"{self._repo}/labels"))
        if label not in known:
            with suppress(Missing, Forbidden):
                known += reading.names(self._client.pages(f"/orgs/{self.place.repo.partition('/')[0]}/labels"))
        name = reading.spelling(label, known, self.place)
        # The filter would split a name at its commas. It also lets every issue through if it does not know the name.
        query = {"state": "open", "type": "issues"} | ({} if "," in name else {"labels": name})
        return reading.in_order(map(reading.issue, self._client.pages(f"{self._repo}/issues", query)), name)

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        given: Json = {}
        editors: list[User] = []
        # Asked for no page, Gitea gives the whole timeline. Its pages can be short or empty before the last.
        for event in self._client.get_list(f"{self._repo}/issues/{issue.number}/timeline"):
            name = as_object(event.get("label")).get("name")
            if event.get("type") == "label" and event.get("body") == "1" and reading.same_name(label, name):
                given, editors = event, []
            elif event.get("type") == "change_title":
                editors.append(reading.user(event.get("user")))
        if not given:
            return None
        at = reading.moment(given.get("created_at"))
        of_body = self._editors_of_body(issue, at)
        certain = of_body is not None or self._is_as_labelled(issue, given)
        editors += (of_body or []) if certain else [issue.author]
        by = reading.user(given.get("user"))
        return Labelling(str(given.get("id")), by, at, tuple(dict.fromkeys(editors)), certain)

    def issue_comments(self, number: int) -> list[Comment]:
        return [reading.comment(each) for each in self._client.get_list(f"{self._repo}/issues/{number}/comments")]

    def comment_on_issue(self, number: int, body: str) -> None:
        self._client.write("POST", f"{self._repo}/issues/{number}/comments", {"body": body})

    def pull_request(self, number: int) -> PullRequest:
        with reading.naming(self, f"pull request {number}"):
            return _pull_request(self._client.get(f"{self._repo}/pulls/{number}"))

    def open_pull_requests(self) -> list[PullRequest]:
        found = self._client.pages(f"{self._repo}/pulls", {"state": "open", "sort": "oldest"})
        return [_pull_request(each) for each in found if not reading.is_from_fork(each)]

    def find_pull_request(self, branch: str) -> PullRequest | None:
        if found := reading.best(each for each in self.open_pull_requests() if each.branch == branch):
            return found
        closed = self._client.pages(f"{self._repo}/pulls", {"state": "closed", "sort": "recentupdate"})
        pulls = (_pull_request(each) for each in islice(closed, _MOST_SEARCHED) if not reading.is_from_fork(each))
        return reading.best(each for each in pulls if each.branch == branch)

    def open_pull_request(self, branch: str, base: str, proposal: Proposal) -> PullRequest:
        path, body = f"{self._repo}/pulls", {"head": branch, "base": base} | _fields(proposal)
        return reading.open_once(self, branch, lambda: _pull_request(self._client.write("POST", path, body)))

    def update_pull_request(self, number: int, proposal: Proposal) -> PullRequest:
        return _pull_request(self._client.write("PATCH", f"{self._repo}/pulls/{number}", _fields(proposal)))

    def merge_pull_request(self, number: int, head: str, *, squash: bool) -> None:
        body = {"Do": "squash" if squash else "merge", "head_commit_id": head}
        self._client.change("POST", f"{self._repo}/pulls/{number}/merge", body)

    def failed_runs(self, pull: PullRequest) -> list[FailedRun]:
        runs: list[FailedRun] = []
        for status in self._client.pages(f"{self._repo}/commits/{pull.head}/status", key="statuses"):
            target, description = as_text(status.get("target_url")), as_text(status.get("description"))
            job = re.search(r"/actions/(runs/\d+/jobs/\d+)$", target)
            # Gitea's Actions report a cancelled job as a failure.
            if status.get("status") in ("failure", "error") and not (job and description == "Has been cancelled"):
                url = urljoin(self.place.url, target) if target.startswith("/") else target
                name = as_text(status.get("context"))
                runs.append(
                    FailedRun(
                        f"status-{pull.head[:12]}-{status.get('id')}", name, description, url, job[1] if job else ""
                    )
                )
        return runs

    def log(self, run: FailedRun) -> str:
        if not run.job:
            return ""
        if job_id := self._job_id(run.job):
            return self._client.download(f"{self._repo}/actions/jobs/{job_id}/logs")
        # Pages take no token, so this works only for a public repository.
        return self._client.download(f"{self.place.url}/{self.place.repo}/actions/{run.job}/logs", anonymous=True)

    def pull_comments(self, number: int) -> list[Comment]:
        comments = self.issue_comments(number)
        path = f"{self._repo}/pulls/{number}/reviews"
        for review in self._client.pages(path):
            # The other states are a review that is not yet submitted, and a request for one.
            if not (kind := _REVIEW_KINDS.get(as_text(review.get("state")))):
                continue
            dismissed = bool(review.get("dismissed"))
            if review.get("body") or kind == "changes_requested":
                comments.append(reading.comment(review, "review")._replace(kind=kind, resolved=dismissed))
            if review.get("comments_count"):
                lines = self._client.get_list(f"{path}/{review.get('id')}/comments")
                comments += map(_line_comment, sorted(lines, key=lambda each: reading.whole(each.get("id"))))
        # Gitea marks only the first comment of a resolved thread.
        comments = reading.oldest_first(comments)
        resolved = {each.thread for each in comments if each.thread and each.resolved}
        return [each._replace(resolved=True) if each.thread in resolved else each for each in comments]

    def comment_on_pull(self, number: int, body: str, reply_to: Comment | None = None) -> None:
        if not reply_to or not reply_to.thread:
            self.comment_on_issue(number, body)
            return
        # There is no call for a reply, but comments on the same line are shown as one thread.
        side = reply_to.thread.partition(":")[0]
        line = {"path": reply_to.path, f"{side}_position": reply_to.line, "body": body}
        self._client.write("POST", f"{self._repo}/pulls/{number}/reviews", {"event": "COMMENT", "comments": [line]})

    def _only_reads(self, user: User) -> bool:
        """Whether an assignee may be one only through a team without write access, as Gitea allows."""
        try:
            teams = self._client.get_list(f"{self._repo}/teams")
        except Rejected:
            return False  # The repository is a person's, so it has no teams.
        in_writers = [self._is_in(team, user) for team in teams if _team_writes(team)]
        if any(in_writers):
            return False
        in_readers = [self._is_in(team, user) for team in teams if not _team_writes(team)]
        if None in in_readers or (any(in_readers) and None in in_writers):
            raise Forbidden(
                f"the token's user cannot tell whether {user.login} may write to {self.place.repo}",
                "Add the token's user to each of the repository's teams, so that it can see their members.",
            )
        return any(in_readers)

    def _is_in(self, team: Json, user: User) -> bool | None:
        """None if the token's user may not see the team's members."""
        try:
            return _is_among(user, list(self._client.pages(f"/teams/{team.get('id')}/members")))
        except (Forbidden, Missing):
            return None

    def _editors_of_body(self, issue: Issue, since: datetime) -> list[User] | None:
        """Who has edited the body. Only a page tells, which takes no token, so for a private repository it is None."""
        page = f"{self.place.url}/{self.place.repo}/issues/{issue.number}/content-history/list?comment_id=0"
        history = parse_object(self._client.download(page, anonymous=True))
        if "results" not in history:
            return None
        editors: list[User] = []
        # The newest comes first, and the last entry is the issue's creation.
        for entry in as_objects(history["results"])[:-1]:
            # The name that is shown can be freely chosen. That in the avatar's address is the login.
            login = re.search(r'src="[^"]*/user/avatar/([^/"]+)/', as_text(entry.get("name")))
            when = re.search(r'<relative-time [^>]*datetime="([^"]+)"', as_text(entry.get("name")))
            if not login or not when:
                return None
            # Times are whole seconds, so an edit in the label's own second may have followed it.
            if reading.moment(when[1]) >= since:
                editors.append(self._user(unquote(login[1])))
        return editors

    def _is_as_labelled(self, issue: Issue, given: Json) -> bool:
        """Whether the issue has not changed since a label event, or has the body that it had when that was last so."""
        key, body = f"body of {issue.url} at {given.get('id')} {given.get('created_at')}", memory.digest(issue.body)
        if known := self._client.memory.get(key):
            return known.get("body") == body
        if issue.updated_at > reading.moment(given.get("created_at")):
            return False
        self._client.memory.put(key, {"body": body})
        return True

    def _user(self, login: str) -> User:
        try:
            return reading.user(self._client.get(f"/users/{quote(login, safe='')}"))
        except Missing:
            return User(0, login)

    def _job_id(self, page: str) -> int | None:
        """The id of the job at a page such as `runs/7/jobs/0`, whose numbers need not be ids."""
        # The first list is right where the run's number is its id. The second is for the repository's owner alone.
        for path, query in ((f"runs/{page.split('/')[1]}/jobs", {}), ("jobs", {"status": "failure"})):
            with suppress(Missing, Forbidden):
                for job in islice(self._client.pages(f"{self._repo}/actions/{path}", query, "jobs"), _MOST_SEARCHED):
                    if urlsplit(as_text(job.get("html_url"))).path.endswith(f"/actions/{page}"):
                        return reading.whole(job.get("id"))
        return None


def _pull_request(found: Json) -> PullRequest:
    pull = reading.pull_request(found)
    return pull._replace(
        title=re.sub(_DRAFT_PREFIX, "", pull.title),
        # Once the branch is deleted, only `label` has its name.
        branch=as_text(as_object(found.get("head")).get("label")) or pull.branch,
    )


def _fields(proposal: Proposal) -> Json:
    title = re.sub(_DRAFT_PREFIX, "", proposal.title)
    return {"title": f"WIP: {title}" if proposal.draft else title, "body": proposal.body}


def _line_comment(found: Json) -> Comment:
    side = "new" if found.get("position") else "old"
    path, line = as_text(found.get("path")), reading.whole(found.get("position") or found.get("original_position"))
    return reading.comment(found, "line")._replace(
        kind="line",
        path=path,
        line=line or None,
        diff=as_text(found.get("diff_hunk")),
        thread=f"{side}:{line}:{path}",
        resolved=bool(found.get("resolver")),
    )


def _is_among(user: User, users: list[Json]) -> bool:
    return any(each.get("id") == user.id for each in users)


def _team_writes(team: Json) -> bool:
    return team.get("permission") in _WRITING or as_object(team.get("units_map")).get("repo.code") in _WRITING
