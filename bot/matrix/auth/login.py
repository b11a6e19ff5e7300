"""Gets an access token, and keeps it valid.

The config's token comes first, then the session that is saved in the key folder, then the config's password.
The bot, `check` and `backfill` share the saved session. Whichever finds it expired refreshes it under a lock,
and the others pick up the new tokens from the file.
"""

import asyncio
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from bot.core.config import Matrix
from bot.core.faults import log
from bot.core.json_fields import Json, text_at
from bot.matrix.auth import oauth
from bot.matrix.auth.key_folder import KeyFolderError, Session, SessionFile
from bot.matrix.transport import API, Refused, TokenRefused, Transport, Unreachable
from models.errors import UnbraidError

_NO_LOGIN = "Set matrix.access_token or matrix.password, or log the bot in with `unbraid account login`."


class LoginEnded(UnbraidError):
    """The homeserver no longer accepts this login, and it cannot be renewed."""


class Login:
    def __init__(self, config: Matrix, transport: Transport, keys: Path | None) -> None:
        self._config = config
        self._transport = transport
        self._file = SessionFile(keys, config.user_id) if keys and not config.access_token else None
        self._lock_in_memory = asyncio.Lock()
        self._is_borrowed = False
        self._has_renewed = False
        self.session = Session()
        self.is_temporary = False
        """Whether this is a device of a command's own, which `end_temporary` removes."""

    async def start(self, device_id: str | None, *, borrow: bool = False) -> None:
        """Log in as the bot's device. With `borrow`, do nothing that could end a running bot's login."""
        config, self._is_borrowed = self._config, borrow
        saved = await self._load_saved()
        if not (config.access_token or config.password or saved):
            raise UnbraidError(_NO_LOGIN)
        await self._transport.discover()
        if config.access_token:
            self.session = Session(config.access_token.get_secret_value())
            return await self._identify()
        if saved:
            self.session = replace(saved, device_id=saved.device_id or device_id or "")
            try:
                await self._identify()
            except LoginEnded:
                if not config.password:
                    raise
                # Clients forget a device that was logged out, and some never accept its id again.
                device_id = None
            else:
                # Another id means that another machine has run the bot since, and read the keys sent to it.
                if not config.password or device_id in (None, self.session.device_id):
                    return None
        return await self.start_by_password(None if borrow else device_id)

    async def start_by_password(self, device_id: str | None) -> None:
        """Without an id, as a new device."""
        if self._is_borrowed:
            self._file, self.is_temporary = None, True
        self.session = Session()
        async with self._locked():
            self._keep(await self._log_in_by_password(device_id))

    async def send(self, method: str, path: str, body: Json | None, seconds: float) -> Json:
        """Send a request, and send it again if the token had to be renewed."""
        for _ in range(3):
            token = self.session.access_token
            try:
                return await self._transport.send(method, path, body, token=token, seconds=seconds)
            except TokenRefused as refusal:
                await self._renew(token, refusal)
        raise Unreachable("The homeserver refuses the tokens that it has just given the bot.")

    async def end_temporary(self) -> None:
        if self.is_temporary and self.session.access_token:
            try:
                await self.send("POST", f"{API}/logout", {}, 30)
            except (Refused, UnbraidError) as error:
                log.warning("Cannot log out the temporary device %s (%s).", self.session.device_id, error)

    async def _load_saved(self) -> Session | None:
        if not self._file:
            return None
        try:
            if self._is_borrowed and not self._file.read():
                return None
            # Taking the lock proves that the folder can hold the next refresh token.
            async with self._file.locked():
                return self._file.load()
        except KeyFolderError as error:
            if not self._config.password:
                raise
            log.warning("%s The login will not be saved.", error)
            self._file = None
            return None

    async def _identify(self) -> None:
        try:
            answer = await self.send("GET", f"{API}/account/whoami", None, 30)
        except Refused as refusal:
            raise self._ended(refusal) from None
        require_user(answer, self._config)
        self.session = replace(self.session, device_id=text_at(answer, "device_id"))

    async def _renew(self, refused_token: str, refusal: TokenRefused) -> None:
        async with self._locked():
            if self.session.access_token != refused_token:
                return
            saved = self._file.load() if self._file else None
            if saved and saved.access_token != refused_token:
                if saved.device_id != self.session.device_id:
                    raise LoginEnded("The bot was logged in as another device meanwhile. Start it again.")
                self.session = saved
                return
            renewed = await self._refresh()
            if not renewed and self._may_log_in_again() and await self._has_only_expired(refusal):
                renewed = await self._log_in_by_password(self.session.device_id or None)
            if not renewed:
                raise self._ended(refusal)
            try:
                self._keep(renewed)
            except KeyFolderError as error:
                # The saved refresh token stays valid for as long as the new tokens are not used.
                raise Unreachable(str(error)) from None
        if not self._has_renewed:
            self._has_renewed = True
            log.info("The bot's access token expired, and was renewed. Later renewals are not logged.")

    async def _has_only_expired(self, refusal: TokenRefused) -> bool:
        """A server with OAuth never says so, and refuses a refresh token whose first answer was lost."""
        return refusal.is_soft_logout or bool(
            self.session.refresh_token and await oauth.metadata(self._transport)
        )

    def _may_log_in_again(self) -> bool:
        """On a server with OAuth, a new login on a device ends that device's other logins."""
        has_password = self._config.password and not self._config.access_token
        return bool(has_password) and (self.is_temporary or not self._is_borrowed)

    async def _refresh(self) -> Session | None:
        session = self.session
        if not session.refresh_token:
            return None
        try:
            if session.client_id:
                return session.with_tokens(await oauth.refresh(session))
            body = {"refresh_token": session.refresh_token}
            return session.with_tokens(await self._transport.send("POST", f"{API}/refresh", body))
        except Refused as refusal:
            log.info("The server refused to refresh the bot's login (%s).", refusal)
            return None

    async def _log_in_by_password(self, device_id: str | None) -> Session:
        config = self._config
        assert config.password
        proof = password_proof(config.user_id, config.password.get_secret_value())
        try:
            return await new_session(self._transport, config, proof, device_id)
        except Refused as refusal:
            raise UnbraidError(
                f"The homeserver refused the login of {config.user_id} ({refusal})."
                " Check matrix.user_id and matrix.password."
                " For an account with single sign-on, remove the password and run `unbraid account login`."
            ) from None

    def _locked(self) -> AbstractAsyncContextManager[None]:
        return self._file.locked() if self._file else self._lock_in_memory

    def _keep(self, session: Session) -> None:
        if self._file:
            self._file.save(session)
        self.session = session

    def _ended(self, refusal: Refused) -> LoginEnded:
        if self._config.access_token:
            advice = (
                "The token is wrong, expired or revoked: put a new one in matrix.access_token,"
                " or remove it and run `unbraid account login`."
            )
        elif self._config.password:
            advice = "The bot's session was revoked. Start it again to log in anew."
        else:
            advice = "The bot's session has ended. Run `unbraid account login`, and start the bot again."
        return LoginEnded(f"The homeserver refused the login of {self._config.user_id} ({refusal}). {advice}")


