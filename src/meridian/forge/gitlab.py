"""GitLab. Its merge requests are the protocol's pull requests."""

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from meridian.forge import reading
from meridian.forge.client import Client
from meridian.forge.errors import Missing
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
from meridian.forge.tokens import Token
from meridian.shapes import Json, as_list, as_object, as_text

_DEVELOPER = 30
_DRAFT_PREFIX = r"(?i)^(\s*(draft:|\[draft\]|\(draft\)))+\s*"
# The REST API tells of an edit only in a system note, which is in English whatever the user's language.
_EDIT_NOTE = r"(<\w+>)*changed (the )?(description|title)"


class GitLab:
    def __init__(self, place: Place, token: Token) -> None:
        self.place = place
        self._client = Client(place, token, f"{place.url}/api/v4", ("per_page", 100))
        self._project = f"/projects/{quote(place.repo, safe='')}"

    def me(self) -> User:
        return reading.user(self._client.get("/user"))

    def repository(self) -> Repository:
        found, me = self._client.get(self._project), self._client.get("/user")
        # `permissions` leaves out access through an invited group, and an administrator needs none.
        can_push = self.can_write(reading.user(me)) or bool(me.get("is_admin"))
        return Repository(as_text(found.get("default_branch")), can_push)

    def can_write(self, user: User) -> bool:
        if user == NOBODY:
            return False
        try:
            member = self._client.get(f"{self._project}/members/all/{user.id}")
        except Missing:
            return False
        return reading.whole(member.get("access_level")) >= _DEVELOPER and member.get("state", "active") == "active"

    def issue(self, number: int) -> Issue:
        with reading.naming(self, f"issue {number}"):
            return _issue(self._client.get(f"{self._project}/issues/{number}"))

    def labelled_issues(self, label: str) -> list[Issue]:
        name = reading.spelling(label, reading.names(self._client.pages(f"{self._project}/labels")), self.place)
        found = self._client.pages(f"{self._project}/issues", {"state": "opened", "labels": name, "sort": "asc"})
        return reading.in_order(map(_issue, found), name)

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        events = [
            event
            for event in self._client.pages(f"{self._project}/issues/{issue.number}/resource_label_events")
            if event.get("action") == "add" and reading.same_name(label, as_object(event.get("label")).get("name"))
        ]
        if not events:
            return None
        given = max(events, key=lambda event: reading.whole(event.get("id")))
        at = reading.moment(given.get("created_at"))
        notes = [reading.comment(note) for note in self._notes(issue.number) if note.get("system")]
        editors = [note.author for note in notes if note.created_at >= at and re.match(_EDIT_NOTE, note.body)]
        return Labelling(str(given.get("id")), reading.user(given.get("user")), at, tuple(dict.fromkeys(editors)))

    def issue_comments(self, number: int) -> list[Comment]:
        return reading.oldest_first(reading.comment(note) for note in self._notes(number) if _is_public_comment(note))

    def comment_on_issue(self, number: int, body: str) -> None:
        self._client.write("POST", f"{self._project}/issues/{number}/notes", {"body": body})

    def pull_request(self, number: int) -> PullRequest:
        with reading.naming(self, f"merge request {number}"):
            return _pull_request(self._client.get(f"{self._project}/merge_requests/{number}"))

    def open_pull_requests(self) -> list[PullRequest]:
        return self._pulls({"state": "opened", "sort": "asc"})

    def find_pull_request(self, branch: str) -> PullRequest | None:
        return reading.best(self._pulls({"state": "all", "source_branch": branch}))

    def open_pull_request(self, branch: str, base: str, proposal: Proposal) -> PullRequest:
        path, body = f"{self._project}/merge_requests", {"source_branch": branch, "target_branch": base}
        body |= _fields(proposal)
        return reading.open_once(self, branch, lambda: _pull_request(self._client.write("POST", path, body)))

    def update_pull_request(self, number: int, proposal: Proposal) -> PullRequest:
        return _pull_request(self._client.write("PUT", f"{self._project}/merge_requests/{number}", _fields(proposal)))

    def merge_pull_request(self, number: int, head: str, *, squash: bool) -> None:
        # Without `squash`, the project's own setting decides.
        body: Json = {"sha": head, "squash": True} if squash else {"sha": head}
        self._client.write("PUT", f"{self._project}/merge_requests/{number}/merge", body)

    def failed_runs(self, pull: PullRequest) -> list[FailedRun]:
        pipeline = as_object(self._client.get(f"{self._project}/merge_requests/{pull.number}").get("head_pipeline"))
        if pipeline.get("status") in (None, "success") or not self._is_of(pipeline, pull.head):
            return []
        runs = self._failed_jobs(pipeline)
        # The statuses repeat the jobs, and add those of outside services.
        statuses = self._client.pages(
            f"{self._project}/repository/commits/{pipeline.get('sha')}/statuses", {"pipeline_id": pipeline["id"]}
        )
        known = {run.id for run in runs}
        runs += [run for run in map(_failed_run, _failures(statuses)) if run.id not in known]
        if not runs and pipeline.get("status") == "failed":
            reason = as_text(pipeline.get("yaml_errors")) or "The pipeline failed before any job did."
            return [FailedRun(f"pipeline-{pipeline['id']}", "pipeline", reason, as_text(pipeline.get("web_url")))]
        return runs

    def log(self, run: FailedRun) -> str:
        return self._client.download(f"{self._project}/jobs/{run.job}/trace") if run.job else ""

    def pull_comments(self, number: int) -> list[Comment]:
        comments: list[Comment] = []
        for discussion in self._client.pages(f"{self._project}/merge_requests/{number}/discussions"):
            for note in filter(_is_public_comment, map(as_object, as_list(discussion.get("notes")))):
                position = as_object(note.get("position"))
                comment = reading.comment(note)._replace(
                    kind="line" if position else "comment",
                    path=as_text(position.get("new_path") or position.get("old_path")),
                    line=reading.whole(position.get("new_line") or position.get("old_line")) or None,
                    # A reply to a lone comment would make it a thread, which can hold up the merge until resolved.
                    thread="" if discussion.get("individual_note") else as_text(discussion.get("id")),
                    resolved=bool(note.get("resolved")),
                )
                comments.append(comment)
        return reading.oldest_first(comments)

    def comment_on_pull(self, number: int, body: str, reply_to: Comment | None = None) -> None:
        path = f"{self._project}/merge_requests/{number}"
        if reply_to and reply_to.thread:
            # If the thread has been deleted, the reply becomes a plain comment.
            with suppress(Missing):
                self._client.write("POST", f"{path}/discussions/{reply_to.thread}/notes", {"body": body})
                return
        self._client.write("POST", f"{path}/notes", {"body": body})

    def _notes(self, number: int) -> Iterable[Json]:
        return self._client.pages(f"{self._project}/issues/{number}/notes", {"sort": "asc"})

    def _pulls(self, query: dict[str, str]) -> list[PullRequest]:
        found = self._client.pages(f"{self._project}/merge_requests", query)
        return [_pull_request(each) for each in found if each.get("source_project_id") == each.get("target_project_id")]

    def _is_of(self, pipeline: Json, head: str) -> bool:
        """Whether a pipeline ran on this commit, or on a trial merge of it. After a push, the old one lingers."""
        if pipeline.get("sha") == head:
            return True
        if not re.fullmatch(r"refs/merge-requests/\d+/(merge|train)", as_text(pipeline.get("ref"))):
            return False
        commit = self._client.get(f"{self._project}/repository/commits/{pipeline.get('sha')}")
        return head in as_list(commit.get("parent_ids"))

    def _failed_jobs(self, pipeline: Json) -> list[FailedRun]:
        """The failed jobs of a pipeline, and of the child pipelines that it started in this project."""
        path, query = f"{self._project}/pipelines/{pipeline.get('id')}", {"scope[]": "failed"}
        jobs = _failures(self._client.pages(f"{path}/jobs", query))
        runs = [_failed_run(job)._replace(job=str(job.get("id"))) for job in jobs]
        for bridge in _failures(self._client.pages(f"{path}/bridges", query)):
            child = as_object(bridge.get("downstream_pipeline"))
            if child and child.get("project_id") == pipeline.get("project_id"):
                runs += self._failed_jobs(child)
        return runs


