"""What a person decides about work that has an issue or a pull request, from each surface."""

import asyncio

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from meridian import Meridian, MeridianError
from meridian.pulls import merging
from meridian.records import history
from support.forges.server import Reply
from support.user import MERIDIAN
from support.web import serving

FIX = "DO: sed -i s/-/+/ calc.py"


def test_a_merge_is_refused_until_the_pull_request_is_the_work_and_passes(user, project, gitlab, monkeypatch):
    gitlab.attach(user)
    monkeypatch.setenv(gitlab.variable, gitlab.token)
    monkeypatch.setenv("PATH", user.env["PATH"])
    monkeypatch.setattr(merging, "_PAUSES", (0,))
    shown = user.run("--worktree", "--check", "sh check.sh", "--proof", "off", "-p", FIX)
    spawn = Meridian(user.root).get_spawn("p1")

    def refused(words):
        with pytest.raises(MeridianError, match=words):
            spawn.merge_pr()
        assert "merged" not in [each.state for each in gitlab.pulls()]

    refused("has no pull request")
    opened = spawn.open_pr(draft=True)
    refused("is a draft")
    item = gitlab.pull_items[opened.number]
    item.title = item.title.removeprefix("Draft: ")
    gitlab.set_ci(opened.number, "failure", name="lint")
    refused("CI has failed.*lint")
    user.write(f"{shown['worktree']}/later.txt", "by hand\n")
    refused("not in its pull request")
    head = spawn.open_pr().commit

    gitlab.push("main", {"calc.py": "def add(a, b):\n    return 0\n"})
    refused("conflicts with main in calc.py")
    gitlab.push("main", {"calc.py": user.git("show", "HEAD:calc.py"), "check.sh": "echo Stricter; false\n"})
    refused("(?s)checks failed on the merged result.*Stricter")
    gitlab.push("main", {"check.sh": "true\n"})

    def unapproved(request, answer):
        return Reply(405, {"message": "Approve it"}) if request.path.endswith("/merge") else answer(request)

    with gitlab.intercepting(unapproved):
        refused("Approve it")

    def not_allowed(request, answer):
        return Reply(401, {"message": "401 Unauthorized"}) if request.path.endswith("/merge") else answer(request)

    with gitlab.intercepting(not_allowed):
        refused("may not merge into main")

    def busy_with_a_push(request, answer):
        if not request.path.endswith("/merge") or gitlab.read("main", "NEWS") == "2.0\n":
            return answer(request)
        gitlab.push("main", {"NEWS": "2.0\n"})
        return Reply(405, {"message": "Try later"})

    with gitlab.intercepting(busy_with_a_push):
        refused("main has moved")
    with monkeypatch.context() as inside:
        inside.setenv("MERIDIAN_SPAWN_ID", "p1")
        refused("a spawn cannot merge")
    gitlab.push(opened.branch, {"unseen.txt": "a colleague's\n"})
    refused("someone has pushed")
    gitlab.git("push", "-qf", gitlab.remote, f"{head}:refs/heads/{opened.branch}")

    merged = spawn.merge_pr()
    assert (merged.status, merged.base, [each.passed for each in merged.checks]) == ("merged", "main", [True])
    assert gitlab.git("rev-parse", f"{gitlab.head('main')}^2").strip() == head
    assert user("inbox", "--json").json()["items"] == []
    assert spawn.merge_pr().status == "already_merged"
    assert "its pull request is merged" in user("gc", "--older-than", "0s").stdout


def test_a_merge_vouches_only_for_what_was_shown_checked_and_pushed(user, project, gitlab, monkeypatch):
    gitlab.attach(user)
    monkeypatch.setenv(gitlab.variable, gitlab.token)
    shown = user.run("--worktree", "-p", FIX)
    spawn = Meridian(user.root).get_spawn("p1")
    opened = spawn.open_pr()

    user.configure('[checks]\ncommands = ["test -e later.txt"]')
    with pytest.raises(MeridianError, match="checks failed"):
        spawn.merge_pr()

    gitlab.push(opened.branch, {"unseen.txt": "a colleague's\n"})
    user.write(f"{shown['worktree']}/later.txt", "by hand\n")
    spawn.open_pr()
    with pytest.raises(MeridianError, match="someone has pushed"):
        spawn.merge_pr()

    gitlab.squash_merge(opened.number)
    user.run("--continue", "p1", "-p", "Next:\nDO: echo 1.1 >> NEWS")
    with pytest.raises(MeridianError, match="merged without the work of p2"):
        spawn.merge_pr()
    assert [history.get(project, each).dealt_with for each in ("p1", "p2")] == ["merged", None]


