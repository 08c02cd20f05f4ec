"""GitHub, GitHub Enterprise Server and ghe.com."""

import time
from contextlib import suppress
from typing import Literal
from urllib.parse import quote, urlsplit

from meridian.forge import memory, reading, refusals
from meridian.forge.client import Client
from meridian.forge.errors import Forbidden, Missing, Rejected
from meridian.forge.protocol import (
    NOBODY,
    Comment,
    FailedRun,
    Issue,
    Labelling,
    Place,
    Proposal,
    PullRequest,
    Repository,
    User,
)
from meridian.forge.tokens import RIGHTS, Token
from meridian.shapes import Json, as_number, as_object, as_objects, as_text

WRITE_GAP = 1.0
"""GitHub asks for a second between writes."""

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_FAILED = ("failure", "timed_out", "startup_failure")
_REVIEW_KINDS: dict[str, Literal["changes_requested", "approval"]] = {
    "CHANGES_REQUESTED": "changes_requested",
    "APPROVED": "approval",
}

# The REST API can do none of these.
_VIEWER = "query { viewer { login databaseId } }"
_EDITS = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    lastEditedAt editor { login ... on User { databaseId } }
    userContentEdits(first: 100) { nodes { editedAt editor { login ... on User { databaseId } } } }
  } }
}"""
_TO_DRAFT = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
_TO_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


def endpoints(url: str) -> tuple[str, str]:
    """The addresses of a server's REST and GraphQL APIs."""
    host = urlsplit(url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    return f"{url}/api/v3", f"{url}/api/graphql"


class GitHub:
    def __init__(self, place: Place, token: Token) -> None:
        self.place = place
        self._token = token
        rest, self._graphql_url = endpoints(place.url)
        self._client = Client(place, token, rest, ("per_page", 100), _HEADERS)
        self._repo = f"/repos/{place.repo}"
        self._may_read_checks = True

    def me(self) -> User:
        try:
            return reading.user(self._client.get("/user"))
        except Forbidden:
            # The token of an app, such as that of GitHub Actions, has no `/user`.
            return _actor(self._graphql(_VIEWER, {}).get("viewer"))

    def repository(self) -> Repository:
        found = self._client.get(self._repo)
        rights = as_object(found.get("permissions"))
        # To an app's token, GitHub gives no permissions here, or all as false.
        return Repository(as_text(found.get("default_branch")), bool(rights.get("push") or not rights.get("pull")))

    def can_write(self, user: User) -> bool:
        # GitHub does not find some apps, such as Copilot, among its users. That answer costs quota, so it is kept.
        key = f"no user {user.id} at {self.place.url}/{self.place.repo}"
        if user == NOBODY or time.time() < as_number(self._client.memory.get(key).get("until")):
            return False
        try:
            found = self._client.get(f"{self._repo}/collaborators/{quote(user.login, safe='')}/permission")
        except Missing:
            self._client.memory.put(key, {"until": time.time() + 3600})
            return False
        return found.get("permission") in ("admin", "maintain", "write")

    def issue(self, number: int) -> Issue:
        with reading.naming(self, f"issue {number}"):
            found = self._client.get(f"{self._repo}/issues/{number}")
        # An issue that was moved to another repository redirects to its new number there.
        if found.get("pull_request") or found.get("number") != number:
            raise reading.absent(self.place, f"issue {number}: that is a pull request, or it has been moved")
        return reading.issue(found)

    def labelled_issues(self, label: str) -> list[Issue]:
        name = reading.spelling(label, reading.names(self._client.pages(f"{self._repo}/labels")), self.place)
        # The filter would split a name at its commas.
        query = {"state": "open", "direction": "asc"} | ({} if "," in name else {"labels": name})
        found = self._client.pages(f"{self._repo}/issues", query)
        return reading.in_order((reading.issue(each) for each in found if not each.get("pull_request")), name)

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        given: Json = {}
        editors: list[User] = []
        for event in self._client.pages(f"{self._repo}/issues/{issue.number}/events"):
            name = as_object(event.get("label")).get("name")
            if event.get("event") == "labeled" and reading.same_name(label, name):
                given, editors = event, []
            elif event.get("event") == "renamed":
                editors.append(reading.user(event.get("actor")))
        if not given:
            return None
        at = reading.moment(given.get("created_at"))
        # Times are whole seconds, so an edit in the label's own second may have followed it.
        editors += [_actor(edit.get("editor")) for edit in self._edits(issue) if reading.moment(edit["editedAt"]) >= at]
        return Labelling(str(given.get("id")), reading.user(given.get("actor")), at, tuple(dict.fromkeys(editors)))

    def issue_comments(self, number: int) -> list[Comment]:
        return [reading.comment(each) for each in self._client.pages(f"{self._repo}/issues/{number}/comments")]

    def comment_on_issue(self, number: int, body: str) -> None:
        self._write("POST", f"/issues/{number}/comments", {"body": body})

    def pull_request(self, number: int) -> PullRequest:
        with reading.naming(self, f"pull request {number}"):
            return reading.pull_request(self._client.get(f"{self._repo}/pulls/{number}"))

    def open_pull_requests(self) -> list[PullRequest]:
        return self._pulls({"state": "open", "direction": "asc"})

    def find_pull_request(self, branch: str) -> PullRequest | None:
        # The owner's present name, since the filter does not follow a move as the address does.
        owner = reading.user(self._client.get(self._repo).get("owner")).login
        found = self._pulls({"state": "all", "head": f"{owner}:{branch}"})
        return reading.best(each for each in found if each.branch == branch)

    def open_pull_request(self, branch: str, base: str, proposal: Proposal) -> PullRequest:
        body = {"head": branch, "base": base, "title": proposal.title, "body": proposal.body, "draft": proposal.draft}
        return reading.open_once(self, branch, lambda: reading.pull_request(self._write("POST", "/pulls", body)))

    def update_pull_request(self, number: int, proposal: Proposal) -> PullRequest:
        found = self._write("PATCH", f"/pulls/{number}", {"title": proposal.title, "body": proposal.body})
        pull = reading.pull_request(found)
        if pull.state != "open" or pull.draft == proposal.draft:
            return pull
        self._graphql(_TO_DRAFT if proposal.draft else _TO_READY, {"id": found.get("node_id")}, WRITE_GAP)
        return pull._replace(draft=proposal.draft)

    def merge_pull_request(self, number: int, head: str, *, squash: bool) -> None:
        self._write("PUT", f"/pulls/{number}/merge", {"merge_method": "squash" if squash else "merge", "sha": head})

    def failed_runs(self, pull: PullRequest) -> list[FailedRun]:
        checks = [_failed_check(each) for each in self._checks(pull.head) if each.get("conclusion") in _FAILED]
        statuses = self._client.pages(f"{self._repo}/commits/{pull.head}/status", key="statuses")
        return checks + [
            FailedRun(
                id=f"status-{each.get('id')}",
                name=as_text(each.get("context")),
                description=as_text(each.get("description")),
                url=as_text(each.get("target_url")),
            )
            for each in statuses
            if each.get("state") in ("failure", "error")
        ]

    def log(self, run: FailedRun) -> str:
        return self._client.download(f"{self._repo}/actions/jobs/{run.job}/logs") if run.job else ""

    def pull_comments(self, number: int) -> list[Comment]:
        comments = self.issue_comments(number)
        reviews = {each.get("id"): each for each in self._client.pages(f"{self._repo}/pulls/{number}/reviews")}
        for review in reviews.values():
            state = as_text(review.get("state"))
            if state != "PENDING" and (review.get("body") or state == "CHANGES_REQUESTED"):
                kind = _REVIEW_KINDS.get(state, "review")
                comments.append(reading.comment(review, "review")._replace(kind=kind, resolved=state == "DISMISSED"))
        for each in self._client.pages(f"{self._repo}/pulls/{number}/comments"):
            state = reviews.get(each.get("pull_request_review_id"), {}).get("state")
            if state != "PENDING":
                comments.append(_line_comment(each)._replace(resolved=state == "DISMISSED"))
        return reading.oldest_first(comments)

    def comment_on_pull(self, number: int, body: str, reply_to: Comment | None = None) -> None:
        if reply_to and reply_to.thread:
            # If the thread has been deleted, the reply becomes a plain comment.
            with suppress(Missing):
                self._write("POST", f"/pulls/{number}/comments/{reply_to.thread}/replies", {"body": body})
                return
        self.comment_on_issue(number, body)

    def _pulls(self, query: dict[str, str]) -> list[PullRequest]:
        found = self._client.pages(f"{self._repo}/pulls", query)
        return [reading.pull_request(each) for each in found if not reading.is_from_fork(each)]

    def _checks(self, commit: str) -> list[Json]:
        """A commit's check runs. A fine-grained token may not read those, but may read the jobs of Actions."""
        if self._may_read_checks:
            try:
                return list(self._client.pages(f"{self._repo}/commits/{commit}/check-runs", key="check_runs"))
            except Forbidden:
                self._may_read_checks = False
        runs = self._client.pages(f"{self._repo}/actions/runs", {"head_sha": commit}, key="workflow_runs")
        return [
            job
            for run in runs
            if run.get("conclusion") != "success"
            for job in self._client.pages(f"{self._repo}/actions/runs/{run.get('id')}/jobs", key="jobs")
        ]

    def _edits(self, issue: Issue) -> list[Json]:
        """The edits of an issue's body. GraphQL has no conditional requests, so it is asked only after a change."""
        key, version = f"edits of {issue.url}", memory.digest(f"{issue.updated_at} {issue.body}")
        known = self._client.memory.get(key)
        if known.get("version") == version:
            return as_objects(known.get("edits"))
        owner, name = self.place.repo.split("/")
        data = self._graphql(_EDITS, {"owner": owner, "name": name, "number": issue.number})
        found = as_object(as_object(data.get("repository")).get("issue"))
        # The last edit is asked for by itself, since the history may be longer than what was read of it.
        last = {"editedAt": found.get("lastEditedAt"), "editor": found.get("editor")}
        history = as_objects(as_object(found.get("userContentEdits")).get("nodes"))
        edits = [edit for edit in (*history, last) if edit.get("editedAt")]
        self._client.memory.put(key, {"version": version, "edits": edits})
        return edits

    def _write(self, method: str, path: str, body: Json) -> Json:
        return self._client.write(method, self._repo + path, body, WRITE_GAP)

    def _graphql(self, query: str, variables: Json, gap: float = 0) -> Json:
        """A query's data. GraphQL reports its failures in a successful response."""
        reply = self._client.write("POST", self._graphql_url, {"query": query, "variables": variables}, gap)
        errors = as_objects(reply.get("errors"))
        if not errors:
            return as_object(reply.get("data"))
        kind, said = errors[0].get("type"), refusals.cleaned(as_text(errors[0].get("message")), self._token)
        if kind in ("RATE_LIMITED", "RATE_LIMIT"):
            raise refusals.rate_limited(self.place, 60)
        if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            cause = f"the token in {self._token.source} has too few rights ({said})"
            raise Forbidden(cause, f"It needs {RIGHTS['github']}.")
        raise Rejected(f"{self.place.url} rejects a query: {said}", "Mend that, then try again.")


def _actor(value: object) -> User:
    """A user as GraphQL gives one."""
    found = as_object(value)
    return reading.user({"login": found.get("login"), "id": found.get("databaseId")})


def _failed_check(check: Json) -> FailedRun:
    """A check run, or a job of Actions. The check run of a job has that job's id."""
    output = as_object(check.get("output"))
    said = "\n".join(filter(None, (as_text(output.get(part)) for part in ("title", "summary", "text"))))
    is_job = "run_id" in check or as_object(check.get("app")).get("slug") == "github-actions"
    return FailedRun(
        id=f"check-{check.get('id')}",
        name=as_text(check.get("name")),
        description=said or as_text(check.get("conclusion")).replace("_", " "),
        url=as_text(check.get("html_url")),
        job=str(check.get("id")) if is_job else "",
    )


def _line_comment(found: Json) -> Comment:
    return reading.comment(found, "line")._replace(
        kind="line",
        path=as_text(found.get("path")),
        # `line` is null once a later commit has changed that line.
        line=reading.whole(found.get("line") or found.get("original_line")) or None,
        diff=as_text(found.get("diff_hunk")),
        thread=str(found.get("in_reply_to_id") or found.get("id")),
    )
