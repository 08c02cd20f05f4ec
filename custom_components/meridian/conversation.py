"""The conversation agent: each thing said is one spawn, which goes on from the one before it."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Literal

from homeassistant.components import conversation
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_MODEL, CONF_TIMEOUT, CONF_URL, MATCH_ALL
from homeassistant.core import HomeAssistant
from homeassistant.generated.languages import LANGUAGES
from homeassistant.helpers import area_registry, chat_session, device_registry, entity_registry, intent, translation
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .client import Client, Failure
from .const import DOMAIN

_LOGGER = logging.getLogger(__name__)


async def async_setup_entry(
    hass: HomeAssistant, entry: ConfigEntry[Client], async_add_entities: AddConfigEntryEntitiesCallback
) -> None:
    async_add_entities([MeridianAgent(entry)])


@dataclass
class _Thread:
    """Meridian's side of one conversation. It takes one turn at a time."""

    latest_spawn: str | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class MeridianAgent(conversation.ConversationEntity):
    _attr_has_entity_name = True
    _attr_name = None
    _attr_supported_features = conversation.ConversationEntityFeature.CONTROL

    def __init__(self, entry: ConfigEntry[Client]) -> None:
        self._entry = entry
        self._threads: dict[str, _Thread] = {}
        self._attr_unique_id = entry.entry_id
        self._attr_device_info = device_registry.DeviceInfo(
            identifiers={(DOMAIN, entry.entry_id)},
            name=entry.title,
            entry_type=device_registry.DeviceEntryType.SERVICE,
            configuration_url=entry.data[CONF_URL],
        )

    @property
    def supported_languages(self) -> Literal["*"]:
        return MATCH_ALL

    async def _async_handle_message(
        self, user_input: conversation.ConversationInput, chat_log: conversation.ChatLog
    ) -> conversation.ConversationResult:
        try:
            answer = await self._ask(self._thread(chat_log.conversation_id), self._prompt(user_input, chat_log))
        except Failure as failure:
            _LOGGER.warning("Meridian gave no answer: %s", failure)
            if failure.key == "invalid_auth":
                self._entry.async_start_reauth(self.hass)
            cause = await self._in_words(failure, user_input.language)
            result = self._reply(cause, user_input, chat_log)
            result.response.async_set_error(intent.IntentResponseErrorCode.FAILED_TO_HANDLE, cause)
            return result
        return self._reply(answer, user_input, chat_log)

    def _reply(
        self, text: str, user_input: conversation.ConversationInput, chat_log: conversation.ChatLog
    ) -> conversation.ConversationResult:
        chat_log.async_add_assistant_content_without_tools(conversation.AssistantContent(self.entity_id, text))
        # `async_get_result_from_chat_log` would reuse the response of an earlier, locally handled command.
        response = intent.IntentResponse(language=user_input.language)
        response.async_set_speech(text)
        return conversation.ConversationResult(response, chat_log.conversation_id, chat_log.continue_conversation)

    async def _ask(self, thread: _Thread, prompt: str) -> str:
        client, settings = self._entry.runtime_data, self._entry.data
        model, seconds = settings[CONF_MODEL] or None, settings[CONF_TIMEOUT]
        async with thread.turn:
            thread.latest_spawn = await client.say(prompt, model, thread.latest_spawn, seconds)
            return await client.answer(thread.latest_spawn, seconds)

    def _thread(self, conversation_id: str) -> _Thread:
        """It is forgotten when Home Assistant forgets the conversation."""
        if conversation_id not in self._threads:
            self._threads[conversation_id] = _Thread()
            if session := chat_session.current_session.get():
                session.async_on_cleanup(lambda: self._threads.pop(conversation_id, None))
        return self._threads[conversation_id]

    def _prompt(self, user_input: conversation.ConversationInput, chat_log: conversation.ChatLog) -> str:
        """The words, and then as quoted material what Home Assistant alone knows about them."""
        notes = [user_input.extra_system_prompt, *self._missed(chat_log)]
        if area := self._area(user_input):
            notes.append(f"The speaker is in the area: {area}")
        quoted = "\n".join(f"> {line}" for note in notes if note for line in note.splitlines())
        return f"{user_input.text}\n\nContext from Home Assistant:\n{quoted}" if quoted else user_input.text

    def _missed(self, chat_log: conversation.ChatLog) -> list[str]:
        """What others have said since our last answer: a locally handled command, or an announcement."""
        said: list[str] = []
        for content in chat_log.content[:-1]:
            if content.role == "assistant" and content.agent_id == self.entity_id:
                said.clear()
            elif content.role in ("user", "assistant") and content.content:
                said.append(f"Earlier, the {content.role} said: {content.content}")
        return said

    def _area(self, user_input: conversation.ConversationInput) -> str | None:
        """A satellite may have an area of its own, or no device at all."""
        hass, area_id = self.hass, None
        if satellite := user_input.satellite_id and entity_registry.async_get(hass).async_get(user_input.satellite_id):
            area_id = entity_registry.async_get_effective_area_id(hass, satellite)
        elif device := user_input.device_id and device_registry.async_get(hass).async_get(user_input.device_id):
            area_id = device_registry.async_get_effective_area_id(hass, device)
        area = area_id and area_registry.async_get(hass).async_get_area(area_id)
        return area.name if area else None

    async def _in_words(self, failure: Failure, language: str) -> str:
        """Home Assistant's own errors are always in English, and this one is spoken."""
        known = next((each for each in (language, language.partition("-")[0]) if each in LANGUAGES), "en")
        messages = await translation.async_get_translations(self.hass, known, "exceptions", [DOMAIN])
        return messages[f"component.{DOMAIN}.exceptions.{failure.key}.message"].format(cause=failure.cause)
