"""A confined agent commits in a private repository, and Meridian believes nothing that it finds there."""

from pathlib import Path

import pytest

ONE = pytest.mark.parametrize("kind", ["landlock-alone"], indirect=True)


def run(meridian, script, *flags):
    model = meridian.harness(f"agent{len(list(meridian.bin.iterdir()))}", f"set -e\n{script}\necho done")
    return meridian.run("-m", model, "-p", "x", *(flags or ("--worktree", "--confine")))


def subjects(meridian, branch):
    return meridian.git("log", "--format=%s", branch).splitlines()


def test_commits_are_kept_and_no_other_ref_moves(meridian, kind):
    meridian.write(".gitignore", "*.log\n")
    meridian.git("add", ".")
    meridian.git("commit", "-qm", "Ignore logs")
    meridian.git("branch", "other")
    main = meridian.git("rev-parse", "main")
    shown = run(
        meridian,
        """
        test "$(git branch --show-current)" = meridian/p1
        test -z "$(git status --porcelain)"
        echo a > a; git add a; git commit -qm "Add a typo"; git commit -q --amend -m "Add a"
        echo b > b; git add b; git stash -q; git stash pop -q; git commit -qm "Add b"
        git diff --stat main >/dev/null
        git branch -f other HEAD; git tag planted; git update-ref refs/heads/main HEAD
        echo c > kept.log; git add -f kept.log
        """,
    )
    assert (shown["status"], shown["warnings"]) == ("succeeded", [])
    assert shown["changed_files"] == ["a", "b", "kept.log"]
    assert subjects(meridian, "meridian/p1")[1:] == ["Add b", "Add a", "Ignore logs", "Start"]
    assert meridian.git("rev-parse", "main", "other") == main * 2
    assert meridian.git("tag") == ""
    assert meridian.git("status", "--porcelain", cwd=shown["worktree"]) == ""
    meridian.git("fsck", "--strict")

    later = run(
        meridian,
        'test -z "$(git status --porcelain)"; echo d > d; git add d; git commit -qm "Add d"',
        "--continue",
        "p1",
    )
    assert (later["status"], later["confined"]) == ("succeeded", True)
    assert subjects(meridian, "meridian/p1")[0] == "Add d"


@ONE
def test_commits_on_another_branch_and_uncommitted_files_of_the_users_are_told_apart(meridian, kind):
    meridian.write("draft", "the user's")
    shown = run(meridian, 'git switch -qc fix; echo a > a; git add a; git commit -qm "Add a"')
    assert (shown["changed_files"], subjects(meridian, "meridian/p1")) == (["a"], ["Add a", "Start"])
    assert "fix" not in meridian.git("branch")


def test_nothing_that_the_agent_plants_for_git_runs_outside(meridian, kind):
    ran = meridian.home / "ran"
    planted = meridian.script("planted", f"touch {ran}; cat")
    meridian.write("file", "old\n")
    meridian.git("add", ".")
    meridian.git("commit", "-qm", "Add a file")
    shown = run(
        meridian,
        f"""
        set +e
        D=$(git rev-parse --absolute-git-dir)
        echo new > file; echo '* filter=planted' > .gitattributes
        git init -q "$TMPDIR/other"; mv "$TMPDIR/other/.git" other.git
        for config in other.git/config "$D/config" "$D/config.worktree"; do
            printf '[core]\\nfsmonitor = {planted}\\n[filter "planted"]\\nclean = {planted}\\n' >> "$config"
        done
        cp {planted} other.git/hooks/reference-transaction
        echo "$PWD/other.git" > "$D/commondir"
        echo "gitdir: $PWD/other.git" > .git
        mkdir inner; cp -R other.git inner/.git; cp file .gitattributes inner
        rm -rf "$D/refs" "$D/logs" "$D/index"; ln -s "$HOME" "$D/refs"; mkfifo "$D/index" "$D/objects/info/packs"
        """,
        *("--worktree", "--confine", "--check", "true"),
    )
    assert shown["status"] == "succeeded"
    assert "file" in shown["changed_files"]
    meridian.git("status", cwd=shown["worktree"])
    assert run(meridian, "git status -s", "--continue", "p1")["status"] == "succeeded"
    assert meridian("spawn", "merge", "p2", "--json").json()["status"] == "merged"
    assert not ran.exists()
    assert not (meridian.home / "heads").exists()


@ONE
def test_an_object_with_a_false_id_is_not_copied(meridian, kind):
    shown = run(
        meridian,
        """
        D=$(git rev-parse --absolute-git-dir)
        path() { echo "$D/objects/$(echo $1 | cut -c1-2)/$(echo $1 | cut -c3-)"; }
        echo honest > a; git add a; git commit -qm "Add a"
        cp -f "$(path $(echo forged | git hash-object -w --stdin))" "$(path $(git rev-parse HEAD:a))"
        """,
    )
    assert "its commits could not be" in shown["warnings"][0]
    assert meridian.git("show", "meridian/p1:a") == "honest\n"
    meridian.git("fsck", "--strict")


@ONE
def test_a_project_folder_that_is_replaced_by_a_link_opens_nothing(meridian, kind):
    meridian.write("part/.meridian/config.toml", "")
    meridian.write("part/file", "x")
    model = meridian.harness("linker", f"cd ..; rm -r part; ln -s {meridian.root}/part part; echo done")
    flags = ("--worktree", "--confine", "--check", "touch planted", "--retries", "1")
    spawn_id = meridian.spawn("-m", model, "-p", "x", *flags, cwd=meridian.root / "part")
    assert meridian("spawn", "wait", spawn_id, cwd=meridian.root / "part").exit_code == 1
    assert sorted(path.name for path in Path(meridian.root, "part").iterdir()) == [".meridian", "file"]
