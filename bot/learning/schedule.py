"""When a room is worth another attempt."""

import time
from itertools import takewhile

from bot.learning.choices import Models
from models.adapt import FEWEST_LABELS, MOST_MESSAGES
from storage import evidence, room_models, rooms
from storage.attempts import Attempt, Cause, Outcome
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import Mode

FEWEST_NEW = FEWEST_LABELS // 2
"""Replies, messages in native threads, corrections and good ratings since the last attempt."""
GROWTH = 0.2
"""They must also be this share of what the last attempt had."""
REST_SECONDS = 3600
LONGEST_REST_SECONDS = 7 * 86_400
RELEARN_SECONDS = 50 * 60
"""A model is learned again this long before it must be erased."""
_RETRY_SECONDS = 10 * 60


def served(connection: Connection, account: str) -> list[RoomId]:
    """The rooms in which this account threads new messages."""
    matrix_rooms = rooms.joined_matrix_rooms(connection, account)
    return sorted({each.room_id for each in matrix_rooms if each.room_id and not each.successor})


def is_responsible_for(connection: Connection, room_id: RoomId, account: str) -> bool:
    """Whether no other bot on this database serves the room."""
    return all(
        each.account == account for each in rooms.matrix_rooms_of(connection, room_id)[-1:] if each.joined
    )


def urgent(connection: Connection, account: str, base: str) -> tuple[RoomId, Cause] | None:
    """A room where an attempt was asked for, or whose model is about to be erased."""
    for room_id, cause in room_models.waiting(connection, time.time() + RELEARN_SECONDS).items():
        models = Models.of(connection, room_id, base)
        ready = not models.running and (models.setting.wanted or not _just_tried(models))
        if ready and is_responsible_for(connection, room_id, account):
            return room_id, cause
    return None


def is_due(connection: Connection, room_id: RoomId, base: str) -> bool:
    """Whether the room has rested, and has gathered enough since it was last learned."""
    room, models = rooms.get(connection, room_id), Models.of(connection, room_id, base)
    if (
        room is None
        or room.mode == Mode.PAUSED
        or models.setting.paused
        or models.running
        or _just_tried(models)
    ):
        return False
    tried = [each for each in models.attempts if each.base == base and each.outcome != Outcome.STOPPED]
    if tried and time.time() < tried[0].started + _rest_after(tried):
        return False
    first = evidence.start_of_latest(connection, room_id, MOST_MESSAGES)
    last = next((each for each in tried if each.outcome in (Outcome.ADOPTED, Outcome.REJECTED)), None)
    if last is None:
        return evidence.count_new(connection, room_id, [range(first, room.next_position)], 0) >= FEWEST_LABELS
    # History that is imported later lies before what was read.
    unread = range(first, last.first_position), range(max(first, last.horizon), room.next_position)
    new = evidence.count_new(connection, room_id, unread, last.started)
    had = sum(last.labels.values())
    return new >= max(FEWEST_NEW, GROWTH * had, FEWEST_LABELS - had)


def _just_tried(models: Models) -> bool:
    """However that ended: an attempt that took the bot down must not begin again as it restarts."""
    return any(each.started > time.time() - _RETRY_SECONDS for each in models.attempts[:1])


def _rest_after(tried: list[Attempt]) -> float:
    """It doubles with each attempt in a row that brought nothing."""
    fruitless = len(list(takewhile(lambda each: each.outcome != Outcome.ADOPTED, tried)))
    return min(REST_SECONDS * 2.0**fruitless, LONGEST_REST_SECONDS)
