"""A repository on the real Gitea. Meridian reaches its API through a proxy, which counts requests and makes faults."""

import uuid

from support import eventually
from support.forges.driver import Driver
from support.forges.server import Reply

_HOP_HEADERS = ("host", "connection", "content-length", "content-encoding", "accept-encoding", "transfer-encoding")


class Gitea(Driver):
    kind, variable = "gitea", "GITEA_TOKEN"
    has_logs = False

    def __init__(self, folder, server):
        super().__init__(folder, server.tokens)
        self.server = server
        name = f"demo-{uuid.uuid4().hex[:8]}"
        self.repo, self.remote = f"owner/{name}", f"{server.url}/owner/{name}.git"
        self._git_config = f'[http "{server.url}"]\nextraHeader = Authorization: token {server.tokens["git"]}\n'
        self.api("POST", "/user/repos", {"name": name, "default_branch": "main"})
        self.api("POST", "labels", {"name": "meridian", "color": "#00aabb"})
        for person in ("writer", "bot"):
            self.set_access(person, "write")

    def api(self, method, path, body=None, by="owner"):
        """Call Gitea itself. A path with no slash at its start is within the repository."""
        response = self._call(method, path, body, by)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def make_private(self):
        self.api("PATCH", "", {"private": True})
        self.set_access("stranger", "read")

    def set_access(self, person, access):
        self.api("PUT", f"collaborators/{person}", {"permission": access})

    def open_issue(self, title, body="", by="stranger"):
        return self.api("POST", "issues", {"title": title, "body": body}, by)["number"]

    def edit_issue(self, number, title=None, body=None, by="stranger"):
        with self._in_own_second("edit"):
            self.api("PATCH", f"issues/{number}", {"title": title or "", "body": body}, by)

    def label(self, number, name="meridian", by="owner"):
        label = self._label_id(name)
        with self._in_own_second("label"):
            self.api("POST", f"issues/{number}/labels", {"labels": [label]}, by)

    def unlabel(self, number, name="meridian", by="owner"):
        self.api("DELETE", f"issues/{number}/labels/{self._label_id(name)}", by=by)

    def close_issue(self, number, by="owner"):
        self.api("PATCH", f"issues/{number}", {"state": "closed"}, by)

    def comment(self, number, text, by="owner"):
        return self.api("POST", f"issues/{number}/comments", {"body": text}, by)["id"]

    comment_on_pull = comment

    def edit_comment(self, comment_id, text, by):
        with self._in_own_second("edit"):
            self.api("PATCH", f"issues/comments/{comment_id}", {"body": text}, by)

    def review(self, number, path, line, text, by="owner", summary=""):
        self._caught_up(number)
        comments = [{"path": path, "new_position": line, "body": text}]
        event = "REQUEST_CHANGES" if summary else "COMMENT"
        self.api("POST", f"pulls/{number}/reviews", {"event": event, "body": summary, "comments": comments}, by)

    def set_ci(self, number, state, description="", log=None, name="ci"):
        status = {"state": state, "context": name, "description": description}
        self.api("POST", f"statuses/{self._caught_up(number)}", status)

    def squash_merge(self, number):
        self._caught_up(number)
        # Gitea refuses while it checks for conflicts.
        eventually(lambda: self._call("POST", f"pulls/{number}/merge", {"Do": "squash"}).is_success)
        return self.api("GET", f"pulls/{number}")["merge_commit_sha"]

    def close_pull(self, number):
        self.api("PATCH", f"pulls/{number}", {"state": "closed"})

    def _caught_up(self, number):
        """A pull request's head, once Gitea has taken in the last push to its branch."""
        head = self.api("GET", f"pulls/{number}")["head"]["sha"]
        eventually(lambda: self.api("GET", f"git/refs/pull/{number}/head")[0]["object"]["sha"] == head)
        return head

    def _pull_numbers(self):
        return [each["number"] for each in self.api("GET", "issues?state=all&type=pulls&limit=50")]

    def _label_id(self, name):
        known = [label["id"] for label in self.api("GET", "labels") if label["name"] == name]
        return known[0] if known else self.api("POST", "labels", {"name": name, "color": "#00aabb"})["id"]

    def _call(self, method, path, body=None, by="owner"):
        path = path if path.startswith("/") else f"/repos/{self.repo}/{path}".rstrip("/")
        return self.server.http.request(method, path, json=body, headers={"Authorization": f"token {self.tokens[by]}"})

    def _answer(self, request):
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _HOP_HEADERS}
        url = self.server.url + request.target
        response = self.server.http.request(request.method, url, headers=headers, content=request.content)
        kept = {name.title(): value for name, value in response.headers.items() if name not in (*_HOP_HEADERS, "date")}
        return Reply(response.status_code, response.content, kept)
