"""A spawn on a node behaves as one at home does. One real server and one node, on loopback."""

import base64
import json
import re
import subprocess
import sys

import pytest

from support import REPOSITORY, eventually, program, quotas
from support.cluster import cluster

pytestmark = pytest.mark.real
CALLERS_KEY, NODES_KEY = "made-up-callers-key", "made-up-nodes-key"
ON = ("--on", "gpu", "-m", "sh:m")


@pytest.fixture(scope="module")
def made():
    command = [sys.executable, REPOSITORY / "tests/support/mock_model.py"]
    with cluster() as made, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model:
        try:
            url = f"http://127.0.0.1:{int(model.stdout.readline())}/v1"

            def prepare(machine):
                machine.env |= {"LLM_BASE_URL": url, "LLM_API_KEY": NODES_KEY}
                machine.link(program("bwrap", system=True))

            made.caller.env["LLM_API_KEY"] = CALLERS_KEY
            made.add_node("--slots", "1", "--label", "linux", prepare=prepare).await_offer()
            yield made
        finally:
            model.kill()


def hold(name):
    return f"$ touch $SHARED/{name}-began; until [ -e $SHARED/{name} ]; do sleep 0.1; done"


@pytest.mark.smoke
def test_work_is_checked_there_and_merged_here(made):
    caller = made.caller
    caller.write("draft.txt", "uncommitted\n")
    (made.shared / "brief.txt").write_text("from outside\n")
    task = (
        "$ mv draft.txt copy.txt; echo new > new.txt; echo prompt-marker $NODE $LLM_API_KEY\n"
        f"$ cat $MERIDIAN_FS_DIR/*/0-brief.txt; env | grep -c callers-ke[y] || true\nThe key is {CALLERS_KEY}."
    )
    checks = ("--check", "grep -q uncommitted copy.txt")
    shown = caller.run(*ON, "-p", task, *checks, "-f", made.shared / "brief.txt")
    name = shown["spawn_id"]
    assert (shown["status"], shown["report_body"]) == ("succeeded", "prompt-marker n1 ***\nfrom outside\n0"), shown
    assert (shown["model"], shown["harness"], shown["branch"]) == ("sh:m", "sh", f"meridian/{name}")
    assert shown["changed_files"] == ["copy.txt", "draft.txt", "new.txt"]
    assert shown["checks"] == [{"command": checks[1], "passed": True}]
    assert shown["node"] in made.nodes[0].log.read_text()
    assert "rename to copy.txt" in caller("spawn", "diff", name).stdout
    assert name in caller("report", "search", "prompt-marker").stdout
    assert f"Meridian-Spawn: {name}" in caller.git("log", "-1", shown["branch"])
    caller.git("add", "draft.txt")
    caller.git("commit", "-qm", "Draft")
    assert "1 check passed" in caller("spawn", "merge", name).stdout
    assert (caller.root / "copy.txt").read_text() == "uncommitted\n"

    assert made.refs() == []
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=made.remote)
    assert b"prompt-marker" in objects
    assert CALLERS_KEY.encode() not in objects and NODES_KEY.encode() not in objects
    mark = json.loads((caller.state / "spawns.jsonl").read_text().splitlines()[0])["mark"]
    assert f"refs/meridian/{mark}" not in caller.git("for-each-ref")
    show = [program("temporal"), "workflow", "show", "--address", made.address, "-w", f"meridian-{mark}", "-o", "json"]
    payloads = re.findall(r'"data":\s*"([^"]+)"', subprocess.check_output(show, text=True, env=caller.env))
    assert payloads and max(len(base64.b64decode(each)) for each in payloads) < 100


def test_a_running_spawn_can_be_watched_steered_and_cancelled(made):
    caller = made.caller
    name = caller.spawn(*ON, "-p", f"$ echo early > early.txt; echo working\n{hold('steer')}")
    with caller.start("spawn", "log", name, "-f") as log:
        assert "[assistant] working\n" in log.stdout
        log.kill()
    eventually(lambda: "+early" in caller("spawn", "diff", name).stdout)
    (node,) = caller("nodes", "--json").json()["nodes"]
    assert (node["labels"], node["running"], node["slots"], node["repos"]) == (["gpu", "linux"], 1, 1, ["team/app"])

    # Its one slot holds for both labels.
    second = caller.spawn("--on", "linux", "-m", "sh:m", "-p", "$ test -e $SHARED/cancelling; echo second")
    assert caller("spawn", "send", name, "$ echo told > told.txt; touch $SHARED/told; sleep 300").stdout == "queued\n"
    (made.shared / "steer").touch()
    eventually((made.shared / "told").exists)
    (made.shared / "cancelling").touch()
    assert caller("spawn", "cancel", name).stdout == f"{name} cancelled\n"
    assert caller.show(name)["changed_files"] == ["early.txt", "told.txt"]
    assert caller.wait(second)["report_body"] == "second"
    eventually(made.nodes[0].is_idle)
    assert made.refs() == []


