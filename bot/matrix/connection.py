"""Logs the bot in at its start, and readies its device for encryption."""

from bot.core.faults import log, retrying
from bot.core.json_fields import Json
from bot.core.services import Services
from bot.matrix import crypto
from bot.matrix.auth.key_folder import key_folder
from bot.matrix.auth.login import password_proof
from bot.matrix.crypto.cross_signing import UNSIGNED, CrossSigning, NotSigned
from bot.matrix.crypto.device_keys import published_keys, stored_device
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused, Unreachable
from models.errors import UnbraidError
from storage import accounts
from storage.accounts import Account


class MatrixConnection:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._config = services.config.matrix
        self._folder = key_folder(services.config, services.database)
        self.homeserver = Homeserver(self._config, self._folder)
        self.crypto: crypto.Crypto | None = None

    async def log_in(self, account: Account) -> None:
        """A bot that has run before waits out an outage. On a first run the address is more likely wrong."""
        async for attempt in retrying():
            with attempt:
                try:
                    await self._try(account)
                except Unreachable as error:
                    if not (account.device_id is not None or self.homeserver.device_id or error.retry_after):
                        raise UnbraidError(f"{error} Check matrix.homeserver.") from None
                    if attempt.retry_state.attempt_number == 1:
                        advice = "" if error.retry_after else "; if it goes on, check matrix.homeserver"
                        log.warning("%s Trying again%s.", error, advice)
                    raise
        log.info("Logged in as %s. The console is at %s", account.user_id, self._services.config.web.url)

    async def aclose(self) -> None:
        await self.homeserver.aclose()

    async def _try(self, account: Account) -> None:
        await self.homeserver.log_in(self.homeserver.device_id or account.device_id)
        try:
            obstacle = await self._open_keys(account.device_id)
        except Refused as refusal:
            obstacle = f"Encrypted rooms cannot be read: the homeserver refuses the bot's keys ({refusal})."
        device = self.homeserver.device_id
        await self._services.write(accounts.set_device, account.user_id, device)
        if obstacle:
            log.warning("%s", obstacle)
        else:
            await self._cross_sign()

    async def _open_keys(self, previous_device: str | None) -> str | None:
        """Returns why this login cannot use encryption, if it cannot."""
        homeserver, folder, device = self.homeserver, self._folder, self.homeserver.device_id
        if not crypto.is_installed():
            return crypto.NOT_INSTALLED
        if not device:
            return crypto.NO_DEVICE
        published = await published_keys(homeserver, device)
        is_foreign = crypto.has_foreign_keys(published, stored_device(folder, homeserver.user_id, device))
        if is_foreign:
            if self._config.access_token or not self._config.password:
                return crypto.FOREIGN_KEYS.format(device=device, folder=folder)
            log.warning("The keys of the device %s are not in %s; logging in as a new one.", device, folder)
            await homeserver.login.start_by_password(None)
        keys = crypto.Crypto(homeserver, folder, previous_device)
        if is_foreign or not published.device:
            await keys.publish_device()
        self.crypto = keys
        return None

    async def _cross_sign(self) -> None:
        def approve(_challenge: Json) -> Json | None:
            """Servers from before Matrix 1.11 ask for the password even for an account's first identity."""
            password = self._config.password
            return password_proof(self._config.user_id, password.get_secret_value()) if password else None

        try:
            await CrossSigning(self.homeserver, self._folder, self.homeserver.device_id).sign_device(approve)
        except NotSigned as error:
            log.warning("%s", error)
        except Refused as refusal:
            log.warning("The homeserver refuses to cross-sign the bot's device (%s). %s", refusal, UNSIGNED)