def _issue(found: Json) -> Issue:
    return Issue(
        number=reading.whole(found.get("iid")),
        url=as_text(found.get("web_url")),
        title=as_text(found.get("title")),
        body=reading.prose(found.get("description")),
        author=reading.user(found.get("author")),
        is_open=found.get("state") == "opened",
        labels=tuple(map(as_text, as_list(found.get("labels")))),
        updated_at=reading.moment(found.get("updated_at")),
    )


def _pull_request(found: Json) -> PullRequest:
    state = found.get("state")
    return PullRequest(
        number=reading.whole(found.get("iid")),
        url=as_text(found.get("web_url")),
        title=re.sub(_DRAFT_PREFIX, "", as_text(found.get("title"))),
        body=reading.prose(found.get("description")),
        draft=bool(found.get("draft")),
        author=reading.user(found.get("author")),
        # It is `locked` for the moment of its merge.
        state="merged" if state == "merged" else "closed" if state == "closed" else "open",
        branch=as_text(found.get("source_branch")),
        head=as_text(found.get("sha")),
        base=as_text(found.get("target_branch")),
    )


def _fields(proposal: Proposal) -> Json:
    title = re.sub(_DRAFT_PREFIX, "", proposal.title)
    return {"title": f"Draft: {title}" if proposal.draft else title, "description": proposal.body}


def _is_public_comment(note: Json) -> bool:
    """False for GitLab's own notes, and for internal ones, which an agent might repeat where all can read."""
    return not (note.get("system") or note.get("internal") or note.get("confidential"))


def _failures(jobs: Iterable[Json]) -> list[Json]:
    return [job for job in jobs if job.get("status") == "failed" and not job.get("allow_failure")]


def _failed_run(job: Json) -> FailedRun:
    return FailedRun(
        id=f"job-{job.get('id')}",
        name=as_text(job.get("name")),
        description=as_text(job.get("description")) or as_text(job.get("failure_reason")).replace("_", " "),
        url=as_text(job.get("web_url") or job.get("target_url")),
    )
