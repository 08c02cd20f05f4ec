"""`sync`, `discard` and the flags of `merge`."""

from work_rules.desk import LINES, PAUSE, change, commit


def test_sync_without_a_conflict_needs_no_agent(desk):
    job = desk.run("touch new", "--check", 'ls > "$HOME/passed"')
    desk.sh(commit("later"))
    desk.next_turn("touch unwanted")
    job = job.sync().succeeds()
    assert (desk.user.home / "passed").read_text().split() == ["a.txt", "later", "new"]
    assert desk.files() == ["a.txt", "later"]
    job.merges()
    assert desk.files() == ["a.txt", "later", "new"]


def test_sync_gives_a_conflict_to_the_agent(desk, kind):
    desk.sh("echo private > draft")
    job = desk.run(f"{change(5, 'agent')}; touch new", kind=kind)
    desk.sh(f"{change(5, 'user')}; git commit -am Mine")
    refused = job("merge")
    assert refused.exit_code == 1 and f"{kind} sync {job.id}" in refused.stderr
    desk.next_turn('grep a.txt "$HOME/$MERIDIAN_SPAWN_ID.prompt"; git show main:a.txt | sed s/user/both/ > a.txt')
    job = job.sync().succeeds()
    job.merges()
    assert (desk.read("a.txt"), desk.files()) == (LINES.replace("line 5\n", "both\n"), ["a.txt", "new"])
    assert desk.status() == ["?? draft"] and "private" not in desk.history()
    desk.gc()
    assert desk.our_branches() == []


def test_a_conflict_that_the_agent_leaves_is_not_merged_and_can_be_synced_again(desk):
    job = desk.run(f"{change(5, 'agent')}; touch new")
    desk.sh(f"{change(5, 'user')}; git commit -am Mine")
    before = desk.everything()
    job = job.sync()
    assert job.wait().exit_code == 1
    assert job.merge() not in ("merged", "already_merged")
    assert desk.everything() == before
    desk.next_turn("git show main:a.txt | sed s/user/both/ > a.txt")
    job.sync().succeeds().merges()
    assert (desk.read("a.txt"), desk.files()) == (LINES.replace("line 5\n", "both\n"), ["a.txt", "new"])


def test_sync_gives_a_failed_check_to_the_agent(desk):
    job = desk.run("touch new", "--check", "test ! -e later || test -e mended")
    desk.sh(commit("later"))
    assert job.merge() == "checks_failed"
    desk.next_turn("touch mended")
    job.sync().succeeds().merges()
    assert desk.files() == ["a.txt", "later", "mended", "new"]


def test_squash_makes_one_commit_with_the_message(desk, kind):
    job = desk.run(f"{commit('one')}; {commit('two')}", kind=kind)
    desk.sh(f"{commit('mine')}; git tag before")
    job.merges("--squash", "--message", "-Add `both` $files\n\n# Because.")
    assert desk.subjects("before..") == ["-Add `both` $files"]
    assert "# Because." in desk.sh("git log -1 --format=%b")
    assert desk.files() == ["a.txt", "mine", "one", "two"]
    assert desk.user("why", "two:1", "--json").json()["results"][0]["spawn_id"] == job.spawn().id
    assert job.merge() == "already_merged"


def test_a_message_is_used_where_a_merge_could_fast_forward(desk):
    desk.run("touch new").merges("--message", "Bring the file")
    assert desk.subjects()[0] == "Bring the file"


def test_into_makes_or_moves_another_branch_and_leaves_the_checkout_alone(desk):
    desk.sh(f"git branch old; {commit('later')}; echo private > draft; {change(30, 'unsaved')}")
    job, before = desk.run("touch new"), desk.everything()
    job.merges("--into", "team/fresh", "--check", "test ! -e draft && ! grep unsaved a.txt")
    job.merges("--into", "old")
    assert (desk.files("team/fresh"), desk.files("old")) == (["a.txt", "later", "new"], ["a.txt", "new"])
    assert desk.everything() == before and "private" not in desk.history()
    desk.gc()
    assert desk.our_branches() == []


def test_into_never_moves_a_branch_from_under_a_checkout_nor_makes_one_in_vain(desk):
    job = desk.run("touch new")
    desk.sh('git worktree add -b busy "$HOME/busy"')
    job.merge("--into", "busy")
    assert desk.sh("git status --porcelain", cwd=desk.user.home / "busy") == ""
    branches = desk.sh("git branch")
    assert [job.merge("--into", name) for name in ("two words", "HEAD", "")] == ["error"] * 3
    assert job.merge("--into", "fresh", "--check", "false") == "checks_failed"
    assert desk.sh("git branch") == branches


def test_into_does_not_let_gc_take_edits_to_a_draft(desk):
    desk.sh("echo private > draft")
    job = desk.run("echo finished >> draft; touch new")
    assert "draft" in "".join(job("merge", "--into", "elsewhere")[1:])
    desk.gc()
    job.merges()
    assert desk.read("draft") == "private\nfinished\n"


def test_discard_removes_the_worktree_and_branch_and_keeps_the_diff(desk, kind):
    job = desk.start(f"echo work > new; {PAUSE}", kind=kind)
    desk.until_paused()
    assert job("discard").exit_code == 1
    folder, before = job.worktree(), desk.everything()
    desk.release()
    job.succeeds()
    assert [job("discard").exit_code for _ in range(2)] == [0, 0]
    assert (folder.exists(), desk.our_branches(), len(desk.sh("git worktree list").splitlines())) == (False, [], 1)
    desk.sh("git gc --quiet --prune=now")
    assert (job.diff(), desk.everything()) == (["new"], before)
    assert job.id not in desk.gc().stdout.partition("Kept")[2]
