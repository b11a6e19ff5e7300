"""`unbraid serve`: the console alone."""

from pathlib import Path

import click

from bot.cli._options import config_option


@click.command()
@config_option
def command(config_file: Path) -> None:
    """Run the console and the API without the bot, until SIGTERM or Ctrl-C. It needs no Matrix login."""
    from bot.core.config import load_config

    config = load_config(config_file)

    import asyncio

    from bot.cli.startup.runner import log, set_up_logging, until_stopped
    from bot.core.faults import keep_running
    from bot.core.services import Services
    from bot.threads.refresh import Refresher
    from bot.web.app import serving

    async def serve(services: Services) -> None:
        async with serving(services):
            log.info("The console is at %s. `unbraid login` prints a link that logs in.", config.web.url)
            await keep_running(services, "states", Refresher(services).step)

    set_up_logging()
    with Services(config) as services:
        asyncio.run(until_stopped(serve(services)))
