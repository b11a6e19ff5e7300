"""The keys of the bot's own device: where they are stored, and what the homeserver has of them."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.core.json_fields import Json, object_at
from bot.matrix.auth.key_folder import KeyFolderError, create_privately
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused

ONE_TIME_KEY = "signed_curve25519"
MEGOLM = "m.megolm.v1.aes-sha2"


@dataclass(frozen=True, slots=True)
class PublishedKeys:
    """What other people's clients are told about the bot's account. Each is empty where there is none."""

    device: Json
    master: Json
    self_signing: Json


async def published_keys(homeserver: Homeserver, device: str) -> PublishedKeys:
    user = homeserver.user_id
    known = await homeserver.request("POST", "keys", "query", body={"device_keys": {user: []}})
    return PublishedKeys(
        object_at(known, "device_keys", user, device),
        object_at(known, "master_keys", user),
        object_at(known, "self_signing_keys", user),
    )


def open_store(folder: Path, user: str, device: str) -> Any:
    """nio's store for one device, which is created if it is missing."""
    from nio.store import SqliteStore
    from peewee import DatabaseError

    file = _store_file(folder, user, device)
    create_privately(file)
    try:
        return SqliteStore(user, device, str(folder), "DEFAULT_KEY", file.name)
    except DatabaseError as error:
        raise KeyFolderError(f"Cannot open {file}: {error}. Restore it, or delete it.") from None


def has_store(folder: Path, user: str, device: str) -> bool:
    try:
        return _store_file(folder, user, device).exists()
    except OSError as error:
        raise KeyFolderError(f"Cannot read the keys in {folder}: {error.strerror}.") from None


def stored_device(folder: Path, user: str, device: str) -> Json:
    """The public keys of a device whose private keys are in the folder; otherwise empty."""
    if not has_store(folder, user, device):
        return {}
    store = open_store(folder, user, device)
    with closing(store.database):
        account = store.load_account()
    return describe_device(account, user, device) if account else {}


def describe_device(account: Any, user: str, device: str) -> Json:
    """The device's keys as they are signed and published."""
    return {
        "algorithms": ["m.olm.v1.curve25519-aes-sha2", MEGOLM],
        "user_id": user,
        "device_id": device,
        "keys": {f"{kind}:{device}": key for kind, key in account.identity_keys.items()},
    }


def copy_room_keys(folder: Path, user: str, old_device: str, store: Any) -> None:
    """Senders go on using a room key that they gave to an earlier device, until they notice the new one."""
    if has_store(folder, user, old_device):
        old = open_store(folder, user, old_device)
        with closing(old.database), store.database.atomic():
            for session in old.load_inbound_group_sessions():
                store.save_inbound_group_session(session)


async def upload(homeserver: Homeserver, olm: Any, *, device: bool = False, fallback: bool = False) -> None:
    """Top up the one-time keys, and publish the device's keys or a new fallback key with them if asked."""

    def signed(value: Json) -> Json:
        return {**value, "signatures": {olm.user_id: {f"ed25519:{olm.device_id}": olm.sign_json(value)}}}

    def listed(keys: Json, **more: bool) -> Json:
        return {f"{ONE_TIME_KEY}:{id}": signed({"key": key.to_base64(), **more}) for id, key in keys.items()}

    # nio does not wrap fallback keys. Both properties list only the keys that are not yet published.
    account = olm.account._account
    missing = account.max_number_of_one_time_keys - (olm.uploaded_key_count or 0) - len(account.one_time_keys)
    account.generate_one_time_keys(max(missing, 0))
    if fallback and not account.fallback_key:
        account.generate_fallback_key()
    # A published key whose private half was lost in a crash would make its sender unreadable.
    olm.save_account()
    body = {"one_time_keys": listed(account.one_time_keys)}
    if account.fallback_key:
        body["fallback_keys"] = listed(account.fallback_key, fallback=True)
    if device:
        body["device_keys"] = signed(describe_device(olm.account, olm.user_id, olm.device_id))
    try:
        await homeserver.request("POST", "keys", "upload", body=body)
    except Refused:
        # After an older key folder was restored, these ids are taken. The next upload uses later ones.
        _mark_published(olm)
        raise
    olm.account.shared, olm.uploaded_key_count = True, account.max_number_of_one_time_keys
    _mark_published(olm)


def _mark_published(olm: Any) -> None:
    olm.mark_keys_as_published()
    olm.save_account()


def _store_file(folder: Path, user: str, device: str) -> Path:
    name = "".join(character if character.isalnum() else "_" for character in f"{user} {device}")
    return folder / f"{name}.db"
