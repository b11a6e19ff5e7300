"""Encrypts the bot's posts, and gives each room's key to the devices of its members."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import uuid4

import nio

from bot.core.faults import log
from bot.core.json_fields import Json, list_at, object_at, text_at
from bot.matrix.crypto.device_keys import ONE_TIME_KEY
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused, Unreachable

_ENCRYPTION = "m.room.encryption"


class Rotation(NamedTuple):
    """When a room key is replaced. The specification's defaults are also the most that the bot allows."""

    messages: int = 100
    milliseconds: int = 7 * 24 * 3600 * 1000

    @classmethod
    def of(cls, content: Json) -> "Rotation":
        asked = (content.get("rotation_period_msgs"), content.get("rotation_period_ms"))
        pairs = zip(asked, cls(), strict=True)
        return cls(*(min(max(value, 0), limit) if type(value) is int else limit for value, limit in pairs))

    def is_due(self, session: Any) -> bool:
        age = datetime.now() - session.creation_time
        return bool(
            session.message_count >= self.messages or age >= timedelta(milliseconds=self.milliseconds)
        )


class RoomKeys:
    def __init__(self, homeserver: Homeserver, olm: Any) -> None:
        self._homeserver = homeserver
        self._olm = olm
        self._rotations: dict[str, Rotation] = {}
        self._recipients: dict[str, set[tuple[str, str]]] = {}
        """The devices for which each room's current key was made."""
        self._changes = Counter[str]()
        self._queried: dict[str, int] = {}
        """For each user, how many changes of their devices had been announced when they were last listed."""

    def receive(self, sync: Json) -> None:
        """Note whose devices, and which rooms' settings, have changed."""
        users = (*list_at(sync, "device_lists", "changed"), *list_at(sync, "device_lists", "left"))
        self._changes.update(user for user in users if isinstance(user, str))
        for matrix_id, room in object_at(sync, "rooms", "join").items():
            if matrix_id in self._rotations:
                events = (*list_at(room, "state", "events"), *list_at(room, "timeline", "events"))
                if any(text_at(event, "type") == _ENCRYPTION for event in events):
                    del self._rotations[matrix_id]

    async def encrypt(self, matrix_id: str, readers: Collection[str], content: Json) -> Json:
        """The content of an `m.room.encrypted` event for these people's devices."""
        olm, rotation = self._olm, await self._rotation(matrix_id)
        try:
            await self._list_devices(readers)
            devices = {
                (user, each.id) for user in readers for each in olm.device_store.active_user_devices(user)
            }
            if self._recipients.get(matrix_id) != devices or rotation.is_due(
                olm.outbound_group_sessions[matrix_id]
            ):
                self._recipients.pop(matrix_id, None)
                await self._share_new_key(matrix_id, readers)
                self._recipients[matrix_id] = devices
        except Refused as refusal:
            raise Unreachable(f"The homeserver refused to pass on a room key ({refusal}).") from None
        encrypted: Json = olm.group_encrypt(matrix_id, {"type": "m.room.message", "content": content})
        # The homeserver needs the relation, to show a reply in its native thread.
        return encrypted | {key: content[key] for key in content.keys() & {"m.relates_to"}}

    async def mend_sessions(self) -> None:
        """Start new Olm sessions with devices that the bot cannot understand."""
        olm = self._olm
        if olm.wedged_devices or olm.key_request_devices_no_session:
            await self._start_sessions(olm.get_users_for_key_claiming())
        for message in list(olm.outgoing_to_device_messages):
            await self._send_to_devices(message.type, message.as_dict())
            olm.handle_response(nio.ToDeviceResponse(message))

    async def _rotation(self, matrix_id: str) -> Rotation:
        if matrix_id not in self._rotations:
            content = await self._homeserver.request("GET", "rooms", matrix_id, "state", _ENCRYPTION, "")
            self._rotations[matrix_id] = Rotation.of(content)
        return self._rotations[matrix_id]

    async def _list_devices(self, users: Collection[str]) -> None:
        stale = {
            user: self._changes[user] for user in users if self._queried.get(user) != self._changes[user]
        }
        if not stale:
            return
        body: Json = {"device_keys": {user: [] for user in stale}}
        answer = await self._homeserver.request("POST", "keys", "query", body=body)
        listed = {
            user: object_at(answer, "device_keys", user)
            for user in stale.keys() & object_at(answer, "device_keys")
        }
        for user, devices in listed.items():
            # nio would reject the whole answer, or raise, over one person's malformed device.
            usable = {
                id: keys | {"unsigned": {}}
                for id, keys in devices.items()
                if self._is_self_signed(user, id, keys)
            }
            self._olm.handle_response(nio.KeysQueryResponse({user: usable}, {}))
            for id, device in self._olm.device_store[user].items():
                # nio never takes back a device that was logged out and has published the same keys again.
                device.deleted = text_at(usable, id, "keys", f"ed25519:{id}") != device.ed25519
            self._queried[user] = stale[user]

    def _is_self_signed(self, user: str, device: str, keys: Any) -> bool:
        is_named = (text_at(keys, "user_id"), text_at(keys, "device_id")) == (user, device)
        return is_named and self._verify(keys, text_at(keys, "keys", f"ed25519:{device}"), user, device)

    def _verify(self, value: Any, key: str, user: str, device: str) -> bool:
        try:
            return bool(self._olm.verify_json(dict(value), key, user, device))
        except (ValueError, TypeError, AttributeError):
            return False

    async def _share_new_key(self, matrix_id: str, readers: Collection[str]) -> None:
        olm = self._olm
        if missing := olm.get_missing_sessions(list(readers)):
            await self._start_sessions(missing)
        olm.create_outbound_group_session(matrix_id)
        for _, body in olm.share_group_session_parallel(
            matrix_id, list(readers), ignore_unverified_devices=True
        ):
            await self._send_to_devices("m.room.encrypted", body)
        olm.outbound_group_sessions[matrix_id].shared = True

    async def _start_sessions(self, devices: dict[str, list[str]]) -> None:
        wanted = {user: dict.fromkeys(ids, ONE_TIME_KEY) for user, ids in devices.items()}
        answer = await self._homeserver.request("POST", "keys", "claim", body={"one_time_keys": wanted})
        for user, ids in devices.items():
            for id in ids:
                if keys := object_at(answer, "one_time_keys", user, id):
                    try:
                        self._olm.handle_response(nio.KeysClaimResponse({user: {id: keys}}, {}))
                    except (ValueError, TypeError, LookupError, AttributeError):
                        log.warning(
                            "A device of %s has a malformed one-time key, and gets no room key.", user
                        )

    async def _send_to_devices(self, kind: str, body: Json) -> None:
        await self._homeserver.request("PUT", "sendToDevice", kind, uuid4().hex, body=body)
