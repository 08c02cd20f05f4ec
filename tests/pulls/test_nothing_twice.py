"""One spawn, one pull request and one reply for each cause, whatever is killed and however many intakes run."""

from support import REPOSITORY, eventually

FLAGS = ("intake", "--label", "meridian", "--once", "--no-confine", "--check", "sh check.sh")


def ours(comments):
    return [each for each in comments if "<!-- meridian:" in each.body]


def noting(name, command):
    return f'DO: echo {name} >> "$HOME/ran"; {command}'


def test_a_kill_at_each_step_repeats_nothing(user, gitea):
    gitea.attach(user)
    log = user.home / "kills"
    killing = {"PYTHONPATH": str(REPOSITORY / "tests/support/killer"), "KILL": "pulls:each", "KILL_LOG": str(log)}

    def until_one_survives():
        while (done := user(*FLAGS, env=killing)).exit_code == -9:
            pass
        assert done.exit_code == 0, done

    issue = gitea.open_issue("add() subtracts", noting("issue", "meridian ask Floats?"))
    gitea.label(issue)
    until_one_survives()
    gitea.comment(issue, noting("answer", "sed -i s/-/+/ calc.py"))
    until_one_survives()
    [pull] = gitea.pulls()
    gitea.review(pull.number, "calc.py", 2, noting("review", "echo '# Adds.' >> calc.py"))
    gitea.set_ci(pull.number, "failure", noting("ci", "echo 1.1 >> NEWS"))
    until_one_survives()
    assert user(*FLAGS).exit_code == 0

    assert (user.home / "ran").read_text().split() == ["issue", "answer", "review", "ci"]
    assert (user.state / "spawns.jsonl").read_text().count('"event":"start"') == 3
    assert (len(gitea.pulls()), len(ours(gitea.comments(issue)))) == (1, 1)
    replies = ours(gitea.pull_comments(pull.number))
    assert [f"Pushed {gitea.head(pull.branch)[:10]}" in each.body for each in replies] == [True, True]
    assert gitea.git("rev-list", "--count", f"{gitea.head('main')}..{gitea.head(pull.branch)}") == "2\n"
    assert len(gitea.git("for-each-ref", "refs/remotes/origin/").splitlines()) == 2
    steps = [each.partition("/")[0] for each in log.read_text().split()]
    assert steps.count("posted") >= 4 and set(steps) == {"open", "os.fork", "subprocess.Popen", "posted"}


def test_a_spawn_that_was_killed_with_its_intake_is_continued(user, gitlab):
    gitlab.attach(user)
    hang_once = 'test -e "$HOME/began" || { echo 1.1 >> NEWS; touch "$HOME/began"; sleep 300; }; sed -i s/-/+/ calc.py'
    gitlab.label(gitlab.open_issue("add() subtracts", f"DO: {hang_once}"))
    killed = user.start(*FLAGS)
    eventually((user.home / "began").exists)
    user.leave()
    killed.communicate()
    assert user(*FLAGS).exit_code == 0
    [pull] = gitlab.pulls()
    assert (user.show("p2")["continues"], pull.draft, gitlab.read(pull.branch, "NEWS")) == ("p1", False, "1.0\n1.1\n")


def test_two_intakes_at_once_share_the_work(user, gitea):
    gitea.attach(user)
    for name in ("one", "two"):
        gitea.label(gitea.open_issue(name, noting(name, "sed -i s/-/+/ calc.py")))

    def both():
        running = [user.start(*FLAGS) for _ in range(2)]
        assert [each.communicate() and each.returncode for each in running] == [0, 0]

    both()
    first, _ = gitea.pulls()
    gitea.comment_on_pull(first.number, noting("comment", "echo 1.1 >> NEWS"))
    both()
    assert sorted((user.home / "ran").read_text().split()) == ["comment", "one", "two"]
    assert [len(ours(gitea.pull_comments(each.number))) for each in gitea.pulls()] == [1, 0]
