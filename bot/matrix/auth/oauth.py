"""Logins on servers with OAuth, such as matrix.org, by the device authorization grant of RFC 8628."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from bot.core.faults import log, retrying
from bot.core.json_fields import Json, text_at
from bot.matrix.auth.key_folder import Session
from bot.matrix.transport import TIMEOUT_SECONDS, Refused, Transport, Unreachable, read_answer
from models.errors import UnbraidError
from models.text import one_line, printable_line

CLIENT_ADDRESS = "https://unbraid.invalid/"
"""Servers want a client to name an address. This one is reserved by RFC 2606, so it leads nowhere."""
_DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_ENDPOINTS = ("registration_endpoint", "device_authorization_endpoint", "token_endpoint")


async def metadata(transport: Transport) -> Json:
    """Empty on a server without OAuth. A proxy before such a server may answer with a page of its own."""
    try:
        return await transport.send("GET", "/_matrix/client/v1/auth_metadata")
    except (Refused, Unreachable):
        return {}


async def endpoints(transport: Transport) -> dict[str, str] | None:
    """None unless the server offers the device authorization grant."""
    offered = await metadata(transport)
    found = {name: text_at(offered, name) for name in (*_ENDPOINTS, "revocation_endpoint")}
    found = {name: address for name, address in found.items() if transport.is_secure(address)}
    return found if found.keys() >= set(_ENDPOINTS) else None


async def log_in(endpoints: dict[str, str], show: Callable[[str, str], None]) -> Session:
    """Calls `show(address, code)`, and waits until the account's owner has approved a new device there."""
    client = {
        "client_name": "Unbraid",
        "client_uri": CLIENT_ADDRESS,
        "application_type": "native",
        # Tuwunel registers no client without the grant and the address for a browser, which go unused.
        "grant_types": [_DEVICE_GRANT, "refresh_token", "authorization_code"],
        "redirect_uris": [CLIENT_ADDRESS],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }
    device = secrets.token_hex(6).upper()
    scope = f"urn:matrix:client:api:* urn:matrix:client:device:{device}"
    try:
        client_id = text_at(await _post(endpoints["registration_endpoint"], body=client), "client_id")
        form = {"client_id": client_id, "scope": scope}
        grant = await _post(endpoints["device_authorization_endpoint"], form=form)
        address = text_at(grant, "verification_uri_complete") or text_at(grant, "verification_uri")
        show(address, text_at(grant, "user_code"))
        session = Session(device_id=device, client_id=client_id, token_endpoint=endpoints["token_endpoint"])
        return session.with_tokens(await _wait_for_approval(session, grant))
    except Refused as refusal:
        told = (one_line(text_at(refusal.body, key), 200) for key in ("error", "error_description"))
        cause = printable_line(": ".join(filter(None, told))) or refusal
        raise UnbraidError(
            f"The server refused the OAuth login ({cause}). Try again, or choose another --method."
        ) from None


async def revoke(endpoints: dict[str, str], session: Session) -> None:
    """Such a login cannot be ended by Matrix's own `logout`."""
    if address := endpoints.get("revocation_endpoint"):
        form = {"token": session.refresh_token or session.access_token, "client_id": session.client_id}
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as http:
            # By RFC 7009, a success may have any body.
            with suppress(aiohttp.ClientError, TimeoutError):
                if (await http.post(address, data=form, allow_redirects=False)).status == 200:
                    return
    log.warning("Cannot end that login. Its owner should remove the device %s.", session.device_id)


async def refresh(session: Session) -> Json:
    form = {"grant_type": "refresh_token", "refresh_token": session.refresh_token}
    return await _post(session.token_endpoint, form={**form, "client_id": session.client_id})


async def _wait_for_approval(session: Session, grant: Json) -> Json:
    form = {"grant_type": _DEVICE_GRANT, "device_code": text_at(grant, "device_code")}
    form["client_id"] = session.client_id
    interval = _seconds(grant, "interval", 5)
    deadline = time.monotonic() + _seconds(grant, "expires_in", 1800)
    while time.monotonic() < deadline:
        await asyncio.sleep(interval)
        try:
            tokens: Json = await retrying(5)(_post, session.token_endpoint, form=form)
            return tokens
        except Refused as refusal:
            error = text_at(refusal.body, "error")
            if error == "slow_down":
                interval += 5
            elif error != "authorization_pending":
                raise
    raise UnbraidError("Nobody approved the login in time. Try again.")


def _seconds(grant: Json, key: str, default: int) -> int:
    value = grant.get(key)
    return value if isinstance(value, int) and value > 0 else default


async def _post(url: str, *, form: dict[str, str] | None = None, body: Json | None = None) -> Json:
    try:
        server = f"login server {urlsplit(url).netloc}"
    except ValueError:
        raise Unreachable("The homeserver names a login server with an invalid address.") from None
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as http:
        return await read_answer(http.post(url, data=form, json=body, allow_redirects=False), server)
