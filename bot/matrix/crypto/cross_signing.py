"""The account's cross-signing identity, which tells people's clients that the bot's device is its own."""

import json
from collections.abc import Callable
from pathlib import Path

from nio import Api

from bot.core.json_fields import Json, object_at
from bot.matrix.auth.key_folder import SecretFile
from bot.matrix.crypto.device_keys import PublishedKeys, published_keys, stored_device
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import ApprovalNeeded
from models.errors import UnbraidError

Approve = Callable[[Json], Json | None]
"""Answers a challenge of user-interactive authentication with an `auth` object, or gives up with None."""

UNSIGNED = "Clients show a warning on the bot's messages, and some share no keys with it."
_USAGES = ("master", "self_signing", "user_signing")
_PICKLE_KEY = bytes(32)
"""The file is protected by its permissions, like the rest of the folder."""


class NotSigned(UnbraidError):
    """The device cannot be cross-signed without the operator."""


class Identity:
    """The three private keys. vodozemac has no bare Ed25519 signer, so each is an Olm account."""

    def __init__(self, user: str, saved: str = "") -> None:
        from vodozemac import Account

        self._user = user
        pickles = json.loads(saved) if saved else {}
        self._keys = {
            usage: Account.from_pickle(pickles[usage], _PICKLE_KEY) if saved else Account()
            for usage in _USAGES
        }

    def dumps(self) -> str:
        return json.dumps({usage: key.pickle(_PICKLE_KEY) for usage, key in self._keys.items()})

    def is_published(self, published: PublishedKeys) -> bool:
        theirs = (object_at(published.master, "keys"), object_at(published.self_signing, "keys"))
        return theirs == (self._public("master"), self._public("self_signing"))

    def public_keys(self) -> Json:
        """The body of the request that publishes them."""
        keys = {
            usage: {"user_id": self._user, "usage": [usage], "keys": self._public(usage)} for usage in _USAGES
        }
        return {f"{usage}_key": self.sign("master", key) for usage, key in keys.items()}

    def sign(self, usage: str, value: Json) -> Json:
        [name] = self._public(usage)
        signature = self._keys[usage].sign(Api.to_canonical_json(value).encode()).to_base64()
        return {**value, "signatures": {self._user: {name: signature}}}

    def _public(self, usage: str) -> Json:
        key = self._keys[usage].ed25519_key.to_base64()
        return {f"ed25519:{key}": key}


class CrossSigning:
    def __init__(self, homeserver: Homeserver, folder: Path, device: str) -> None:
        self._homeserver = homeserver
        self._user = homeserver.user_id
        self._folder = folder
        self._device = device
        self._file = SecretFile(folder, self._user, "cross-signing")
        self._draft = SecretFile(folder, self._user, "cross-signing-draft")
        """Holds new keys until the homeserver has them, so that a failed upload loses neither set."""

    def is_signed(self, published: PublishedKeys) -> bool:
        signers = object_at(published.device, "signatures", self._user)
        return any(name in signers for name in object_at(published.self_signing, "keys"))

    def own_identity(self, published: PublishedKeys) -> Identity | None:
        """None if the account has no identity. Raises `NotSigned` if it has one whose keys are elsewhere."""
        if not published.master:
            return None
        for file in (self._file, self._draft):
            if (identity := self._load(file)) and identity.is_published(published):
                return identity
        raise NotSigned(
            f"The account has a cross-signing identity whose keys are not in {self._folder}. {UNSIGNED}"
            " Restore that folder, or replace the identity with `unbraid account cross-sign --replace`."
        )

    async def sign_device(self, approve: Approve, *, replace: bool = False) -> bool:
        """Sign the device, creating an identity if there is none. False if it has published no keys yet."""
        async with self._file.locked():
            published = await published_keys(self._homeserver, self._device)
            if self.is_signed(published) and not replace:
                return True
            identity = None if replace else self.own_identity(published)
            if identity is None:
                identity = (None if replace else self._load(self._file)) or Identity(self._user)
                self._draft.write(identity.dumps())
                await self._publish(identity, approve, published.master)
            self._file.write(identity.dumps())
            self._draft.path.unlink(missing_ok=True)
        # The keys to sign come from the folder, since a homeserver could list others under this id.
        own = stored_device(self._folder, self._user, self._device)
        if not own or published.device.get("keys") != own["keys"]:
            return False
        body = {self._user: {self._device: identity.sign("self_signing", own)}}
        answer = await self._homeserver.request("POST", "keys", "signatures", "upload", body=body)
        if answer.get("failures"):
            raise NotSigned(f"The homeserver did not accept the signature of the bot's device. {UNSIGNED}")
        return True

    async def _publish(self, identity: Identity, approve: Approve, old_master: Json) -> None:
        path, body = ("keys", "device_signing", "upload"), identity.public_keys()
        try:
            try:
                await self._homeserver.request("POST", *path, body=body)
            except ApprovalNeeded as challenge:
                # An approval would also replace an identity that another client has created just now.
                if (await published_keys(self._homeserver, self._device)).master != old_master:
                    raise
                if (auth := approve(challenge.body)) is None:
                    raise
                auth = {**auth, "session": challenge.body.get("session")}
                await self._homeserver.request("POST", *path, body={**body, "auth": auth})
        except ApprovalNeeded:
            raise NotSigned(
                "The homeserver did not get the approval that it needs for new cross-signing keys."
                " Run `unbraid account cross-sign`, and give the bot's password or approve it in a browser."
            ) from None

    def _load(self, file: SecretFile) -> Identity | None:
        try:
            return Identity(self._user, saved) if (saved := file.read()) else None
        except (ValueError, LookupError, TypeError):
            raise NotSigned(
                f"{file.path} is damaged. Restore it, or run `unbraid account cross-sign --replace`."
            ) from None
