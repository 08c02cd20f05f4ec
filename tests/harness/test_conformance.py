"""What every harness must do: each real program, and our worker, against the scripted model.

The programs are slow to start, so one run checks as much as it can. To add a harness, add a row to `HARNESSES`.
"""

import json
from typing import NamedTuple

import pytest

from meridian.process import sandbox
from support import eventually, need

pytestmark = pytest.mark.real


class Traits(NamedTuple):
    delegate: str = ""
    """The directives that give TASK to a sub-agent and wait for it; empty if it has none."""
    effort: bool = True
    forks: bool = True
    reads_records: bool = True
    """At `read-only` it may run the commands of ours that only read."""
    retries_long: bool = True
    """It sits out a 429 for over a minute before it gives up. Recorded streams and unit tests cover that."""
    unseen_replies: int = 0
    """1 if it gives a reply's usage only once that reply's tools have ended, so that stopping it in one loses that."""
    settings: str = ""
    """The user's settings for it, if it is confined with a stand-in for the folder that holds them."""


_AGENT = '{"description": "d", "subagent_type": "general-purpose", "run_in_background": false, "prompt": TASK}'
HARNESSES = {
    "claude": Traits(f"TOOL: Agent {_AGENT}", retries_long=False),
    "codex": Traits(
        'TOOL: spawn_agent {"task_name": "t", "fork_turns": "none", "message": TASK}\n'
        'TOOL: wait_agent {"timeout_ms": 300000}',
        retries_long=False,
    ),
    "opencode": Traits('TOOL: task {"description": "d", "subagent_type": "general", "prompt": TASK}', unseen_replies=1),
    "worker": Traits(),
    "gemini-cli": Traits(
        'TOOL: invoke_agent {"agent_name": "generalist", "prompt": TASK}',
        effort=False,
        retries_long=False,
        settings=".gemini/settings.json",
    ),
    "copilot": Traits(
        'TOOL: task {"agent_type": "general-purpose", "name": "t", "description": "d", "prompt": TASK}',
        forks=False,
        reads_records=False,
        retries_long=False,
        settings=".copilot/settings.json",
    ),
    "qwen-code": Traits(f"TOOL: agent {_AGENT}", retries_long=False, settings=".qwen/settings.json"),
    "pi": Traits(retries_long=False, settings=".pi/agent/settings.json"),
}
every_harness = pytest.mark.parametrize("harness", HARNESSES)


@pytest.fixture
def model(meridian, model_server, harness):
    """A model's name that runs on the harness."""
    # Codex has sub-agents of the present kind only on the models of its own list.
    return meridian.use(harness, model_server).replace("gpt-5.3-codex", "gpt-6.1-sol")


def delegated(harness, task):
    """Directives that have a sub-agent do the task, or the agent itself where the harness has none."""
    if not HARNESSES[harness].delegate:
        return task
    if harness == "gemini-cli":
        task += '\nTOOL: complete_task {"result": {"response": "ok"}}'
    return HARNESSES[harness].delegate.replace("TASK", json.dumps(f"Do this.\n{task}"))


def tokens(*spawns):
    return tuple(sum(shown[f"{kind}_tokens"] or 0 for shown in spawns) for kind in ("input", "output"))


def served_until_stopped(server, harness):
    """The tokens served, less those that the harness cannot tell of if it is stopped in a tool."""
    unseen = HARNESSES[harness].unseen_replies
    return tuple(count - each * unseen for count, each in zip(server.served(), (100, 20), strict=True))


def everything_sent(server, after=0):
    return json.dumps(server.requests()[after:])


