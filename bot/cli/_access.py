"""What `unbraid login` and `unbraid token` share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from models.errors import UnbraidError

if TYPE_CHECKING:
    from bot.core.config import Config
    from storage.database import Connection

user_option = click.option(
    "--user",
    metavar="@USER:SERVER",
    help="For this person. Without it, for the operator, who sees every room.",
)


@contextmanager
def database_for(config: "Config", user: str | None, *, must_moderate: bool = True) -> "Iterator[Connection]":
    """A transaction, once it is clear that the user moderates a room, or at least is in one."""
    from bot.core.services import open_database
    from bot.threads import access

    with closing(open_database(config)) as database, database.write() as connection:
        rooms_of, verb = (access.moderated, "moderates") if must_moderate else (access.readable, "is in")
        if user is not None and not rooms_of(connection, user):
            raise UnbraidError(
                f"{user!r} {verb} no room that the bot is in. Give an id like @ada:example.org."
            )
        yield connection