def test_a_description_marks_a_cost_that_is_partly_known(user, project, gitlab):
    gitlab.attach(user)
    user.run("--worktree", "-p", FIX)
    user.run("--continue", "p1", "-p", "Next:")
    history.update(project, "p1", total_cost_usd=0.25, input_tokens=1000)
    history.update(project, "p2", input_tokens=200)
    number = user("pr", "open", "p2", "--json").json()["number"]
    assert "Cost: $0.2500 + unknown (1,200 tokens)." in gitlab.pull(number).body


def test_an_issue_is_answered_continued_and_merged_through_the_routes(user, typed, gitlab):
    gitlab.attach(user)
    issue = gitlab.open_issue("add() subtracts", "DO: meridian ask 'Also for floats?'")
    gitlab.label(issue)
    flags = ("--label", "meridian", "--once", "--no-confine")
    assert typed("intake", *flags)["issues"][0]["state"] == "asked"
    with serving(user) as web:
        web.post("/spawns/p1/answer", text=FIX)
        web.post("/spawns/p2/wait")
        [row] = typed("intake", *flags)["issues"]
        # The issue no longer asks for an answer, and a stranger's words stay out of memory.
        _, withdrawal = gitlab.comments(issue)
        assert "has answered the agent directly" in withdrawal.body
        assert user("memory", "list", "--json").json()["notes"] == []
        assert "Cost: unknown" in gitlab.pull(row["number"]).body

        seen_before = web.get("/spawns/p2/preview")["seen"]
        web.post("/spawns/p2/continue", prompt="Next:\nDO: echo 1.1 >> NEWS")
        web.post("/spawns/p3/wait")
        standing = web.get("/spawns/p3/standing")
        assert (standing["earlier_pull_url"], standing["work_title"]) == (row["url"], f"#{issue} add() subtracts")
        assert web.post("/pulls/p3/open")["status"] == "updated"
        assert web.post("/pulls/p3/follow")["state"] == "open"
        stale = web.client.post("/api/pulls/p3/merge", json={"seen": seen_before})
        assert stale.status_code == 409 and "has changed" in stale.text
        assert web.post("/pulls/p3/merge", seen=web.get("/spawns/p3/preview")["seen"])["status"] == "merged"
    assert gitlab.read("main", "NEWS") == "1.0\n1.1\n" and not gitlab.issue(issue).is_open
    user.git("pull", "-q", "origin", "main")
    [author] = typed("why", "calc.py:2")["results"]
    assert author["prompt"].startswith(f"Issue #{issue}: add() subtracts") and "Anyone can" not in author["prompt"]


def test_an_agent_opens_and_follows_over_mcp_and_a_local_decision_warns_of_the_pull_request(user, gitlab):
    gitlab.attach(user)
    user.run("--worktree", "-p", FIX)

    async def open_and_follow():
        server = StdioServerParameters(command=str(MERIDIAN), args=["serve"], env=user.env, cwd=user.root)
        with open(user.home / "server.log", "w") as log:
            async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
                await client.initialize()
                assert "pr_merge" not in [each.name for each in (await client.list_tools()).tools]
                opened = await client.call_tool("pr_open", {"item_id": "p1", "title": "Make add() add"})
                gitlab.comment_on_pull(opened.structured_content["number"], "DO: echo 1.1 >> NEWS")
                return (await client.call_tool("pr_follow", {"item_id": "p1"})).structured_content

    followed = asyncio.run(open_and_follow())
    [pull] = gitlab.pulls()
    assert (followed["state"], followed["rounds"], pull.title) == ("open", 1, "Make add() add")
    assert gitlab.read(pull.branch, "NEWS") == "1.0\n1.1\n"

    user.run("--continue", "p2", "-p", "Next:\nDO: echo 1.2 >> NEWS")
    for verb in ("merge", "discard"):
        done = user("spawn", verb, "p3")
        assert done.exit_code == 0 and "does not close its pull request" in done.stderr and pull.url in done.stderr
