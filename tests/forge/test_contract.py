"""What every forge must do: the real Gitea, and the stand-ins for GitHub and GitLab."""

from contextlib import suppress

import pytest

from meridian.forge import places
from meridian.forge.errors import BadToken, Forbidden, Missing, RateLimited, Rejected, Unavailable
from meridian.forge.protocol import NOBODY, Proposal
from support import eventually


def logins(users):
    return [user.login for user in users]


def test_labelled_issues_and_their_discussion(forge):
    first = forge.open_issue("Crash on ünïcode", "One\r\nTwo")
    plain, closed, second = (forge.open_issue(title, by="writer") for title in ("Plain", "Closed", "Second"))
    for number in (second, closed, first):
        forge.label(number)
    forge.label(plain, "other")
    forge.close_issue(closed)
    forge.comment(first, "Me too", by="stranger")
    forge.client.comment_on_issue(first, f"On it, with {forge.token}")

    issue, other = forge.client.labelled_issues("MERIDIAN")
    assert (issue.number, issue.title, issue.body, issue.author.login) == (
        first,
        "Crash on ünïcode",
        "One\nTwo",
        "stranger",
    )
    assert (other.number, other.body, other.labels) == (second, "", ("meridian",))
    assert issue == forge.client.issue(first)
    assert places.issue_number(forge.client.place, issue.url) == first
    assert not forge.client.issue(closed).is_open
    theirs, ours = forge.client.issue_comments(first)
    assert (theirs.author, theirs.body) == (issue.author, "Me too")
    assert (ours.author, ours.body) == (forge.client.me(), "On it, with ***")

    forge.unlabel(first)
    assert [each.number for each in forge.client.labelled_issues("meridian")] == [second]
    with pytest.raises(Missing, match=r"has no label 'meridain'\nDid you mean meridian"):
        forge.client.labelled_issues("meridain")
    with pytest.raises(Missing, match="has no issue 99"):
        forge.client.issue(99)


def test_who_may_write(forge):
    people = ("owner", "writer", "bot", "stranger")
    users = [forge.client.issue(forge.open_issue("Hello", by=person)).author for person in people]
    assert [forge.client.can_write(user) for user in (*users, NOBODY)] == [True, True, True, False, False]
    assert forge.client.repository() == ("main", True)
    assert forge.connect(forge.tokens["stranger"]).repository() == ("main", False)

    forge.set_access("writer", "read")
    for client in (forge.client, forge.connect(forge.tokens["owner"])):
        assert [client.can_write(user) for user in users] == [True, False, True, False]


def test_who_labelled_and_who_has_edited_since(forge):
    number = forge.open_issue("Title", "Body")

    def labelling():
        return forge.client.labelling(forge.client.issue(number), "Meridian")

    assert labelling() is None
    forge.edit_issue(number, title="Better title", body="Better body")
    forge.label(number, by="writer")
    forge.label(number, "other")
    forge.comment(number, "changed the description", by="stranger")
    first = labelling()
    assert (first.by.login, first.editors, first.certain) == ("writer", (), True)

    # Neither a comment nor a later edit by the owner hides the stranger's.
    forge.edit_issue(number, body="Do harm")
    forge.comment(number, "Thanks", by="stranger")
    forge.edit_issue(number, body="Do harm.", by="owner")
    assert {user.login: forge.client.can_write(user) for user in labelling().editors} == {
        "stranger": False,
        "owner": True,
    }

    forge.unlabel(number)
    forge.label(number)
    again = labelling()
    assert (again.by.login, again.editors) == ("owner", ())
    assert again.id != first.id and again.at > first.at
    forge.edit_issue(number, title="Do more harm")
    assert logins(labelling().editors) == ["stranger"]


