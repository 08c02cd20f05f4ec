import asyncio
import json

import pytest
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.components.light import ColorMode, LightEntity
from homeassistant.helpers import area_registry, device_registry, entity_registry
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import setup_test_component_platform

from custom_components.meridian.client import Client
from support.web import TOKEN

DEVICES = """
[mcp_servers.homeassistant]
url = "{url}"
token_env = "HOME_ASSISTANT_TOKEN"

[worker]
tier = "small"  # The one that is offered the fewest tools.
ask = ["mcp__homeassistant__*HassTurnOff"]
"""


class Lamp(LightEntity):
    _attr_name = "Desk lamp"
    _attr_is_on = False
    _attr_color_mode = ColorMode.ONOFF
    _attr_supported_color_modes = frozenset([ColorMode.ONOFF])

    async def async_turn_on(self, **options):
        self._attr_is_on = True

    async def async_turn_off(self, **options):
        self._attr_is_on = False


@pytest.fixture
def own_profile(user):
    """One that leaves the worker its tools. The scripted model fails and sleeps only where it is offered some."""
    path = user.config.parents[1] / ".agents/agents/assistant.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\ndescription: Mine\nsandbox: workspace-write\n---\nHelp.\n")
    yield
    path.unlink()


def speech(result):
    return result.response.speech["plain"]["speech"]


async def test_a_light_is_switched_through_home_assistants_mcp_server(
    hass, hass_client, hass_access_token, serve, add, say, user
):
    setup_test_component_platform(hass, "light", [Lamp()])
    assert await async_setup_component(hass, "light", {"light": {"platform": "test"}})
    form = await hass.config_entries.flow.async_init("mcp_server", context={"source": "user"})
    await hass.config_entries.flow.async_configure(form["flow_id"], {})
    await hass.async_block_till_done()
    async_expose_entity(hass, "conversation", "light.desk_lamp", True)
    url = (await hass_client()).make_url("/api/mcp/assist")
    server = serve(DEVICES.format(url=url), HOME_ASSISTANT_TOKEN=hass_access_token)
    await add(server)

    result = await say("""Turn on the desk lamp.
TOOL: mcp__homeassistant__intent__HassTurnOn {"name": "Desk lamp"}
TOOL: mcp__homeassistant__intent__HassTurnOff {"name": "Desk lamp"}
TOOL: read_file {"path": "lamp.py"}
TOOL: mcp__homeassistant__homeassistant__GetLiveContext {}
SAY: {result}""")

    assert hass.states.get("light.desk_lamp").state == "on", speech(result)
    assert "Desk lamp" in speech(result) and "state: 'on'" in speech(result)
    request = user.last_request()
    _, asked, read, _ = (message["content"] for message in request["messages"] if message["role"] == "tool")
    assert "nobody is there" in asked and read.startswith("denied")
    offered = [tool["function"]["name"] for tool in request["tools"]]
    assert "mcp__homeassistant__homeassistant__GetLiveContext" in offered
    assert all(name.startswith("mcp__homeassistant__") for name in offered)
    assert "private to the project" not in json.dumps(request) and "coding" not in request["messages"][0]["content"]
    kept = [path.read_bytes() for path in user.config.parents[2].rglob("*") if path.is_file()]
    assert not any(hass_access_token.encode() in content for content in kept)


async def test_each_conversation_has_its_own_memory(hass, server, add, say, user):
    await add(server, model="api:chosen")
    first = await say("The cat is called Mira.\nSAY: Which cat?")
    assert (speech(first), first.continue_conversation) == ("Which cat?", True)
    await say("SAY: Somewhere else.")
    assert "Mira" not in json.dumps(user.last_request())

    answers = await asyncio.gather(*(say(f"SAY: {word}", first.conversation_id) for word in ("Eins", "Zwölf")))
    assert [speech(each) for each in answers] == ["Eins", "Zwölf"]
    told = json.dumps(user.last_request())
    assert "Mira" in told and "Eins" in told and "Somewhere else" not in told
    assert user.last_request()["model"] == "chosen"


async def test_the_model_hears_the_room_and_what_others_answered(hass, server, add, say, user):
    entry = await add(server)
    devices = device_registry.async_get(hass)
    speaker = devices.async_get_or_create(config_entry_id=entry.entry_id, identifiers={("test", "speaker")})
    devices.async_update_device(speaker.id, area_id=area_registry.async_get(hass).async_create("Kitchen").id)
    local = await say("what time is it", agent_id="conversation.home_assistant")
    await say("And in Oslo?", local.conversation_id, device_id=speaker.id, extra_system_prompt="The door\nis open.")
    assert user.last_request()["messages"][-1]["content"].splitlines() == [
        "And in Oslo?",
        "",
        "Context from Home Assistant:",
        "> The door",
        "> is open.",
        "> Earlier, the user said: what time is it",
        f"> Earlier, the assistant said: {speech(local)}",
        "> The speaker is in the area: Kitchen",
    ]
    entities = entity_registry.async_get(hass)
    satellite = entities.async_get_or_create("assist_satellite", "test", "one", device_id=speaker.id).entity_id
    entities.async_update_entity(satellite, name="Ear", area_id=area_registry.async_get(hass).async_create("Hall").id)
    await say("And here?", device_id=speaker.id, satellite_id=satellite)
    assert user.last_request()["messages"][-1]["content"].endswith("area: Hall")


async def test_a_conversation_that_meridian_has_lost_starts_again(server, add):
    client = (await add(server)).runtime_data
    assert await client.answer(await client.say("SAY: Hello.", None, "p9999", 200), 200) == "Hello."


async def test_a_failure_is_spoken_briefly_in_the_speakers_language(server, add, say, user, own_profile):
    await add(server)
    refused = await say("STATUS: 401", language="de-CH")
    assert refused.response.error_code == "failed_to_handle"
    assert speech(refused) == "Der Anbieter des Modells hat Meridians Schlüssel abgelehnt."
    gave_up = await say(
        'TOOL: write_file {"path": "a", "content": ""}\nSAY: GAVE UP: I cannot. It is a long story.', language="fi"
    )
    assert speech(gave_up) == "That did not work: the model gave up: I cannot."
    assert "this spawn is read-only" in user.last_request()["messages"][-1]["content"]
    assert speech(await say(" ")) == "That did not work: the prompt is empty."


async def test_a_slow_answer_is_stopped_at_the_time_limit(server, add, say, own_profile):
    await add(server, timeout=1)
    assert speech(await say("SLEEP: 600")) == "That took too long, so I stopped."
    assert {each["status"] for each in server.get("/spawns")["spawns"]}.isdisjoint({"queued", "running"})


async def test_a_server_that_changes_its_token_or_stops_is_reported(hass, serve, add, say):
    server = serve()
    entry = await add(server)
    entry.runtime_data = Client(async_get_clientsession(hass), server.url, f"not {TOKEN}")
    assert speech(await say("Hello")).startswith("Meridian refused my token")
    await hass.async_block_till_done()
    assert [flow["step_id"] for flow in hass.config_entries.flow.async_progress()] == ["reauth_confirm"]
    server.process.kill()
    server.process.wait()
    assert speech(await say("Hello")) == "I cannot reach Meridian."
