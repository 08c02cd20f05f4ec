"""`--issue`, `pr open` and `pr follow`, as a user runs them one by one."""

import json

from meridian import Meridian
from meridian.forge.protocol import Proposal
from support import eventually

FIX = "DO: sed -i s/-/+/ calc.py; echo 'Addition was spelt with a minus.'"


def ours(comments):
    return [each for each in comments if "<!-- meridian:" in each.body]


def changed(forge, branch):
    return forge.git("diff", "--name-only", f"{forge.head('main')}...{forge.head(branch)}").split()


def test_a_draft_becomes_ready_and_is_mended_up_to_the_limit(user, typed, forge):
    forge.attach(user)
    # The token is the reviewer's own.
    user.env[forge.variable] = forge.tokens["writer"]
    user.write("private.txt", "not pushed\n")
    user.git("add", "-A")
    user.git("commit", "-qm", "Keep this to myself")
    user.write("notes.txt", "untracked\n")
    issue = forge.open_issue("add() subtracts", "DO: echo 1.1 >> NEWS")
    failed = user.run("--issue", forge.issue(issue).url, "--worktree", "--check", "sh check.sh", "--retries", "0")
    assert (failed["status"], failed["desc"]) == ("failed", f"#{issue} add() subtracts")
    assert "has no pull request" in user("pr", "follow", "p1", "--once").stderr

    opened = typed("pr open", "p1")
    number, branch = opened["number"], opened["branch"]
    pull = forge.pull(number)
    assert (pull.draft, pull.title, branch) == (True, "add() subtracts", f"issue-{issue}-add-subtracts")
    assert "**Failed**: `sh check.sh`" in pull.body and f"Closes #{issue}" in pull.body
    assert changed(forge, branch) == ["NEWS"]
    assert "myself" not in forge.git("log", forge.head(branch))

    forge.connect(forge.tokens["owner"]).update_pull_request(number, Proposal("Mine", f"By hand.\n\n{pull.body}", True))
    persons = forge.push(branch, {"by_hand.txt": "a person's line\n"})
    user.run("--continue", "p1", "-p", f"Next:\n{FIX}")
    assert user("inbox", "--json").json()["items"][0]["command"] == "meridian pr open p2"
    updated = typed("pr open", "p1")
    [pull] = forge.pulls()
    assert (updated["status"], pull.draft, pull.title) == ("updated", False, "Mine")
    assert pull.body.startswith("By hand.") and "Passed: `sh check.sh`" in pull.body and "Failed" not in pull.body
    assert forge.git("rev-parse", f"{forge.head(branch)}^").strip() == persons
    assert changed(forge, branch) == ["NEWS", "by_hand.txt", "calc.py"]
    assert typed("pr open", "p2")["commit"] == updated["commit"]

    # A mend that breaks the checks is not pushed.
    forge.comment_on_pull(number, "DO: sed -i s/+/*/ calc.py", by="writer")
    typed("pr follow", "p1", "--once")
    assert forge.head(branch) == updated["commit"]
    assert "Nothing was pushed" in ours(forge.pull_comments(number))[0].body

    # A person pushes to the same line while the agent works. The next round has both.
    wait = 'touch "$HOME/began"; until test -e "$HOME/go"; do sleep 0.1; done'
    forge.comment_on_pull(
        number, f'DO: sed -i s/[*]/+/ calc.py; test -e "$HOME/go" || echo agent >> NEWS; {wait}', by="writer"
    )
    following = user.start("pr", "follow", "p1", "--once")
    eventually((user.home / "began").exists)
    persons = forge.push(branch, {"NEWS": "1.0\n1.1\nperson\n"})
    (user.home / "go").touch()
    assert "Nothing was pushed yet" in following.communicate()[0]
    assert typed("pr follow", "p1", "--once")["rounds"] == 3
    assert forge.git("rev-parse", f"{forge.head(branch)}^").strip() == persons
    assert forge.read(branch, "NEWS") == "1.0\n1.1\nperson\nagent\n"

    forge.set_ci(number, "failure", "Lint failed")
    for _ in range(2):
        stopped = typed("pr follow", "p1", "--max-rounds", "3", exit_code=1)
    assert (stopped["state"], stopped["rounds"], len(ours(forge.pull_comments(number)))) == ("stopped", 3, 3)
    assert "limit of 3 rounds" in user("inbox").stdout
    forge.close_pull(number)
    assert typed("pr follow", "p1")["state"] == "closed"
    assert "Reopen it" in user("pr", "open", "p1").stderr


