"""Finds the room that the operator names with --room."""

import re

from models.errors import UnbraidError
from models.text import printable_line, storable
from storage import rooms
from storage.database import Connection
from storage.rooms import Room


def one_room(connection: Connection, name: str | None) -> Room:
    """The room that the operator named; without a name, the only one there is."""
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


def room_or_new_archive(connection: Connection, name: str) -> Room:
    """What looks like a live room must be one, so that a slip of the keys makes no archive."""
    name = storable(name)
    if rooms.named(connection, name) or re.fullmatch(r"!\S+|#\S+:\S+", name):
        return one_room(connection, name)
    archives = set(rooms.archives(connection))
    for room in rooms.every(connection):
        if room not in archives and _bare(name) in {_bare(room.name), _bare(room.alias)} - {""}:
            raise UnbraidError(
                f"If you mean the live room of that name, give --room {room.id}. "
                "For a new archive, choose another name."
            )
    return rooms.create(connection, name)


def _bare(name: str) -> str:
    return re.sub(r"^#+([^:]*).*", r"\1", name).strip().casefold()
