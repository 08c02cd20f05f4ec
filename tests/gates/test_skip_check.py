"""`merge --skip-check`, through the real command."""

TRAILER = "--format=%(trailers:key=Meridian-Skipped,valueonly)%(trailers:key=Meridian-Spawn,valueonly)"


def test_work_that_failed_only_by_an_old_failure_merges_without_that_check(meridian):
    author = meridian.harness("author", "echo 42 > answer; echo Done")
    checks = ("--check", "test -e never", "--check", "test -e answer", "--reviewer", author)
    assert meridian.run("-m", author, "--worktree", *checks, "--retries", "0", "-p", "Answer")["status"] == "failed"

    slip = meridian("spawn", "merge", "p1", "--skip-check", "test")
    assert (slip.exit_code, "`test -e never`, `test -e answer`" in slip.stderr) == (2, True)
    wrong = meridian("spawn", "merge", "p1", "--skip-check", "test -e answer", "--json").json()
    assert (wrong["status"], "--skip-check" in wrong["next_step"]) == ("checks_failed", True)
    assert meridian.show("p1")["skipped_checks"] == []

    merged = meridian("spawn", "merge", "p1", "--skip-check", "test -e never")
    assert "skipped `test -e never`; 1 check passed" in merged.stdout
    assert "never judged by its review" in merged.stderr
    assert meridian.show("p1")["skipped_checks"] == ["test -e never"]
    assert meridian.git("log", "-1", TRAILER).split("\n")[:2] == ["test -e never", "p1"]
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "already_merged"


def test_a_mission_merges_without_its_only_check(meridian):
    author = meridian.harness("author", "echo 42 > answer; echo Done")
    plan = meridian.home / "plan.toml"
    plan.write_text(f'model = "{author}"\nchecks = ["test ! -e later"]\n[[task]]\nid = "a"\nprompt = "Answer"\n')
    meridian("mission", "run", plan)
    assert meridian("mission", "wait", "m1").exit_code == 0
    meridian.write("later", "")
    meridian.git("add", "later")
    meridian.git("commit", "-qm", "Break the check")

    merged = meridian("mission", "merge", "m1", "--skip-check", "test ! -e later", "--json").json()
    assert (merged["status"], merged["checks"], merged["skipped_checks"]) == ("merged", [], ["test ! -e later"])
    assert meridian.show("p1")["skipped_checks"] == ["test ! -e later"]
    assert meridian.git("log", "-1", TRAILER).startswith("test ! -e later\n")
