"""`spawn merge`, `diff`, `files` and `why`, through the real command. The agent runs the `RUN` lines of its prompt."""

import json
import shutil

import pytest

from meridian.merge import merging
from meridian.merge.landing import Shape
from meridian.verify.gate import Gate
from meridian.workspace import removal, worktrees
from meridian.workspace.git import GitError
from support import eventually, program

LINES = "".join(f"line {number}\n" for number in range(1, 31))


@pytest.fixture
def agent(meridian):
    model = meridian.harness("sh", "sed -n 's/^RUN //p' | sh -e && echo Done")
    meridian.write("a.txt", LINES)
    meridian.write(".gitignore", ".env\n.meridian\n")
    commit_all(meridian)

    def run(script, *flags, worktree=True):
        return meridian.run("-m", model, "-p", f"Do it\nRUN {script}", *["--worktree"] * worktree, *flags)

    return run


def commit_all(meridian):
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "By hand")


def edit(meridian, old, new):
    meridian.write("a.txt", (meridian.root / "a.txt").read_text().replace(f"{old}\n", f"{new}\n"))


def everything(meridian):
    views = (["rev-parse", "HEAD"], ["diff"], ["diff", "--cached"], ["status", "--porcelain"])
    return [meridian.git(*view) for view in views]


def changed_lines(meridian, *arguments):
    return [line for line in meridian.git("diff", *arguments).splitlines() if line[0] == "+" and line[1] != "+"]


def test_checked_work_is_merged_once_and_can_be_traced(meridian, agent):
    shown = agent("sed -i 's/^line 5$/five/' a.txt", "--check", "grep -q five a.txt && touch litter")
    assert (shown["status"], shown["changed_files"]) == ("succeeded", ["a.txt"])
    assert "+five" in meridian("spawn", "diff", "p1").stdout
    assert meridian("spawn", "files", "p1", "-0").stdout == "a.txt\0"
    edit(meridian, "line 1", "zero\nline 1")
    commit_all(meridian)
    assert "1 check passed" in meridian("spawn", "merge", "p1").stdout
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "already_merged"
    assert meridian.git("status", "--porcelain") == ""
    assert [path.name for path in meridian.worktrees()] == ["p1"]
    [found] = meridian("why", "a.txt:6", "--json").json()["results"]
    assert (found["spawn_id"], found["basis"], found["report"]) == ("p1", "commit", "Done")
    assert "Do it" in meridian("why", "a.txt").stdout
    assert meridian("why", "a.txt:5", "--json").json()["results"] == []
    assert [meridian("why", place).exit_code for place in ("a.txt:99", "a.txt:0", "none:1", ".")] == [2, 2, 1, 1]


@pytest.mark.parametrize("dirty_first", [True, False])
def test_staged_and_unstaged_work_in_the_same_file_stays_as_it_was(meridian, agent, project, dirty_first):
    def dirty():
        edit(meridian, "line 1", "staged")
        meridian.git("add", "a.txt")
        edit(meridian, "line 30", "unstaged")
        meridian.write("loose", "mine")
        meridian.write("intended", "soon\n")
        meridian.git("add", "-N", "intended")

    if dirty_first:
        dirty()
    agent("sed -i 's/^line 15$/agent/' a.txt", "--check", "test -f loose" if dirty_first else "test ! -f loose")
    if not dirty_first:
        dirty()
    status = meridian.git("status", "--porcelain")
    assert meridian("spawn", "merge", "p1").exit_code == 0
    assert changed_lines(meridian, "HEAD~", "HEAD") == ["+agent"]
    assert changed_lines(meridian, "--cached") == ["+staged"]
    assert changed_lines(meridian) == ["+unstaged", "+soon"]
    assert meridian.git("status", "--porcelain") == status
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "already_merged"
    assert meridian("why", "a.txt:15", "--json").json()["results"][0]["recorded"]
    assert removal.reason_to_keep(project, "p1") is None


def test_work_on_top_of_an_uncommitted_file_is_committed_once_that_file_is(meridian, agent):
    meridian.write("draft", "mine\n")
    agent("echo more >> draft")
    before = everything(meridian)
    refused = meridian("spawn", "merge", "p1", "--into", "other")
    assert (refused.exit_code, everything(meridian)) == (1, before)
    assert "edits uncommitted files of yours, which other does not have: draft" in refused.stderr
    commit_all(meridian)
    assert meridian("spawn", "merge", "p1").exit_code == 0
    assert meridian.git("show", "HEAD:draft") == "mine\nmore\n"


