"""What the subcommands that need a config file share."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    default="config.toml",
    envvar="UNBRAID_CONFIG",
    show_default=True,
    metavar="FILE",
    help="See config.example.toml.",
)