def test_the_worker_is_steered_counted_and_stopped_by_its_budget(made):
    caller, on = made.caller, ("--on", "gpu", "-m", "api:mock-model")
    name = caller.spawn(*on, "-p", "RUN: until [ -e " + str(made.shared / "go") + " ]; do sleep 0.1; done\nSAY: first")
    eventually(lambda: "[tool]" in caller("spawn", "log", name).stdout)
    assert caller("spawn", "send", name, "SAY: steered").stdout == "delivered\n"
    (made.shared / "go").touch()
    shown = caller.wait(name)
    assert (shown["report_body"], shown["undelivered"], shown["input_tokens"]) == ("steered", [], 200), shown
    assert "[user] SAY: steered" in caller("spawn", "log", name, "-n", "0").stdout

    shown = caller.run(*on, "--max-tokens", "200", "-p", "".join(f"RUN: echo {n}\n" for n in range(20)))
    assert shown["failure_reason"] == "budget"
    assert 0 < shown["input_tokens"] < 600


def test_a_time_limit_ends_it_and_continue_goes_on_there(made):
    caller = made.caller
    shown = caller.run(*ON, "--timeout", "10s", "-p", "$ echo one > steps.txt; sleep 300")
    assert (shown["failure_reason"], shown["exit_code"], shown["changed_files"]) == ("timeout", 3, ["steps.txt"])
    later = caller.run("--continue", shown["spawn_id"], "-p", "$ echo $NODE >> steps.txt")
    assert (later["status"], later["branch"]) == ("succeeded", shown["branch"])
    assert caller.git("show", f"{later['branch']}:steps.txt") == "one\nn1\n"


def test_a_question_comes_home_with_the_work_and_the_answer_goes_back(made):
    caller = made.caller
    task = "$ test -e half.txt || { touch half.txt; meridian ask 'Which half?'; }"
    asked = caller.run(*ON, "-p", task, "--check", "test -e rest.txt")
    assert (asked["failure_reason"], asked["question"]) == ("blocked", "Which half?")
    assert asked["changed_files"] == ["half.txt"]
    started = caller("spawn", "answer", asked["spawn_id"], "The rest.\n$ cp half.txt rest.txt").json()
    done = caller.wait(started["spawn_id"])
    assert (done["status"], done["node"], done["changed_files"]) == ("succeeded", asked["node"], ["rest.txt"])


def test_checks_are_held_to_the_nodes_level_and_failures_say_why(made):
    escape = made.shared / "escaped"
    shown = made.caller.run(*ON, "--retries", "0", "--check", f"touch {escape}", "-p", "$ echo done")
    assert (shown["failure_reason"], escape.exists()) == ("checks", False)
    assert "Read-only" in (made.caller.state / "spawns" / shown["spawn_id"] / "checks.log").read_text()
    shown = made.caller.run("--on", "gpu", "--harness", "claude", "-p", "Hello")
    assert "'claude' is not installed" in shown["failure_detail"]


def test_the_node_looks_for_a_checks_program_unless_told_not_to(made):
    made.caller.script("only-at-home", "true")
    flags = (*ON, "--check", "only-at-home | cat", "-p", "$ echo done")
    shown = made.caller.run(*flags)
    assert (shown["failure_reason"], shown["exit_code"]) == ("setup", 2)
    assert made.caller.run(*flags, "--no-preflight")["status"] == "succeeded"


def test_a_missions_tasks_run_on_the_node(made):
    plan = made.caller.write(
        "plan.toml",
        """
        model = "sh:m"
        on = "gpu"
        [[task]]
        id = "a"
        prompt = "\\n$ echo $NODE > a.txt"
        [[task]]
        id = "b"
        after = ["a"]
        prompt = "\\n$ cp a.txt b.txt"
        """,
    )
    mission = made.caller("mission", "run", plan, "--json").json()["mission_id"]
    ended = made.caller("mission", "wait", mission)
    assert ended.exit_code == 0, ended
    branch = made.caller("mission", "show", mission, "--json").json()["branch"]
    assert made.caller.git("show", f"{branch}:b.txt") == "n1\n"


def test_what_no_node_would_take_is_refused_before_it_is_recorded(made):
    caller = made.caller
    before = caller("spawn", "list", "--all").stdout
    assert "no node offers the label 'gpus'\nDid you mean gpu?" in caller("spawn", "--on", "gpus", "-p", "x").stderr
    assert "allows at most workspace-write" in caller("spawn", *ON, "--yolo", "-p", "x").stderr
    other = caller.write("other.toml", f'[cluster]\nremote = "{made.folder}/team/other.git"')
    assert "serves the repository team/other" in caller("spawn", *ON, "-p", "x", "--config", other).stderr
    assert caller("spawn", "list", "--all").stdout == before