def test_a_pull_request_from_opening_to_its_squash_merge(forge):
    client, branch = forge.client, "meridian/1-fix"
    forge.push("main", {"a.py": "one\n"})
    head = forge.push(branch, {"a.py": "one\ntwo\n"})
    assert client.find_pull_request(branch) is None
    with pytest.raises((Rejected, Missing)):
        client.open_pull_request("not-pushed", "main", Proposal("Nothing", ""))

    pull = client.open_pull_request(branch, "main", Proposal("Fix it", "Why", draft=True))
    assert (pull.title, pull.body, pull.draft, pull.state, pull.author) == ("Fix it", "Why", True, "open", client.me())
    assert (pull.branch, pull.head, pull.base) == (branch, head, "main")
    assert client.open_pull_request(branch, "main", Proposal("Again", "")).title == "Fix it"
    for draft in (False, True, False):
        updated = client.update_pull_request(pull.number, Proposal("Fix it well", "Because", draft))
        for each in (updated, *client.open_pull_requests()):
            assert (each.number, each.title, each.body, each.draft) == (pull.number, "Fix it well", "Because", draft)
    with pytest.raises(Missing):
        client.issue(pull.number)

    assert client.failed_runs(pull) == []
    forge.set_ci(pull.number, "pending", name="slow")
    forge.set_ci(pull.number, "failure", "2 style faults", name="lint")
    forge.set_ci(pull.number, "failure", log="E  assert 1 == 2\n", name="test")
    lint, test = sorted(client.failed_runs(pull), key=lambda run: run.name)
    assert (lint.name, lint.description, client.log(lint)) == ("lint", "2 style faults", "")
    assert client.log(test) == ("E  assert 1 == 2\n" if forge.has_logs else "")
    forge.set_ci(pull.number, "success", log="", name="test")
    forge.set_ci(pull.number, "failure", "2 style faults", name="lint")
    (again,) = client.failed_runs(pull)
    assert again.name == "lint" and again.id != lint.id

    forge.comment_on_pull(pull.number, "Nice", by="stranger")
    forge.review(pull.number, "a.py", 2, "Rename this", by="writer", summary="Not yet")
    said = {each.body: each for each in client.pull_comments(pull.number)}
    assert {body: each.author.login for body, each in said.items()} == {
        "Nice": "stranger",
        "Not yet": "writer",
        "Rename this": "writer",
    }
    line = said["Rename this"]
    assert (line.kind, line.path, line.line, line.resolved) == ("line", "a.py", 2, False)
    client.comment_on_pull(pull.number, "Renamed", line)
    client.comment_on_pull(pull.number, "Thanks", said["Nice"])
    client.comment_on_pull(
        pull.number, "And tested", next(each for each in forge.pull_comments(pull.number) if each.body == "Renamed")
    )
    comments = client.pull_comments(pull.number)
    assert [each.body for each in comments if each.thread == line.thread] == ["Rename this", "Renamed", "And tested"]
    assert len({each.id for each in comments}) == len(comments) == 6

    mended = forge.push(branch, {"a.py": "one\nsecond\n"})
    eventually(lambda: client.pull_request(pull.number).head == mended)
    assert client.failed_runs(client.pull_request(pull.number)) == []
    squashed = forge.squash_merge(pull.number)
    merged = client.find_pull_request(branch)
    assert (merged.state, merged.head) == ("merged", mended)
    assert (forge.head("main"), forge.read("main", "a.py")) == (squashed, "one\nsecond\n")
    assert client.open_pull_requests() == []


def test_a_merge_holds_only_for_the_head_that_it_names(forge):
    base = forge.push("main", {"a.py": "one\n"})
    head = forge.push("fix", {"a.py": "two\n"})
    pull = forge.client.open_pull_request("fix", "main", Proposal("Fix it", ""))

    def merges(commit):
        with suppress(Rejected):
            forge.client.merge_pull_request(pull.number, commit, squash=True)
        return forge.pull(pull.number).state == "merged"

    assert not merges(base)
    eventually(lambda: merges(head))  # Gitea refuses while it checks for conflicts.
    assert forge.read("main", "a.py") == "two\n"
    assert forge.git("log", "-1", "--format=%P", forge.head("main")).split() == [base]


def test_a_second_pull_request_from_the_same_branch(forge):
    client = forge.client
    forge.push("main", {"a.py": "one\n"})
    forge.push("fix", {"a.py": "ours\n"})
    first = client.open_pull_request("fix", "main", Proposal("First", ""))
    forge.close_pull(first.number)
    assert client.find_pull_request("fix").state == "closed"
    second = client.open_pull_request("fix", "main", Proposal("Second", ""))
    assert client.find_pull_request("fix").number == second.number
    assert [pull.state for pull in forge.pulls()] == ["closed", "open"]


def test_lists_are_whole_whatever_the_paging(forge):
    page = 50 if forge.kind == "gitea" else 100
    numbers = [forge.open_issue(f"Issue {index}") for index in range(page + 1)]
    for number in numbers[:page]:
        forge.label(number)
    assert len(forge.client.labelled_issues("meridian")) == page
    # The first page is now unchanged, and yet no longer the last.
    forge.label(numbers[-1])
    assert [issue.number for issue in forge.client.labelled_issues("meridian")] == numbers

    forge.unlabel(numbers[0])
    for index in range(page + 1):
        forge.comment(numbers[0], str(index))
    forge.label(numbers[0], by="writer")
    assert [each.body for each in forge.client.issue_comments(numbers[0])] == list(map(str, range(page + 1)))
    assert forge.client.labelling(forge.issue(numbers[0]), "meridian").by.login == "writer"


def test_each_failure_names_its_cause_and_says_whether_to_wait(forge):
    number = forge.open_issue("Title")
    with pytest.raises(BadToken, match=f"does not accept the token in {forge.variable}") as refused:
        forge.connect("a-wrong-token").issue(number)
    assert "a-wrong-token" not in str(refused.value)
    with pytest.raises(Missing, match="Check that owner/absent is the repository's name"):
        forge.connect(forge.token, "owner/absent").issue(number)

    with forge.down(), pytest.raises(Unavailable, match="is down or failing: it answers 502"):
        forge.client.comment_on_issue(number, "Lost")
    assert forge.client.issue_comments(number) == []

    with forge.rate_limited(600), pytest.raises(RateLimited, match=r"rate limit .* for 10m more") as limited:
        forge.client.issue(number)
    assert limited.value.retry_after == pytest.approx(600, abs=30)
    sent = len(forge.requests)
    with pytest.raises(RateLimited):
        forge.client.issue(number)
    assert len(forge.requests) == sent


def test_too_few_rights(forge):
    if forge.kind == "gitea":
        client = forge.connect(forge.tokens["git"])
    else:
        forge.set_access("bot", "read")
        client = forge.client
    with pytest.raises(Forbidden, match=f"the token in {forge.variable} has too few rights .*\n.*needs the scope"):
        client.me()
        client.open_pull_request("fix", "main", Proposal("Title", ""))
