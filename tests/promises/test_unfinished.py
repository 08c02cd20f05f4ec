"""A spawn that 0.1.0 started can still be waited for and judged.

The archive is a project and a home in which 0.1.0 had these spawns under way when all their processes were killed:

- p1, in a worktree, had fallen back to a second model, failed its check once, and then mended its work.
- p3, on Claude Code in the checkout, continued p2 and had given its result.
- p4 was queued behind p1.
"""

import shutil
import subprocess
import sys
import tarfile

from meridian.records.usage import Usage
from meridian.spawn.plan import Private
from meridian.spawn.supervisor import state
from meridian.spawn.supervisor.verdict import Verdict
from support import DATA, REPOSITORY, eventually, stored


def test_its_spawns_are_adopted_checked_and_merged():
    with stored.user_in_place() as user:
        shutil.rmtree(user.root)
        with tarfile.open(DATA / "unfinished-0.1.0.tar.xz") as tar:
            tar.extractall(stored.PLACE, filter="tar")

        shown = user.wait("p1")
        assert (shown["status"], shown["report_body"], shown["changed_files"]) == ("succeeded", "Mended.", ["work.txt"])
        assert [each["failure_reason"] for each in shown["attempts"]] == ["quota", "checks", None]
        assert shown["checks"] == [{"command": "grep whole work.txt", "passed": True}]

        shown = user.wait("p3")
        assert (shown["status"], shown["report_body"], shown["input_tokens"]) == ("succeeded", "Made it.", 200)
        assert (shown["changed_files"], shown["checks"][0]["passed"]) == (["made.txt"], True)

        assert user.wait("p4")["failure_reason"] == "orphaned"
        assert user("spawn", "merge", "p1").exit_code == 0
        assert (user.root / "work.txt").read_text() == "whole\n"


def test_the_notes_that_the_archive_lacks_are_read_too(tmp_path):
    (tmp_path / "memo.jsonl").write_text(
        '{"said_before_2":"So far"}\n{"adopted":true}\n{"judging":"review","review":{}}\n'
        '{"secrets":[["sk-",20,"00ff"]]}\n{"session_usage":[9,2,1,0.5],"session":"s1"}\n'
        '{"stop":["timeout","it ran too long",false]}\n'
    )
    found = state.read(Private(tmp_path))
    assert (found.kept_reports, found.adopted, found.phase) == ({2: "So far"}, True, "review")
    assert (found.fingerprints[0].length, found.session, found.session_usage) == (20, "s1", Usage(9, 2, 1, 0.5))
    assert found.stop == Verdict("timeout", "it ran too long")


def test_its_live_supervisor_exits_instead_of_failing_the_spawn_on_upgraded_code():
    """It loads `verify` only when the checks are due, and its `job` module has no `memo` of events."""
    as_in_0_1_0 = """
import sys, types
sys.modules["meridian.spawn.supervisor.job"] = types.ModuleType("job")
try:
    from meridian.spawn.supervisor import verify
except Exception:
    print("internal fault")
"""
    done = subprocess.run([sys.executable, "-c", as_in_0_1_0], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("", "Meridian was upgraded, so a new supervisor takes over.\n")


def test_todays_supervisor_hands_over_when_an_upgrade_breaks_it(meridian):
    for name in ("src", "agents", "skills"):
        shutil.copytree(REPOSITORY / name, meridian.home / name)
    package = meridian.home / "src/meridian"
    model = meridian.harness("gated", "touch began; until [ -e go ]; do sleep 0.05; done; echo Done")
    meridian.spawn("-m", model, "-p", "x", "--check", "true", env={"PYTHONPATH": str(package.parent)})
    eventually((meridian.root / "began").exists)
    shutil.rmtree(package)
    meridian.write("go", "")
    assert meridian.wait("p1")["status"] == "succeeded"
