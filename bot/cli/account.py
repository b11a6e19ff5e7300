"""`unbraid account`: the bot's Matrix login and its cross-signing identity."""

from pathlib import Path

import click

from bot.cli._options import config_option, login_method_option
from models.errors import UnbraidError


@click.group()
def command() -> None:
    """Log the bot in to its Matrix account, or cross-sign its device."""


@command.command()
@login_method_option
@config_option
def login(method: str | None, config_file: Path) -> None:
    """Log the bot in as a new device of its own, and save that login in the key folder.

    Use it for accounts with single sign-on or OAuth, or to keep the password out of the config.
    """
    import asyncio

    from bot.cli.startup.account import log_in
    from bot.core.config import load_config

    config = load_config(config_file)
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


@command.command("cross-sign")
@click.option(
    "--replace", is_flag=True, help="Replace the identity that the account has. Its contacts are told."
)
@config_option
def cross_sign(replace: bool, config_file: Path) -> None:
    """Cross-sign the bot's device, if it could not do so by itself. It is safe while the bot runs."""
    import asyncio

    from bot.cli.startup.account import sign_device
    from bot.core.config import load_config

    asyncio.run(sign_device(load_config(config_file), replace))
