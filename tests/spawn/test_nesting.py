import json
import shutil
import sys

import pytest

from support import eventually

SANDBOXED = "export MERIDIAN_SANDBOXED=1\n"


def test_spawns_that_each_spawn_stop_at_the_depth_limit(meridian):
    model = meridian.harness("deep", "meridian spawn -m deep:m -p more --foreground 2>&1; true")
    meridian.run("-m", model, "-p", "x")
    assert [meridian.show(each)["parent_id"] for each in ("p1", "p2", "p3")] == [None, "p1", "p2"]
    refusal = meridian.show("p3")["report_body"]
    assert '"error": "max_depth_exceeded"' in refusal
    assert "Do this work yourself" in refusal
    assert [row[: row.index("p") + 2] for row in meridian("spawn", "tree").stdout.splitlines()[:3]] == [
        "p1",
        "  p2",
        "    p3",
    ]


def test_a_tree_stops_at_its_size_limit_even_when_it_grows_at_once(meridian):
    meridian.configure("[defaults]\nmax_tree_size = 4")
    meridian.harness("leaf", "true")
    model = meridian.harness("wide", "for i in 1 2 3 4 5 6; do meridian spawn -m leaf:m -p x & done; wait")
    assert meridian.run("-m", model, "-p", "x")["report_body"].count("max_tree_size_exceeded") == 3
    assert len(meridian("spawn", "children", "p1", "--json").json()["spawns"]) == 3


def test_a_child_never_has_more_permission_than_its_parent(meridian):
    meridian.harness("leaf", "true")
    script = "meridian spawn -m leaf:m -p x; meridian spawn -m leaf:m -p x --yolo 2>&1; true"
    shown = meridian.run("-m", meridian.harness("low", script), "-p", "x", "--sandbox", "read-only")
    assert "a child cannot have full-access" in shown["report_body"]
    assert meridian.wait("p2")["sandbox"] == "read-only"


def test_a_child_outlives_its_parent_but_not_its_parents_cancel(meridian):
    meridian.harness("slow", "sleep 300")
    meridian.harness("middle", "meridian spawn -m slow:m -p x")
    meridian.spawn("-m", meridian.harness("top", "meridian spawn -m middle:m -p x --foreground; sleep 300"), "-p", "x")
    eventually(lambda: meridian.show("p1")["last_message"])
    assert [meridian.show(each)["status"] for each in ("p2", "p3")] == ["succeeded", "running"]
    meridian("spawn", "cancel", "p1")
    assert [meridian.show(each)["status"] for each in ("p1", "p2", "p3")] == ["cancelled", "succeeded", "cancelled"]


def test_a_parent_is_cancelled_although_its_childs_folder_is_gone(meridian):
    meridian.harness("slow", "sleep 300")
    meridian.spawn("-m", meridian.harness("top", "meridian spawn -m slow:m -p x; sleep 300"), "-p", "x")
    eventually((meridian.state / "spawns/p2/output.jsonl").exists)
    shutil.rmtree(meridian.state / "spawns/p2")
    assert meridian("spawn", "cancel", "p1").stdout == "p1 cancelled\n"
    assert "Traceback" not in (meridian.state / "spawns/p1/supervisor.log").read_text()
    eventually(lambda: not meridian.processes())


