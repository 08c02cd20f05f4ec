import json
import socket

import pytest
from aiohttp import web
from homeassistant.config_entries import ConfigEntryState

from support import REPOSITORY
from support.web import TOKEN

TRANSLATIONS = REPOSITORY / "custom_components/meridian/translations"
ENGLISH = json.loads((TRANSLATIONS / "en.json").read_text())


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can be listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


async def submit(hass, form, **values):
    result = await hass.config_entries.flow.async_configure(form["flow_id"], values)
    await hass.async_block_till_done()
    return result


async def new_form(hass):
    return await hass.config_entries.flow.async_init("meridian", context={"source": "user"})


async def test_each_mistake_is_named_and_can_be_corrected(hass, server, closed_port, aiohttp_server):
    form, right = await new_form(hass), {"url": server.url, "token": TOKEN}
    other_program = await aiohttp_server(web.Application())
    for mistake, error in [
        ({"url": "ftp://127.0.0.1"}, "invalid_url"),
        ({"url": "127.0.0.1:port"}, "invalid_url"),
        ({"url": server.url.replace("//", "//me:secret@")}, "invalid_url"),
        ({"url": closed_port}, "cannot_connect"),
        ({"url": str(other_program.make_url("/"))}, "not_meridian"),
        ({"token": "wrong"}, "invalid_auth"),
        ({"token": "two\nlines"}, "invalid_auth"),
        ({"model": "other:m"}, "not_worker"),
        ({"model": "olama:qwen3"}, "failed"),
    ]:
        form = await submit(hass, form, **right | mistake)
        assert form["errors"] == {"base": error}, mistake
        assert error in ENGLISH["config"]["error"]
    assert "ollama:" in form["description_placeholders"]["cause"]

    pasted = f" {server.url.removeprefix('http://')}/#token={TOKEN}"
    created = await submit(hass, form, url=pasted, token=f"{TOKEN} ", model="api:mock-model")
    assert created["data"] == right | {"model": "api:mock-model", "timeout": 60}
    assert hass.states.get("conversation.meridian_project")
    again = await submit(hass, await new_form(hass), **right, model="api:mock-model")
    assert again["reason"] == "already_configured"


async def test_a_refused_token_asks_for_a_new_one(hass, server, add):
    entry = await add(server, token="stale")
    assert entry.state is ConfigEntryState.SETUP_ERROR
    [form] = hass.config_entries.flow.async_progress()
    assert (await submit(hass, form, token="wrong too"))["errors"] == {"base": "invalid_auth"}
    assert (await submit(hass, form, token=TOKEN))["reason"] == "reauth_successful"
    assert entry.state is ConfigEntryState.LOADED


async def test_a_server_that_moved_is_retried_until_it_is_reconfigured(hass, server, add, closed_port):
    entry = await add(server, url=closed_port, model="api:old")
    assert (entry.state, entry.reason) == (ConfigEntryState.SETUP_RETRY, "I cannot reach Meridian")
    form = await entry.start_reconfigure_flow(hass)
    assert TOKEN not in str([field.description for field in form["data_schema"].schema])
    assert (await submit(hass, form, url=server.url, timeout=30))["reason"] == "reconfigure_successful"
    assert entry.data == {"url": server.url, "token": TOKEN, "model": "", "timeout": 30}
    assert await hass.config_entries.async_unload(entry.entry_id)
    assert hass.states.get("conversation.meridian").state == "unavailable"


def test_every_language_has_every_message():
    def shape(value):
        return {key: shape(each) for key, each in value.items()} if isinstance(value, dict) else value.count("{")

    assert [shape(json.loads(path.read_text())) for path in TRANSLATIONS.iterdir()] == [shape(ENGLISH)] * 2
