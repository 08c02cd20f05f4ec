import json

import pytest

from support import DATA, eventually
from support.crashes import supervisors

# Runs until a file named after its task exists; the task "fail" then fails.
GATED = """task=$(tail -n 1); echo "$task" >> "$HOME/order"
until [ -e "$HOME/$task" ]; do sleep 0.05; done; [ "$task" != fail ]"""


def order(meridian):
    path = meridian.home / "order"
    return path.read_text().split() if path.exists() else []


def release(meridian, *tasks):
    for task in tasks:
        (meridian.home / task).touch()


def test_after_waits_for_success_and_is_cancelled_by_failure(meridian):
    model = meridian.harness("gated", GATED)
    meridian.spawn("-m", model, "-p", "a")
    assert meridian("spawn", "-m", model, "-p", "fail", "--after", "p1").json()["status"] == "queued"
    meridian.spawn("-m", model, "-p", "c", "--after", "p1", "--after", "p2")
    eventually(lambda: order(meridian) == ["a"])
    release(meridian, "a", "fail", "c")
    shown = meridian.wait("p3")
    assert (shown["status"], shown["failure_detail"]) == ("cancelled", "it was to run after p2, which failed")
    assert order(meridian) == ["a", "fail"]


def test_from_with_after_hands_over_a_report_that_did_not_yet_exist(meridian):
    meridian.spawn("-m", meridian.harness("gated", GATED + "; echo late report"), "-p", "a")
    echo = meridian.harness("echo", "cat")
    assert "Add --after p1" in meridian("spawn", "-m", echo, "-p", "x", "--from", "p1").stderr
    meridian.spawn("-m", echo, "-p", "x", "--from", "p1", "--after", "p1")
    release(meridian, "a")
    assert "> late report" in meridian.wait("p2")["report_body"]


def test_slots_are_shared_by_projects_and_given_in_order(meridian):
    model = meridian.harness("gated", GATED, "slots = 2")
    other = meridian.home / "other"
    other.mkdir()
    statuses = [
        meridian("spawn", "-m", model, "-p", task, cwd=folder).json()["status"]
        for task, folder in zip("abcde", [None, other, None, other, None], strict=True)
    ]
    assert statuses == ["running", "running", "queued", "queued", "queued"]
    eventually(lambda: len(order(meridian)) == 2)
    for done, following in zip("bca", "cde", strict=True):
        release(meridian, done)
        eventually(lambda following=following: order(meridian)[-1] == following)
    assert order(meridian)[2:] == ["c", "d", "e"]


def test_a_slot_stays_taken_while_a_harness_outlives_its_supervisor(meridian):
    model = meridian.harness("gated", GATED, "slots = 1")
    meridian.spawn("-m", model, "-p", "a")
    eventually(lambda: order(meridian))
    supervisors(meridian)[0].kill()
    assert meridian("spawn", "-m", model, "-p", "b").json()["status"] == "queued"
    meridian.spawn("-m", model, "-p", "c")
    assert meridian("spawn", "cancel", "p2").stdout == "p2 cancelled\n"
    release(meridian, "a", "c")
    assert meridian.wait("p3")["status"] == "succeeded"
    assert order(meridian) == ["a", "c"]


@pytest.mark.parametrize("children", [("x", "x"), ("y", "x")])
def test_parents_that_hold_every_slot_can_wait_for_children(meridian, children):
    script = 'task=$(cat); [ "$task" = leaf ] || { sleep 1; meridian spawn -m "$task:m" -p leaf --foreground; }'
    for name in "xy":
        meridian.harness(name, script, "slots = 1")
    ids = [meridian.spawn("-m", f"{name}:m", "-p", child) for name, child in zip("xyx", (*children, "x"), strict=True)]
    assert meridian("spawn", "wait", *ids, "--timeout", "60s").exit_code == 0


