import json
import os
import shutil

from support import eventually


def test_tasks_run_by_dependency_and_priority_and_only_merge_touches_the_checkout(meridian, missions):
    task = missions.task
    meridian.write("draft", "uncommitted")
    plan = missions.plan(
        task("low"),
        task("last", "cat first draft > last", after=["middle", "low"]),
        task("first", "echo 1 > first; echo Use the first file; meridian mission note 'port is 81'", priority=2),
        task("middle", "echo Nothing to change", after=["first"], priority=1),
        parallel=1,
        checks=["test -e draft"],
    )
    started = meridian("mission", "run", plan).json()
    assert started == {"mission_id": "m1", "status": "running", "branch": "meridian/m1"}
    shown = missions.wait()
    assert shown["status"] == "succeeded"
    assert missions.runs() == ["first", "middle", "low", "last"]
    assert "> Nothing to change" in missions.prompt(shown, "last")
    assert "> Use the first file" in missions.prompt(shown, "last")
    assert "> Use the first file" not in missions.prompt(shown, "low")
    assert "> first: port is 81" in missions.prompt(shown, "low")
    assert "port is 81" in meridian("mission", "notes", "m1").stdout
    assert missions.files() == ["first", "last", "low"]
    assert meridian.git("status", "--short", "--", ":!.meridian") == "?? draft\n?? plan.toml\n"
    assert meridian.git("branch", "--format=%(refname:short)").split() == ["main", "meridian/m1"]
    assert "Nothing to wait for" in meridian("spawn", "wait").stdout
    assert [
        line.split("succeeded")[0].rstrip() for line in meridian("mission", "show", "m1").stdout.split("\n")[2:6]
    ] == [
        "low",
        "first",
        "└─ middle",
        "   └─ last",
    ]

    assert "Merged m1 into main" in meridian("mission", "merge", "m1").stdout
    assert missions.files("main") == ["first", "last", "low"]
    assert (meridian.root / "last").read_text() == "1\nuncommitted"
    assert "Nothing to merge" in meridian("mission", "merge", "m1").stdout
    (author,) = meridian("why", "last:1", "--json").json()["results"]
    assert (author["spawn_id"], author["model"]) == (shown["tasks"][1]["spawn_id"], missions.model)


def test_tasks_that_all_edit_one_file_go_back_to_their_agents_until_all_are_merged(meridian, missions):
    names = ["a", "b", "c", "d"]
    shown = missions.run(*(missions.task(name, f"echo {name} >> shared; touch {name}") for name in names))
    assert shown["status"] == "succeeded"
    assert sorted(meridian.git("show", "meridian/m1:shared").split()) == names
    assert missions.files() == [*names, "shared"]
    assert max(map(missions.runs().count, names)) <= 3


def test_a_conflict_that_the_agent_leaves_is_not_merged(meridian, missions):
    stubborn = f"[ -e a ] || {{ {missions.until_merged('a')}; echo b > a; touch b; }}"
    shown = missions.run(missions.task("a"), missions.task("b", stubborn))
    assert (shown["tasks"][1]["status"], shown["tasks"][1]["failure_reason"]) == ("failed", "conflict")
    assert "> +b" in missions.prompt(shown, "b")
    assert missions.files() == ["a"]


def test_of_two_changes_that_fail_together_the_second_is_not_merged_and_the_rest_go_on(meridian, missions):
    task = missions.task
    missions.start(
        task("a"),
        task("b", f"{missions.until_merged('a')}; touch b"),
        task("child", after=["b"]),
        task("grandchild", after=["child"]),
        task("other", after=["a"]),
        checks=["! ls a b"],
        retries=0,
    )
    shown = missions.wait()
    expected = {"a": "succeeded", "b": "failed", "child": "skipped", "grandchild": "skipped", "other": "succeeded"}
    assert (shown["status"], missions.statuses(shown)) == ("failed", expected)
    assert missions.runs().count("b") == 2
    assert "failed on the merged result" in missions.prompt(shown, "b")
    assert all("b" not in missions.files(commit) for commit in meridian.git("rev-list", "meridian/m1").split())
    waited = meridian("mission", "wait", "m1")
    assert waited.exit_code == 1
    assert "b failed (checks)" in waited.stdout
    assert "child skipped: it needs b" in waited.stdout
    assert "Without these tasks: b, child, grandchild" in meridian("mission", "merge", "m1").stdout


def test_a_change_that_fails_only_after_merging_is_mended_on_the_new_base(meridian, missions):
    mend = f"if [ -e a ]; then mv b mended; else {missions.until_merged('a')}; touch b; fi"
    assert missions.run(missions.task("a"), missions.task("b", mend), checks=["! ls a b"])["status"] == "succeeded"
    assert missions.files() == ["a", "mended"]


def test_merge_runs_the_checks_on_the_result_and_spares_uncommitted_work(meridian, missions):
    missions.run(missions.task("a"), checks=["! ls a b"])
    meridian.write("a", "mine")
    assert "uncommitted" in meridian("mission", "merge", "m1").stderr
    (meridian.root / "a").rename(meridian.root / "b")
    meridian.git("add", "b")
    meridian.git("commit", "-m", "Add b")
    refused = meridian("mission", "merge", "m1")
    assert (refused.exit_code, missions.files("main")) == (1, ["b"])
    assert "checks failed on the merged result" in refused.stderr
    assert meridian("mission", "merge", "m1", "--json").json()["status"] == "checks_failed"


