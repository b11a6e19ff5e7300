"""`unbraid account`: the bot's Matrix login and its cross-signing identity."""

import asyncio
from contextlib import aclosing, closing
from functools import partial
from urllib.parse import parse_qs, urlencode

import click

from bot.cli.options import matrix_config_option
from bot.cli.output import say
from bot.core.config import Config, Matrix
from bot.core.json_fields import Json, list_at, text_at
from bot.core.services import open_database
from bot.matrix import crypto
from bot.matrix.auth import oauth
from bot.matrix.auth.key_folder import Session, SessionFile, key_folder
from bot.matrix.auth.login import new_session, password_proof, require_user
from bot.matrix.crypto.cross_signing import CrossSigning
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import API, Refused, Transport
from models.errors import UnbraidError
from storage import accounts
from storage.database import Database

login_method_option = click.option(
    "--method",
    type=click.Choice(["oauth", "sso", "password"]),
    help="How the account logs in. By default the homeserver is asked.",
)


@click.group()
def account() -> None:
    """Log the bot in to its Matrix account, or cross-sign its device."""


@account.command()
@login_method_option
@matrix_config_option
def login(method: str | None, config: Config) -> None:
    """Log the bot in as a new device of its own, and save that login in the key folder.

    Use it for accounts with single sign-on or OAuth, or to keep the password out of the config.
    """
    if config.matrix.access_token:
        raise UnbraidError(
            "The bot logs in with matrix.access_token or UNBRAID_ACCESS_TOKEN. Remove that first."
        )
    if config.matrix.password:
        raise UnbraidError(
            "The bot logs in by itself, with matrix.password or UNBRAID_PASSWORD. Remove that first."
        )
    asyncio.run(log_in(config, method))
    click.echo("Start the bot, or restart it, to use this login.")


@account.command("cross-sign")
@click.option(
    "--replace", is_flag=True, help="Replace the identity that the account has. Its contacts are told."
)
@matrix_config_option
def cross_sign(replace: bool, config: Config) -> None:
    """Cross-sign the bot's device, if it could not do so by itself. It is safe while the bot runs."""
    asyncio.run(sign_device(config, replace))


async def log_in(config: Config, method: str | None) -> None:
    matrix = config.matrix
    with closing(Database(config.storage.url, config.folder)) as database:
        file = SessionFile(key_folder(config, database), matrix.user_id)
    async with file.locked():
        # This fails on a folder that cannot be written, before anyone has opened a browser.
        replaced = file.load()
    async with aclosing(Transport(matrix.homeserver)) as transport:
        await transport.discover()
        try:
            session = await _new_session(transport, matrix, method)
        except Refused as refusal:
            raise UnbraidError(
                f"The homeserver refused the login of {matrix.user_id} ({refusal}). Try again."
            ) from None
    async with file.locked():
        file.save(session)
    say(f"Logged in as {matrix.user_id}, on the device {session.device_id}.")
    if replaced and replaced.device_id:
        say(f"If the account still lists the earlier device {replaced.device_id}, you can remove it.")


async def sign_device(config: Config, replace: bool) -> None:
    if not crypto.is_installed():
        raise UnbraidError("Cross-signing needs an extra: install unbraid[e2e].")
    with closing(open_database(config)) as database, database.read() as connection:
        account, folder = accounts.get(connection, config.matrix.user_id), key_folder(config, database)
    device = account.device_id if account else None
    async with aclosing(Homeserver(config.matrix, folder)) as homeserver, homeserver.borrowed_login(device):
        approve = partial(_approve, config.matrix, homeserver.transport.address)
        signing = CrossSigning(homeserver, folder, device or "")
        try:
            is_signed = await signing.sign_device(approve, replace=replace)
        except Refused as refusal:
            raise UnbraidError(
                f"The homeserver refuses to cross-sign the bot's device ({refusal})."
            ) from None
    if is_signed:
        say(f"The device {device} is cross-signed.")
    else:
        say("The bot will sign its device at its next start.")


async def _new_session(transport: Transport, config: Matrix, method: str | None) -> Session:
    endpoints = await oauth.endpoints(transport) if method in (None, "oauth") else None
    if endpoints:
        session = await oauth.log_in(endpoints, partial(_show_code, config))
        owner = await transport.send("GET", f"{API}/account/whoami", token=session.access_token)
        if text_at(owner, "user_id") != config.user_id:
            await oauth.revoke(endpoints, session)
        require_user(owner, config)
        return session
    flows = {text_at(flow, "type") for flow in list_at(await transport.send("GET", f"{API}/login"), "flows")}
    offered = [name for name in ("sso", "password") if f"m.login.{name}" in flows]
    if not offered or (method and method not in offered):
        others = f"Use --method {' or '.join(offered)}." if offered else "Set matrix.access_token."
        raise UnbraidError(f"The homeserver offers no such login. {others}")
    if method is None and len(offered) > 1:
        method = click.prompt("How does the bot's account log in?", type=click.Choice(offered))
    proof = _single_sign_on(transport, config) if (method or offered[0]) == "sso" else _password(config)
    return await new_session(transport, config, proof)


def _show_code(config: Matrix, address: str, code: str) -> None:
    say(f"Open this address in a browser, log in as {config.user_id}, and confirm the code {code}:")
    say(address)


def _single_sign_on(transport: Transport, config: Matrix) -> Json:
    """Nothing listens for the redirect, so the browser may be on any machine."""
    say(f"Open this address in a browser, and log in as {config.user_id}:")
    say(f"{transport.address}{API}/login/sso/redirect?{urlencode({'redirectUrl': oauth.CLIENT_ADDRESS})}")
    say(f"The browser then fails to load {oauth.CLIENT_ADDRESS}, as it should.")
    while True:
        pasted = click.prompt("Within 30 seconds, paste the whole address from its address bar")
        if tokens := parse_qs(pasted.strip().partition("?")[2].partition("#")[0]).get("loginToken"):
            return {"type": "m.login.token", "token": tokens[0]}
        say("That address has no loginToken in it.")


def _password(config: Matrix) -> Json:
    given = config.password.get_secret_value() if config.password else None
    prompt = f"The password of {config.user_id}"
    return password_proof(config.user_id, given or click.prompt(prompt, hide_input=True))


def _approve(config: Matrix, homeserver: str, challenge: Json) -> Json | None:
    flows = [list_at(flow, "stages") for flow in list_at(challenge, "flows")]
    if ["m.login.password"] in flows:
        return _password(config)
    pages = [
        text_at(challenge, "params", stage, "url") for stage in ("m.oauth", "org.matrix.cross_signing_reset")
    ]
    if ["m.login.sso"] in flows:
        query = urlencode({"session": text_at(challenge, "session")})
        pages.append(f"{homeserver}{API}/auth/m.login.sso/fallback/web?{query}")
    if not any(pages):
        return None
    say(f"Open this address in a browser, and approve the change as {config.user_id}:")
    say(next(filter(None, pages)))
    click.prompt("Press Enter when that is done", default="", show_default=False)
    return {}
