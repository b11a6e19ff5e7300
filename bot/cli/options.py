"""The options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., None])

_config_option = partial(
    click.option,
    type=click.Path(path_type=Path),
    default="config.toml",
    envvar="UNBRAID_CONFIG",
    show_default=True,
    metavar="FILE",
    help="The config file, which `unbraid init` writes.",
)
config_file_option = _config_option("--config", "config_file")
config_option = _config_option("--config", callback=lambda _context, _option, file: _load_config(file))
"""Hands the command its `Config`."""
matrix_config_option = _config_option(
    "--config", callback=lambda _context, _option, file: _load_config(file, needs_matrix=True)
)


def _load_config(file: Path, *, needs_matrix: bool = False) -> object:
    # Imported here, so that `split` never waits for pydantic.
    from bot.core.config import load_config

    return load_config(file, needs_matrix=needs_matrix)


def room_option(purpose: str) -> Callable[[Function], Function]:
    return click.option(
        "--room", metavar="ROOM", help=f"{purpose} Give its alias, Matrix id, name or number."
    )


lift_option = click.option(
    "--lift-assumed-pause",
    "lift",
    is_flag=True,
    help="Take in what the upgrade from 0.2.0 keeps out, since it cannot know when a room was paused.",
)
private_option = click.option(
    "--private",
    metavar="NAME",
    multiple=True,
    help="Also read this private channel or direct chat of an export. You can repeat it.",
)
model_option = click.option(
    "--model", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Use these weights."
)
method_option = click.option(
    "--method",
    type=click.Choice(["links", "two-pass"], case_sensitive=False),
    default="links",
    show_default=True,
    help="links: as the bot does. two-pass: Mayfield's sequences, then threads, over the whole log.",
)


first_pass_option = click.option(
    "--first-pass", is_flag=True, help="Leave each message where it was first placed, with no hindsight."
)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    callback=lambda _context, _option, out: None if str(out) == "-" else out,
    metavar="FILE",
    help="Write a file that only you can read, and that appears once it is complete.",
)


def format_option(*forms: str, purpose: str | None = None) -> Callable[[Function], Function]:
    """The first form is the default."""
    choice = click.Choice(forms, case_sensitive=False)
    return click.option("--format", "form", type=choice, default=forms[0], show_default=True, help=purpose)
