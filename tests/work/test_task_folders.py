"""`--task-dir`, a work item's task folder, and the rest of what meridian-cli's packages teach about work."""

import json

import pytest

from meridian.errors import MeridianError
from meridian.ops import context, spawn, spawn_show, work, work_task_dir
from meridian.spawn.request import SpawnRequest


@pytest.fixture
def sibling(meridian):
    meridian.git("worktree", "add", "-q", "../feature", "-b", "feature")
    return meridian.root.parent / "feature"


def planned(project, model, **options):
    return spawn.create(project, SpawnRequest(prompt="Work", model=model, dry_run=True, **options))


def test_an_agent_its_checks_and_its_children_work_in_the_task_folder(meridian, project, sibling):
    (sibling / "brief.md").write_text("Brief")
    quiet = meridian.harness("quiet", "echo done")
    script = f"""
        grep brief; touch made
        echo "$PWD $MERIDIAN_TASK_DIR $MERIDIAN_ACTIVE_WORK_DIR $MERIDIAN_CONTEXT_KB_DIR"
        meridian spawn --dry-run -m {quiet} -p x
        meridian spawn --dry-run -m {quiet} -p x --task-dir "$HOME" 2>&1 | head -1
    """
    flags = ("--task-dir", "../feature", "-f", "brief.md", "--work", "w", "--check", "test -e made")
    done = meridian.run("-m", meridian.harness("here", script), "-p", "Go", *flags)
    named, variables, child, refusal = done["report_body"].splitlines()
    assert (done["status"], named) == ("succeeded", "- brief.md")
    kb = context.knowledge_base(project)["path"]
    assert variables.split() == [str(sibling), str(sibling), str(meridian.state / "work/w"), kb]
    assert json.loads(child)["task_dir"] == str(sibling) and "neither in this project" in refusal
    assert spawn_show.show(project, "p1", include_files=True)["written_files"] == ["made"]

    forked = meridian("spawn", "--continue", "p1", "--fork", "-p", "More", "--dry-run").json()
    assert forked["task_dir"] == str(sibling)
    with pytest.raises(MeridianError, match="is tied to"):
        planned(project, None, continue_from="p1", task_dir=".")
    isolated = meridian.run(
        "-m", meridian.harness("cat", "cat brief.md"), "-p", "Go", "--task-dir", sibling, "--worktree"
    )
    assert isolated["report_body"] == "Brief" and isolated["worktree"]


def test_a_work_item_has_a_folder_for_its_files_and_one_for_its_tasks(meridian, project, sibling):
    model = meridian.harness("quiet", "echo done")
    assert (meridian("work", "current").stdout, work_task_dir.task_dir(project)["task_dir"]) == ("", str(project.root))
    work.start(project, "auth")
    assert work.current(project)["work_dir"] == str(meridian.state / "work/auth")
    assert meridian("work", "task-dir", "../feature").stdout == f"{sibling}\n"
    assert planned(project, model)["task_dir"] == str(sibling)
    work_task_dir.task_dir(project, clear=True)
    assert "task_dir" not in planned(project, model)


def test_only_a_person_opens_another_repository_to_a_work_item(meridian, project):
    model, other = meridian.harness("touch", "touch made; echo done"), meridian.root.parent / "other"
    meridian.git("init", "-q", other)
    work.start(project, "auth")
    meridian.write(".meridian/work-items/auth.json", json.dumps({"task_dir": str(other)}))
    with pytest.raises(MeridianError, match="neither in this project"):
        planned(project, model)
    work_task_dir.task_dir(project, "../other")
    done = meridian.run("-m", model, "-p", "Go", "--check", "test -e made")
    assert (done["status"], done["changed_files"]) == ("succeeded", ["made"]) and (other / "made").exists()
    with pytest.raises(MeridianError, match="--worktree needs a whole checkout"):
        planned(project, model, worktree=True)


def test_a_continuation_stays_where_its_spawn_worked(meridian, sibling):
    (sibling / "brief.md").write_text("Brief")
    model = meridian.harness("count", "cat brief.md >> seen; cat seen; echo; echo $MERIDIAN_TASK_DIR")
    for flags in (["--worktree"], []):
        first = meridian.run("-m", model, "-p", "Go", "--task-dir", sibling, *flags)
        seen, folder = meridian.run("--continue", first["spawn_id"], "-p", "More")["report_body"].splitlines()
        assert (seen, folder) == ("BriefBrief", first["worktree"] if flags else str(sibling))


def test_a_confined_agent_writes_its_task_folder_and_not_the_project(meridian, sibling):
    model = meridian.harness("touch", f"touch made {meridian.root}/stray 2>/dev/null; echo done")
    done = meridian.run("-m", model, "-p", "Go", "--task-dir", sibling, "--confine", "--check", "test -e made")
    assert (done["status"], done["changed_files"]) == ("succeeded", ["made"])
    assert (sibling / "made").exists() and not (meridian.root / "stray").exists()
