"""`meridian chat` with no terminal."""


def test_piped_input_is_one_task_with_nobody_to_approve(meridian, model):
    meridian.configure('[worker]\nask = ["run_command"]')
    model.replies[:] = [("write_file", {"path": "a.txt", "content": "x"}), ("run_command", {"command": "ls"}), "Done."]
    result = meridian("chat", stdin="Go.\nTwo lines.")
    assert (result.exit_code, result.stdout) == (0, "Done.\n")
    assert "denied run_command ls" in result.stderr
    assert (meridian.root / "a.txt").exists()
    model.replies[:] = [{"status": 401, "message": "bad key"}]
    failed = meridian("chat", "--continue", "@latest", stdin="More.")
    assert (failed.exit_code, failed.stdout) == (1, "")
    assert "error: p2 failed (auth)" in failed.stderr
    assert "Two lines." in str(model.requests[-1])


def test_bad_input_is_refused_before_anything_starts(meridian, model):
    for arguments, task, cause in (
        ((), " \n", "no task on stdin"),
        (("-m", "sonnet"), "Go.", "a chat talks to the worker"),
        (("--continue", "c9"), "Go.", "there is no conversation c9"),
    ):
        result = meridian("chat", *arguments, stdin=task)
        assert result.exit_code and cause in result.stderr
    assert not (meridian.state / "spawns.jsonl").exists()
