"""Ranks the threads that someone has missed, for `!catchup` and for digests."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from bot.core.analyser import Analyser
from bot.threads.views import sight_of, views_of
from models.summary import State
from storage import analyses, subscriptions, threads
from storage.database import Connection
from storage.ids import Position, RoomId, ThreadNumber
from storage.rooms import MatrixRoom
from storage.threads import Sight, Thread
from storage.visibility import OPERATOR, Viewer, withheld_threads

MAX_LISTED = 1000
"""Threads in each room."""
_MAX_READ, _LONGEST_READ = 100, 400
"""So many threads of up to so many messages are read if they have changed. Others keep their stored state."""


class Reason(IntEnum):
    """Why a thread matters to a reader. The first ones matter most."""

    NAMES_READER = 0
    READERS_OWN = 1
    FOLLOWED = 2
    ANNOUNCEMENT = 3
    OPEN_QUESTION = 4
    ANSWERED_QUESTION = 5
    OTHER = 6


_BY_STATE: dict[str | None, Reason] = {
    State.UNANSWERED: Reason.OPEN_QUESTION,
    State.ANSWERED: Reason.ANSWERED_QUESTION,
    State.RESOLVED: Reason.ANSWERED_QUESTION,
}


class Missed(NamedTuple):
    """It holds no text. Sorting puts what matters most first."""

    reason: Reason
    weight: int
    """Minus the number of new messages."""
    room_id: RoomId
    number: ThreadNumber
    topic: Reason
    """Why it would matter to any member."""


class Since(NamedTuple):
    """A position or a time after which messages are new."""

    position: Position | None = None
    time: float | None = None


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
    sight = sight_of(connection, analyser, room_id, viewer)
    found = threads.latest(
        connection, sight, MAX_LISTED + 1, after_position=since.position, after_time=since.time
    )
    closed = withheld_threads(connection, place, [row.number for row in found]) if place else set()
    rows = [row for row in found if row.number not in closed]
    reader = viewer if is_personal and viewer is not OPERATOR else None
    news = threads.news(connection, room_id, [row.number for row in rows], viewer, reader, *since)
    topics, personal = _topics(connection, analyser, sight, rows), dict[ThreadNumber, Reason]()
    if reader:
        follows = subscriptions.follows_of(connection, reader, room_id)
        personal = {each.watched or each.thread: Reason.FOLLOWED for each in follows}
        personal |= {number: Reason.READERS_OWN for number, each in news.items() if each.involves_reader}
        personal |= {number: Reason.NAMES_READER for number, each in news.items() if each.names_reader}
    return sorted(
        Missed(personal.get(number, topics[number]), -each.size, room_id, number, topics[number])
        for number, each in news.items()
    )


def _topics(
    connection: Connection, analyser: Analyser, sight: Sight, rows: Sequence[Thread]
) -> dict[ThreadNumber, Reason]:
    changed = [row.number for row in rows if row.stale and row.size <= _LONGEST_READ][:_MAX_READ]
    unread = {*changed, *(row.number for row in rows if row.number in sight.own)}
    views = views_of(connection, analyser, sight.room_id, unread, sight.viewer)
    states = {row.number: row.state for row in rows} | {n: view.summary.state for n, view in views.items()}
    stored = [n for n, state in states.items() if state == State.DISCUSSION and n not in unread]
    announced = {
        number
        for number, analysis in analyses.of_threads(connection, sight.room_id, stored).items()
        if analysis.data and analysis.data["announcement"]
    } | {number for number, view in views.items() if view.summary.announcement}
    return {
        number: Reason.ANNOUNCEMENT if number in announced else _BY_STATE.get(state, Reason.OTHER)
        for number, state in states.items()
    }