def test_work_that_the_remote_declines_fails_with_its_cause_and_is_not_done_again(made):
    hook = made.remote / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("""#!/bin/sh
        while read old new ref; do
            if git rev-list --objects $new 2>/dev/null | grep -q huge.bin; then echo huge.bin is too large; exit 1; fi
        done""")
    hook.chmod(0o755)
    try:
        shown = made.caller.run(*ON, "-p", "$ echo run >> $SHARED/declined; echo x > huge.bin; sleep 4; echo Built")
    finally:
        hook.unlink()
    assert (shown["status"], shown["report_body"]) == ("failed", "Built")
    assert "huge.bin is too large" in shown["failure_detail"]
    assert (made.shared / "declined").read_text() == "run\n" and made.refs() == []
    node = made.nodes[0]
    eventually(lambda: "huge.bin is too large" in node.log.read_text() and node.is_idle())
    clone = re.search(r"in (/\S+) has it", shown["failure_detail"])[1]
    assert "b/huge.bin" in node("spawn", "diff", "@latest", cwd=clone).stdout


def test_a_file_too_large_to_travel_is_refused_and_a_huge_message_is_cut(made):
    with open(large := made.shared / "large.txt", "wb") as file:
        file.truncate(51 << 20)
    assert "larger than the 50 MiB" in made.caller.run(*ON, "-p", "$ true", "-f", large)["failure_detail"]
    name = made.caller.run(*ON, "-p", "$ head -c 3000000 /dev/zero | tr '\\0' x; echo end")["spawn_id"]
    record = made.caller.state / "spawns" / name
    assert "characters cut" in (record / "output.jsonl").read_text()
    assert (record / "node-output.jsonl").stat().st_size == 3000004


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_vendors_harness_runs_on_a_node_that_alone_has_it(made, model_server, harness):
    models = []
    node = made.add_node(label=harness, prepare=lambda machine: models.append(machine.use(harness, model_server)))
    node.await_offer()
    task = f"RUN: echo made-by-{harness} | tee {harness}.txt\nSAY: got {{result}}"
    shown = made.caller.run("--on", harness, "-m", *models, "-p", task, "--check", f"test -s {harness}.txt")
    assert (shown["status"], shown["harness"], shown["changed_files"]) == ("succeeded", harness, [f"{harness}.txt"])
    assert f"made-by-{harness}" in shown["report_body"] and shown["input_tokens"]
    log = made.caller("spawn", "log", shown["spawn_id"], "-n", 0, "--json").json()["messages"]
    assert [each["role"] for each in log if each["role"] not in ("user", "notice")] == ["tool", "result", "assistant"]
    node.node.terminate()
    assert node.node.wait() == 0


def test_an_unknown_namespace_and_a_server_without_tls_are_named(made):
    own = made.caller.state / "config.toml"
    for key, value, cause in (("namespace", "nope", "says: Namespace nope"), ("tls", "true", "does not speak TLS")):
        made.caller("config", "set", f"cluster.{key}", value)
        refused = made.caller("nodes")
        own.unlink()
        assert cause in refused.stderr


def test_a_spawn_waits_for_a_quota_on_its_node_and_can_be_cancelled(made):
    caller = made.caller
    refusal = "$ echo 'rate limit: try again in 2h' >&2; exit 1"
    spawn_id = caller.spawn("--on", "gpu", "-m", "sh:limited/m", "-p", refusal, "--wait-quota", "3h", "--timeout", "1h")
    shown = quotas.await_wait(caller, spawn_id)
    assert (shown["phase"], quotas.hours_until(shown["resumes_at"])) == ("waiting", 2)
    caller("spawn", "cancel", spawn_id)
    assert caller.wait(spawn_id)["status"] == "cancelled"


def test_hidden_checks_and_the_examiner_run_on_the_node(made):
    flags = ("--on", "gpu", "-m", "sh:m", "--check", "true", "--examiner", "sh:m")
    shown = made.caller.run(*flags, "--hidden-check", "echo SECRET; test -e unseen", "-p", "$ echo 1 | tee unseen")
    assert shown["checks"][1] == {"command": "hidden check 1", "passed": True, "hidden": True}
    assert (shown["status"], shown["examiner"]["passed"]) == ("succeeded", 0)
    assert shown["examiner"]["problem"]
    stored = (path for path in made.caller.state.rglob("*") if path.is_file())
    assert [path for path in stored if b"echo SECRET" in path.read_bytes()] == []


def test_the_node_confines_a_spawn_and_says_so(made):
    task = "$ touch $SHARED/planted || true; echo a > a; git add a; git commit -qm 'Add a'"
    shown = made.caller.run(*ON, "-p", task, "--confine", "--check", "! touch $SHARED/planted")
    assert (shown["status"], shown["confined"], shown["changed_files"]) == ("succeeded", True, ["a"]), str(shown)
    assert not (made.shared / "planted").exists()


def test_a_node_gets_the_files_of_the_task_folder(made):
    caller = made.caller
    caller.git("worktree", "add", "-q", "../feature")
    caller.write("../feature/brief.txt", "from the task folder\n")
    shown = caller.run(*ON, "--task-dir", "../feature", "-f", "brief.txt", "-p", "$ cat $MERIDIAN_TASK_DIR/brief.txt")
    assert (shown["report_body"], shown["changed_files"]) == ("from the task folder", [])
