"""`unbraid check`: what to mend before running."""

from pathlib import Path

import click

from bot.cli._options import config_option


@click.command()
@config_option
def command(config_file: Path) -> None:
    """Try the config, the model, the database and the login, and say what to mend."""
    import asyncio
    import logging

    from bot.cli.startup.checkup import Checkup, Verdict
    from bot.core.config import load_config
    from bot.core.text import printable_line

    colours = {Verdict.OK: "green", Verdict.NOTE: "yellow", Verdict.FAULT: "red"}
    verdicts = []

    def report(verdict: Verdict, line: str) -> None:
        verdicts.append(verdict)
        click.echo(f"{click.style(f'{verdict.value:5}', fg=colours[verdict])} {printable_line(line)}")

    logging.getLogger().addHandler(logging.NullHandler())
    asyncio.run(Checkup(load_config(config_file), config_file, report).run())
    if Verdict.FAULT in verdicts:
        raise SystemExit(1)
