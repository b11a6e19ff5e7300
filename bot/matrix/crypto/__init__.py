"""End-to-end encryption, by matrix-nio's Olm machine. It needs the extra `e2e`."""

from pathlib import Path

import nio
from cachetools import TTLCache
from nio.crypto import ENCRYPTION_ENABLED

from bot.core.faults import log
from bot.core.json_fields import Json, id_at, list_at, object_at, text_at, value_at
from bot.ingest.events import MESSAGE_TYPES
from bot.matrix.crypto import device_keys
from bot.matrix.crypto.device_keys import ONE_TIME_KEY, PublishedKeys
from bot.matrix.crypto.room_keys import RoomKeys
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused, Unreachable
from models.text import printable_line

NOT_INSTALLED = "Encrypted rooms cannot be read without the extra: install unbraid[e2e]."
NO_DEVICE = "Encrypted rooms cannot be read: this access token has no device. Use one from a normal login."
FOREIGN_KEYS = (
    "Encrypted rooms cannot be read: the device {device} has keys that are not in {folder}."
    " Restore that folder, or give the bot a device of its own with a password or `unbraid account login`."
)
_WITHHELD_ADVICE = {
    "m.unverified": "It shares keys only with verified devices. Run `unbraid check` to see whether the bot's"
    " device is cross-signed. If it is, they must allow devices that they have not verified themselves.",
    "m.blacklisted": "They have blocked the bot's device, and only they can unblock it.",
    "m.no_olm": "It could not start a session with the bot's device. Run `unbraid check`, and ask them to"
    " type /discardsession in the room.",
}
_MAY_BE_ENCRYPTED = (*MESSAGE_TYPES, "m.reaction")
"""Not redactions: the homeserver cannot check who may send one that it cannot read."""


def is_installed() -> bool:
    return bool(ENCRYPTION_ENABLED)


def has_foreign_keys(published: PublishedKeys, stored: Json) -> bool:
    """Whether the device has published other keys than the folder's. Clients never accept new ones."""
    return bool(published.device) and published.device.get("keys") != stored.get("keys")


class Crypto:
    def __init__(self, homeserver: Homeserver, folder: Path, previous_device: str | None = None) -> None:
        from nio.crypto import Olm

        self._homeserver = homeserver
        user, device = homeserver.user_id, homeserver.device_id
        store = device_keys.open_store(folder, user, device)
        self._olm = Olm(user, device, store)
        if previous_device and previous_device != device:
            device_keys.copy_room_keys(folder, user, previous_device, store)
            self._olm.inbound_group_store = store.load_inbound_group_sessions()
        self.room_keys = RoomKeys(homeserver, self._olm)
        self._needs_fallback_key = False
        self._warnings: TTLCache[str, bool] = TTLCache(1000, 24 * 3600)
        self.missing_sessions: set[str] = set()
        """Sessions that are not worth another try until a key for them arrives."""

    async def publish_device(self) -> None:
        """For a device of which the homeserver has no keys: it is new, or a logout deleted them."""
        await device_keys.upload(self._homeserver, self._olm, device=True, fallback=True)

    def receive(self, sync: Json) -> bool:
        """Take in a sync's keys and device changes, before its token is stored. True if a room key came."""
        sessions = {self._read_to_device(raw) for raw in list_at(sync, "to_device", "events")} - {""}
        # A count that is left out means none are left, which nio's own sync would miss.
        if "device_one_time_keys_count" in sync:
            self._olm.uploaded_key_count = value_at(sync, "device_one_time_keys_count", ONE_TIME_KEY) or 0
        if isinstance(unused := sync.get("device_unused_fallback_key_types"), list):
            self._needs_fallback_key = ONE_TIME_KEY not in unused
        self.room_keys.receive(sync)
        self.missing_sessions -= sessions
        return bool(sessions)

    async def keep_up(self) -> None:
        """Replace the keys that others have claimed, and mend sessions that are broken."""
        try:
            if self._olm.should_upload_keys or self._needs_fallback_key:
                await device_keys.upload(self._homeserver, self._olm, fallback=self._needs_fallback_key)
                self._needs_fallback_key = False
            await self.room_keys.mend_sessions()
        except Refused as refusal:
            self._warn_daily(f"The homeserver refused to exchange keys ({refusal}). Run `unbraid check`.")

    def decrypt(self, matrix_id: str, raw: Json) -> Json | None:
        """The event in plain text; None if it is not encrypted, or its key is missing."""
        if raw.get("type") != "m.room.encrypted" or raw.get("sender") == self._homeserver.user_id:
            return None
        try:
            event = nio.Event.parse_event(dict(raw))
            plain = self._olm.decrypt_megolm_event(event, matrix_id).source
        except Exception as error:
            # Besides a missing key, nio raises all kinds of errors on a malformed event.
            log.info("Cannot decrypt an event in %s yet (%s).", matrix_id, type(error).__name__)
            return None
        if text_at(plain, "room_id") != matrix_id or text_at(plain, "type") not in _MAY_BE_ENCRYPTED:
            return None
        # Only these two come from the sender: a state key or another sender inside must not count.
        return {**raw, "type": plain["type"], "content": object_at(plain, "content")}

    def _read_to_device(self, raw: Json) -> str:
        """The id of the session whose room key came in this event, or else empty."""
        if text_at(raw, "type") in ("m.room_key.withheld", "org.matrix.room_key.withheld"):
            if advice := _WITHHELD_ADVICE.get(text_at(raw, "content", "code")):
                sender = printable_line(id_at(raw, "sender"))
                self._warn_daily(
                    f"A client of {sender} withholds its keys, so the bot cannot read it. {advice}"
                )
            return ""
        try:
            event = nio.ToDeviceEvent.parse_event(raw)
            key = self._olm.handle_to_device_event(event) if isinstance(event, nio.OlmEvent) else None
        except Exception as error:
            if type(error).__module__ in ("peewee", "sqlite3"):
                raise Unreachable(f"Cannot store encryption keys: {error}.") from None
            log.warning("Skipped a message to this device that cannot be read (%s).", type(error).__name__)
            return ""
        return key.session_id if isinstance(key, nio.RoomKeyEvent) else ""

    def _warn_daily(self, line: str) -> None:
        if line not in self._warnings:
            self._warnings[line] = True
            log.warning("%s", line)
