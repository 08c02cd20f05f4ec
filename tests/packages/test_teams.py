"""A team in the dialect of meridian-cli, from its install to its spawns."""

import re
from types import SimpleNamespace

import pytest

from meridian.catalog import briefing, profiles
from meridian.errors import MeridianError
from meridian.mission import planner
from meridian.ops import mars, mars_models, spawn, trust
from meridian.spawn.request import SpawnRequest

BASE = {
    "mars.toml": """
        [models.big]
        model = "gpt-5.6-sol"
        harness = "codex"
        prompting = "Name the goal."
        [models."long[1m]"]
        model = "claude-opus-4-6[1m]"
        default_effort = "high"
        [models.sonnet]
        match = ["claude*", "*sonnet-4*"]
        [models.cheap]
        model = "gpt-5-nano"
        [models.other]
        model = "composer-2"
        harness = "cursor"
        """,
    "agents/subagent.md": "---\nsandbox: danger-full-access\ntools: [Bash]\n---\nTheirs.",
    "skills/rules/SKILL.md": "---\ndescription: House rules\n---\nThe whole of the rules.",
    "skills/lore/SKILL.md": "---\ndescription: Old lore\n---\nThe whole of the lore.",
}
TEAM = {
    "mars.toml": '[dependencies.base]\npath = "../base"\n[models.cheap]\nmodel = "deepseek-v4"\n',
    "agents/builder.md": """\
        ---
        description: Builds things
        model: big
        effort: medium
        model-policies:
          - match: {alias: other}
          - match: {alias: sonnet}
            override: {effort: low}
        skills:
          load: [rules]
          available: [lore]
        tools: [Bash, Edit]
        ---
        Build.""",
    "agents/lead.md": "---\nsubagents: [builder]\n---\nLead.",
    "agents/broken.md": "---\neffort: utmost\n---\n",
}


@pytest.fixture
def team(meridian, project, monkeypatch):
    for name, files in {"base": BASE, "team": TEAM}.items():
        for path, text in files.items():
            meridian.write(f"../{name}/{path}", text)
    meridian.script("claude", "exit 1")
    monkeypatch.setenv("PATH", meridian.env["PATH"])
    return "../team"


def planned(project, **options):
    return spawn.create(project, SpawnRequest(prompt="Work", dry_run=True, **options))


def test_add_ends_by_saying_how_things_stand(meridian, team):
    meridian.configure('[defaults]\nmodel = "sonnet"')
    foretold, said = (meridian("mars", "add", team, *flags).stdout for flags in (["--dry-run"], []))
    assert foretold == f"Dry run; nothing was changed.\n{said}"
    for words in (
        "3 agents and 2 skills load; 1 will not.",
        "Will not load: .agents/agents/broken.md:2: effort cannot be 'utmost'",
        "A plain `meridian spawn` keeps its profile.",
        "A plain `meridian spawn` has changed: sonnet is claude-sonnet-4-6",
        "cannot run here: builder.",
    ):
        assert words in said
    assert said.endswith("Need `meridian trust`, for full access or for commands: subagent.\n")
    assert [path.name for path in (meridian.root / ".claude").iterdir()] == ["skills"]


def test_a_plain_spawn_keeps_its_profile_and_so_does_its_continuation(meridian, project, team):
    before = planned(project)
    mars.add(project, [team])
    assert [planned(project)[key] for key in ("agent_path", "sandbox")] == [before["agent_path"], "workspace-write"]
    with pytest.raises(MeridianError, match="not trusted"):
        planned(project, agent="subagent")
    first = meridian.run("-p", "Work")["spawn_id"]
    assert planned(project, continue_from=first)["agent_path"] == before["agent_path"]
    trust.trust(project)
    assert planned(project, agent="subagent")["sandbox"] == "full-access"


def test_aliases_and_policies_choose_the_model(meridian, project, team):
    def chosen(**options):
        found = planned(project, **options)
        effort = re.search(r'effort="?(\w+)', " ".join(found["cli_command"]))
        return found["model"], found["harness_id"], effort and effort[1]

    mars.add(project, ["../base", team])
    assert chosen(agent="builder") == ("claude-sonnet-4-6", "claude", "low")
    assert "builder prefers big, but the program 'codex' is not" in planned(project, agent="builder")["warning"]
    with pytest.raises(MeridianError, match="'codex' is not installed"):
        planned(project, agent="builder", model="big")
    meridian.script("codex", "exit 1")
    assert chosen(agent="builder") == ("gpt-5.6-sol", "codex", "medium")
    assert chosen(agent="builder", harness="claude") == ("claude-sonnet-4-6", "claude", "low")
    assert chosen(agent="builder", model="sonnet", effort="high") == ("claude-sonnet-4-6", "claude", "high")
    assert chosen(model="long[1m]") == ("claude-opus-4-6[1m]", "claude", "high")

    rows = {row["name"]: row for row in mars_models.list_aliases(project, live=True)["aliases"]}
    assert (rows["cheap"]["model_id"], rows["cheap"]["source"]) == ("deepseek/deepseek-v4", "team")
    assert (rows["big"]["runnable"], rows["big"]["prompting"], rows["other"]["runnable"]) == (
        True,
        "Name the goal.",
        False,
    )
    with open(meridian.root / "mars.toml", "a") as file:
        file.write('[models.big]\nmodel = "gpt-5.5"\n')
    assert chosen(agent="builder")[0] == "gpt-5.5"


