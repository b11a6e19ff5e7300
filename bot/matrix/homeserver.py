"""Requests to the homeserver as the bot's account."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from bot.core.config import Matrix
from bot.core.json_fields import Json
from bot.matrix.auth.login import Login
from bot.matrix.transport import API, TIMEOUT_SECONDS, Transport

PAGE = 100
"""The most events that Synapse puts in one timeline."""


class Homeserver:
    def __init__(self, config: Matrix, keys: Path | None = None) -> None:
        """The login is saved in the folder `keys`, unless the config has an access token."""
        self.user_id = config.user_id
        self.transport = Transport(config.homeserver)
        self.login = Login(config, self.transport, keys)

    @property
    def device_id(self) -> str:
        return self.login.session.device_id

    async def log_in(self, device_id: str | None) -> str:
        """Log in as the bot, on its last device if that still exists. Returns the device's id."""
        await self.login.start(device_id)
        return self.device_id

    @asynccontextmanager
    async def borrowed_login(self, device_id: str | None) -> AsyncIterator[None]:
        """Log in beside a bot that may be running as this device, whose login and keys stay valid."""
        try:
            await self.login.start(device_id, borrow=True)
            yield
        finally:
            await self.login.end_temporary()

    async def request(
        self,
        method: str,
        *path: str,
        query: Json | None = None,
        body: Json | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Json:
        url = f"{API}/" + "/".join(quote(part, safe="") for part in path)
        if query:
            url += "?" + urlencode({key: value for key, value in query.items() if value is not None}, True)
        return await self.login.send(method, url, body, seconds)

    async def aclose(self) -> None:
        await self.transport.aclose()
