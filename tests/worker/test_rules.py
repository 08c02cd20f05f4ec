import json

import pytest

from meridian.worker.tiers import LARGE, SMALL
from meridian.worker.tools import registry, router
from meridian.worker.tools.rules import parse


def run(command):
    return "run_command", {"command": command}


def denied(events):
    return [text.startswith("denied") for text in events.results]


def test_deny_and_ask_rules_add_up_and_hold_however_a_call_is_spelt(worker, meridian):
    meridian.configure('[worker]\ndeny = ["run_command(rm *)", "Read(secret.txt)"]')
    meridian.write(".meridian/config.toml", '[worker]\ndeny = []\nask = ["write_file(docs/*)"]')
    meridian.write("secret.txt", "needle\n")
    events = worker(
        run("true &&  rm  secret.txt"),
        ("read_file", {"file_path": "./docs/../secret.txt"}),
        ("write_file", {"path": "docs/a.md", "content": ""}),
        ("git_commit", {"message": "Unasked"}),
        ("search_code", {"query": "needle"}),
        "Done.",
    )
    assert denied(events) == [True, True, True, True, False]
    assert "nobody is there" in events.of("denied")[2]["text"] and events.results[-1] == "No matches."


def test_a_profiles_tools_limit_the_offer_and_the_calls(worker, model):
    calls = [run("echo a"), run("echo a; touch b"), run("echo a > b"), ("write_file", {"path": "b", "content": ""})]
    events = worker(*calls, "Done.", tools=["Read", "Grep", "Bash(echo:*)"], disallowed_tools=["Grep"])
    assert denied(events) == [False, True, True, True]
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert {"read_file", "run_command"} <= offered and not offered & {"write_file", "search_code", "web_fetch"}


def test_a_person_is_asked_and_sees_the_text_stream(worker, meridian):
    running = worker.start(run("touch yes"), run("touch no"), "All done.", attended=True, approval="confirm")
    for allow in (True, False):
        running.send(type="answer", id=running.until("approval")["id"], allow=allow)
    events = running.finish()
    assert [(meridian.root / name).exists() for name in ("yes", "no")] == [True, False]
    assert "".join(event["text"] for event in events.of("delta")) == "All done."


def test_the_turn_ends_when_the_person_leaves_without_answering(worker, model):
    events = worker(run("ls"), "Went on.", attended=True, approval="confirm")
    assert (events[-1]["type"], len(model.requests)) == ("approval", 1)


def test_hooks_see_each_call_and_can_block_it(worker, meridian):
    before, after = "if grep -q forbidden; then echo not that; exit 1; fi", "cat > seen.json; echo noted"
    meridian.configure(f"[worker]\nbefore_tool = {json.dumps([before])}\nafter_tool = {json.dumps([after])}")
    events = worker(run("touch forbidden"), run("printf hello"), "Done.")
    assert "a hook blocked it: not that" in events.results[0] and events.results[1] == "hello\nnoted\n"
    assert not (meridian.root / "forbidden").exists()
    assert json.loads((meridian.root / "seen.json").read_text())["result"] == "hello"


@pytest.mark.parametrize(
    ("config", "message"),
    [('before_tool = ["touch ran"]', "meridian trust"), ('deny = ["run_comand"]', "Did you mean run_command?")],
)
def test_an_untrusted_hook_or_a_misspelt_rule_stops_the_worker(worker, meridian, model, config, message):
    meridian.write(".meridian/config.toml", f"[worker]\n{config}")
    assert message in worker(run("true"))[-1]["text"]
    assert not model.requests


def test_a_small_model_gets_only_tools_that_the_task_hints_at_and_that_it_can_use():
    def extras(tier, task, rates):
        return [tool.name for tool in router.choose(registry.built_in(), tier, task, rates) if tool.name != "ask"][5:]

    assert extras(SMALL, "Fix the bug", {}) == []
    assert extras(SMALL, "Rename it as https://example.com says", {}) == ["find_symbols", "web_fetch"]
    assert extras(SMALL, "Rename it as https://example.com says", {"find_symbols": 0.2}) == ["web_fetch"]
    assert len(extras(LARGE, "Fix the bug", {})) == len(registry.built_in()) - 6


def test_a_rule_on_a_domain_goes_by_the_host_alone():
    rule = parse("WebFetch(domain:example.com)")
    assert all(map(rule.matches, ["https://example.com", "http://EXAMPLE.com:8080/a", "https://u@example.com./"]))
    assert not any(map(rule.matches, ["https://other.test/?x=://example.com/", "https://example.com@other.test/", "["]))
