"""Home Assistant's harness, beside a real `meridian web`. ../test_component.py prepares the user and the model."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from homeassistant.components import conversation
from homeassistant.core import Context
from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import MockConfigEntry

# Imported before the harness can put its own `custom_components` in our place.
from custom_components.meridian.const import DOMAIN
from support import web


class User:
    """What `support.web` needs of a user, whose `meridian` is in another environment than this one."""

    def __init__(self, command, root, home, log):
        self.command, self.root, self.log = command, root, Path(log)
        self.config = Path(home, ".meridian/config.toml")
        self.env = dict(os.environ)

    def start(self, *arguments, env):
        command = [self.command, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root, env=env, stdout=subprocess.PIPE, text=True)

    def last_request(self):
        return json.loads(self.log.read_text().splitlines()[-1])["body"]


@pytest.fixture(scope="session")
def user():
    return User(**json.loads(os.environ["MERIDIAN_UNDER_TEST"]))


@pytest.fixture(scope="session")
def server(user):
    with web.serving(user) as running:
        yield running


@pytest.fixture
def serve(user, monkeypatch):
    """Start a server for this test alone, with more config and variables."""
    before = user.config.read_text()

    def start(config="", **variables):
        user.config.write_text(before + config)
        monkeypatch.setattr(user, "env", user.env | variables)
        return servers.enter_context(web.serving(user))

    with ExitStack() as servers:
        yield start
    user.config.write_text(before)


@pytest.fixture(autouse=True)
async def home(hass, enable_custom_integrations, socket_enabled):
    assert await async_setup_component(hass, "homeassistant", {})


@pytest.fixture
def add(hass):
    async def add_entry(server, **changes):
        data = {"url": server.url, "token": web.TOKEN, "model": "", "timeout": 200} | changes
        entry = MockConfigEntry(domain=DOMAIN, title="Meridian", data=data)
        entry.add_to_hass(hass)
        await hass.config_entries.async_setup(entry.entry_id)
        await hass.async_block_till_done()
        return entry

    return add_entry


@pytest.fixture
def say(hass):
    async def converse(text, conversation_id=None, **options):
        options = {"agent_id": "conversation.meridian"} | options
        return await conversation.async_converse(hass, text, conversation_id, Context(), **options)

    return converse
