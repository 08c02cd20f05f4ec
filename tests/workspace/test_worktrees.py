import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from meridian.errors import MeridianError
from meridian.store.project import Project
from meridian.workspace import removal, worktrees

HOME_OF_WORKTREES = ".local/state/meridian/worktrees"


def create(project, name="p1", **options):
    return worktrees.create(project, name, source=project.root, **options)


def commit(project, worktree, subject="Do the work"):
    return worktrees.record(project, worktree.work.name, subject).work.result.committed


def files_on(meridian, revision):
    return meridian.git("ls-tree", "-r", "--name-only", revision).split()


def test_a_worktree_starts_from_uncommitted_work_and_changes_none_of_it(meridian, project):
    meridian.write("staged", "1")
    meridian.git("add", "staged")
    meridian.write("loose", "2")
    project.prepare()
    status = meridian.git("status", "--porcelain")
    worktree = create(project)
    assert (worktree.path.parents[1], worktree.work.branch) == (meridian.home / HOME_OF_WORKTREES, "meridian/p1")
    assert [(worktree.path / name).read_text() for name in ("staged", "loose")] == ["1", "2"]
    assert meridian.git("status", "--porcelain") == status
    assert commit(project, worktree) == meridian.git("rev-parse", "HEAD").strip()


def test_it_works_with_no_commit_and_no_identity(meridian, project):
    shutil.rmtree(meridian.root / ".git")
    (meridian.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    meridian.git("init", "-q")
    worktree = create(project)
    (worktree.path / "a").write_text("1")
    assert files_on(meridian, commit(project, worktree)) == ["a"]
    assert meridian.git("status", "--porcelain", cwd=worktree.path) == ""


def test_sixteen_at_once(meridian, project):
    meridian.write("dirty", "1")

    def work(number):
        worktree = create(project, f"p{number}")
        (worktree.path / f"f{number}").write_text("1")
        return files_on(meridian, commit(project, worktree))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(16))) == [[f"f{number}"] for number in range(16)]


def test_copied_files_are_never_committed_even_by_the_agent(meridian, project):
    meridian.write(".gitignore", ".env\n")
    meridian.git("add", ".gitignore")
    meridian.git("commit", "-qm", "Ignore")
    for name in (".env", "local/unignored"):
        meridian.write(name, "secret")
    worktree = create(project, copy=[".env", "local/", "absent*"])
    assert (worktree.path / ".env").read_text() == (worktree.path / "local/unignored").read_text() == "secret"
    (worktree.path / ".gitignore").write_text("")
    meridian.git("add", "-A", cwd=worktree.path)
    meridian.git("commit", "-qm", "The agent's own", cwd=worktree.path)
    tip = commit(project, worktree)
    assert set(meridian.git("log", "--format=", "--name-only", tip).split()) == {".gitignore"}
    assert meridian.git("log", "-1", "--format=%B", tip).strip() == "The agent's own\n\nMeridian-Spawn: p1"


@pytest.mark.parametrize("pattern", ["../home", "/etc", "", "a**"])
def test_only_files_in_the_project_can_be_copied(project, pattern):
    with pytest.raises(MeridianError, match=r"worktree\.copy"):
        create(project, copy=[pattern])


def test_committing_runs_nothing_that_the_agent_planted(meridian, project):
    meridian.git("config", "core.hooksPath", "hooks")
    worktree = create(project)
    ran = meridian.home / "ran"
    (worktree.path / ".git").unlink()
    meridian.git("init", "-q", cwd=worktree.path)
    meridian.git("config", "filter.own.clean", f"touch {ran}; cat", cwd=worktree.path)
    (worktree.path / ".gitattributes").write_text("* filter=own")
    (worktree.path / "hooks").mkdir()
    for hook in ("pre-commit", "reference-transaction", "post-index-change"):
        shutil.copy(meridian.script("hook", f"touch {ran}"), worktree.path / "hooks" / hook)
    commit(project, worktree)
    assert not ran.exists()
    assert ".gitattributes" in files_on(meridian, "meridian/p1")
    assert meridian.git("branch", "--show-current", cwd=worktree.path) == "meridian/p1\n"


def test_reopening_keeps_the_folder_or_makes_it_again(meridian, project):
    worktree = create(project)
    (worktree.path / "a").write_text("1")
    work = worktrees.record(project, "p1", "Do the work").work
    assert worktrees.reopen(project, work) == worktree._replace(work=work)
    shutil.rmtree(worktree.path)
    assert worktrees.reopen(project, work) == worktree._replace(work=work)
    assert (worktree.path / "a").read_text() == "1"


def test_a_branch_from_an_earlier_history_is_not_reused(meridian, project):
    meridian.git("branch", "meridian/p1")
    assert create(project).work.branch == "meridian/p1-2"


def test_a_project_in_a_subfolder(meridian, project):
    app = meridian.write("app/main.py", "1").parent
    project = Project(app, app / ".meridian", app)
    worktree = create(project)
    assert worktree.cwd == worktree.path / "app"
    (worktree.cwd / "new.py").write_text("2")
    assert files_on(meridian, commit(project, worktree)) == ["app/new.py"]


def test_removal_keeps_and_names_uncommitted_and_unmerged_work(meridian, project):
    worktree = create(project)
    (worktree.path / "a").write_text("1")
    assert removal.reason_to_keep(project, "p1") == "meridian/p1 has work that is not merged"
    commit(project, worktree)
    removal.remove_if_merged(project, "p1")
    meridian.git("merge", "-q", "meridian/p1")
    removal.remove_if_merged(project, "p1")
    assert not worktree.path.exists()
    assert meridian.git("branch", "--format=%(refname:short)") == "main\n"
    assert meridian.git("for-each-ref", "refs/meridian") == ""


def test_a_setting_says_where_worktrees_go_and_earlier_ones_are_still_found(meridian, project):
    first = create(project)
    meridian.configure('[worktree]\nfolder = "~/trees"')
    assert create(project, "p2").path.parents[1] == meridian.home / "trees"
    assert worktrees.find(project, "p1") == first.repository
