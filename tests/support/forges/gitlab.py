"""A stand-in for GitLab, with a project in a subgroup. It follows the documentation of GitLab's REST API."""

import re
import time
from datetime import UTC, datetime

from support.forges.server import Reply
from support.forges.stand_in import USER_IDS, Refusal, StandIn, route

PROJECT = "/projects/{id}"
_LEVELS = {"read": 20, "write": 30, "admin": 50}
_STATUSES = {"failure": "failed", "success": "success", "pending": "running"}
_SYSTEM_NOTES = {"edited": "changed the description", "renamed": "changed title from **{-old-}** to **{+new+}**"}


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _user(name):
    return {"id": USER_IDS[name], "username": name, "name": name.title(), "state": "active"}


def _found(items, number):
    if int(number) not in items:
        raise Refusal(404, {"message": "404 Not found"})
    return items[int(number)]


def _state(item):
    return "merged" if item.merge_commit else "opened" if item.is_open else "closed"


def _listed(request, items):
    """Every state and the newest first, unless the request says otherwise."""
    kept = [item for item in items if request.query.get("state", "all") in ("all", _state(item))]
    return kept if request.query.get("sort") == "asc" else kept[::-1]


class GitLab(StandIn):
    kind, variable, repo = "gitlab", "GITLAB_TOKEN", "group/sub/demo"
    default_page_size = 20

    def __init__(self, folder):
        super().__init__(folder)
        self.merged_results = False
        """Whether pipelines run on a trial merge instead of on the head."""
        self.child_pipeline = False
        """Whether the jobs are in a pipeline that the head's starts."""

    def _next_number(self, items):
        return len(items) + 1

    def _answer(self, request):
        if not (by := self._sender(request)):
            return Reply(401, {"message": "401 Unauthorized"})
        function, parts = self._find_route(request.method, request.path.removeprefix("/api/v4"))
        if parts and parts[0] != self.repo:
            return Reply(404, {"message": "404 Project Not Found"})
        try:
            with self._lock:
                return function(self, request, by, *parts[1:])
        except Refusal as refusal:
            return refusal.reply

    @route("GET", "/user")
    def _me(self, request, by):
        return Reply(200, _user(by))

    @route("GET", PROJECT)
    def _get_project(self, request, by):
        return Reply(200, {"id": 1, "path_with_namespace": self.repo, "default_branch": "main"})

    @route("GET", PROJECT + "/members/all/{user_id}")
    def _get_member(self, request, by, user_id):
        name = _found({number: name for name, number in USER_IDS.items()}, user_id)
        return Reply(200, _user(name) | {"access_level": _LEVELS[self.access[name]]})

    @route("GET", PROJECT + "/labels")
    def _list_labels(self, request, by):
        return self._page(request, self.labels, lambda name: {"name": name})

    @route("GET", PROJECT + "/issues")
    def _list_issues(self, request, by):
        wanted = set(filter(None, request.query.get("labels", "").split(",")))
        items = [item for item in _listed(request, self.issues.values()) if wanted <= set(item.labels)]
        return self._page(request, items, self._item)

    @route("GET", PROJECT + "/issues/{iid}")
    def _get_issue(self, request, by, number):
        return Reply(200, self._item(_found(self.issues, number)))

    @route("GET", PROJECT + "/issues/{iid}/resource_label_events")
    def _list_label_events(self, request, by, number):
        def render(entry):
            event = {"id": entry.id, "user": _user(entry.by), "created_at": _time(entry.created)}
            return event | {"label": {"name": entry.text}, "action": "add" if entry.kind == "labeled" else "remove"}

        return self._page(request, _found(self.issues, number).of("labeled", "unlabeled"), render)

    @route("GET", PROJECT + "/issues/{iid}/notes")
    def _list_notes(self, request, by, number):
        notes = _found(self.issues, number).of("comment", *_SYSTEM_NOTES)
        return self._page(request, notes if request.query.get("sort") == "asc" else notes[::-1], self._note)

    @route("POST", PROJECT + "/issues/{iid}/notes")
    def _post_note(self, request, by, number):
        return Reply(
            201, self._note(self._add(_found(self.issues, number), "comment", by, self._text(request, "body")))
        )

    @route("GET", PROJECT + "/merge_requests")
    def _list_merge_requests(self, request, by):
        items = _listed(request, self.pull_items.values())
        items = [item for item in items if request.query.get("source_branch", item.branch) == item.branch]
        return self._page(request, items, self._merge_request)

    @route("POST", PROJECT + "/merge_requests")
    def _post_merge_request(self, request, by):
        asked = request.json()
        if self.access[by] == "read":
            raise Refusal(403, {"message": "403 Forbidden"})
        if same := self._open_from(asked["source_branch"]):
            message = f"Another open merge request already exists for this source branch: !{same[0].number}"
            raise Refusal(409, {"message": [message]})
        if not self._branch(asked["source_branch"]):
            raise Refusal(400, {"message": {"source_branch": ["does not exist"]}})
        body = self._text(request, "description")
        item = self.add_pull(asked["source_branch"], asked["target_branch"], asked["title"], body, by)
        return Reply(201, self._merge_request(item))

    @route("GET", PROJECT + "/merge_requests/{iid}")
    def _get_merge_request(self, request, by, number):
        item = _found(self.pull_items, number)
        found = self._merge_request(item) | {"head_pipeline": self._head_pipeline(item)}
        if item.is_open:
            conflicts = self._conflicts(item)
            found |= {"has_conflicts": conflicts, "merge_status": "cannot_be_merged" if conflicts else "can_be_merged"}
        return Reply(200, found)

    @route("PUT", PROJECT + "/merge_requests/{iid}")
    def _put_merge_request(self, request, by, number):
        item = _found(self.pull_items, number)
        item.title, item.body, item.updated = request.json()["title"], self._text(request, "description"), time.time()
        return Reply(200, self._merge_request(item))

    @route("PUT", PROJECT + "/merge_requests/{iid}/merge")
    def _put_merge(self, request, by, number):
        item = _found(self.pull_items, number)
        self._merge_for(item, request.json()["sha"], request.json().get("squash"))
        return Reply(200, self._merge_request(item))

    @route("GET", PROJECT + "/merge_requests/{iid}/discussions")
    def _list_discussions(self, request, by, number):
        entries = [entry for entry in _found(self.pull_items, number).entries if entry.text]

        def render(first):
            notes = [self._note(entry) for entry in entries if first.id in (entry.id, entry.reply_to)]
            return {"id": f"{first.id:040}", "individual_note": first.kind != "line", "notes": notes}

        return self._page(request, [entry for entry in entries if not entry.reply_to], render)

    @route("POST", PROJECT + "/merge_requests/{iid}/notes")
    def _post_merge_request_note(self, request, by, number):
        item = _found(self.pull_items, number)
        return Reply(201, self._note(self._add(item, "comment", by, self._text(request, "body"))))

    @route("POST", PROJECT + "/merge_requests/{iid}/discussions/{discussion_id}/notes")
    def _post_reply(self, request, by, number, discussion_id):
        item = _found(self.pull_items, number)
        first = _found({entry.id: entry for entry in item.entries}, discussion_id)
        place = {"path": first.path, "line": first.line, "reply_to": first.id}
        return Reply(201, self._note(self._add(item, first.kind, by, self._text(request, "body"), **place)))

    @route("GET", PROJECT + "/pipelines/{pipeline_id}/jobs")
    def _list_jobs(self, request, by, pipeline_id):
        has_jobs = self.child_pipeline == (int(pipeline_id) % 2 == 1)
        jobs = [self._job(run) for run in self._runs_of(pipeline_id) if run.log is not None and has_jobs]
        jobs = [job for job in jobs if request.query.get("scope[]", job["status"]) == job["status"]]
        return self._page(request, jobs, lambda job: job | {"failure_reason": "script_failure"})

    @route("GET", PROJECT + "/pipelines/{pipeline_id}/bridges")
    def _list_bridges(self, request, by, pipeline_id):
        bridge = {"id": 1, "status": "failed", "downstream_pipeline": {"id": int(pipeline_id) + 1, "project_id": 1}}
        return self._page(request, [bridge] if self.child_pipeline and int(pipeline_id) % 2 == 0 else [], dict)

    @route("GET", PROJECT + "/repository/commits/{sha}/statuses")
    def _list_statuses(self, request, by, commit):
        runs = [] if self.child_pipeline else self._runs_of(request.query["pipeline_id"])
        return self._page(request, runs, lambda run: self._job(run) | {"description": run.description or None})

    @route("GET", PROJECT + "/repository/commits/{sha}")
    def _get_commit(self, request, by, commit):
        return Reply(200, {"id": commit, "parent_ids": [self._branch("main"), commit[::-1]]})

    @route("GET", PROJECT + "/jobs/{job_id}/trace")
    def _get_trace(self, request, by, job_id):
        return Reply(200, _found({run.id: run for run in self.runs}, job_id).log.encode())

    def _head_pipeline(self, item):
        """The last pipeline of the branch, which after a push is still that of an older commit."""
        if not self.runs:
            return None
        commits = self._bare("rev-list", self._head_of(item), "--not", item.base).split()
        if not (first := next((run for commit in commits for run in self.runs if run.commit == commit), None)):
            return None
        states = {run.state for run in self._latest_runs(first.commit) if not run.may_fail}
        status = "running" if "pending" in states else "failed" if "failure" in states else "success"
        # A pipeline's id is even, and its child's is the next. A trial merge's id is the head's, backwards.
        pipeline = {"id": first.id * 2, "project_id": 1, "status": status, "sha": first.commit, "ref": item.branch}
        merged = {"sha": first.commit[::-1], "ref": f"refs/merge-requests/{item.number}/merge"}
        return pipeline | merged if self.merged_results else pipeline

    def _runs_of(self, pipeline_id):
        return self._latest_runs(next(run.commit for run in self.runs if run.id == int(pipeline_id) // 2))

    def _job(self, run):
        return {"id": run.id, "name": run.name, "status": _STATUSES[run.state], "allow_failure": run.may_fail}

    def _text(self, request, key):
        assert not re.search(r"(?m)^/[a-z_]+( |$)", request.json()[key]), "GitLab would run a line as a command"
        return request.json()[key]

    def _item(self, item):
        return {
            "id": 5000 + item.number,
            "iid": item.number,
            "web_url": f"{self.url}/{self.repo}/-/{'merge_requests' if item.branch else 'issues'}/{item.number}",
            "title": item.title,
            "description": item.body or None,
            "author": _user(item.by),
            "state": _state(item),
            "labels": item.labels,
            "updated_at": _time(item.updated),
        }

    def _merge_request(self, item):
        head = self._head_of(item)
        return self._item(item) | {
            "draft": item.title.startswith("Draft:"),
            "source_branch": item.branch,
            "target_branch": item.base,
            "source_project_id": 2 if item.from_fork else 1,
            "target_project_id": 1,
            "sha": head,
            "merge_status": "unchecked",
            "has_conflicts": False,
            "merge_commit_sha": None,
            "squash_commit_sha": item.merge_commit or None,
        }

    def _note(self, entry):
        note = {
            "id": entry.id,
            "type": "DiffNote" if entry.path else None,
            "body": _SYSTEM_NOTES.get(entry.kind, entry.text),
            "author": _user(entry.by),
            "created_at": _time(entry.created),
            "updated_at": _time(entry.updated),
            "system": entry.kind in _SYSTEM_NOTES,
            "internal": entry.internal,
        }
        position = {"old_path": entry.path, "new_path": entry.path, "old_line": None, "new_line": entry.line}
        return note | {"position": position, "resolved": entry.resolved} if entry.path else note
