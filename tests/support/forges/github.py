"""A stand-in for GitHub Enterprise Server, with ETags and a quota. Each REST exchange is held to GitHub's OpenAPI."""

import hashlib
import json
import time
from datetime import UTC, datetime

from support.forges import openapi
from support.forges.openapi import complete
from support.forges.server import Reply, Server
from support.forges.stand_in import USER_IDS, Refusal, StandIn, route

HOURLY_QUOTA = 5000
REPO = "/repos/{owner}/{repo}"


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user(name):
    return complete("simple-user", login=name, id=USER_IDS[name], type="User")


def _found(items, number):
    if int(number) not in items:
        raise Refusal(404, {"message": "Not Found"})
    return items[int(number)]


def _invalid(message):
    errors = [{"resource": "PullRequest", "code": "custom", "message": message}]
    return Refusal(422, {"message": "Validation Failed", "errors": errors, "documentation_url": "x"})


def _in_state(request, items):
    state = request.query.get("state", "open")
    kept = [item for item in items if state == "all" or item.is_open == (state == "open")]
    return sorted(kept, key=lambda item: item.number, reverse=request.query.get("direction") != "asc")


class GitHub(StandIn):
    kind, variable, repo = "github", "GH_TOKEN", "owner/demo"
    default_page_size = 30

    def __init__(self, folder):
        openapi.description()
        super().__init__(folder)
        self.quota_used = 0
        """The bot's requests that count against its quota: all but those answered with 304."""
        self.token_kind = "classic"
        """Or `fine-grained`, which cannot read check runs, or `app`, which has no `/user`."""
        self.log_requests = []
        self._logs = Server(self._log)

    def close(self):
        self._logs.close()
        super().close()

    def limit_reply(self, seconds):
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time() + seconds))}
        return Reply(403, {"message": "API rate limit exceeded for user ID 104."}, headers)

    def _next_number(self, items):
        return len(self.issues) + len(self.pull_items) + 1

    def _answer(self, request):
        if not (by := self._sender(request)):
            return Reply(401, {"message": "Bad credentials"})
        assert request.headers["User-Agent"]
        with self._lock:
            reply = self._graphql(request.json(), by) if request.path == "/api/graphql" else self._rest(request, by)
            if by == "bot" and reply.status != 304:
                self.quota_used += 1
            left, reset = HOURLY_QUOTA - self.quota_used, int(time.time()) + 3600
            return reply.with_headers({"X-RateLimit-Remaining": left, "X-RateLimit-Reset": reset})

    def _rest(self, request, by):
        function, parts = self._find_route(request.method, request.path.removeprefix("/api/v3"))
        method, template, _ = function.route
        openapi.check_request(method, template, request)
        try:
            if template.startswith(REPO) and "/".join(parts[:2]) != self.repo:
                raise Refusal(404, {"message": "Not Found"})
            reply = function(self, request, by, *parts[2:])
        except Refusal as refusal:
            reply = refusal.reply
        if method == "GET" and reply.status == 200:
            etag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
            if request.headers.get("If-None-Match") == etag:
                return Reply(304, b"", {"ETag": etag})
            reply = reply.with_headers({"ETag": etag})
        openapi.check_reply(method, template, reply)
        return reply

    def _graphql(self, body, by):
        query, variables = body["query"], body["variables"]
        if "viewer" in query:
            return Reply(200, {"data": {"viewer": {"login": by, "databaseId": USER_IDS[by]}}})
        if "userContentEdits" in query:
            edits = [
                {"editedAt": _time(edit.created), "editor": {"login": edit.by, "databaseId": USER_IDS[edit.by]}}
                for edit in reversed(self.issues[variables["number"]].of("edited"))
            ]
            last = edits[0] if edits else {"editedAt": None, "editor": None}
            issue = {"lastEditedAt": last["editedAt"], "editor": last["editor"], "userContentEdits": {"nodes": edits}}
            return Reply(200, {"data": {"repository": {"issue": issue}}})
        (mutation,) = [name for name in ("convertPullRequestToDraft", "markPullRequestReadyForReview") if name in query]
        self.pull_items[int(variables["id"].removeprefix("PR_"))].draft = mutation == "convertPullRequestToDraft"
        return Reply(200, {"data": {mutation: {"clientMutationId": None}}})

    def _log(self, request):
        """The store of logs, which is another host."""
        self.log_requests.append(request)
        return Reply(200, next(run.log for run in self.runs if request.path == f"/{run.id}").encode())

    @route("GET", "/user")
    def _me(self, request, by):
        if self.token_kind == "app":
            raise Refusal(403, {"message": "Resource not accessible by integration"})
        return Reply(200, complete("private-user", login=by, id=USER_IDS[by], user_view_type="private"))

    @route("GET", REPO)
    def _get_repository(self, request, by):
        rights = {"admin": self.access[by] == "admin", "push": self.access[by] != "read", "pull": True}
        if self.token_kind == "app":
            rights = dict.fromkeys(rights, False)
        return Reply(
            200, complete("full-repository", id=1, owner=_user("owner"), default_branch="main", permissions=rights)
        )

    @route("GET", REPO + "/collaborators/{username}/permission")
    def _permission(self, request, by, name):
        if self.access[by] == "read":
            raise Refusal(403, {"message": "Must have push access to view collaborator permission."})
        if name not in self.access:
            raise Refusal(404, {"message": f"{name} is not a user"})
        access = self.access[name]
        return Reply(200, complete("repository-collaborator-permission", permission=access, role_name=access))

    @route("GET", REPO + "/labels")
    def _list_labels(self, request, by):
        return self._page(request, self.labels, lambda name: complete("label", name=name))

    @route("GET", REPO + "/issues")
    def _list_issues(self, request, by):
        wanted = {name.casefold() for name in request.query.get("labels", "").split(",") if name}
        items = _in_state(request, [*self.issues.values(), *self.pull_items.values()])
        return self._page(
            request, [each for each in items if wanted <= set(map(str.casefold, each.labels))], self._issue
        )

    @route("GET", REPO + "/issues/{issue_number}")
    def _get_issue(self, request, by, number):
        return Reply(200, self._issue(_found(self.issues | self.pull_items, number)))

    @route("GET", REPO + "/issues/{issue_number}/events")
    def _list_events(self, request, by, number):
        item = _found(self.issues, number)

        def render(entry):
            fields = {"id": entry.id, "event": entry.kind, "actor": _user(entry.by), "created_at": _time(entry.created)}
            if entry.kind == "renamed":
                return complete("renamed-issue-event", rename={"from": entry.text, "to": item.title}, **fields)
            return complete(f"{entry.kind}-issue-event", label={"name": entry.text, "color": "00aabb"}, **fields)

        return self._page(request, item.of("labeled", "unlabeled", "renamed"), render)

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def _list_comments(self, request, by, number):
        return self._page(request, _found(self.issues | self.pull_items, number).of("comment"), self._comment)

    @route("POST", REPO + "/issues/{issue_number}/comments")
    def _post_comment(self, request, by, number):
        item = _found(self.issues | self.pull_items, number)
        return Reply(201, self._comment(self._add(item, "comment", by, self._body(request))))

    @route("GET", REPO + "/pulls")
    def _list_pulls(self, request, by):
        items = _in_state(request, self.pull_items.values())
        # A filter that lacks the owner is ignored.
        if ":" in (head := request.query.get("head", "")):
            items = [item for item in items if head == f"{'stranger' if item.from_fork else 'owner'}:{item.branch}"]
        return self._page(request, items, lambda item: complete("pull-request-simple", **self._pull_fields(item)))

    @route("POST", REPO + "/pulls")
    def _post_pull(self, request, by):
        asked = request.json()
        if self.access[by] == "read":
            raise Refusal(403, {"message": "Resource not accessible by personal access token"})
        if self._open_from(asked["head"]):
            raise _invalid(f"A pull request already exists for owner:{asked['head']}.")
        if not self._branch(asked["head"]) or not self._bare("rev-list", f"{asked['base']}..{asked['head']}"):
            raise _invalid(f"No commits between {asked['base']} and {asked['head']}")
        item = self.add_pull(
            asked["head"], asked["base"], asked["title"], self._body(request), by, draft=asked["draft"]
        )
        return Reply(201, self._pull(item) | {"mergeable": None})

    @route("GET", REPO + "/pulls/{pull_number}")
    def _get_pull(self, request, by, number):
        return Reply(200, self._pull(_found(self.pull_items, number)))

    @route("PATCH", REPO + "/pulls/{pull_number}")
    def _patch_pull(self, request, by, number):
        item = _found(self.pull_items, number)
        item.title, item.body, item.updated = request.json()["title"], self._body(request), time.time()
        return Reply(200, self._pull(item))

    @route("PUT", REPO + "/pulls/{pull_number}/merge")
    def _put_merge(self, request, by, number):
        asked = request.json()
        commit = self._merge_for(_found(self.pull_items, number), asked["sha"], asked["merge_method"] == "squash")
        return Reply(200, {"sha": commit, "merged": True, "message": "Pull Request successfully merged"})

    @route("GET", REPO + "/pulls/{pull_number}/reviews")
    def _list_reviews(self, request, by, number):
        def render(entry):
            fields = {"id": entry.id, "user": _user(entry.by), "body": entry.text, "state": entry.state}
            return complete("pull-request-review", submitted_at=_time(entry.created), **fields)

        return self._page(request, _found(self.pull_items, number).of("review"), render)

    @route("GET", REPO + "/pulls/{pull_number}/comments")
    def _list_lines(self, request, by, number):
        return self._page(request, _found(self.pull_items, number).of("line"), self._line)

    @route("POST", REPO + "/pulls/{pull_number}/comments/{comment_id}/replies")
    def _post_reply(self, request, by, number, comment_id):
        item = _found(self.pull_items, number)
        first = _found({entry.id: entry for entry in item.of("line")}, comment_id)
        assert not first.reply_to, "GitHub takes no reply to a reply"
        place = {"path": first.path, "line": first.line, "review": self._add(item, "review", by).id}
        return Reply(201, self._line(self._add(item, "line", by, self._body(request), reply_to=first.id, **place)))

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def _list_checks(self, request, by, commit):
        if self.token_kind == "fine-grained":
            raise Refusal(403, {"message": "Resource not accessible by personal access token"})

        def render(run):
            output = complete("check-run")["output"] | {"summary": run.description or None}
            app = complete("nullable-integration", slug="github-actions")
            return complete("check-run", output=output, app=app, **self._job_fields(run))

        return self._counted(request, "check_runs", self._jobs(commit), render)

    @route("GET", REPO + "/actions/runs")
    def _list_workflow_runs(self, request, by):
        def render(run):
            return complete("workflow-run", **self._job_fields(run))

        return self._counted(request, "workflow_runs", self._jobs(request.query["head_sha"]), render)

    @route("GET", REPO + "/actions/runs/{run_id}/jobs")
    def _list_jobs(self, request, by, run_id):
        jobs = [run for run in self.runs if run.id == int(run_id)]
        return self._counted(request, "jobs", jobs, lambda run: complete("job", **self._job_fields(run)))

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def _get_log(self, request, by, job_id):
        return Reply(302, b"", {"Location": f"{self._logs.url}/{job_id}?signature=x"})

    @route("GET", REPO + "/commits/{ref}/status")
    def _get_status(self, request, by, commit):
        runs = [run for run in self._latest_runs(commit) if run.log is None]
        states = {run.state for run in runs}
        state = "failure" if "failure" in states else "success" if states == {"success"} else "pending"

        def render(run):
            return complete(
                "simple-commit-status", id=run.id, state=run.state, context=run.name, description=run.description
            )

        def wrap(page):
            return complete("combined-commit-status", state=state, statuses=page, sha=commit, total_count=len(runs))

        return self._page(request, runs, render, wrap)

    def _counted(self, request, key, items, render):
        return self._page(request, items, render, lambda page: {"total_count": len(items), key: page})

    def _jobs(self, commit):
        return [run for run in self._latest_runs(commit) if run.log is not None]

    def _job_fields(self, run):
        status, conclusion = ("in_progress", None) if run.state == "pending" else ("completed", run.state)
        url = f"{self.url}/{self.repo}/actions/runs/{run.id}/job/{run.id}"
        return {"id": run.id, "name": run.name, "status": status, "conclusion": conclusion, "html_url": url}

    def _body(self, request):
        if len(body := request.json()["body"]) > 65536:
            raise _invalid("Body is too long (maximum is 65536 characters)")
        return body

    def _item_fields(self, item):
        return {
            "number": item.number,
            "html_url": f"{self.url}/{self.repo}/{'pull' if item.branch else 'issues'}/{item.number}",
            "title": item.title,
            "body": item.body or None,
            "user": _user(item.by),
            "state": "open" if item.is_open else "closed",
            "updated_at": _time(item.updated),
        }

    def _issue(self, item):
        links = dict.fromkeys(("url", "html_url", "diff_url", "patch_url"), "x")
        labels = [complete("label", name=name) for name in item.labels]
        return complete(
            "issue", labels=labels, **self._item_fields(item), **({"pull_request": links} if item.branch else {})
        )

    def _pull_fields(self, item):
        def side(branch, commit, repo_id):
            repo = complete("repository", id=repo_id)
            return {"label": f"owner:{branch}", "ref": branch, "sha": commit, "user": _user("owner"), "repo": repo}

        head = side(item.branch, self._head_of(item), 2 if item.from_fork else 1)
        return self._item_fields(item) | {
            "node_id": f"PR_{item.number}",
            "draft": item.draft,
            "head": head,
            "base": side(item.base, self._branch(item.base), 1),
            "merged_at": _time(item.updated) if item.merge_commit else None,
            "merge_commit_sha": item.merge_commit or "7" * 40,
        }

    def _pull(self, item):
        mergeable = not self._conflicts(item) if item.is_open else None
        return complete("pull-request", merged=bool(item.merge_commit), mergeable=mergeable, **self._pull_fields(item))

    def _comment(self, entry, schema="issue-comment", **more):
        times = {"created_at": _time(entry.created), "updated_at": _time(entry.updated)}
        return complete(schema, id=entry.id, user=_user(entry.by), body=entry.text, **times, **more)

    def _line(self, entry):
        more = {"in_reply_to_id": entry.reply_to} if entry.reply_to else {}
        more |= {"path": entry.path, "line": entry.line, "original_line": entry.line}
        more |= {"pull_request_review_id": entry.review, "diff_hunk": f"@@ -0,0 +1,{entry.line} @@"}
        return self._comment(entry, "pull-request-review-comment", **more)