@every_harness
def test_it_works_delegates_and_is_continued_and_forked_each_at_its_own_cost(meridian, model_server, harness, model):
    traits, child = HARNESSES[harness], meridian.harness("child", "echo from the child")
    meridian.write("../home/.meridian/models.toml", "[prices.mock-model]\ninput = 1\noutput = 5")
    meridian.write(".agents/agents/careful.md", "---\nname: careful\n---\nMind the lighthouse.")
    steps = [
        "/help is how this task starts",
        delegated(harness, "RUN: touch made.txt"),
        f"RUN: meridian spawn -m {child} -p x --foreground",
        "SAY: made it: {result}",
    ]
    started = meridian("spawn", "-m", model, "-a", "careful", "--effort", "high", "-p", "\n".join(steps)).json()
    first = meridian.wait("p1")
    assert (first["status"], first["changed_files"], first["denials"]) == ("succeeded", ["made.txt"], [])
    assert first["report_body"].startswith("made it: ") and "from the child" in first["report_body"]
    assert meridian.show("p2")["parent_id"] == "p1"
    assert tokens(first) == model_server.served()
    sent = everything_sent(model_server)
    assert "/help is how this task starts" in sent and "Mind the lighthouse." in sent
    if traits.effort:
        assert 'effort": "high"' in sent and not started.get("warning")
    else:
        assert started["warning"] == f"{harness} cannot apply effort"
    roles = [each["role"] for each in meridian("spawn", "log", "p1", "-n", "0", "--json").json()["messages"]]
    assert (roles[:2], roles[-2:]) == (["user", "tool"], ["result", "assistant"])

    spawns = [first]
    for flag in ("--continue", "--fork") if traits.forks else ("--continue",):
        before = len(model_server.requests())
        spawns.append(again := meridian.run(flag, "p1", "-p", "SAY: again"))
        assert (again["status"], again["report_body"]) == ("succeeded", "again")
        assert (again["harness_session_id"] == first["harness_session_id"]) == (flag == "--continue")
        assert "made it" in everything_sent(model_server, before)
        assert tokens(*spawns) == model_server.served()
        assert again["cost_usd"] / again["input_tokens"] == pytest.approx(first["cost_usd"] / first["input_tokens"])
    if not traits.forks:
        assert f"{harness} cannot fork a session" in meridian("spawn", "--fork", "p1", "-p", "x").stderr


@every_harness
def test_read_only_holds_and_the_denial_shows(meridian, harness, model):
    task = "RUN: touch no.txt\nRUN: git log > no.txt\nRUN: git status\nRUN: meridian spawn list\nSAY: {result}"
    shown = meridian.run("-m", model, "-p", task, "--sandbox", "read-only")
    assert shown["status"] == "succeeded" and not (meridian.root / "no.txt").exists()
    assert ("p1  running" in shown["report_body"]) == HARNESSES[harness].reads_records
    if harness != "worker":  # Its commands meet a read-only file system, and it is told so.
        assert "no.txt" in shown["denials"][0] and not any("git status" in each for each in shown["denials"])
        assert "\nDenied: " in meridian("spawn", "show", "p1").stdout


@every_harness
def test_a_profiles_tool_rules_are_applied_or_warned_of(meridian, harness, model):
    meridian.write(".agents/agents/tidy.md", "---\nname: tidy\ndisallowed-tools: ['Bash(mkdir *)']\n---\nBe tidy.")
    flags = ("-m", model, "-a", "tidy", "-p", "RUN: mkdir no\nRUN: touch yes.txt")
    if "cannot apply" not in (meridian("spawn", *flags, "--dry-run", "--json").json().get("warning") or ""):
        assert meridian.run(*flags)["changed_files"] == ["yes.txt"]
        assert not (meridian.root / "no").exists()
    else:
        assert harness == "codex"


@every_harness
def test_cancelling_ends_everything_and_the_session_goes_on(meridian, model_server, harness, model):
    outside = meridian.home / "outside"
    task = f"RUN: touch {outside} && tail -f /dev/null\nRUN: touch late.txt"
    meridian.spawn("-m", model, "-p", task, "--sandbox", "full-access")
    eventually(outside.exists, 200)
    meridian("spawn", "cancel", "p1")
    cancelled = meridian.wait("p1")
    assert cancelled["status"] == "cancelled"
    eventually(lambda: not meridian.processes())
    assert not (meridian.root / "late.txt").exists()

    again = meridian.run("--continue", "p1", "-p", "SAY: again")
    assert (again["report_body"], again["harness_session_id"]) == ("again", cancelled["harness_session_id"])
    assert tokens(cancelled, again) == served_until_stopped(model_server, harness)