def test_a_bare_wait_gives_each_outcome_once(meridian):
    model = meridian.harness("gated", GATED)
    for task in ("a", "fail", "c"):
        meridian.spawn("-m", model, "-p", task)
    release(meridian, "c")
    first = meridian("spawn", "wait", "--any", "--json")
    assert (first.exit_code, first.json()["spawn_id"], first.json()["pending"]) == (0, "p3", ["p1", "p2"])
    release(meridian, "a", "fail")
    rest = meridian("spawn", "wait", "--json")
    assert (rest.exit_code, [each["status"] for each in rest.json()["spawns"]]) == (1, ["succeeded", "failed"])
    assert meridian("spawn", "wait") == (0, "Nothing to wait for: every spawn of yours has been collected.\n", "")


@pytest.mark.parametrize("budget", [["--max-tokens", "200"], ["--max-cost", "0.001"]])
def test_a_spent_budget_stops_the_tree_and_refuses_new_members(meridian, budget):
    meridian.script("claude", f"cat {DATA}/streams/claude/success.jsonl")
    meridian.harness("slow", "sleep 300")
    script = """
        meridian spawn -m slow:m -p x
        for i in 1 2; do meridian spawn -m sonnet -p x --foreground; done
        sleep 300
    """
    assert meridian.run("-m", meridian.harness("top", script), "-p", "x", *budget)["failure_reason"] == "budget"
    assert meridian.wait("p2")["failure_reason"] in ("budget", "cancelled")
    assert meridian.wait("p3")["status"] == "succeeded"


def test_a_member_cannot_join_a_tree_whose_budget_is_spent(meridian):
    meridian.script("claude", f"cat {DATA}/streams/claude/success.jsonl")
    script = "trap '' TERM; meridian spawn -m sonnet -p x --foreground; meridian spawn -m sonnet -p x > refused"
    meridian.configure("[timeouts]\nkill_grace_minutes = 1")
    meridian.spawn("-m", meridian.harness("top", script), "-p", "x", "--max-tokens", "100")
    meridian.wait("p1")
    assert json.loads((meridian.root / "refused").read_text()) == {"status": "failed", "error": "budget"}


def test_a_message_to_a_harness_without_sessions_is_a_further_turn(meridian):
    model = meridian.harness("gated", "cat; touch began; until [ -e go ]; do sleep 0.05; done")
    meridian.spawn("-m", model, "-p", "the task")
    eventually((meridian.root / "began").exists)
    assert meridian("spawn", "send", "p1", "also this").stdout == "queued\n"
    meridian.write("go", "")
    report = meridian.wait("p1")["report_body"]
    assert report.startswith("the task\n")
    assert report.endswith("\nalso this")
    late = meridian("spawn", "send", "p1", "too late")
    assert (late.exit_code, late.stdout.partition(":")[0]) == (1, "refused")


def test_a_message_that_a_failed_spawn_never_had_is_named(meridian):
    meridian.spawn("-m", meridian.harness("gated", GATED), "-p", "fail")
    eventually(lambda: order(meridian))
    meridian("spawn", "send", "p1", "use tabs")
    release(meridian, "fail")
    assert "Messages not delivered: use tabs" in meridian("spawn", "wait", "p1").stdout


def test_a_message_sent_as_a_spawn_ends_is_delivered_or_refused(meridian):
    for step in range(8):
        model = meridian.harness(f"h{step}", f"cat >> got-{step}; sleep {step * 0.02}")
        spawn_id = meridian.spawn("-m", model, "-p", "task")
        accepted = meridian("spawn", "send", spawn_id, "message").exit_code == 0
        meridian.wait(spawn_id)
        assert ("message" in (meridian.root / f"got-{step}").read_text()) == accepted


def test_continue_passes_on_a_task_that_no_agent_ever_had(meridian):
    meridian.spawn("-m", meridian.harness("gated", GATED), "-p", "a")
    meridian.spawn("-m", meridian.harness("echo", "cat"), "-p", "the task", "--after", "p1")
    meridian("spawn", "cancel", "p2")
    assert meridian.run("--continue", "p2", "-p", "and this")["report_body"] == "the task\n\nand this"