def password_proof(user: str, password: str) -> Json:
    return {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user},
        "password": password,
    }


async def new_session(
    transport: Transport, config: Matrix, proof: Json, device_id: str | None = None
) -> Session:
    """Log in with a password, or with the token that single sign-on gave."""
    # With OAuth, asking to refresh cuts a token's life to five minutes, and one lost reply ends the login.
    refreshes = not await oauth.metadata(transport)
    body = {**proof, "initial_device_display_name": "Unbraid", "refresh_token": refreshes}
    answer = await transport.send(
        "POST", f"{API}/login", body | ({"device_id": device_id} if device_id else {})
    )
    session = Session(device_id=text_at(answer, "device_id")).with_tokens(answer)
    # A login that belongs to somebody else, such as the operator whose browser approved it, is ended.
    if text_at(answer, "user_id") != config.user_id:
        try:
            await transport.send("POST", f"{API}/logout", {}, token=session.access_token)
        except (Refused, Unreachable) as error:
            log.warning("Cannot log out the device %s (%s).", session.device_id, error)
    require_user(answer, config)
    return session


def require_user(answer: Json, config: Matrix) -> None:
    if (user := text_at(answer, "user_id")) != config.user_id:
        raise UnbraidError(
            f"That login belongs to {user}, not {config.user_id}. Mend matrix.user_id, or log in as the bot."
        )
