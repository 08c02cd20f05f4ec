"""Which program a harness's name stands for, and who pays for it."""

import json

import pytest

from meridian.harness import base
from meridian.spawn.admission import route

pytestmark = pytest.mark.quick


@pytest.fixture
def installed(meridian, project, monkeypatch):
    """A project in which each vendor's program is on PATH, and no key is set."""
    for name in base.VENDORS:
        meridian.script(base.load(name).QUIRKS.program, "echo 99.0.0")
    monkeypatch.setattr("os.environ", dict(meridian.env))
    return project


@pytest.mark.parametrize(
    ("config", "model", "adapter"),
    [
        ("", "pi:a/b", "pi"),
        ("", "gemini-cli", "gemini-cli"),
        ("[harnesses.pi]\nslots = 2", "pi:a/b", "pi"),
        ("[harnesses.pi]\ncommand = ['true']", "pi:a/b", "text"),
        ("[harnesses.qwen-code]\ncommand = ['true']\nprotocol = 'acp'", "qwen-code:m", "acp"),
        ("[harnesses.copilot]\ncommand = ['true']\nprotocol = 'built-in'", "copilot:m", "copilot"),
        ("[harnesses.claude]\ncommand = ['true']", "claude:m", "claude"),
        ("[providers.copilot]\nbase_url = 'http://127.0.0.1:1/v1'", "copilot:m", "worker"),
    ],
)
def test_what_the_user_has_configured_wins(meridian, installed, config, model, adapter):
    meridian.configure(config)
    assert route.resolve(installed, model).adapter == adapter


def test_gemini_stays_a_provider_of_the_worker(installed):
    assert route.harness_for(installed, "gemini:gemini-2.5-flash") == "worker"


def test_doctor_knows_every_vendor(meridian, installed):
    said = meridian("doctor").stdout
    assert all(f"{name} 99.0.0 (tested: " in said and f"{name} is paid by " in said for name in base.VENDORS)


@pytest.mark.parametrize(
    ("user", "in_project", "payer"),
    [
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, {}, "your AWS account, through Amazon Bedrock"),
        ({"env": {"CLAUDE_CODE_USE_VERTEX": True, "ANTHROPIC_API_KEY": "made-up"}}, {}, "your Google Cloud project"),
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, {"env": {"CLAUDE_CODE_USE_BEDROCK": "0"}}, "Claude Code's own"),
        ({}, {"apiKeyHelper": "print-key"}, "the API key from apiKeyHelper"),
        ({"env": []}, [], "Claude Code's own login"),
    ],
)
def test_claude_codes_settings_choose_who_pays(meridian, installed, user, in_project, payer):
    meridian.write("../home/.claude/settings.json", json.dumps(user))
    meridian.write(".claude/settings.local.json", json.dumps(in_project))
    assert route.account(installed, route.resolve(installed, "sonnet")).startswith(payer)
