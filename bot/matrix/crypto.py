"""End-to-end encryption, by matrix-nio's Olm machine. It needs the extra `e2e`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import aiohttp
import nio
from nio.crypto import ENCRYPTION_ENABLED

from bot.core.config import Config
from bot.core.faults import log
from bot.core.json_fields import Json, list_at, object_at, text_at, value_at
from bot.ingest.events import MESSAGE_TYPES
from bot.matrix.errors import Unreachable
from bot.matrix.homeserver import Homeserver
from models.errors import UnbraidError
from storage.database import Database

NOT_INSTALLED = "Encrypted rooms cannot be read without the extra: install unbraid[e2e]."
FOREIGN_KEYS = (
    "Encrypted rooms cannot be read: the device {device} has keys that are not in {folder}."
    " Restore that folder, or use a password or a token that no other client has used."
)


def key_folder(config: Config, database: Database) -> Path:
    return config.storage.keys or (
        Path(f"{database.file}.keys") if database.file else config.folder / "unbraid.keys"
    )


def has_keys(folder: Path, user: str, device: str) -> bool:
    return (folder / _file_name(user, device)).exists()


async def published_key(homeserver: Homeserver) -> str:
    """The fingerprint that the homeserver has for this device, if it has one."""
    user, device = homeserver.client.user_id, homeserver.client.device_id
    known = await homeserver.request("POST", "keys", "query", body={"device_keys": {user: [device]}})
    return text_at(known, "device_keys", user, device, "keys", f"ed25519:{device}")


async def obstacle(homeserver: Homeserver, folder: Path) -> str | None:
    """Why this login cannot use encryption, if so. New keys on a used device would break it for good."""
    if not ENCRYPTION_ENABLED:
        return NOT_INSTALLED
    user, device = homeserver.client.user_id, homeserver.client.device_id
    if not device:
        return "Encrypted rooms cannot be read: this access token has no device. Use one from a normal login."
    if not has_keys(folder, user, device) and await published_key(homeserver):
        return FOREIGN_KEYS.format(device=device, folder=folder)
    return None


class Crypto:
    def __init__(self, homeserver: Homeserver, folder: Path) -> None:
        from nio.store import SqliteStore

        self._client = client = homeserver.client
        name = _file_name(client.user_id, client.device_id)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / name).touch(0o600)
        except OSError as error:
            raise UnbraidError(f"Cannot keep keys in {folder}: {error.strerror}. Set storage.keys.") from None
        client.store_path = str(folder)
        client.config = replace(client.config, encryption_enabled=True, store=SqliteStore, store_name=name)
        client.load_store()
        self.missing_sessions: set[str] = set()
        """Sessions that are not worth another try until a key for them arrives."""

    def receive(self, sync: Json) -> bool:
        """Take in a sync's keys and device changes, before its token is stored. True if a room key came."""
        olm, sessions = self._client.olm, set()
        for raw in list_at(sync, "to_device", "events"):
            try:
                event = nio.ToDeviceEvent.parse_event(raw)
                key = olm.handle_to_device_event(event) if isinstance(event, nio.OlmEvent) else None
            except Exception as error:
                if type(error).__module__ in ("peewee", "sqlite3"):
                    raise Unreachable(f"Cannot store encryption keys: {error}.") from None
                log.warning(
                    "Skipped a message to this device that cannot be read (%s).", type(error).__name__
                )
                continue
            if isinstance(key, nio.RoomKeyEvent):
                sessions.add(key.session_id)
        # A count that is left out means none are left, which nio's own sync would miss.
        if "device_one_time_keys_count" in sync:
            olm.uploaded_key_count = value_at(sync, "device_one_time_keys_count", "signed_curve25519") or 0
        changed = {*list_at(sync, "device_lists", "changed"), *list_at(sync, "device_lists", "left")}
        olm.add_changed_users(changed & olm.tracked_users)
        self.missing_sessions -= sessions
        return bool(sessions)

    async def keep_up(self) -> None:
        """Publish fresh one-time keys, and mend sessions with devices that cannot be understood."""
        client = self._client
        with _as_outage():
            if client.should_upload_keys:
                await client.keys_upload()
            if client.should_claim_keys:
                await client.keys_claim(client.get_users_for_key_claiming())
            await client.send_to_device_messages()

    def decrypt(self, matrix_id: str, raw: Json) -> Json | None:
        """The event in plain text; None if it is not encrypted, or its key is missing."""
        if raw.get("type") != "m.room.encrypted" or raw.get("sender") == self._client.user_id:
            return None
        try:
            event = nio.Event.parse_event(dict(raw))
            plain = self._client.olm.decrypt_megolm_event(event, matrix_id).source
        except Exception as error:
            # Besides a missing key, nio raises all kinds of errors on a malformed event.
            log.info("Cannot decrypt an event in %s yet (%s).", matrix_id, type(error).__name__)
            return None
        if text_at(plain, "room_id") != matrix_id or text_at(plain, "type") not in _MAY_BE_ENCRYPTED:
            return None
        # Only these two come from the sender: a state key or another sender inside must not count.
        return {**raw, "type": plain["type"], "content": object_at(plain, "content")}

    async def encrypt(self, matrix_id: str, readers: Collection[str], content: Json) -> Json:
        """The content of an `m.room.encrypted` event for these people's devices."""
        client = self._client
        room = client.rooms.get(matrix_id)
        if room is None or room.users.keys() != set(readers):
            room = client.rooms[matrix_id] = nio.MatrixRoom(matrix_id, client.user_id, encrypted=True)
            for user in readers:
                room.add_member(user, None, None)
            room.members_synced = True
            client.olm.outbound_group_sessions.pop(matrix_id, None)
        client.olm.update_tracked_users(room)
        try:
            with _as_outage():
                if client.should_query_keys and isinstance(await client.keys_query(), nio.ErrorResponse):
                    raise Unreachable("The homeserver did not list the devices to encrypt for.")
                if client.olm.should_share_group_session(matrix_id):
                    await self._share_session(matrix_id, readers)
        finally:
            # nio leaves this set when claiming keys fails, and would then refuse every later try.
            client.sharing_session.pop(matrix_id, None)
        encrypted: Json = client.encrypt(matrix_id, "m.room.message", content)[1]
        return encrypted

    async def _share_session(self, matrix_id: str, readers: Collection[str]) -> None:
        """nio counts a session as shared even if requests failed, and nobody could then read the post."""
        client = self._client
        missing = client.get_missing_sessions(matrix_id)
        if missing and isinstance(await client.keys_claim(missing), nio.ErrorResponse):
            raise Unreachable("The homeserver did not hand out one-time keys.")
        shared = await client.share_group_session(matrix_id, ignore_unverified_devices=True)
        reachable = {
            (user, device.id)
            for user in readers
            for device in client.device_store.active_user_devices(user)
            if device.id != client.device_id and client.olm.session_store.get(device.curve25519)
        }
        if reachable - shared.users_shared_with:
            client.olm.outbound_group_sessions.pop(matrix_id, None)
            raise Unreachable("The homeserver did not pass on a room key.")


_MAY_BE_ENCRYPTED = (*MESSAGE_TYPES, "m.reaction")
"""Not redactions: the homeserver cannot check who may send one that it cannot read."""


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError):
        raise Unreachable("Cannot reach the homeserver to exchange keys.") from None


def _file_name(user: str, device: str) -> str:
    return "".join(character if character.isalnum() else "_" for character in f"{user} {device}") + ".db"