def test_a_task_may_be_a_race_and_ids_are_never_reused(meridian, missions):
    meridian.git("branch", "meridian/m7")
    shown = missions.run(missions.task("a", race=[meridian.harness("slow", "sleep 300")]), checks=["test -e a"])
    assert (shown["mission_id"], shown["status"], missions.files("meridian/m8")) == ("m8", "succeeded", ["a"])
    assert meridian("mission", "list").stdout.split() == ["m8", "succeeded", "1/1", "merged", "Test"]
    assert "the latest are m8" in meridian("mission", "show", "m1").stderr


def test_why_gives_a_tasks_own_prompt_and_not_the_reports_before_it(meridian, missions):
    second = missions.task("b", after=["a"])
    missions.run(missions.task("a", "seq 500"), second)
    meridian("mission", "merge", "m1")
    assert meridian("why", "b:1", "--json").json()["results"][0]["prompt"].strip() == second["prompt"].strip()


def test_the_report_names_an_idle_task_and_a_deleted_test_even_if_an_earlier_try_deleted_it(meridian, missions):
    meridian.write("test_a.py", "assert False")
    hang = "test -e $HOME/go || { rm test_a.py; touch $HOME/go; sleep 300; }"
    missions.start(missions.task("idle", "true"), missions.task("cheat", hang))
    eventually(lambda: (meridian.home / "go").exists() and missions.statuses()["idle"] == "succeeded")
    meridian("mission", "cancel", "m1")
    meridian("mission", "resume", "m1")
    assert "No file changed: idle\nTests changed or deleted: test_a.py (cheat)\n" in missions.wait()["report"]


def test_show_says_what_each_task_is_doing_and_why_the_mission_failed(meridian, missions):
    talker = missions.task("a", f"echo Reading the parser; {missions.until('go')}; false")
    missions.start(talker, missions.task("b", checks=[missions.until("go")]))
    words = (missions.model, ": Reading the parser", ": its checks are running")
    eventually(lambda: all(map(meridian("mission", "show", "m1").stdout.__contains__, words)))
    missions.open("go")
    shown = missions.wait()
    assert shown["failure_reason"] == "task_failed"
    assert shown["failure_detail"] == "1 of 2 tasks were not merged: a (harness_error)"


def test_gc_removes_a_missions_branch_once_it_is_merged_and_what_a_killed_merge_left(meridian, missions):
    missions.run(missions.task("a"))
    meridian.git("worktree", "add", "--detach", meridian.state / "worktrees/scratch-1")
    meridian.git("worktree", "add", "--detach", half_gone := meridian.state / "worktrees/scratch-2")
    os.utime(meridian.write(".git/meridian-scratch-2.flock", ""), (0, 0))
    shutil.rmtree(half_gone)
    first = meridian("gc", "--older-than", "0s", "--yes", "--json").json()
    assert (first["worktrees"], list(first["kept"])) == (["scratch-1", "scratch-2"], ["m1"])
    assert not list(meridian.root.glob(".git/**/*scratch*"))
    meridian("mission", "merge", "m1")
    meridian("gc", "--older-than", "0s", "--yes")
    assert meridian.git("branch", "--format=%(refname:short)") == "main\n"
    assert len(list(meridian.root.glob(".git/meridian-merge-*"))) == 1
    assert missions.statuses() == {"a": "succeeded"}


def test_gc_finds_what_was_made_but_never_recorded(meridian, missions):
    meridian.run("-m", missions.model, "-p", "$ echo Done")
    meridian.git("worktree", "add", "-b", "meridian/p1", meridian.state / "worktrees/p1")
    for name in ("m1", "mine"):
        meridian.git("branch", f"meridian/{name}")
    os.utime(meridian.write(".meridian/missions/m1/outline.json", "{}").parent, (0, 0))
    assert meridian("gc", "--older-than", "0s", "--yes", "--json").json()["worktrees"] == ["m1", "p1"]
    assert meridian.git("branch", "--format=%(refname:short)").split() == ["main", "meridian/mine"]


def test_gc_removes_the_branch_of_a_mission_whose_conductor_died_after_its_last_merge(meridian, missions):
    missions.run(missions.task("a"))
    journal = meridian.state / "spawns.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    verdict = next(each for each in events if (each["id"], each["event"]) == ("p1", "finalize"))
    verdict |= {"status": "failed", "error": "orphaned"}
    journal.write_text("".join(json.dumps(each) + "\n" for each in events))
    shutil.rmtree(meridian.state / "cache", ignore_errors=True)
    assert meridian.show("p1")["failure_reason"] == "orphaned"
    meridian("mission", "merge", "m1")
    assert meridian("gc", "--older-than", "0s", "--yes", "--json").json()["worktrees"] == ["m1"]
    assert meridian("mission", "show", "m1", "--json").json()["status"] == "succeeded"