def test_a_mission_from_an_issue_is_mended_by_the_task_that_wrote_the_file(user, typed, gitea):
    gitea.attach(user)
    issue = gitea.open_issue("Fix and announce addition", "It subtracts.")
    tasks = {"fix": FIX, "news": "DO: echo 1.1 >> NEWS; echo 'Announced it.'"}
    plan = "".join(f'[[task]]\nid = "{name}"\nprompt = {json.dumps(text)}\n' for name, text in tasks.items())
    (user.home / "plan.toml").write_text(f'checks = ["python -B calc.py"]\nparallel = 1\n{plan}')
    user("mission", "run", user.home / "plan.toml", "--issue", issue)
    assert user("mission", "wait", "m1").exit_code == 0
    assert "> > It subtracts." in (user.state / "spawns/p2/prompt.md").read_text()
    assert "Name the mission" in user("pr", "open", "p2").stderr

    opened = typed("pr open", "m1")
    [pull] = gitea.pulls()
    assert (pull.title, pull.draft, changed(gitea, pull.branch)) == (
        "Fix and announce addition",
        False,
        ["NEWS", "calc.py"],
    )
    assert f"Closes #{issue}" in pull.body and "**news**: Announced it." in pull.body
    assert user("inbox", "--json").json()["items"][0]["pull_url"] == opened["url"]

    gitea.review(pull.number, "calc.py", 2, "DO: meridian ask 'In what words?'")
    assert typed("pr follow", "m1", "--once")["state"] == "asked"
    gitea.comment_on_pull(pull.number, "DO: echo '# Adds.' >> calc.py")
    typed("pr follow", "m1", "--once")
    assert typed("pr follow", "m1", "--once")["rounds"] == 1
    assert user.show("p4")["continues"] == "p2"
    assert gitea.read(pull.branch, "calc.py").endswith("a + b\n# Adds.\n")
    head = gitea.head(pull.branch)
    assert typed("pr open", "m1")["commit"] == head
    assert [each["id"] for each in user("inbox", "--json").json()["items"]] == ["p5"]
    assert typed("pr merge", "m1")["status"] == "merged"
    assert gitea.read("main", "calc.py").endswith("# Adds.\n") and user("inbox", "--json").json()["items"] == []


def test_what_cannot_be_pushed_is_refused_and_a_weakened_work_is_a_draft(user, project, gitlab, monkeypatch):
    user.write(
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(1, 1)\n",
    )
    user.git("add", "-A")
    user.git("commit", "-qm", "Test it")
    gitlab.attach(user)
    user.env["DEPLOY_SECRET"] = "hunter2hunter2"
    user.write("draft.txt", "mine\n")

    def refusal(task):
        done = user("pr", "open", user.run("--worktree", "-p", task)["spawn_id"])
        assert done.exit_code == 1
        return done.stderr

    assert "not pushed, in draft.txt" in refusal("DO: echo more >> draft.txt")
    assert "no change that main lacks" in refusal("DO: true")
    assert "a secret" in refusal(
        "DO: echo $DEPLOY_SECRET > k; git add k; git commit -qm Add; git rm -q k; echo 2 >> NEWS"
    )
    assert (gitlab.pulls(), len(gitlab.git("ls-remote", "--heads", gitlab.remote).splitlines())) == ([], 1)

    skip = "DO: sed -i 's/    def test_add/    @unittest.skip(\"no\")\\n&/' test_calc.py"
    weakened = user.run("--worktree", "-p", skip, "--check", "python -B -m unittest")
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    opened = Meridian(user.root).get_spawn(weakened["spawn_id"]).open_pr(title="Skip the test")
    [pull] = gitlab.pulls()
    assert (opened.draft, pull.draft, pull.branch) == (True, True, "skip-the-test")
    assert "**weakened**" in pull.body and "- skipped:" in pull.body
