"""Which room a log goes to, and who may see it there."""

import math
import re
from collections.abc import Callable, Container, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from bot.core.config import Config
from bot.core.json_fields import id_at
from bot.history.importing.log import Log
from bot.history.readers.parts import Format
from bot.history.readers.rooms import LoggedRoom
from bot.ingest.events import MessageEvent
from bot.ingest.policy import names_of_bots
from bot.matrix.gaps import Gap
from models.text import storable
from storage import accounts, history, inbox, published, rooms
from storage.database import Connection
from storage.room_values import strictest
from storage.rooms import MatrixRoom, Room
from storage.visibility import Readership

_PLATFORM_ID = re.compile(r"!\S+|[0-9a-f]{24}|(?:slack|discord|telegram):\S+")
"""Gitter's are the bare digits. An archive keeps one as its alias, since two rooms can share a name."""


def default_room(connection: Connection, found: LoggedRoom, taken: Container[int]) -> Room:
    """The live room that has the log's Matrix id, else an archive that is not `taken` by another log.

    A name alone never picks a live room, whose members would then see the log.
    """
    is_matrix = found.format is Format.MATRIX
    matrix_room = rooms.find_matrix_room(connection, found.key) if found.key and is_matrix else None
    if matrix_room and matrix_room.room_id:
        return rooms.lock(connection, matrix_room.room_id)
    alias = found.key if found.key and _PLATFORM_ID.fullmatch(found.key) else ""
    known = rooms.archives(connection)
    free = [room for room in known if room.id not in taken and not (alias and room.alias)]
    # A file that was imported alone may have given the archive its own name.
    stems = [Path(source.name).stem for source in found.sources]
    fitting = [room for room in known if alias and room.alias == alias]
    fitting += [room for name in (found.label, *stems) for room in free if room.name == storable(name)]
    room = fitting[0] if fitting else rooms.create(connection, storable(found.label))
    if alias:
        rooms.change(connection, room.id, alias=alias)
    return room


def log_for(connection: Connection, config: Config, found: LoggedRoom, room: Room) -> Log:
    matrix_rooms, bots = rooms.matrix_rooms_of(connection, room.id), names_of_bots(connection, config)
    # The Matrix room that the log is of. One that names no room is taken for the room's own.
    fitting = (each for each in reversed(matrix_rooms) if found.key in (None, each.matrix_id))
    own = next(fitting, None) if found.format is Format.MATRIX else None
    return Log(
        room.id,
        found.events,
        found.span,
        found.edits,
        found.redacted,
        _audience(connection, found, matrix_rooms, own),
        is_live_room=bool(matrix_rooms),
        has_commands=bool(matrix_rooms) or any(who in bots or who.lower() in bots for who in found.senders),
        awaited=_awaited(connection, own, found.events) if own else (),
        numbered_by_line=found.format is Format.IRC,
    )


class Unread(NamedTuple):
    """What the bot has yet to read. It must do so itself, since a command there may pause the room."""

    ids: set[str]
    """The events in its inbox."""
    token: str | None
    """All that the homeserver received after this token."""
    time: float
    """When the bot got that token, by its own clock."""


def unread(connection: Connection, matrix_room: MatrixRoom) -> Unread:
    account = accounts.get(connection, matrix_room.account)
    if not (account and matrix_room.joined):
        return Unread(set(), None, math.inf)
    items = inbox.peek(connection, matrix_room.id)
    ids = {id_at(item, "event_id") for item in items}
    if gap := next(filter(None, map(Gap.from_item, items)), None):
        return Unread(ids, gap.since, gap.read_until)
    return Unread(ids, account.sync_token, account.synced_at or account.first_run)


def _awaited(connection: Connection, matrix_room: MatrixRoom, events: Sequence[MessageEvent]) -> set[str]:
    """A log has no tokens. Only its end can be new to the bot, whatever times earlier messages claim."""
    pending = unread(connection, matrix_room)
    newest_first = (events[at].message for at in reversed(range(len(events))))
    return pending.ids.union(
        each.id for each in takewhile(lambda each: each.time > pending.time, newest_first)
    )


def _audience(
    connection: Connection,
    found: LoggedRoom,
    matrix_rooms: Sequence[MatrixRoom],
    own: MatrixRoom | None,
) -> Callable[[MessageEvent], Readership]:
    if not matrix_rooms:
        return lambda event: Readership(None, event.visibility or "shared")
    latest, by_id = matrix_rooms[-1], {each.matrix_id: each for each in matrix_rooms}
    here, unstated, at_least = own or latest, latest.visibility, "world_readable"
    if found.format is Format.MATRIX:
        unstated = strictest(*history.visibilities(connection, here))
        at_least = "joined" if here.encrypted and not found.tells_encryption else at_least

    # In a published room, a log waits for `unbraid publish`.
    widest = (
        "shared" if latest.room_id and published.is_wanted(connection, latest.room_id) else "world_readable"
    )

    def audience(event: MessageEvent) -> Readership:
        visibility = strictest(event.visibility or unstated, at_least)
        if source := by_id.get(event.matrix_id or "", own):
            return Readership(source.id, visibility)
        # Another room's history gets no wider an audience than either room gives its own.
        return Readership(latest.id, strictest(visibility, latest.visibility, widest))

    return audience
