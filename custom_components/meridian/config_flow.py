"""Add a Meridian server, change its settings, or give it a new token."""

from collections.abc import Mapping
from typing import Any

import voluptuous as vol
from homeassistant.config_entries import SOURCE_USER, ConfigEntry, ConfigFlow, ConfigFlowResult
from homeassistant.const import CONF_MODEL, CONF_TIMEOUT, CONF_TOKEN, CONF_URL
from homeassistant.helpers import selector
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from yarl import URL

from .client import Client, Failure
from .const import DEFAULT_SECONDS, DEFAULT_URL, DOMAIN

_PASSWORD = selector.TextSelector({"type": selector.TextSelectorType.PASSWORD})
_SECONDS = selector.NumberSelector(
    {"min": 5, "max": 600, "unit_of_measurement": "s", "mode": selector.NumberSelectorMode.BOX}
)


class MeridianConfigFlow(ConfigFlow, domain=DOMAIN):
    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        return await self._step("user", _settings(vol.Required(CONF_TOKEN)), {CONF_URL: DEFAULT_URL}, user_input)

    async def async_step_reconfigure(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        # A field that was emptied is absent from the input, and would otherwise keep its old value.
        given = None if user_input is None else {CONF_MODEL: "", **user_input}
        return await self._step("reconfigure", _settings(vol.Optional(CONF_TOKEN)), self._entry.data, given)

    async def async_step_reauth(self, entry_data: Mapping[str, Any]) -> ConfigFlowResult:
        return await self.async_step_reauth_confirm()

    async def async_step_reauth_confirm(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        schema = vol.Schema({vol.Required(CONF_TOKEN): _PASSWORD})
        return await self._step("reauth_confirm", schema, self._entry.data, user_input)

    @property
    def _entry(self) -> ConfigEntry:
        return self.hass.config_entries.async_get_known_entry(self.context["entry_id"])

    async def _step(
        self, step_id: str, schema: vol.Schema, known: Mapping[str, Any], given: dict[str, Any] | None
    ) -> ConfigFlowResult:
        values, errors, cause = {**known, **(given or {})}, {}, ""
        if given is not None:
            try:
                return await self._finish(_tidied(values))
            except Failure as failure:
                errors, cause = {"base": failure.key}, failure.detail
        # The stored token never goes back to a browser.
        shown = {**values, CONF_TOKEN: (given or {}).get(CONF_TOKEN)}
        return self.async_show_form(
            step_id=step_id,
            data_schema=self.add_suggested_values_to_schema(schema, shown),
            errors=errors,
            description_placeholders={"url": values[CONF_URL], "cause": cause},
        )

    async def _finish(self, data: dict[str, Any]) -> ConfigFlowResult:
        self._async_abort_entries_match({CONF_URL: data[CONF_URL], CONF_MODEL: data[CONF_MODEL]})
        client = Client(async_get_clientsession(self.hass), data[CONF_URL], data[CONF_TOKEN])
        project = await client.check()
        if data[CONF_MODEL] and not await client.runs_on_worker(data[CONF_MODEL]):
            raise Failure("not_worker")
        if self.source == SOURCE_USER:
            return self.async_create_entry(title=f"Meridian ({project})", data=data)
        return self.async_update_reload_and_abort(self._entry, data=data)


def _settings(token: vol.Marker) -> vol.Schema:
    return vol.Schema(
        {
            vol.Required(CONF_URL): str,
            token: _PASSWORD,
            vol.Optional(CONF_MODEL): str,
            vol.Required(CONF_TIMEOUT, default=DEFAULT_SECONDS): _SECONDS,
        }
    )


def _tidied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        CONF_URL: _address(values[CONF_URL].strip()),
        CONF_TOKEN: values[CONF_TOKEN].strip(),
        CONF_MODEL: values.get(CONF_MODEL, "").strip(),
        CONF_TIMEOUT: int(values[CONF_TIMEOUT]),
    }


def _address(text: str) -> str:
    """Also takes a bare HOST:PORT, and the console's link, whose fragment holds the token."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        raise Failure("invalid_url") from None
    if url.scheme not in ("http", "https") or not url.host or "@" in url.raw_authority or " " in text:
        raise Failure("invalid_url")
    return str(url.with_query(None).with_fragment(None)).rstrip("/")