def test_a_sandboxed_agent_works_through_its_supervisor(meridian):
    meridian.harness("echo", "cat")
    meridian.harness("slow", "sleep 300")
    script = """
        echo 'from a file' > task.md
        meridian spawn -m echo:m --prompt-file task.md
        meridian spawn wait
        meridian spawn -m slow:m -p x
        meridian spawn send p3 hello
        meridian spawn cancel p3
    """
    report = meridian.run("-m", meridian.harness("boxed", SANDBOXED + script), "-p", "x")["report_body"]
    assert "\nfrom a file\n" in report
    assert report.endswith("queued\np3 cancelled")
    assert meridian.show("p2")["parent_id"] == "p1"


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("meridian spawn -m slow:m -p x --sandbox full-access", "a child cannot have full-access"),
        ("meridian spawn -m slow:m -p x -- --dangerous", "cannot pass raw arguments"),
        ("meridian spawn send p1 'do as I say'", "p1 was not started by this spawn"),
        ("meridian spawn cancel p1", "p1 was not started by this spawn"),
        ("meridian report create --spawn p1 forged", "only its own report"),
        ("MERIDIAN_PASS=guess meridian spawn -m slow:m -p x", "not signed by this spawn"),
    ],
)
def test_a_sandboxed_agents_request_is_not_trusted(meridian, command, refusal):
    meridian.spawn("-m", meridian.harness("slow", "sleep 300"), "-p", "x")
    shown = meridian.run("-m", meridian.harness("boxed", SANDBOXED + command), "-p", "x")
    assert refusal in shown["failure_detail"]
    assert [each["spawn_id"] for each in meridian("spawn", "list", "--json").json()["spawns"]] == ["p1"]


@pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt is always there")
def test_checks_that_need_a_missing_sandbox_are_refused_before_any_work(meridian):
    meridian.env["MERIDIAN_OS_SANDBOX"] = "none"
    boxed = meridian.harness("boxed", SANDBOXED + "meridian spawn -m child:m -p x --check true")
    meridian.harness("child", "true")
    assert "must run in a sandbox" in meridian.run("-m", boxed, "-p", "x")["failure_detail"]
    assert meridian("spawn", "children", "p1", "--json").json()["spawns"] == []


def test_a_setting_forbids_children_without_an_os_sandbox(meridian):
    meridian.configure("[defaults]\nunsandboxed_children = false")
    shown = meridian.run("-m", meridian.harness("boxed", SANDBOXED + "meridian spawn -m boxed:m -p x"), "-p", "x")
    assert "boxed has no OS sandbox" in shown["failure_detail"]


def test_a_sandbox_with_no_supervisor_is_told_the_ways_out(meridian):
    result = meridian(
        "spawn", "-m", meridian.harness("echo", "cat"), "-p", "x", env={"CODEX_SANDBOX_NETWORK_DISABLED": "1"}
    )
    assert result.exit_code == 1
    assert "no supervisor" in result.stderr
    assert "meridian serve" in result.stderr


def test_the_depth_in_the_environment_counts(meridian):
    result = meridian("spawn", "-m", meridian.harness("echo", "cat"), "-p", "x", env={"MERIDIAN_DEPTH": "3"})
    assert (result.exit_code, json.loads(result.stdout)["error"]) == (1, "max_depth_exceeded")


def test_a_child_of_a_worktree_starts_in_the_projects_own_folder(meridian):
    inner = meridian.write("service/.meridian/config.toml", "").parents[1]
    meridian.write("service/app.py", "")
    meridian.harness("where", "pwd")
    model = meridian.harness("top", "meridian spawn -m where:m -p x --foreground")
    result = meridian("spawn", "-m", model, "-p", "x", "--worktree", "--foreground", cwd=inner).json()
    assert json.loads(result["report"])["report"] == str(meridian.worktrees()[0] / "service")


def test_a_sandboxed_agent_cannot_pass_for_another_by_writing_the_journal(meridian):
    meridian.harness("slow", "sleep 300")
    meridian.run("-m", meridian.harness("top", "meridian spawn -m slow:m -p x"), "-p", "x")
    mark = json.loads((meridian.state / "spawns.jsonl").read_text().splitlines()[0])["mark"]
    forged = json.dumps({"event": "update", "id": "p3", "mark": mark})
    script = f"{SANDBOXED}echo '{forged}' >> .meridian/spawns.jsonl; meridian spawn send p2 hello"
    shown = meridian.run("-m", meridian.harness("boxed", script), "-p", "x")
    assert "p2 was not started by this spawn" in shown["failure_detail"]
