"""Meridian as a conversation agent of Home Assistant."""

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_TOKEN, CONF_URL, Platform
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import ConfigEntryAuthFailed, ConfigEntryNotReady
from homeassistant.helpers.aiohttp_client import async_get_clientsession

from .client import Client, Failure
from .const import DOMAIN

PLATFORMS = [Platform.CONVERSATION]


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry[Client]) -> bool:
    client = Client(async_get_clientsession(hass), entry.data[CONF_URL], entry.data[CONF_TOKEN])
    try:
        await client.check()
    except Failure as failure:
        error = ConfigEntryAuthFailed if failure.key == "invalid_auth" else ConfigEntryNotReady
        raise error(
            translation_domain=DOMAIN, translation_key=failure.key, translation_placeholders={"cause": failure.cause}
        ) from failure
    entry.runtime_data = client
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    return True


async def async_unload_entry(hass: HomeAssistant, entry: ConfigEntry[Client]) -> bool:
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)