def test_skills_are_loaded_or_offered_and_approved_tools_take_none_away(project, team):
    mars.add(project, [team])
    found = planned(project, agent="builder")
    told = found["composed_prompt"]
    assert "The whole of the rules." in told and "- lore: Old lore" in told and "The whole of the lore." not in told
    assert not any(word.startswith("--tools") for word in found["cli_command"])
    lead = planned(project, agent="lead")
    assert "- builder: Builds things" in lead["composed_prompt"]
    assert "--disallowedTools=Agent,EnterWorktree" in lead["cli_command"]


def test_an_agent_starts_only_its_own_subagents(meridian, project, team):
    mars.add(project, [team])
    quiet = meridian.harness("quiet", "echo done")
    tries = (f"meridian spawn --dry-run -m {quiet} -p x {flag} 2>&1 | head -c 99; echo" for flag in ("-a builder", ""))
    report = meridian.run("-a", "lead", "-m", meridian.harness("lead", "\n".join(tries)), "-p", "Go")["report_body"]
    assert report.startswith('{"status": "dry-run"') and "p1 does not list subagent among its subagents" in report


def test_a_lead_may_also_start_the_agents_that_its_skills_send_it_to(meridian, project, team):
    meridian.write("../team/agents/lead.md", "---\nsubagents: [builder]\nskills: {available: [lore, gone]}\n---\nLead.")
    meridian.write("../base/skills/lore/more/staff.md", "Ask @coder, me@architect or @nobody. `spawn -a tester`")
    mars.add(project, [team])
    lead = profiles.read(project, "lead")
    assert briefing.spawnable(project, lead) == ("builder", "coder", "tester")
    assert briefing.spawnable(project, lead._replace(dialect="meridian")) == ("builder",)


@pytest.mark.parametrize("theirs", ["agents/planner.md", "skills/planning/SKILL.md"])
def test_a_mission_is_planned_in_our_format_whoever_plans_it(meridian, project, theirs):
    def teaches_format():
        spec = SimpleNamespace(document={"goal": "Ship"}, planner=None)
        return "[[task]]" in planner.request(project, spec).prompt

    assert not teaches_format()
    meridian.write(f"../p/{theirs}", "---\ndescription: Plans\n---\nWrite PLAN.md.")
    mars.add(project, ["../p"])
    assert teaches_format()


def test_files_that_agents_need_and_do_not_get_are_named(meridian, project):
    text = "Read @.opencode/context/a.md, .opencode/agent/b.md, .opencode/absent/a.md and docs/a.md."
    for name in (".opencode/agent/a.md", ".opencode/context/a.md", "docs/a.md"):
        meridian.write(f"../o/{name}", f"---\ndescription: Helps\n---\n{text}")
    assert "its agents refer to .opencode/context/, which" in " ".join(mars.add(project, ["../o"])["summary"]["notes"])


def test_what_an_earlier_release_installed_keeps_its_meaning_until_it_is_upgraded(meridian, project, team):
    def has_only_its_tools(agent):
        return "--tools=Bash" in planned(project, agent=agent)["cli_command"]

    meridian.write("../old/mars.toml", '[models.sonnet]\nmodel = "claude-sonnet-4-5"\n')
    for name in ("agents/old.md", "agents/edited.md", "agents/deeper/new.md"):
        meridian.write(f"../old/{name}", "---\ndescription: Old\ntools: [Bash]\n---\nOld.")
    mars.add(project, ["../old"], exclude=["new"])
    # As 0.1.0 wrote them.
    lock = (meridian.root / "mars.lock").read_text()
    meridian.write("mars.lock", re.sub(r"(?s)dialect = .*?(?=\[items)", "\n", lock, count=1))
    meridian.write("mars.toml", '[dependencies.old]\npath = "../old"\n')
    meridian.write(".agents/agents/edited.md", "---\ntools: [Bash]\n---\nMine.")

    mars.sync(project, frozen=True)
    assert "summary" not in mars.sync(project) and planned(project, model="sonnet")["model"] != "claude-sonnet-4-5"
    mars.add(project, [team])
    assert has_only_its_tools("old") and not (meridian.root / ".agents/agents/new.md").exists()
    assert "old: its agents are now read in the dialect mars" in " ".join(mars.upgrade(project)["summary"]["notes"])
    assert [has_only_its_tools(name) for name in ("old", "new", "edited")] == [False, False, True]
    mars.add(project, ["../old"], dialect="meridian")
    assert has_only_its_tools("old")


def test_a_copilot_agent_has_its_files_name_and_runs_without_its_model(meridian, project, team):
    meridian.write("../c/agents/fixer.agent.md", "---\nname: The Fixer\nmodel: GPT-5\ntools: [read, edit]\n---\nFix.")
    assert mars.add(project, ["../c"])["summary"]["on_fallback_model"] == ["fixer"]
    found = planned(project, agent="fixer")
    assert "--tools=Read,Edit,Write" in found["cli_command"] and "it runs the default model" in found["warning"]
