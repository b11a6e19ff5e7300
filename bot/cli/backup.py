"""`unbraid backup`: a safe copy of the SQLite database."""

from pathlib import Path

import click

from bot.cli._options import config_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
def command(file: Path, config_file: Path) -> None:
    """Copy the SQLite database to a new FILE. It is safe while the bot runs, which `cp` is not."""
    from contextlib import closing

    from bot.core.config import load_config
    from storage.database import Database
    from storage.scrub import back_up

    config = load_config(config_file)
    # Not migrated: the time for a backup is before an upgrade changes anything.
    with closing(Database(config.storage.url, config.folder)) as database:
        back_up(database, file)
    click.echo(f"Wrote {file}.")
