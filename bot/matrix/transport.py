"""HTTP to the homeserver, over matrix-nio's client.

Answers stay plain JSON: nio's typed events drop or misread some that the specification allows,
and its own retries would hide a rate limit from the outbox.
"""

import json
from collections.abc import Awaitable
from urllib.parse import urlsplit

import aiohttp
import nio

from bot.core.json_fields import Json, id_at, seconds_at, text_at
from models.errors import TransientError


class Unreachable(TransientError):
    """No answer, a 5xx, a 429 or a locked account. The same request may work later."""


class Refused(Exception):
    """The homeserver will not do this, however often it is asked."""

    def __init__(self, status: int, body: Json) -> None:
        self.status, self.code, self.body = status, id_at(body, "errcode"), body
        super().__init__(f"{status} {self.code}".strip())


class TokenRefused(Refused):
    """The access token has expired, or was revoked."""

    @property
    def is_soft_logout(self) -> bool:
        """Whether the device and its keys remain on the homeserver."""
        return self.body.get("soft_logout") is True


class ApprovalNeeded(Refused):
    """The account's owner must approve this request, by user-interactive authentication."""


API = "/_matrix/client/v3"
TIMEOUT_SECONDS = 30.0
_LONGEST_WAIT = 3600.0
_LOCKED_PAUSE = 5.0


class Transport:
    def __init__(self, address: str) -> None:
        settings = nio.AsyncClientConfig(max_limit_exceeded=0, max_timeouts=0, encryption_enabled=False)
        self._client = nio.AsyncClient(address, config=settings)

    @property
    def address(self) -> str:
        return str(self._client.homeserver)

    async def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        token: str = "",
        seconds: float = TIMEOUT_SECONDS,
    ) -> Json:
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        data = None if body is None else json.dumps(body)
        request = self._client.send(method, path, data, headers, timeout=seconds)
        return await read_answer(request, f"homeserver {self.address}")

    async def discover(self) -> None:
        """A server name, such as gitter.im, says in a well-known file where its API is."""
        try:
            await self.send("GET", "/_matrix/client/versions", seconds=10)
        except (Refused, Unreachable) as error:
            try:
                known = await self.send("GET", "/.well-known/matrix/client", seconds=5)
            except (Refused, Unreachable):
                known = {}
            base = text_at(known, "m.homeserver", "base_url").rstrip("/")
            if self.is_secure(base):
                self._client.homeserver = base
            elif isinstance(error, Refused):
                raise Unreachable(f"{self.address} does not answer as a Matrix server.") from None
            else:
                raise

    def is_secure(self, address: str) -> bool:
        """Whether an address that the server names is protected as well as the server's own."""
        return address.partition("://")[0].lower() in ("https", urlsplit(self.address).scheme)

    async def aclose(self) -> None:
        await self._client.close()


async def read_answer(request: Awaitable[aiohttp.ClientResponse], server: str) -> Json:
    """The JSON of a successful answer. Anything else raises `Unreachable` or `Refused`."""
    try:
        response = await request
        raw = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(f"Cannot reach the {server}: {_cause(error)}.") from None
    try:
        answer = json.loads(raw)
    except ValueError:
        answer = None
    status = response.status
    if status == 429:
        header = response.headers.get("Retry-After", "")
        wait = seconds_at(answer, "retry_after_ms") or (float(header) if header.isdecimal() else 5.0)
        raise Unreachable(f"The {server} limits the bot's rate.", min(wait, _LONGEST_WAIT))
    # Without JSON the answer is a proxy's, and says nothing about the request.
    if status >= 500 or status == 408 or not isinstance(answer, dict):
        raise Unreachable(f"The {server} does not answer as a Matrix server (HTTP {status}).")
    if status < 300:
        return answer
    if answer.get("errcode") == "M_USER_LOCKED":
        # The specification asks a client to keep its session and its keys, and to poll.
        raise Unreachable("The bot's account is locked. Ask the server's admin to unlock it.", _LOCKED_PAUSE)
    if status == 401:
        raise (ApprovalNeeded if "flows" in answer else TokenRefused)(status, answer)
    raise Refused(status, answer)


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or handshake was not accepted"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "no such host"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "no connection"
    return "no answer in time" if isinstance(error, TimeoutError) else "the connection broke"
