"""A package's lead as the primary on real Claude Code, delegating by the commands that meridian-cli's skills teach."""

import json

import pytest

from support.terminal import Terminal

from .test_real_programs import install, leave, log

pytestmark = pytest.mark.real

TEAM = {
    "mars.toml": '[models.wise]\nmodel = "claude-opus-4-6"\n[models.quick]\nmodel = "x"\nharness = "cursor"\n',
    "agents/lead.md": "---\nmode: primary\nmodel: wise\nsubagents: [coder, reviewer]\n"
    "skills: {load: [leading]}\ntools: {'bash(meridian *)': allow}\n---\nYou lead the crew.",
    "agents/coder.md": "---\nmodel: quick\nmodel-policies: [{match: {alias: wise}}]\ntools: [Bash]\n---\nYou code.",
    "agents/reviewer.md": "---\nmodel: wise\ntools: {bash: allow, edit: deny, write: deny}\n---\nYou review.",
    "skills/leading/SKILL.md": "Rebind with `meridian work task-dir`.",
}
SCRIPT = """\
RUN: meridian work start login
RUN: meridian work task-dir ../feature
RUN: meridian spawn -a coder --prompt-file code.md --bg
RUN: meridian spawn wait
RUN: meridian spawn -a reviewer --prompt-file review.md --from c1 --bg
RUN: meridian spawn wait
RUN: meridian spawn -a tester -p Test
SAY: Finished. {result}
"""


@pytest.mark.timeout(600)
def test_a_packages_lead_delegates_to_its_own_coder_and_reviewer(meridian, model_server):
    install(meridian, "claude", model_server)
    for path, text in TEAM.items():
        meridian.write(f"../team/{path}", text)
    meridian.write("code.md", "RUN: echo 'def login(): pass' > $MERIDIAN_TASK_DIR/login.py\nSAY: Coded.")
    meridian.write("review.md", "RUN: cat login.py\nSAY: I read {result}")
    meridian.write("brief.md", SCRIPT)
    meridian.git("worktree", "add", "-q", "../feature")
    assert "3 agents and 1 skill load." in meridian("mars", "add", "../team").stdout

    terminal = Terminal(meridian)
    terminal.enter('meridian -a lead --approval auto --prompt-file brief.md; echo "exit=$?"')
    terminal.expect("does not list tester")
    terminal.until(lambda: log(meridian, "c1")[-1][1].startswith("Finished."))
    leave(terminal)

    coder, reviewer = meridian.show("p2"), meridian.show("p3")
    assert (coder["agent"], coder["model"], coder["changed_files"]) == ("coder", "claude-opus-4-6", ["login.py"])
    assert (reviewer["agent"], reviewer["parent_id"]) == ("reviewer", "p1")
    assert "I read def login(): pass" in reviewer["report_body"] and not (meridian.root / "login.py").exists()
    assert "The latest of session c1" in (meridian.state / "spawns/p3/prompt.md").read_text()
    told = json.dumps(model_server.requests())
    assert all(words in told for words in ("You lead the crew.", "Rebind with", "You code.", "You review."))
    assert meridian("work", "sessions", "login", "--primary", "--json").json()["sessions"][0]["chat_id"] == "c1"
