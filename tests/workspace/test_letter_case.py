def test_a_rename_by_case_alone_is_work_and_is_merged(meridian):
    meridian.git("config", "core.ignorecase", "true")  # As `git init` sets it on a Mac.
    for name in ("readme.md", "lib/a.py", "lib/b.py", "same.py"):
        meridian.write(name, f"{name}\n")
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Files")
    model = meridian.harness("renamer", "mv readme.md README.md; echo more >> README.md; mv lib Lib; echo Renamed.")
    spawn_id = meridian.run("-m", model, "--worktree", "-p", "Rename them")["spawn_id"]
    assert meridian("spawn", "merge", spawn_id).exit_code == 0
    assert meridian.git("ls-tree", "-r", "--name-only", "HEAD").split() == [
        "Lib/a.py",
        "Lib/b.py",
        "README.md",
        "same.py",
    ]
    assert (meridian.root / "README.md").read_text() == "readme.md\nmore\n"
