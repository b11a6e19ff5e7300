"""`unbraid run` and `unbraid serve`."""

import asyncio

import click

from bot.app import run_bot, run_console, set_up_logging, until_stopped
from bot.cli import STARTED
from bot.cli.options import config_option, matrix_config_option
from bot.core.config import Config
from bot.core.services import Services


@click.command()
@matrix_config_option
def run(config: Config) -> None:
    """Run the bot and the console, until SIGTERM or Ctrl-C."""
    set_up_logging()
    with Services(config) as services:
        asyncio.run(until_stopped(run_bot(services, STARTED)))


@click.command()
@config_option
def serve(config: Config) -> None:
    """Run the console and the API without the bot, until SIGTERM or Ctrl-C. It needs no Matrix login."""
    set_up_logging()
    with Services(config) as services:
        asyncio.run(until_stopped(run_console(services)))
