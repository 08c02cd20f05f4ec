"""What is particular to GitHub and to GitLab, on their stand-ins."""

import pytest
from jsonschema import ValidationError

from meridian.forge.errors import Forbidden, RateLimited
from meridian.forge.protocol import User
from support.forges import openapi
from support.forges.server import Reply, Request


def a_pull(forge):
    forge.push("main", {"a.py": "one\n"})
    forge.push("fix", {"a.py": "two\n"})
    return forge.pull(forge.add_pull("fix", "main", "Fix").number)


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_a_forks_branch_of_the_same_name_is_not_ours(forge):
    ours = a_pull(forge)
    forge.add_pull("fix", "main", "Theirs", by="stranger", from_fork=True)
    assert forge.client.find_pull_request("fix").number == ours.number
    assert [pull.number for pull in forge.client.open_pull_requests()] == [ours.number]


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_a_reply_in_a_deleted_thread_becomes_a_comment(forge):
    pull = a_pull(forge)
    forge.review(pull.number, "a.py", 1, "Rename")
    (line,) = forge.client.pull_comments(pull.number)
    forge.pull_items[pull.number].entries.clear()
    forge.client.comment_on_pull(pull.number, "Renamed", line)
    assert [(each.kind, each.body) for each in forge.pull_comments(pull.number)] == [("comment", "Renamed")]


def test_the_openapi_description_catches_a_wrong_request_and_a_wrong_reply():
    pulls = "/repos/{owner}/{repo}/pulls"
    with pytest.raises(AssertionError, match="takes no limit"):
        openapi.check_request("GET", pulls, Request("GET", "/?limit=1", {}, b""))
    with pytest.raises(ValidationError, match="'base' is a required property"):
        openapi.check_request("POST", pulls, Request("POST", "/", {}, b'{"head": "fix"}'))
    with pytest.raises(ValidationError, match="'merged' is not one of"):
        openapi.check_reply("POST", pulls, Reply(201, openapi.complete("pull-request", state="merged")))


def test_github_lists_pull_requests_among_issues(github):
    github.pull_items[a_pull(github).number].labels.append("meridian")
    assert github.client.labelled_issues("meridian") == []


@pytest.mark.parametrize("kind", ["classic", "fine-grained", "app"])
def test_each_kind_of_github_token_reads_a_log_whose_host_gets_no_token(github, kind):
    github.token_kind = kind
    pull = a_pull(github)
    github.set_ci(pull.number, "failure", log="boom")
    github.set_ci(pull.number, "cancelled", log="", name="other")
    assert (github.client.me().login, github.client.repository().can_push) == ("bot", True)
    assert [github.client.log(run) for run in github.client.failed_runs(pull)] == ["boom"]
    assert [request.headers["Authorization"] for request in github.log_requests] == [None]


def test_an_app_that_comments_is_not_asked_about_again_and_again(github):
    assert [github.connect(github.token).can_write(User(7, "Copilot")) for _ in range(3)] == [False] * 3
    assert github.quota_used == 1


def test_githubs_pending_and_dismissed_reviews(github):
    pull = a_pull(github)
    for state in ("PENDING", "DISMISSED"):
        github.review(pull.number, "a.py", 1, f"{state} line", summary=state)
        github.pull_items[pull.number].of("review")[-1].state = state
    found = [(each.body, each.resolved) for each in github.client.pull_comments(pull.number)]
    assert found == [("DISMISSED", True), ("DISMISSED line", True)]


@pytest.mark.parametrize(("kind", "error"), [("RATE_LIMITED", RateLimited), ("FORBIDDEN", Forbidden)])
def test_a_failure_of_graphql_is_not_taken_for_no_edits(github, kind, error):
    number = github.open_issue("Title")
    github.label(number)
    failure = Reply(200, {"data": None, "errors": [{"type": kind, "message": "No"}]})
    failing = github.intercepting(lambda request, answer: failure if "graphql" in request.path else answer(request))
    with failing, pytest.raises(error):
        github.client.labelling(github.issue(number), "meridian")


@pytest.mark.parametrize("shape", ["merged_results", "child_pipeline"])
def test_gitlabs_other_pipelines(gitlab, shape):
    setattr(gitlab, shape, True)
    pull = a_pull(gitlab)
    gitlab.set_ci(pull.number, "failure", log="boom")
    gitlab.set_ci(pull.number, "failure", log="harmless", name="optional")
    gitlab.runs[-1].may_fail = True
    assert [gitlab.client.log(run) for run in gitlab.client.failed_runs(pull)] == ["boom"]
    gitlab.push("fix", {"a.py": "three\n"})
    assert gitlab.client.failed_runs(gitlab.pull(pull.number)) == []


def test_gitlabs_internal_notes_and_resolved_threads(gitlab):
    pull = a_pull(gitlab)
    gitlab.comment_on_pull(pull.number, "Among us")
    gitlab.review(pull.number, "a.py", 1, "Rename")
    internal, _, line = gitlab.pull_items[pull.number].entries
    internal.internal = line.resolved = True
    assert [(each.body, each.resolved) for each in gitlab.client.pull_comments(pull.number)] == [("Rename", True)]
