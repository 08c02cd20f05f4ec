"""The shipped profiles and skills. Every command and flag that they quote is run."""

import re
import shlex

import pytest
import yaml

from meridian.catalog import briefing, profiles, skills
from support import REPOSITORY, eventually

FILES = sorted([*REPOSITORY.glob("agents/*.md"), *REPOSITORY.glob("skills/*/SKILL.md")])
SPANS = {span for path in FILES for span in re.findall(r"`((?:meridian |-)[^`\n]+)`", path.read_text())}
# A flag that stands alone is one of `spawn`.
COMMANDS = sorted({f'meridian spawn -p "TASK" {span}' if span.startswith("-") else span for span in SPANS})
PLAN = re.search(r"(?s)```toml\n(.*?)```", (REPOSITORY / "skills/planning/SKILL.md").read_text())[1]

AGENT = f"""#!/usr/bin/env python3
import os, pathlib, sys, time
prompt = sys.stdin.read()
if "Plan the work; do not do it." in prompt:
    print({f"```toml{chr(10)}{PLAN}```"!r})
    sys.exit()
while pathlib.Path(os.environ["HOME"], "hold").exists():
    time.sleep(0.05)
pathlib.Path(os.environ["MERIDIAN_SPAWN_ID"] + ".py").write_text("tokens = 1\\n")
if prompt.endswith("Ask first"):
    os.system("meridian ask Which?")
print("Added tokens.")
"""


class Scene:
    """A project that has whatever a quoted command's placeholders stand for."""

    def __init__(self, meridian, command):
        self.meridian, self.command = meridian, command
        self.model = meridian.harness("agent", AGENT)
        meridian.configure(f'[defaults]\nmodel = "{self.model}"\n[embedding]\ndownload = false')
        meridian.script("pytest", "true")
        meridian.write("auth.py", "tokens = 0\n")
        meridian.git("add", ".")
        meridian.git("commit", "-qm", "Add auth")

    def arguments(self):
        return [re.sub(r"[A-Z]{2,}", lambda word: self.fill(word[0]), each) for each in shlex.split(self.command)[1:]]

    def fill(self, placeholder):
        if placeholder in ("ID", "MISSION", "WORK", "PLAN"):
            return getattr(self, placeholder.lower())()
        fixed = {
            "MODEL": self.model,
            "COMMAND": "true",
            "FILE": "auth.py",
            "GLOB": "tests/*",
            "LINE": "1",
            "USD": "5",
            "SKILL": "missions",
        }
        return (fixed | dict.fromkeys(("TASK", "TEXT", "WORDS", "GOAL", "LABEL", "KEY"), "tokens"))[placeholder]

    def id(self):
        if " answer " in self.command:
            return self.meridian.run("-p", "Ask first")["spawn_id"]
        if " cancel " in self.command or " send " in self.command:
            (self.meridian.home / "hold").touch()
            spawn_id = self.meridian.spawn("-p", "Add tokens")
            eventually(lambda: self.meridian.show(spawn_id)["status"] == "running")
            return spawn_id
        return self.meridian.run("-p", "Add tokens", "--worktree")["spawn_id"]

    def mission(self):
        unfinished = " cancel " in self.command or " resume " in self.command
        if unfinished:
            (self.meridian.home / "hold").touch()
        mission_id = self.meridian("mission", "run", self.plan()).json()["mission_id"]
        if " resume " in self.command:
            self.meridian("mission", "cancel", mission_id)
        if not unfinished:
            assert self.meridian("mission", "wait", mission_id).exit_code == 0
        return mission_id

    def work(self):
        return self.meridian("work", "start", "auth", "--json").json()["name"]

    def plan(self):
        return str(self.meridian.write("../home/plan.toml", PLAN))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_quoted_command_runs(meridian, command):
    scene = Scene(meridian, command)
    if re.match("meridian spawn wait(?! ID)", command):
        meridian.spawn("-p", "Add tokens")
    if command == "meridian evolve":
        meridian.run("-p", "Add tokens", "--check", "false", "--retries", "0")
    if command.startswith("meridian ask"):  # It works only inside a spawn.
        asker = meridian.harness("asker", shlex.join(["meridian", *scene.arguments()]))
        assert meridian.run("-m", asker, "-p", "Go")["question"] == "tokens"
        return
    result = meridian(*scene.arguments())
    assert result.exit_code == 0, result.stdout + result.stderr


def test_the_team_is_whole_and_tied_to_no_vendor(project):
    team, problems = profiles.listing(project)
    names = "orchestrator subagent researcher architect planner coder reviewer tester browser-tester investigator"
    assert ({each.name for each in team}, problems) == ({*names.split(), "documenter", "assistant"}, [])
    for each in team:
        assert (each.model, each.harness, each.warnings, briefing.compose(project, each).warnings) == (
            None,
            None,
            (),
            (),
        )
    assert {each.name for each in team if each.sandbox == "read-only"} == {"assistant", "researcher", "reviewer"}
    leader = profiles.load(project, "orchestrator")
    assert leader.sandbox == "workspace-write" and {"Edit", "Write"} <= set(leader.disallowed_tools)
    known = {each.name for each in (*team, *skills.listing(project).items)}
    assert set(re.findall(r"`([a-z-]+)`", leader.body)) <= known


def test_what_is_paid_for_on_every_call_stays_short(project):
    words = {each.name: len(briefing.compose(project, each).text.split()) for each in profiles.listing(project).items}
    assert words.pop("subagent") < 50 and words.pop("orchestrator") < 800 and max(words.values()) < 300


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_other_programs_can_read_it(path):
    front_matter = yaml.safe_load(path.read_text().split("---\n")[1])
    assert front_matter["name"] in (path.stem, path.parent.name) and front_matter["description"]
    # The scripted model of the tests would take such a line as a directive.
    assert not re.search(r"(?m)^\s*(RUN|SAY|TOOL|SLEEP|STATUS):", path.read_text())


@pytest.mark.real
@pytest.mark.parametrize(
    ("harness", "profile", "writes"),
    [("claude", "coder", True), ("claude", "reviewer", False), ("codex", "reviewer", False)],
)
def test_a_real_harness_is_given_the_profile_and_held_to_it(meridian, project, model_server, harness, profile, writes):
    done = meridian.run("-m", meridian.use(harness, model_server), "-a", profile, "-p", "RUN: touch made")
    assert done["status"] == "succeeded"
    assert (meridian.root / "made").exists() == writes
    assert f"# Skill: {profiles.load(project, profile).skills[0]}" in str(model_server.requests())
