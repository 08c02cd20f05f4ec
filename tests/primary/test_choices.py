"""What `meridian` would run, and what `meridian context` says."""

import json
import shutil

import pytest

from support import DATA, eventually


@pytest.fixture
def plan(meridian):
    for name in ("claude", "codex", "opencode"):
        meridian.script(name, "exit 1")
    return lambda *flags, **options: meridian(*flags, "--dry-run", "--json", **options).json()


def test_without_a_terminal_it_says_what_to_run_and_records_nothing(meridian, plan):
    result = meridian()
    assert result.exit_code == 2 and 'meridian spawn -p "TASK"' in result.stderr
    assert plan()["agent"] == "orchestrator" and not meridian.state.exists()


def test_a_flag_wins_over_the_primary_table_and_that_over_the_defaults(meridian, plan):
    meridian.configure('[defaults]\nmodel = "gpt-5.4"\nprimary_agent = "architect"')
    assert [plan()[key] for key in ("harness_id", "agent")] == ["codex", "architect"]
    meridian.configure('[primary]\nmodel = "claude-opus-4-6"\nagent = "planner"')
    assert [plan()[key] for key in ("model", "agent")] == ["claude-opus-4-6", "planner"]
    assert plan("claude")["model"] == "claude-opus-4-6"
    assert [plan("opencode", "-a", "coder")[key] for key in ("model", "agent")] == ["opencode", "coder"]


@pytest.mark.parametrize(
    ("flags", "present", "absent"),
    [
        ("claude", "--allowedTools=Bash(meridian),Bash(meridian *)", "--permission-mode"),
        ("claude", "--disallowedTools=Edit,Write,NotebookEdit", " -p "),
        ("claude --approval confirm", "--permission-mode=default", "Bash(meridian *)"),
        ("claude --sandbox read-only", "--permission-mode=dontAsk", "Bash(meridian *)"),
        ("codex --effort high", 'model_reasoning_effort="high"', "--ask-for-approval"),
        ("codex --yolo", "--ask-for-approval=never", "-s workspace-write"),
        ("codex --approval confirm", "-s read-only", "--add-dir"),
        ("opencode --yolo", "--auto", " run "),
    ],
)
def test_permissions_reach_the_harness(plan, flags, present, absent):
    command = " ".join(part for part in plan(*flags.split())["cli_command"] if "\\n" not in part)
    assert present in command and absent not in command


def test_a_restriction_that_cannot_be_applied_is_reported(plan):
    assert plan("codex")["warning"] == "codex cannot apply the profile's disallowed-tools"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--continue c9", "no session 'c9'"),
        ("--continue @latest", "no session '@latest'"),
        ("--continue p1 --fork p1", "exclude each other"),
        ("claude --continue p1", "cannot open its session"),
        ("-m other:m", "no interactive mode"),
        ("-a orchestrater", "Did you mean orchestrator?"),
        ("--timeout 0", "limit of zero"),
    ],
)
def test_bad_input_is_refused(meridian, plan, flags, said):
    model = meridian.harness("other", "echo done")
    if "p1" in flags:
        meridian.run("-m", model, "-p", "x")
    result = meridian(*flags.split(), "--dry-run")
    assert result.exit_code in (1, 2) and said in result.stderr


@pytest.mark.parametrize("flags", [[], ["-m", "ollama:qwen3"]])
def test_the_worker_gets_our_own_chat(meridian, flags):
    result = meridian(*flags, "--dry-run")
    assert "Command: meridian chat" in result.stdout and "--agent=orchestrator" in result.stdout
    assert "meridian spawn" in result.stdout.partition("\nPrompt:\n")[2]


def test_a_dry_run_shows_the_whole_prompt(meridian, plan):
    assert meridian("--dry-run").stdout.rstrip().endswith("\nPrompt:\n" + plan()["composed_prompt"].rstrip())


def test_a_primary_of_meridian_channel_can_be_read_and_continued(meridian, plan):
    shutil.copytree(DATA / "legacy/dot-meridian", meridian.state)
    session = meridian.show("p7")["harness_session_id"]
    lines = [
        {"type": "user", "message": {"role": "user", "content": "Where is the quince?"}},
        {"type": "assistant", "isSidechain": True, "message": {"content": [{"type": "text", "text": "aside"}]}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "In the pantry."}]}},
    ]
    meridian.write(f"../home/.claude/projects/-project/{session}.jsonl", "\n".join([*map(json.dumps, lines), '{"ty']))
    said = meridian("session", "log", "c7", "--json").json()["messages"]
    assert [each["content"] for each in said] == ["Where is the quince?", "In the pantry."]
    assert meridian("session", "search", "quince", "--json").json()["results"][0]["spawn_id"] == "p7"
    assert f"--resume={session}" in plan("--continue", "c7")["cli_command"]


def test_an_export_of_opencode_can_be_read(meridian):
    def message(role, *parts, **info):
        return {"info": {"role": role, **info}, "parts": parts}

    export = [
        message("user", {"type": "text", "text": "hello"}),
        message("user", {"type": "compaction"}),
        message("assistant", {"type": "text", "text": "they said hello"}, summary=True),
        message("assistant", {"type": "text", "text": "goodbye"}),
    ]
    path = meridian.write("export.json", json.dumps({"info": {}, "messages": export}, indent=2))
    said = meridian("session", "log", "--file", path, "--json").json()["messages"]
    assert [each["role"] for each in said] == ["compaction", "notice", "assistant"]


def test_context_names_the_work_the_running_spawns_and_each_report_until_it_is_read(meridian):
    assert meridian("context").stdout == "No active work item.\nNo spawn is running, and no report is unread.\n"
    meridian("work", "start", "billing")
    meridian("work", "start", "auth", "--description", "Move to JWT")
    done = meridian.spawn("-m", meridian.harness("quick", "echo done"), "-p", "Add tokens")
    running = meridian.spawn("-m", meridian.harness("slow", "sleep 600"), "-p", "x", "--desc", "Validate them")
    eventually(lambda: meridian.show(done)["status"] == "succeeded")
    text = meridian("context").stdout
    assert all(each in text for each in ("Work: auth", "> Move to JWT", "Open work: billing", "Validate them"))
    assert "Add tokens" in text.partition("Unread")[2]
    assert (
        meridian("context", "--json", env={"MERIDIAN_SPAWN_ID": running, "MERIDIAN_DEPTH": "1"}).json()["unread"] == []
    )
    meridian.wait(done)
    shown = meridian("context", "--json").json()
    assert ([each["spawn_id"] for each in shown["running"]], shown["unread"]) == ([running], [])
