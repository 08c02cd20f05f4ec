import json
import re
from itertools import pairwise

import pytest

TASK = "Keep the lighthouse burning."


def run(command):
    return "run_command", {"command": command}


def assert_whole(request):
    """The task is there, and each call has its result."""
    messages = request["messages"]
    assert any(TASK in message["content"] for message in messages if message["role"] == "user")
    calls = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


@pytest.mark.parametrize(("budget", "most"), [(None, 8000), (8192, 3000)])
def test_the_first_request_of_a_small_task_is_small_and_holds_the_code(worker, meridian, model, budget, most):
    for number in range(12):
        meridian.write(f"beam{number}.py", f"def lighthouse_{number}():\n" + "    print('burning')\n" * 6)
    worker("Done.", task=TASK, context_budget=budget)
    assert model.sizes[0] <= most
    assert "> beam" in model.requests[0]["messages"][1]["content"]


def test_a_long_run_stays_in_budget_and_can_read_back_an_early_result(worker, meridian, model):
    def read_back(request):
        return "read_file", {"path": re.search(r"read (\S+)/N\.txt", json.dumps(request))[1] + "/3.txt"}

    steps = [run(f"seq {n}000 {n}{n % 2}20") for n in range(1, 60)]
    events = worker(*steps, read_back, "Done.", task=TASK, context_budget=4096, extra_args=["--max-steps=70"])
    assert events.report == "Done."
    assert events.results[-1] == "".join(f"{n}\n" for n in range(3000, 3121))
    for request in model.requests:
        assert_whole(request)
        assert request["tools"]
    assert max(model.sizes) < 4096 * 3
    changes = sum(b["messages"][: len(a["messages"])] != a["messages"] for a, b in pairwise(model.requests))
    assert 0 < changes <= events.notices.count("Compacted")


def test_steps_stay_for_as_long_as_masking_their_results_is_enough(worker, model):
    worker(*(run(f"seq {n} 9000") for n in range(15)), "Done.", task=TASK, context_budget=4096)
    assert len(model.results()) == 15 and "/1.txt]" in model.results()[0] and "9000" in model.results()[-1]


def test_huge_results_and_arguments_fit(worker, meridian, model):
    text = "".join(f"line {n} 日本語\n" for n in range(3000))
    calls = [
        ("write_file", {"path": "big.txt", "content": text}),
        ("read_file", {"path": "big.txt"}),
        run("cat big.txt"),
    ]
    events = worker(*calls, "Done.", task=TASK, context_budget=4096)
    page, _, footer = events.results[1].rpartition("[")
    assert text.startswith(page) and f"start_line={page.count(chr(10)) + 1}]" in footer
    assert "line 2999" in events.results[2] and "/3.txt]" in events.results[2]
    assert events.report == "Done." and max(model.sizes) < 4096 * 3


def test_a_task_that_cannot_fit_is_a_clear_stop(worker, model):
    events = worker(task=TASK * 2000, context_budget=4096)
    assert "even after compaction" in events[-1]["text"] and "--budget" in events[-1]["text"]
    assert not model.requests


def test_only_earlier_talk_needs_a_models_summary(worker, model):
    def reply(request):
        return "Noted." if request.get("tools") else "They talked of gulls."

    running = worker.start(*[reply] * 9, task=TASK, context_budget=4096)
    for number in range(4):
        running.until("result")
        running.send(type="user", id=str(number), text=f"Topic {number}: " + "gulls and more " * 160)
    events = running.finish()
    assert events.report == "Noted." and "stage: summary" in events.notices
    assert_whole(model.requests[-1])
    assert "> They talked of gulls." in json.dumps(model.requests[-1]) and "Topic 3" in json.dumps(model.requests[-1])


def test_compact_on_request(worker, model):
    running = worker.start(run("seq 900"), run("seq 901"), "Done.", "Again.", task=TASK, context_budget=8192)
    running.until("result")
    running.send(type="compact")
    running.send(type="user", id="2", text="And now?")
    assert "Compacted the context" in running.finish().notices
    assert model.sizes[-1] < model.sizes[-2] - 2000


def test_an_errand_takes_the_place_of_a_turn(worker, model):
    session = worker("It burns.", task=TASK).of("session")[0]["id"]
    assert worker("A recap.", session=session, extra_args=["--errand=summary"]).report == "A recap."
    assert f"> User: {TASK}\n> Agent: It burns." in model.requests[-1]["messages"][0]["content"]


def test_a_context_smaller_than_assumed_is_learned_from_the_servers_refusal(worker, model):
    refusal = {"status": 400, "message": "This model's maximum context length is 4096 tokens."}
    events = worker(run("seq 5000"), refusal, "Done.", task=TASK)
    assert events.report == "Done." and model.sizes[-1] < 4096 * 3


def test_the_tier_steps_down_as_the_allowance_runs_out(worker, model):
    events = worker(*(run(f"echo {n}") for n in range(30)), max_tokens=120 * 20 + 10)
    offered = [len(request["tools"]) for request in model.requests]
    assert offered[0] > offered[-2] > offered[-1] == 5
    assert (events[-1]["reason"], len(offered)) == ("budget", 21)


def test_thinking_that_goes_back_to_the_server_counts_against_the_budget(worker, model):
    def thoughtful(number):
        call = {"id": "0", "function": {"name": "run_command", "arguments": json.dumps({"command": f"echo {number}"})}}
        return {"choices": [{"message": {"reasoning_content": "Let me think again. " * 200, "tool_calls": [call]}}]}

    events = worker(*map(thoughtful, range(8)), "Done.", task=TASK, context_budget=4096)
    assert events.report == "Done." and model.results()[-1] == "7\n"
    assert max(model.sizes) < 4096 * 3
