"""What the subcommands that need a config file share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from models.errors import UnbraidError

if TYPE_CHECKING:
    from storage.database import Connection
    from storage.rooms import Room

Function = TypeVar("Function", bound=Callable[..., None])

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    default="config.toml",
    envvar="UNBRAID_CONFIG",
    show_default=True,
    metavar="FILE",
    help="The config file, which `unbraid init` writes.",
)
login_method_option = click.option(
    "--method",
    type=click.Choice(["oauth", "sso", "password"]),
    help="How the account logs in. By default the homeserver is asked.",
)


def room_option(purpose: str) -> Callable[[Function], Function]:
    return click.option(
        "--room", metavar="ROOM", help=f"{purpose} Give its alias, Matrix id, name or number."
    )


def one_room(connection: "Connection", name: str | None) -> "Room":
    """The room that the operator named; without a name, the only one there is."""
    from bot.core.text import printable_line
    from storage import rooms

    known = rooms.every(connection)
    found = known if name is None else rooms.named(connection, name)
    if len(found) == 1:
        return found[0]
    if not known:
        raise UnbraidError("The database has no rooms yet. Invite the bot to one, or import a log.")
    choices = ", ".join(f"{room.id} ({printable_line(room.label)})" for room in (found or known)[:30])
    several = "There are several rooms." if name is None else "There are several such rooms."
    problem = several if found else f"The bot knows no room {name}."
    raise UnbraidError(f"{problem} Give --room one of these numbers: {choices}.")
