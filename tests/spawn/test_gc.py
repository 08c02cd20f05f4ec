import os

from support import DATA, eventually


def test_gc_says_what_it_would_remove_and_keeps_all_that_can_be_read(meridian):
    meridian.script("claude", f"cat {DATA}/streams/claude/tool_call.jsonl")
    meridian.run("-m", "sonnet", "-p", "the task")
    meridian.spawn("-m", meridian.harness("slow", "echo live; sleep 300"), "-p", "x")
    readers = [("spawn", "log", "p1", "-n0"), ("report", "show", "p1"), ("session", "search", "task", "p1")]
    before = [meridian(*words) for words in readers]
    output = meridian.state / "spawns/p1/output.jsonl"
    logs = [meridian.write(output.with_name(f"{name}.log"), "1 passed") for name in ("checks", "proof", "merge")]

    assert meridian("gc", "--yes").stdout.startswith("Nothing to remove.")
    assert "of 1 spawns (p1)" in meridian("gc", "--older-than", "0s").stdout
    assert output.exists()
    removal = meridian("--yes", "gc", "--older-than", "0s")
    assert removal.stdout.startswith("Removed ") and not removal.stderr
    assert not any(path.exists() for path in (output, *logs))
    assert [meridian(*words) for words in readers] == before
    assert meridian.show("p2")["last_message"] == "live"


def test_gc_keeps_and_names_work_that_is_not_merged(meridian):
    model = meridian.harness("edit", "echo x > $(cat)")
    for name in "abc":
        meridian.run("-m", model, "-p", name, "--worktree")
    for spawn_id in ("p1", "p3"):
        meridian("spawn", "merge", spawn_id)
    (meridian.worktrees()[2] / "by-hand").write_text("mine")
    result = meridian("gc", "--older-than", "0s", "--yes", "--json").json()
    assert (result["worktrees"], sorted(result["kept"])) == (["p1"], ["p2", "p3"])
    assert [path.name for path in meridian.worktrees()] == ["p2", "p3"]


def test_gc_frees_a_workers_session_and_continue_goes_on_from_the_report(meridian, model_server):
    meridian.run("-m", meridian.use("worker", model_server), "-p", "SAY: the answer is 42")
    half_written = meridian.write(".meridian/spawns/p1/.report.md.0000.tmp", "the ans")
    os.utime(half_written, (0, 0))
    assert list(meridian.state.glob("worker/w*"))
    meridian("gc", "--older-than", "0s", "--yes")
    assert not list(meridian.state.glob("worker/w*")) and not half_written.exists()
    assert meridian.run("--continue", "p1", "-p", "Go on.")["status"] == "succeeded"
    assert "> the answer is 42" in str(model_server.requests()[-1])


def test_gc_removes_our_half_written_files_wherever_they_are_and_no_others(meridian):
    name, home, state = ".a.json.0123abcd.tmp", meridian.home / ".meridian", meridian.state
    ours = [folder / name for folder in (home, home / "kept", state, state / "missions/m1")]
    others = [state / "fs/.draft.tmp", state / "worktrees/p9" / name]
    being_written = state / "work-items" / name
    for path in (*ours, *others, being_written):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for path in (*ours, *others):
        os.utime(path, (0, 0))
    assert meridian("gc", "--yes").exit_code == 0
    assert [path for path in (*ours, *others, being_written) if path.exists()] == [*others, being_written]


def test_gc_removes_the_temporary_folder_of_a_check_only_once_its_process_is_killed(meridian, tmp_path):
    meridian.env["TMPDIR"] = str(tmp_path)
    model = meridian.harness("sh", "echo Done")
    meridian.spawn("-m", model, "-p", "Do it", "--check", "touch ~/checking; sleep 200")
    eventually((meridian.home / "checking").exists)
    [ours] = tmp_path.iterdir()
    (theirs := tmp_path / "meridian-notes").mkdir()
    for folder in (ours, theirs):
        os.utime(folder, (0, 0))
    meridian("gc", "--yes")
    assert ours.exists()
    meridian.leave()
    eventually(lambda: not meridian.processes())
    meridian("gc", "--yes")
    assert not ours.exists() and theirs.exists()


def test_gc_removes_the_private_folder_of_a_launcher_that_was_killed_while_writing_there(meridian):
    (folder := meridian.home / ".meridian/run/0123456789abcdef").mkdir(parents=True)
    (half_written := folder / ".plan.json.0123abcd.tmp").touch()
    for path in (half_written, folder):
        os.utime(path, (0, 0))
    meridian("gc", "--yes")
    assert not folder.exists()
