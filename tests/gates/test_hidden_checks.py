"""`--hidden-check`, through the real command. Its command, its output and its litter all hold the word SECRET."""

HIDDEN = "echo SECRET > litter; cat litter; grep -qx 42 answer"
# It notes all that it is told or can ask for, and gets the answer right once it may.
AUTHOR = """
    { cat; env; meridian spawn show $MERIDIAN_SPAWN_ID --json; meridian spawn checks p1 --hidden; } >> ~/seen 2>&1
    if [ -e ~/may-pass ]; then echo 42 > answer; else echo 41 > answer; fi
    echo Done
"""


def test_no_agent_is_given_it_and_the_user_learns_why_it_failed(meridian, leaks):
    author, other = meridian.harness("author", AUTHOR), meridian.harness("other", "cat >> ~/seen; echo Done")
    flags = ("--worktree", "--check", "true", "--hidden-check", HIDDEN, "--retries", "1", "--fallback", other)
    shown = meridian.run("-m", author, *flags, "-p", "Answer")
    assert (shown["failure_reason"], shown["failure_detail"]) == ("checks", "hidden check 1 failed")
    assert shown["checks"][1] == {"command": "hidden check 1", "passed": False, "hidden": True}
    assert len(shown["attempts"]) == 4
    assert "not accepted yet: hidden check 1 failed" in (meridian.home / "seen").read_text()
    assert "spawn checks p1 --hidden" in meridian("spawn", "wait", "p1").stdout
    assert (
        f"$ {HIDDEN}\nSECRET\n== hidden check 1 failed [exit code 1]"
        in meridian("spawn", "checks", "p1", "--hidden").stdout
    )

    refused = meridian("spawn", "merge", "p1", "--json")
    assert (refused.json()["status"], "SECRET" in refused.stdout) == ("checks_failed", False)
    (meridian.home / "may-pass").touch()
    again = meridian.run("--continue", "p1", "-m", author, "-p", "Go on")
    assert (again["status"], again["checks"][1]["passed"]) == ("succeeded", True)
    merged = meridian("spawn", "merge", again["spawn_id"], "--json").json()
    assert (merged["status"], merged["checks"][1]) == ("merged", {"command": "hidden check 1", "passed": True})
    assert leaks("SECRET") == []


def test_it_judges_alone_in_a_shared_checkout_and_without_git(meridian, leaks):
    flags = ("-m", meridian.harness("author", "echo 41 > answer; echo Done"), "--retries", "0", "-p", "Answer")
    assert meridian.run(*flags, "--hidden-check", HIDDEN)["failure_reason"] == "checks"
    assert leaks("SECRET") == []
    (meridian.root / ".git").rename(meridian.home / "git")
    assert meridian.run(*flags, "--hidden-check", "grep -qx 41 answer")["checks"][0]["passed"]


def test_a_merge_can_skip_it_and_records_only_its_label(meridian, leaks):
    author = meridian.harness("author", "echo 41 > answer; echo Done")
    meridian.run("-m", author, "--worktree", "--hidden-check", HIDDEN, "--retries", "0", "-p", "Answer")
    merged = meridian("spawn", "merge", "p1", "--skip-check", HIDDEN, "--json").json()
    assert (merged["status"], merged["skipped_checks"]) == ("merged", ["hidden check 1"])
    assert leaks("SECRET") == []


def test_one_that_cannot_start_stops_the_spawn_before_its_agent(meridian, leaks):
    shown = meridian.run("-m", meridian.harness("author", "true"), "--hidden-check", "SECRET-runner", "-p", "Answer")
    assert (shown["failure_reason"], leaks("SECRET")) == ("setup", [])
    assert "does not find `SECRET-runner`" in meridian("spawn", "checks", "p1", "--hidden").stdout


def test_a_task_that_fails_it_once_merged_goes_back_without_it(meridian, leaks):
    """Each task passes alone. The second to be merged is sent back, and then takes its file away."""
    author = """
        if tee -a ~/seen | grep -q 'failed on the merged result'; then rm $(cat ~/$(basename $PWD)); touch mended
        else echo $MERIDIAN_SPAWN_ID.txt > ~/$(basename $PWD); touch $MERIDIAN_SPAWN_ID.txt; fi
        echo Done
    """
    plan = meridian.home / "plan.toml"
    tasks = "".join(f'[[task]]\nid = "{name}"\nprompt = "Write"\n' for name in "ab")
    hidden = "echo SECRET; test $(ls *.txt | wc -l) = 1"
    plan.write_text(f'model = "{meridian.harness("author", author)}"\nhidden_checks = ["{hidden}"]\n{tasks}')
    meridian("mission", "run", plan)
    assert meridian("mission", "wait", "m1").exit_code == 0
    assert "`hidden check 1` failed on the merged result" in (meridian.home / "seen").read_text()
    merged = meridian("mission", "merge", "m1", "--json").json()
    assert (merged["status"], merged["checks"]) == ("merged", [{"command": "hidden check 1", "passed": True}])
    assert leaks("SECRET") == []
