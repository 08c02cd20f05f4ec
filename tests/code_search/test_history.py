"""Searching for a task, with the git history."""

import shutil

import pytest

from meridian.llm.tokens import estimate
from meridian.search.code import cascade, commits, context
from meridian.store.project import find_project

TASK = "Fix the leap year bug"


def commit(meridian, message, *names):
    for name in names:
        path = meridian.root / name
        lines = (
            path.read_text() if path.exists() else "".join(f"{ascii(path.stem)[1:-1]}{n} = {n}\n" for n in range(20))
        )
        meridian.write(name, f"{lines}count += 1\n")
    meridian.git("add", "-A")
    meridian.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", message)


def files(project, task=TASK, **options):
    return list(dict.fromkeys(hit.path for hit in cascade.search(project, task, is_task=True, **options)))


def clone(meridian, *options):
    meridian.git("config", "uploadpack.allowFilter", "true")
    meridian.git("clone", "-q", *options, meridian.root.as_uri(), meridian.home / "clone")
    return find_project(meridian.home / "clone")


@pytest.fixture
def past(meridian):
    """No file has a word of the task. One commit's message has."""
    commit(meridian, "Start the shop", "app/cart.py")
    commit(meridian, "Handle leap years", "app/dates.py")
    commit(meridian, "Round prices", "app/money.py", "app/tax.py")


pytestmark = pytest.mark.usefixtures("past")


def test_only_a_task_is_answered_from_earlier_messages(find, project):
    assert [hit["path"] for hit in find(TASK, "--task")] == ["app/dates.py"]
    assert cascade.search(project, TASK) == []
    assert files(project, "zebra") == []


def test_a_file_brings_those_that_changed_with_it(project):
    assert files(project, "money3 is wrong") == ["app/money.py", "app/tax.py"]
    assert files(project, "money3 is wrong", under="app/money.py") == ["app/money.py"]


def test_history_follows_renames_and_forgets_what_is_deleted(meridian, project):
    assert files(project) == ["app/dates.py"]
    meridian.git("mv", "app/dates.py", "app/days.py")
    commit(meridian, "Rename and edit", "app/days.py")
    meridian.git("mv", "app", "Lib \n é")
    commit(meridian, "Move all, in a large commit", *(f"new/f{n}.py" for n in range(31)))
    commit(meridian, "Use the old name again", "app/dates.py")
    assert files(project) == ["Lib \n é/days.py"]
    assert files(project, "large") == []
    (meridian.root / "Lib \n é/days.py").unlink()
    assert files(project) == []


def test_no_commit_counts_but_head_and_its_ancestors(meridian, project):
    before = cascade.search(project, f"{TASK} in prices", is_task=True)
    commit(meridian, f"{TASK} in prices", "app/cart.py")
    assert files(project)[0] == "app/cart.py"
    meridian.git("checkout", "-q", "HEAD~")
    assert cascade.search(project, f"{TASK} in prices", is_task=True) == before


def test_only_the_newest_commits_are_read_and_old_ones_are_dropped(meridian, project, monkeypatch):
    assert len(commits.recent(project, [])) == 3
    commit(meridian, "One more", "app/cart.py")
    assert len(commits.recent(project, [])) == 4
    monkeypatch.setattr(commits, "DEPTH", 1)
    assert [each.files for each in commits.recent(project, [])] == [["app/cart.py"]]


def test_odd_commits_and_a_damaged_store_change_nothing(meridian, project):
    for message in ("", "M\n\nR100\x01 " + "a" * 40):
        commit(meridian, message)
        commit(meridian, message, "M", "HEAD", "caf\udce9.py")
    assert files(project) == ["app/dates.py"]
    (project.cache / "commits.sqlite").write_bytes(b"rubbish" * 999)
    assert files(project) == ["app/dates.py"]


def test_a_shallow_clone_uses_what_it_has(meridian):
    shallow = clone(meridian, "--depth", 2)
    assert (files(shallow), files(shallow, "prices")) == ([], ["app/money.py", "app/tax.py"])
    meridian.git("fetch", "-q", "--unshallow", cwd=shallow.root)
    assert files(shallow) == ["app/dates.py"]


@pytest.mark.parametrize(("left_out", "found"), [("blob:none", ["app/dates.py"]), ("tree:0", [])])
def test_a_partial_clone_downloads_nothing(meridian, left_out, found):
    meridian.git("mv", "app/cart.py", "app/basket.py")
    commit(meridian, "Rename and edit", "app/basket.py")
    partial = clone(meridian, f"--filter={left_out}")
    packs = set(partial.root.glob(".git/objects/pack/*"))
    assert (files(partial), files(partial, "tax3")[0]) == (found, "app/tax.py")
    assert set(partial.root.glob(".git/objects/pack/*")) == packs


def test_without_history_the_keywords_answer(meridian, project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert files(project, "tax3") == ["app/tax.py"]
    meridian.git("checkout", "-q", "--orphan", "unborn")
    assert files(project, "tax3") == ["app/tax.py"]
    shutil.rmtree(meridian.root / ".git")
    assert files(project, "tax3") == ["app/tax.py"]


def test_a_project_may_be_a_folder_of_its_repository(meridian):
    assert files(find_project(meridian.root / "app")) == ["dates.py"]


def test_five_long_files_share_the_budget(meridian, project):
    for n in range(6):
        meridian.write(
            f"long{n}.py", "def giraffe():\n" + "    feed(giraffe, 'leaves from the highest branches')\n" * 55
        )
    text = context.for_prompt(project, "Feed the giraffe", 1000)
    assert estimate(text) <= 1000
    assert all(f"\n\n> long{n}.py:1-" in text for n in range(5))


def test_context_auto_in_a_worktree_searches_for_the_task_alone(meridian):
    earlier = meridian.run("-m", meridian.harness("talk", "echo Look at cart1 and cart2"), "-p", "Look around")
    model = meridian.harness("keep", 'cat > "$HOME/prompt"; echo Done')
    meridian.run("-m", model, "-p", TASK, "--context", "auto", "--worktree", "--from", earlier["spawn_id"])
    prompt = (meridian.home / "prompt").read_text()
    assert ("cart1" in prompt, "> app/dates.py:1-" in prompt, "app/cart.py" in prompt) == (True, True, False)