@pytest.mark.parametrize("committed", [True, False])
def test_a_conflict_changes_nothing(meridian, agent, committed):
    agent("sed -i 's/^line 5$/theirs/' a.txt; touch new")
    edit(meridian, "line 5", "mine")
    if committed:
        commit_all(meridian)
    before = everything(meridian)
    result = meridian("spawn", "merge", "p1", "--json")
    assert (result.exit_code, result.json()["conflicts"], everything(meridian)) == (1, ["a.txt"], before)
    assert ("uncommitted" in result.json()["error"]) != committed


@pytest.mark.parametrize("mine", [".env", ".env/inner"])
def test_an_ignored_file_is_not_overwritten(meridian, agent, mine):
    agent("echo .meridian > .gitignore; echo theirs > .env")
    path = meridian.write(mine, "mine")
    assert (meridian("spawn", "merge", "p1").exit_code, path.read_text()) == (1, "mine")


def test_of_two_changes_that_fail_together_the_second_is_not_merged(meridian, agent):
    meridian.write(".env", "1")
    meridian.configure('[worktree]\ncopy = [".env"]\nsetup = "cp .env built"')
    check = "test -f built && if [ -f one -a -f two ]; then echo both; exit 1; fi"
    for name in ("one", "two"):
        assert agent(f"touch {name}", "--check", check)["changed_files"] == [name]
    assert meridian("spawn", "merge", "p1").exit_code == 0
    before = everything(meridian)
    refused = meridian("spawn", "merge", "p2")
    assert (refused.exit_code, everything(meridian)) == (1, before)
    assert "> both" in refused.stderr


def test_a_continued_spawn_returns_to_its_worktree_and_merges_in_steps(meridian, agent):
    meridian.write("loose", "mine")
    first = agent("echo 1 > one")
    shutil.rmtree(first["worktree"])
    second = meridian.run("--continue", "p1", "-p", "Go on\nRUN cp one two")
    assert (second["worktree"], second["changed_files"]) == (first["worktree"], ["two"])
    for spawn_id, files in (("p1", ["one"]), ("p2", ["one", "two"])):
        assert meridian("spawn", "merge", spawn_id).exit_code == 0
        assert meridian.git("ls-files").split() == [".gitignore", "a.txt", *files]


def test_a_merge_that_is_killed_in_its_checks_leaves_nothing_behind(meridian, agent):
    agent("touch new")
    began = meridian.home / "began"
    with meridian.start("spawn", "merge", "p1", "--check", f"touch {began}; sleep 600") as process:
        eventually(began.exists)
        process.kill()
    eventually(lambda: not meridian.processes())
    assert not (meridian.root / "new").exists()
    assert meridian("spawn", "merge", "p1", "--check", "true").exit_code == 0
    assert len(meridian.git("worktree", "list").splitlines()) == 2


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_merge_that_is_interrupted_keeps_the_files_and_the_branch_together(meridian, agent, has_moved):
    agent("touch new")
    real = f'{shutil.which("git")} "$@"'
    interrupt = f"{real if has_moved else ':'}; kill -INT $PPID; sleep 1; exit 1"
    meridian.script("git", f'case "$*" in *"update-ref -m meridian: merge"*) {interrupt};; esac; exec {real}')
    assert meridian("spawn", "merge", "p1").exit_code == 130
    assert (meridian.root / "new").exists() == has_moved
    assert meridian.git("status", "--porcelain") == ""


def work_with(project, name):
    worktree = worktrees.create(project, name, source=project.root)
    (worktree.path / name).write_text("1")
    return worktrees.record(project, name, "Do the work").work


def merge(project, work, target, *commands):
    return merging.merge(project, [work], target, Gate(commands), Shape())


def test_a_branch_that_moves_during_the_checks_is_checked_again(meridian, project):
    meridian.git("branch", "queue")
    first, second = work_with(project, "p1"), work_with(project, "p2")
    moving = f"test ! -f p2 && git branch -f queue {second.branch}"
    assert merge(project, first, "queue", moving).status == "checks_failed"
    assert merge(project, first, "queue", "test -f p2").status == "merged"
    assert not (meridian.root / "p1").exists()


