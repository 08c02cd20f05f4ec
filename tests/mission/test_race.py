from support import eventually

CHECK = ("--check", "grep -qx right answer")


def test_the_first_to_pass_wins_and_its_work_belongs_to_the_id_that_spawn_printed(meridian):
    gate = meridian.home / "wrong-has-ended"
    wrong = meridian.harness("wrong", "echo wrong > answer")
    right = meridian.harness("right", f"until [ -e {gate} ]; do sleep 0.05; done; echo right >> answer; echo Done.")
    slow = meridian.harness("slow", "sleep 300")
    race = meridian.spawn("-m", wrong, "--race", slow, "--race", right, *CHECK, "--retries", "0", "-p", "Answer")
    eventually(lambda: "p2" in meridian("spawn", "list", "--failed").stdout)
    gate.touch()

    shown = meridian.wait(race)
    assert (shown["status"], shown["model"], shown["report_body"]) == ("succeeded", right, "Done.")
    assert shown["changed_files"] == ["answer"]
    assert shown["checks"] == [{"command": CHECK[1], "passed": True}]
    attempts = [(each["model"], each["status"]) for each in shown["attempts"]]
    assert attempts == [(wrong, "failed"), (slow, "cancelled"), (right, "succeeded")]
    assert meridian.git("branch", "--list", "meridian/*", "--format=%(refname:short)").split() == [shown["branch"]]
    assert meridian.show("@latest")["spawn_id"] == meridian.show("@last-completed")["spawn_id"] == race
    assert "no spawn '@last-failed'" in meridian("spawn", "show", "@last-failed").stderr
    assert "+right" in meridian("spawn", "diff", race).stdout
    assert meridian("spawn", "stats", "--json").json()["by_model"][right]["runs"] == 1

    again = meridian.run("--continue", race, "-p", "Once more")
    assert (again["branch"], again["model"], again["checks"]) == (shown["branch"], right, shown["checks"])
    assert meridian("spawn", "merge", race).exit_code == 0
    assert (meridian.root / "answer").read_text() == "right\n"


def test_with_no_winner_every_branch_is_kept_and_named(meridian):
    broken, wrong = meridian.harness("broken", "exit 3"), meridian.harness("wrong", "echo wrong > answer")
    shown = meridian.run("--race", broken, "--race", wrong, *CHECK, "--retries", "0", "-p", "Answer")
    assert (shown["status"], shown["failure_reason"], shown["model"]) == ("failed", "checks", wrong)
    assert "meridian/p2" in shown["failure_detail"]
    assert meridian.git("show", "meridian/p3:answer") == "wrong\n"


def test_cancelling_a_race_ends_its_entrants(meridian):
    slow = meridian.harness("slow", "sleep 300")
    race = meridian.spawn("--race", slow, "--race", slow, "-p", "Wait")
    eventually(lambda: meridian.show(race)["last_message"])
    meridian("spawn", "cancel", race)
    assert [meridian.show(each)["status"] for each in ("p1", "p2", "p3")] == ["cancelled"] * 3


def test_a_model_that_cannot_run_is_refused_before_anything_is_recorded(meridian):
    refused = meridian("spawn", "--race", meridian.harness("fine", "true"), "--race", "sonet", "-p", "x")
    assert "Did you mean sonnet" in refused.stderr
    assert not (meridian.state / "spawns.jsonl").exists()


def test_a_race_costs_what_its_entrants_did_and_a_fallback_only_its_own_share(meridian):
    result = '{"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": %s}\\n'
    meridian.script("claude", f"case $* in *opus*) touch answer; cost=2;; *) cost=0.5;; esac; printf '{result}' $cost")
    flags = ("--retries", "0", "-p", "Answer")
    assert meridian.run("--race", "haiku", "--race", "sonnet", "--check", "false", *flags)["cost_usd"] == 1
    assert meridian.run("-m", "haiku", "--fallback", "opus", "--check", "test -e answer", *flags)["cost_usd"] == 2.5
    stats = meridian("spawn", "stats", "--json").json()
    costs = {name: each["cost_usd"] for name, each in stats["by_model"].items()}
    assert (stats["total_cost_usd"], costs) == (3.5, {"haiku": 1, "sonnet": 0.5, "opus": 2})
