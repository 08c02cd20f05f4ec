import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.catalog import frontmatter, profiles
from meridian.catalog.discovery import Found
from meridian.errors import MeridianError
from meridian.harness.base import Launch
from meridian.harness.vendors import claude, codex, opencode


def read(dialect, front_matter):
    document = frontmatter.parse(f"---\n{front_matter}\n---\nBody", Path("a.md"))
    return profiles.build(Found("a", "project", document, dialect))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("dialect", "front_matter", "only", "denied", "approved"),
    [
        ("meridian", "tools: [Bash, Write]", "Bash,Write", "", ""),
        ("meridian", "dialect: mars\ntools: [Bash]", "", "", "Bash"),
        ("mars", "tools: [Bash, web]\ndisallowed-tools: [agent]", "", "Agent", "Bash,WebFetch,WebSearch"),
        ("mars", "tools: {bash: allow, ask_user: deny, skill(x): deny}", "", "AskUserQuestion,Skill(x)", "Bash"),
        ("mars", "tools: {'*': deny, read: allow, mcp(db): allow}", "Read,mcp__db__*", "", "Read,mcp__db__*"),
        ("mars", "tools: {bash: deny, 'bash(rg *)': allow, notebook: deny}", "", "NotebookEdit", "Bash(rg *)"),
        ("claude", "tools: Read, Grep", "Read,Grep", "", ""),
        ("claude", "tools: []", "none", "", ""),
        ("opencode", "mode: subagent\ntools: Read, Grep", "Read,Grep", "", ""),
        ("opencode", "tools: {read: true, edit: false}", "", "Edit,Write", "Read"),
        ("opencode", "permission: {bash: {'git *': allow, '*': deny}}", "", "", "Bash(git *)"),
        ("opencode", "permission: {bash: {'git *': allow, 'rm *': deny}}", "", "Bash(rm *)", "Bash,Bash(git *)"),
        ("opencode", "tools: {bash: false}\npermissions: {bash: {ls: allow}}", "", "Bash", ""),
        ("opencode", "permissions: [{action: shell, resource: '*', effect: deny}]", "", "Bash", ""),
        ("copilot", "tools: [codebase, edit/editFiles, runCommands]", "Read,Grep,Glob,Edit,Write,Bash", "", ""),
        ("copilot", "tools: ['READ/*', 'github/*']", "Read,mcp__github__*", "", ""),
        ("copilot", "tools: [execute/runTests, web/githubRepo]", "Bash", "", ""),
        ("copilot", "tools: ['*']", "", "", ""),
    ],
)
def test_tools_mean_what_they_mean_in_their_own_tool(dialect, front_matter, only, denied, approved):
    assert [",".join(each) for each in read(dialect, front_matter).limits] == [only, denied, approved]


def test_a_skill_may_be_named_with_its_plugin_or_its_category():
    assert read("claude", "skills: sales/pitch, tools:lint, plain").skills == ("pitch", "lint", "plain")


def test_marss_other_keys():
    found = read(
        "mars",
        "mode: primary\napproval: never\nsandbox: default\nautocompact_pct: 70\nsubagents: [b]\n"
        "skills:\n  load: [x]\n  available: [y]\nmodel-policies:\n  - match: {alias: big}\n    override: {effort: low}",
    )
    assert (found.mode, found.approval, found.sandbox, found.autocompact) == ("primary", "yolo", None, 70)
    assert (found.skills, found.available_skills, found.subagents, found.warnings) == (("x",), ("y",), ("b",), ())
    assert found.policies == (profiles.ModelPolicy("big", effort="low"),)


@pytest.mark.parametrize(
    ("dialect", "written", "models"),
    [
        ("copilot", "GPT-4.1 (copilot)", ["gpt-4.1", ""]),
        ("copilot", "['Claude Sonnet 4.5', GPT-5.3-Codex]", ["claude-sonnet-4-5", "gpt-5.3-codex", ""]),
        ("copilot", "GPT-5 | 'Gemini 3 Pro (Preview)'", ["gpt-5", "gemini-3-pro", ""]),
        ("copilot", "Auto", [None]),
        ("opencode", "anthropic/claude-opus-5#high", ["anthropic/claude-opus-5", "claude-opus-5"]),
    ],
)
def test_models_in_the_order_in_which_they_are_tried(dialect, written, models):
    found = read(dialect, f"model: {written}")
    assert [found.model, *(each.model for each in found.policies)] == models