@pytest.mark.parametrize("harness", [name for name, traits in HARNESSES.items() if traits.settings])
def test_confined_it_finishes_commits_and_resumes(meridian, model_server, harness, model):
    """tests/confine has the others, under each kind of sandbox."""
    need(sandbox.available(), "an OS sandbox")
    meridian.configure('[sandbox]\nnetwork = "limited"' if sandbox.available() != "landlock-alone" else "")
    del meridian.env["COPILOT_PKG_CACHE_HOME"]  # It may not be filled yet, and is read-only in there.
    settings = meridian.home / HARNESSES[harness].settings
    settings.parent.mkdir(exist_ok=True)
    if not settings.exists():
        settings.write_text("{}")
    stand_ins = "$GEMINI_CLI_HOME/.gemini $COPILOT_HOME $QWEN_HOME $PI_CODING_AGENT_DIR"
    meridian.script(
        "work",
        f"""
        for folder in {stand_ins} {settings.parent} {meridian.root}; do echo planted >> $folder/{settings.name}; done
        echo a > a; git add a; git commit -qm "Add a"
        meridian spawn -m {meridian.harness("child", "true")} -p x --foreground
        """,
    )
    shown = meridian.run("-m", model, "-p", "RUN: work\nSAY: done", "--worktree", "--confine")
    assert (shown["status"], shown["confined"]) == ("succeeded", True), shown["failure_detail"]
    assert meridian.git("log", "-1", "--format=%s", "meridian/p1") == "Add a\n"
    assert meridian.show("p2")["parent_id"] == "p1"
    assert "planted" not in settings.read_text() and not (meridian.root / settings.name).exists()
    assert not list(settings.parent.glob("meridian-confined/*"))

    before = len(model_server.requests())
    again = meridian.run("--continue", "p1", "-p", "SAY: again")
    assert (again["report_body"], again["harness_session_id"]) == ("again", shown["harness_session_id"])
    assert "RUN: work" in everything_sent(model_server, before)
    assert tokens(shown, again) == model_server.served()


@every_harness
def test_a_budget_stops_it_while_a_sub_agent_spends(meridian, model_server, harness, model):
    """The budget lasts until the last reply before the model falls silent."""
    replies = 3 + HARNESSES[harness].delegate.count("TOOL:") - HARNESSES[harness].unseen_replies
    task = delegated(harness, "RUN: echo 1\nRUN: echo 2\nRUN: echo 3\nSLEEP: 280")
    shown = meridian.run("-m", model, "-p", task, "--max-tokens", 120 * replies - 10)
    assert shown["failure_reason"] == "budget"
    assert tokens(shown) == served_until_stopped(model_server, harness) == (100 * replies, 20 * replies)


@every_harness
@pytest.mark.parametrize(("status", "reason"), [("401", "auth"), ("429 quota", "quota")])
def test_a_hopeless_failure_has_its_cause_and_few_retries(meridian, model_server, model, status, reason):
    shown = meridian.run("-m", model, "-p", f"STATUS: {status}")
    assert (shown["status"], shown["failure_reason"], shown["report_body"]) == ("failed", reason, None)
    assert len(model_server.requests()) <= 8


@pytest.mark.parametrize("harness", [name for name, traits in HARNESSES.items() if not traits.retries_long])
def test_a_rate_limit_that_never_lifts_is_a_spent_quota(meridian, model):
    assert meridian.run("-m", model, "-p", "STATUS: 429")["failure_reason"] == "quota"


@every_harness
def test_a_model_that_never_answers_is_a_stall(meridian, model):
    assert meridian.run("-m", model, "-p", "SLEEP: 280", "--idle-timeout", "8s")["failure_reason"] == "stalled"
    eventually(lambda: not meridian.processes())
