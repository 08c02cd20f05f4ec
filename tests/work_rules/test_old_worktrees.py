"""The worktrees of 0.1.0 still continue, merge and get collected. `old_worktrees.make` says what each one holds."""

import pytest

from work_rules import old_worktrees
from work_rules.desk import Job, change


@pytest.fixture
def desk():
    with old_worktrees.desk_in_place() as desk:
        old_worktrees.restore(desk)
        yield desk


@pytest.mark.parametrize("is_renamed", [False, True])
def test_all_merge_and_are_collected_only_then(desk, is_renamed):
    if is_renamed:
        desk.rename()
    desk.gc()
    assert desk.our_branches() == [f"meridian/{name}" for name in ("m1", "m2", "p11", "p2", "p3", "p4", "p5", "p7")]
    assert Job(desk, "spawn", "p6").diff() == ["first", "second"]
    Job(desk, "spawn", "p5").merges(*old_worktrees.CHECK if is_renamed else ())
    assert desk.files() == ["a.txt", "first", "merged"]
    for name in ("p2", "p3", "p4", "p6", "p7"):
        assert "1 check passed" in Job(desk, "spawn", name).merges(*old_worktrees.CHECK if is_renamed else ())
    if not is_renamed:
        Job(desk, "mission", "m1").merges()
        assert "task" in desk.files()
    assert {*desk.files()} - {"task"} == {
        "a.txt",
        "amended",
        "clean",
        "committed",
        "first",
        "folderless",
        "merged",
        "second",
    }
    assert (desk.status(), desk.read("draft")) == (["?? draft"], "private\nfinished\n")
    assert "private" not in desk.history("main")
    desk.gc()
    assert set(desk.our_branches()) - {"meridian/m1" if is_renamed else None} == {"meridian/m2", "meridian/p11"}


@pytest.mark.parametrize(("name", "files"), [("p6", ["first", "second"]), ("p7", ["folderless"])])
def test_a_spawn_continues_with_its_work_and_its_checks(desk, name, files):
    job = Job(desk, "spawn", name).go_on(f"test -e {files[0]}; touch more").succeeds()
    assert "private" not in desk.history(job.show()["branch"])
    assert "1 check passed" in job.merges()
    assert (desk.files(), desk.status()) == (sorted(["a.txt", "merged", "more", *files]), ["?? draft"])


def test_a_mission_resumes(desk):
    job = Job(desk, "mission", "m2")
    desk.next_turn("test -e begun; touch ended")
    job("resume")
    job.succeeds().merges()
    assert (desk.files(), desk.status()) == (["a.txt", "begun", "ended", "merged"], ["?? draft"])


def test_a_spawn_syncs_and_others_are_discarded(desk):
    desk.sh(f"{change(5, 'user')}; git commit -am Mine")
    desk.next_turn("git show main:a.txt | sed s/user/both/ > a.txt")
    Job(desk, "spawn", "p2").sync().succeeds().merges()
    assert "both" in desk.read("a.txt")
    for job in (Job(desk, "spawn", "p4"), Job(desk, "mission", "m2")):
        assert job("discard").exit_code == 0
    assert not {"meridian/p4", "meridian/m2", "meridian/p11"} & set(desk.our_branches())
    assert Job(desk, "spawn", "p4").diff() == ["amended"]