@pytest.mark.parametrize("lock", ["index.lock", "refs/heads/main.lock"])
def test_a_merge_that_git_refuses_halfway_is_taken_back(meridian, project, lock):
    work = work_with(project, "p1")
    before = everything(meridian)
    (meridian.root / ".git" / lock).touch()
    with pytest.raises(GitError):
        merge(project, work, "main")
    assert everything(meridian) == before


def test_a_merge_that_died_before_the_branch_moved_is_finished(meridian, project):
    work = work_with(project, "p1")
    meridian.git("read-tree", "-m", "-u", "HEAD", work.branch)
    assert merge(project, work, "main").status == "merged"
    assert meridian.git("status", "--porcelain", "p1") == ""


def test_the_first_commit_of_a_repository_can_be_a_merge(meridian, project):
    shutil.rmtree(meridian.root / ".git")
    meridian.git("init", "-q", "-b", "main")
    meridian.write("loose", "mine")
    assert merge(project, work_with(project, "p1"), "main", "true").commit
    assert meridian.git("ls-tree", "--name-only", "HEAD") == "p1\n"


def test_a_shared_checkout_is_traced_by_its_diff(meridian, agent):
    agent("sed -i 's/^line 5$/five/' a.txt", worktree=False)
    assert "shared checkout" in meridian("spawn", "diff", "p1").stderr
    assert "has no branch" in meridian("spawn", "merge", "p1").stderr
    edit(meridian, "line 1", "zero\nline 1")
    commit_all(meridian)
    meridian.git("mv", "a.txt", 'b "c".txt')
    commit_all(meridian)
    [found] = meridian("why", 'b "c".txt', "--json").json()["results"]
    assert (found["spawn_id"], found["basis"], found["lines"]) == ("p1", "diff", "6")


def test_a_trailer_from_another_clone_is_not_taken_for_our_spawn(meridian, agent):
    assert agent("true")["changed_files"] == []
    assert "no file changed" in meridian("spawn", "diff", "p1").stderr
    meridian.write("theirs", "text\n")
    meridian.git("add", "theirs")
    meridian.git("commit", "-qm", "Work\n\nMeridian-Spawn: p1", "--date", "2020-01-01T00:00:00Z")
    assert "p1 of another clone" in meridian("why", "theirs:1").stdout


def test_a_running_spawn_shows_its_change_so_far_and_cannot_be_merged(meridian, agent):
    meridian.spawn("-m", "sh:m", "--worktree", "-p", "RUN echo early > new; sleep 600")
    eventually(lambda: "+early" in meridian("spawn", "diff", "p1").stdout)
    assert "still running" in meridian("spawn", "merge", "p1").stderr


def test_sixteen_worktree_spawns_start_and_merge_at_once(meridian, agent):
    started = [meridian.start("spawn", "-m", "sh:m", "--worktree", "-p", f"RUN touch f{n}") for n in range(16)]
    assert all(each.communicate()[0] for each in started)
    ids = [f"p{number}" for number in range(1, 17)]
    assert meridian("spawn", "wait", *ids).exit_code == 0
    merges = [meridian.start("spawn", "merge", each) for each in ids]
    assert all("Merged" in each.communicate()[0] for each in merges)
    assert len(meridian.git("ls-files", "f*").split()) == 16
    assert meridian.git("status", "--porcelain") == ""


@pytest.mark.real
def test_an_agent_in_codexs_sandbox_gets_its_work_committed_and_can_merge_a_childs(meridian, agent, model_server):
    model = meridian.use("codex", model_server)
    meridian.link(program("bwrap", system=True))
    child = "meridian spawn -m sh:m --worktree --check 'test -f own && ! touch ~/outside' -p 'RUN touch theirs'"
    steps = f"touch own && {child} && meridian spawn wait p2 && meridian spawn merge p2"
    call = json.dumps({"cmd": steps, "yield_time_ms": 30000})
    shown = meridian.run("-m", model, "--worktree", "-p", f"TOOL: exec_command {call}\nSAY: {{result}}")
    assert "Merged p2 into meridian/p1" in shown["report_body"]
    assert shown["changed_files"] == ["own", "theirs"]
    assert meridian("spawn", "merge", "p1").exit_code == 0
    assert meridian.git("ls-files").split() == [".gitignore", "a.txt", "own", "theirs"]
