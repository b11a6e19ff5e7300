"""Ranks the threads that someone has missed, for `!catchup` and for digests."""

from enum import IntEnum
from typing import NamedTuple

from bot.core.analyser import Analyser
from bot.threads.views import ThreadView, sight_of, views_of
from models.summary import State
from storage import subscriptions, threads
from storage.database import Connection
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.rooms import MatrixRoom
from storage.visibility import OPERATOR, Viewer, withheld_threads

MAX_LISTED = 1000
"""Threads in each room."""
MAX_READ = 4000
"""Messages that are read for one ranking. The threads beyond that are ranked without their summaries."""
_LONGEST_READ = 400


class Reason(IntEnum):
    """Why a thread matters to a reader. The first ones matter most."""

    NAMES_READER = 0
    READERS_OWN = 1
    FOLLOWED = 2
    ANNOUNCEMENT = 3
    OPEN_QUESTION = 4
    ANSWERED_QUESTION = 5
    OTHER = 6


class Missed(NamedTuple):
    """It holds no text. Sorting puts what matters most first."""

    reason: Reason
    weight: int
    """Minus the number of new messages."""
    room_id: RoomId
    number: ThreadNumber


class Since(NamedTuple):
    """A position or a time after which messages are new."""

    position: Position | None = None
    time: float | None = None

    def includes(self, stored: StoredMessage) -> bool:
        return stored.position > (self.position or 0) and stored.message.time > (self.time or 0)


def _reason_of(view: ThreadView) -> Reason:
    """Why a thread matters to any member."""
    if view.summary.announcement:
        return Reason.ANNOUNCEMENT
    if view.summary.state is State.DISCUSSION:
        return Reason.OTHER
    return Reason.OPEN_QUESTION if view.summary.state is State.UNANSWERED else Reason.ANSWERED_QUESTION


def missed_threads(
    connection: Connection,
    analyser: Analyser,
    room_id: RoomId,
    viewer: Viewer,
    since: Since,
    *,
    is_personal: bool = True,
    place: MatrixRoom | None = None,
) -> list[Missed]:
    """What matters most comes first. There are more than `MAX_LISTED` only if some were left out.

    With a `place`, it lists only threads of which everyone there may see every message.
    """
    found = threads.latest(
        connection,
        sight_of(connection, analyser, room_id, viewer),
        MAX_LISTED + 1,
        after_position=since.position,
        after_time=since.time,
    )
    numbers = [row.number for row in found]
    closed = withheld_threads(connection, place, numbers) if place else set()
    rows, budget, read = [row for row in found if row.number not in closed], MAX_READ, set[ThreadNumber]()
    for row in rows:
        if row.size <= min(budget, _LONGEST_READ):
            budget -= row.size
            read.add(row.number)
    views = views_of(connection, analyser, room_id, read, viewer)
    reader = viewer if is_personal and viewer is not OPERATOR else None
    personal = dict[ThreadNumber, Reason]()
    if reader:
        follows = subscriptions.follows_of(connection, reader, room_id)
        own = threads.involving(connection, room_id, [row.number for row in rows], reader)
        personal = {each.watched or each.thread: Reason.FOLLOWED for each in follows}
        personal |= dict.fromkeys(own, Reason.READERS_OWN)
    missed = []
    for row in rows:
        reason, size = personal.get(row.number, Reason.OTHER), row.size
        if row.number in read:
            view = views.get(row.number)
            new = [stored for stored in view.messages if since.includes(stored)] if view else []
            if not view or all(stored.user == reader for stored in new):
                continue
            is_named = any(named.sender == reader for each in new for named in each.threaded.addressees)
            reason, size = Reason.NAMES_READER if is_named else min(reason, _reason_of(view)), len(new)
        missed.append(Missed(reason, -size, room_id, row.number))
    return sorted(missed)
