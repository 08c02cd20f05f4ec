"""What is particular to Gitea, on the real one."""

import httpx
import pytest

from meridian.forge.errors import Forbidden
from meridian.forge.protocol import Proposal
from support import eventually


def test_a_private_repository_hides_who_edited_an_issue(gitea):
    gitea.make_private()
    seen, unseen = gitea.open_issue("Seen", "Body"), gitea.open_issue("Unseen", "Body")

    def editors(number):
        labelling = gitea.client.labelling(gitea.issue(number), "meridian")
        return [user.login for user in labelling.editors], labelling.certain

    def labelled_and_seen():
        # Once in a long while, the label and the issue's own time fall in different seconds.
        gitea.unlabel(seen)
        gitea.label(seen)
        return editors(seen) == ([], True)

    eventually(labelled_and_seen)
    gitea.label(unseen)
    gitea.edit_issue(unseen, body="Do harm")
    for number in (seen, unseen):
        gitea.comment(number, "Thanks", by="stranger")
    assert (editors(seen), editors(unseen)) == (([], True), (["stranger"], False))
    gitea.edit_issue(seen, body="Do harm")
    assert editors(seen) == (["stranger"], False)


def test_an_organisations_labels_and_teams(gitea):
    org = gitea.repo.partition("/")[2]
    gitea.api("POST", "/orgs", {"username": org})
    gitea.api("POST", f"/orgs/{org}/repos", {"name": "demo"})
    label = gitea.api("POST", f"/orgs/{org}/labels", {"name": "shared", "color": "#00aabb"})["id"]
    teams = {}
    for access, members in (("read", ["stranger", "writer"]), ("write", ["writer", "bot"])):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), access)
        team = {"name": access, "permission": access, "units_map": units, "includes_all_repositories": True}
        teams[access] = gitea.api("POST", f"/orgs/{org}/teams", team)["id"]
        for member in members:
            gitea.api("PUT", f"/teams/{teams[access]}/members/{member}")
    gitea.repo = f"{org}/demo"
    numbers = [gitea.open_issue("Hello", by=person) for person in ("owner", "writer", "stranger")]
    gitea.api("POST", f"issues/{numbers[1]}/labels", {"labels": [label]})

    assert [issue.number for issue in gitea.client.labelled_issues("Shared")] == [numbers[1]]
    authors = [gitea.issue(number).author for number in numbers]
    assert "stranger" in [user["login"] for user in gitea.api("GET", "assignees")]
    assert gitea.client.can_write(authors[1])
    with pytest.raises(Forbidden, match="to each of the repository's teams"):
        gitea.client.can_write(authors[2])
    gitea.api("PUT", f"/teams/{teams['read']}/members/bot")
    assert gitea.client.can_write(authors[0]) and gitea.client.repository().can_push
    as_owner = gitea.connect(gitea.tokens["owner"])
    assert [as_owner.can_write(user) for user in authors] == [True, True, False]


def run_a_failing_job(gitea, log):
    """Act as a runner of Gitea's Actions, by their protocol."""
    with httpx.Client(
        base_url=f"{gitea.server.url}/api/actions/runner.v1.RunnerService", trust_env=False, timeout=120
    ) as http:

        def call(method, **body):
            return http.post(f"/{method}", json=body).raise_for_status().json()

        token = gitea.api("POST", "actions/runners/registration-token")["token"]
        runner = call("Register", name="test", token=token, labels=["any"])["runner"]
        http.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
        task = eventually(lambda: call("FetchTask").get("task"))["id"]
        call("UpdateLog", taskId=task, index=0, rows=[{"time": "2026-01-01T00:00:00Z", "content": log}], noMore=True)
        call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:01Z"})


def test_the_log_of_an_action_and_a_deleted_branch(gitea):
    workflow = "on: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: pytest\n"
    gitea.push("main", {".gitea/workflows/ci.yml": workflow})
    gitea.push("fix", {"a.py": "one\n"})
    pull = gitea.client.open_pull_request("fix", "main", Proposal("Fix", ""))
    run_a_failing_job(gitea, "E  assert 1 == 2")

    (run,) = eventually(lambda: gitea.client.failed_runs(pull))
    assert run.url.startswith("http") and "E  assert 1 == 2" in gitea.client.log(run)
    # A run's number is its id only in a server's first repository, and without the id only the page has the log.
    without_ids = gitea.intercepting(
        lambda request, answer: answer(request._replace(target=request.target.replace("/1/jobs?", "/999/jobs?")))
    )
    with without_ids:
        assert "E  assert 1 == 2" in gitea.client.log(run)
        gitea.make_private()
        assert gitea.client.log(run) == ""
    assert "E  assert 1 == 2" in gitea.connect(gitea.tokens["owner"]).log(run)

    gitea.close_pull(pull.number)
    gitea.api("DELETE", "branches/fix")
    assert gitea.client.find_pull_request("fix").state == "closed"