@pytest.mark.parametrize(
    ("dialect", "front_matter"),
    [
        ("claude", "tools: Bash, Agent(b, kit:c)"),
        ("opencode", "permission: {task: {'*': deny, b: allow, team/c: allow}}"),
        ("copilot", "agents: [b, c]"),
    ],
)
def test_allowed_subagents(dialect, front_matter):
    assert read(dialect, front_matter).subagents == ("b", "c")


@pytest.mark.parametrize(
    ("dialect", "front_matter", "warning"),
    [
        ("copilot", "tools: [problems]", "this agent has no tools"),
        ("copilot", "tools: [read, vscode/memory]", "no tool here stands for vscode/memory"),
        ("copilot", "mcp-servers: {db: {command: db}}", "mcp-servers is not applied"),
        ("copilot", "tools: [agent]\nagents: [b]", "it has no shell"),
        ("claude", "tools: pytest, docker", "has no tools but pytest, docker"),
        ("opencode", "permission: deny", "this agent has no tools"),
        ("opencode", "permission: {bash: ask}", "a spawn has nobody to ask"),
        ("opencode", "permission: {external_directory: deny}", "external_directory is not applied"),
        ("opencode", "permission: {task: {b: deny}}", "the ban on starting b is not applied"),
        ("mars", "autocompact: 200000", "counts tokens"),
        ("mars", "harness-overrides: {codex: {sandbox: read-only}}", "harness-overrides is not applied"),
        ("mars", "model-policies: [{match: {alias: a}, override: {sandbox: read-only}}]", "override of sandbox"),
    ],
)
def test_nothing_is_lost_in_silence(dialect, front_matter, warning):
    assert warning in " ".join(read(dialect, front_matter).warnings)


def test_a_copilot_agent_that_cannot_edit_is_read_only_on_every_harness():
    assert [read("copilot", f"tools: [{tool}]").sandbox for tool in ("search", "edit")] == ["read-only", None]


def test_a_limited_tool_is_held_or_the_harness_says_so():
    launch = Launch(sandbox="full-access", approved_tools=["Bash(rg *)"], disallowed_tools=["Bash(rg -z:*)"])
    held = claude.command(launch)
    assert {"--permission-mode=acceptEdits", "--allowedTools=WebFetch,WebSearch,Bash(rg *)"} <= set(held.argv)
    assert "Bash is not held" in claude.command(launch._replace(approval="yolo")).warnings[0]
    assert "Bash(rg *)" not in str(claude.command(launch._replace(sandbox="read-only")).argv)
    rules = json.loads(opencode.command(launch).env["OPENCODE_PERMISSION"])
    assert rules["bash*"] == {"*": "deny", "rg *": "allow", "rg -z *": "deny"}
    assert "codex cannot apply the profile's limited-tools" in codex.command(launch).warnings


def test_full_access_does_not_lift_the_patterns_among_the_only_tools(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    launch = Launch(sandbox="full-access", tools=["Read", "Bash(git:*)", "Agent(a)"])
    held = claude.command(launch)
    assert "--permission-mode=acceptEdits" in held.argv and not held.warnings
    assert "Bash is not held" in claude.command(launch._replace(approval="yolo")).warnings[0]
    assert "--permission-mode=bypassPermissions" in claude.command(launch._replace(tools=["Bash", "Agent(a)"])).argv
    assert "cannot hold Edit" in claude.command(Launch(tools=["Edit(docs/**)"])).warnings[0]


@pytest.mark.real
@pytest.mark.timeout(600)
@pytest.mark.parametrize("harness", ["claude", "opencode", "worker"])
def test_real_harnesses_hold_one_tool_to_its_patterns(meridian, model_server, harness):
    tools = "tools: {'bash(git init *)': allow, 'bash(git init barred:*)': deny}"
    meridian.write(".agents/agents/starter.md", f"---\ndialect: mars\n{tools}\n---\nStart repositories.")
    task = "RUN: git init made\nRUN: git init barred -q\nRUN: git clone . other"
    meridian.run("-a", "starter", "-m", meridian.use(harness, model_server), "-p", task)
    assert [name for name in ("made", "barred", "other") if (meridian.root / name).exists()] == ["made"]


KEYS = "tools skills model agents permission permissions model-policies approval autocompact_pct variant disable"
NAMES = "* bash bash( edit task deny allow true load match alias override action a/b # | high"
WORDS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    WORDS | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("dialect", ["mars", "claude", "opencode", "copilot"])
@given(values=st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=3))
def test_any_front_matter_is_read_or_refused_with_a_cause(dialect, values):
    with suppress(MeridianError):
        found = read(dialect, "\n".join(f"{key}: {json.dumps(value)}" for key, value in values.items()))
        assert found.warnings or not found.limits.has_none_built_in
