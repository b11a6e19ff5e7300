"""Requests to the homeserver, over matrix-nio's client.

Answers stay plain JSON: nio's typed events drop or misread some that the specification allows,
and its own retries would hide a rate limit from the outbox.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
import nio

from bot.core.config import Matrix
from bot.core.json_fields import Json, list_at, seconds_at, text_at
from bot.matrix.errors import Refused, Unreachable
from models.errors import UnbraidError

PAGE = 100
"""The most events that Synapse puts in one timeline."""
_TIMEOUT_SECONDS = 30.0
_LONGEST_WAIT = 3600.0


class Homeserver:
    def __init__(self, config: Matrix, keys: Path | None = None) -> None:
        """A password login's token is kept in the folder `keys`: Synapse allows only five logins in a row."""
        self._config = config
        self._token_file = keys / f"{quote(config.user_id, safe='')}.token" if keys else None
        settings = nio.AsyncClientConfig(max_limit_exceeded=0, max_timeouts=0, encryption_enabled=False)
        self.client = nio.AsyncClient(config.homeserver, config.user_id, config=settings)
        self.client.user_id = config.user_id

    async def log_in(self, device_id: str | None) -> str:
        """Log in by token, or by password as this device. Returns the device's id."""
        config, client = self._config, self.client
        config.require_login()
        await self._discover()
        try:
            if config.access_token:
                client.access_token = config.access_token.get_secret_value()
                answer = await self.request("GET", "account", "whoami")
            else:
                answer = await self._resume(device_id) or await self._log_in_by_password(device_id)
        except Refused as refusal:
            raise UnbraidError(self._refused_login(refusal)) from None
        if (user := text_at(answer, "user_id")) != config.user_id:
            raise UnbraidError(f"That login belongs to {user}, not {config.user_id}. Mend matrix.user_id.")
        client.device_id = text_at(answer, "device_id")
        return str(client.device_id)

    @asynccontextmanager
    async def borrowed_login(self, device_id: str | None) -> AsyncIterator[None]:
        """Log in beside a bot that may be running as this device. Its token and its keys stay as they are."""
        await self._discover()
        borrowed = not self._config.access_token and await self._resume(device_id)
        self._token_file = None
        if not borrowed:
            await self.log_in(None)
        try:
            yield
        finally:
            if not self._config.access_token and self.client.device_id:
                with suppress(Refused, UnbraidError):
                    await self._send("POST", "/_matrix/client/v3/logout", {}, _TIMEOUT_SECONDS)

    async def request(
        self,
        method: str,
        *path: str,
        query: Json | None = None,
        body: Json | None = None,
        seconds: float = _TIMEOUT_SECONDS,
    ) -> Json:
        url = "/_matrix/client/v3/" + "/".join(quote(part, safe="") for part in path)
        if query:
            url += "?" + urlencode({key: value for key, value in query.items() if value is not None}, True)
        try:
            return await self._send(method, url, body, seconds)
        except Refused as refusal:
            if refusal.status != 401:
                raise
            if not isinstance(refusal, _Expired) or self._config.access_token:
                raise UnbraidError(self._refused_login(refusal)) from None
        await self.log_in(self.client.device_id)
        raise Unreachable("The bot's login expired, and was renewed.")

    async def pages(
        self, room: str, direction: str, start: str, stop: str | None = None
    ) -> AsyncGenerator[list[Json], None]:
        """A room's events between two tokens. An empty page is not the end; a missing `end` is."""
        while True:
            query = {"dir": direction, "from": start, "to": stop, "limit": 5 * PAGE}
            page = await self.request("GET", "rooms", room, "messages", query=query)
            yield [event for event in list_at(page, "chunk") if isinstance(event, dict)]
            end = text_at(page, "end")
            if end in ("", start):
                return
            start = end

    async def aclose(self) -> None:
        await self.client.close()

    async def _send(
        self, method: str, url: str, body: Json | None, seconds: float, *, token: bool = True
    ) -> Json:
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {self.client.access_token}"
        data, server = None if body is None else json.dumps(body), self.client.homeserver
        try:
            response = await self.client.send(method, url, data, headers, timeout=seconds)
            raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"Cannot reach the homeserver {server}: {_cause(error)}.") from None
        try:
            answer = json.loads(raw)
        except ValueError:
            answer = None
        if response.status == 429:
            header = response.headers.get("Retry-After", "")
            wait = seconds_at(answer, "retry_after_ms") or (float(header) if header.isdecimal() else 5.0)
            raise Unreachable(f"The homeserver {server} limits the bot's rate.", min(wait, _LONGEST_WAIT))
        # Without Matrix's JSON the answer is a proxy's, and says nothing about the request.
        if response.status >= 500 or response.status == 408 or not isinstance(answer, dict):
            raise Unreachable(f"{server} does not answer as a Matrix server (HTTP {response.status}).")
        if response.status >= 300:
            raise (_Expired if answer.get("soft_logout") else Refused)(response.status, answer)
        return answer

    async def _discover(self) -> None:
        """A server name, such as gitter.im, says in a well-known file where its API is."""
        try:
            await self._send("GET", "/_matrix/client/versions", None, 10, token=False)
        except (Refused, Unreachable) as error:
            try:
                known = await self._send("GET", "/.well-known/matrix/client", None, 5, token=False)
            except (Refused, Unreachable):
                known = {}
            base = text_at(known, "m.homeserver", "base_url").rstrip("/")
            if urlsplit(base).scheme in ("https", urlsplit(self._config.homeserver).scheme):
                self.client.homeserver = base
            elif isinstance(error, Refused):
                raise Unreachable(f"{self._config.homeserver} does not answer as a Matrix server.") from None
            else:
                raise

    async def _resume(self, device_id: str | None) -> Json | None:
        """Who the kept token belongs to, if it still works for this device."""
        if not self._token_file or not device_id:
            return None
        try:
            self.client.access_token = self._token_file.read_text()
            answer = await self._send("GET", "/_matrix/client/v3/account/whoami", None, _TIMEOUT_SECONDS)
        except (OSError, Refused):
            return None
        return answer if answer.get("device_id") == device_id else None

    async def _log_in_by_password(self, device_id: str | None) -> Json:
        assert self._config.password
        body = {
            "type": "m.login.password",
            "identifier": {"type": "m.id.user", "user": self._config.user_id},
            "password": self._config.password.get_secret_value(),
            "initial_device_display_name": "Unbraid",
            **({"device_id": device_id} if device_id else {}),
        }
        answer = await self._send("POST", "/_matrix/client/v3/login", body, _TIMEOUT_SECONDS, token=False)
        self.client.access_token = text_at(answer, "access_token")
        if self._token_file:
            with suppress(OSError):
                self._token_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._token_file.touch(0o600)
                self._token_file.write_text(self.client.access_token)
        return answer

    def _refused_login(self, refusal: Refused) -> str:
        start = f"The homeserver refused the login of {self._config.user_id} ({refusal})."
        if self._config.access_token:
            return f"{start} The token is wrong, expired or revoked: put a new one in matrix.access_token."
        if refusal.status == 401:
            return f"{start} The bot's session was revoked. Start it again to log in anew."
        return f"{start} Check matrix.user_id and matrix.password."


class _Expired(Refused):
    """A soft logout: the device stays, and may log in again."""


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or handshake was not accepted"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "no such host"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "no connection"
    return "no answer in time" if isinstance(error, TimeoutError) else "the connection broke"
