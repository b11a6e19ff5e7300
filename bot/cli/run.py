"""`unbraid run`: the bot and the console."""

import time
from pathlib import Path

import click

from bot.cli._options import config_option


@click.command()
@config_option
def command(config_file: Path) -> None:
    """Run the bot and the console, until SIGTERM or Ctrl-C."""
    started = time.time()
    from bot.core.config import load_config

    config = load_config(config_file)

    import asyncio

    from bot.cli.startup.runner import run_bot, set_up_logging, until_stopped
    from bot.core.services import Services

    set_up_logging()
    with Services(config) as services:
        asyncio.run(until_stopped(run_bot(services, started)))
