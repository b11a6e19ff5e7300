"""Threads imported messages outside any transaction, so that nobody waits for the model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from models.errors import UnbraidError
from models.message import Message, ThreadedMessage
from models.model import Model
from models.threader import HISTORY, LogPast, Threader
from storage import history, messages, rooms
from storage.database import Connection, chunks
from storage.ids import Position, RoomId
from storage.rooms import Room

_AT_ONCE = 256
LOOKAHEAD = 50
"""How many later messages can show that a message's time is wrong."""


class NewStretch(NamedTuple):
    """New messages with no stored one between them."""

    passed: list[ThreadedMessage]
    """The stored messages between the stretch before and this one, as many as a window holds."""
    messages: list[Message]


class _BatchPast(NamedTuple):
    """A `Past` of just what one batch will ask."""

    threads: dict[str, int]
    latest: dict[str, str | None]

    def thread_of(self, message_id: str) -> int | None:
        return self.threads.get(message_id)

    def latest_in(self, native_thread: str) -> str | None:
        return self.latest.get(native_thread)


class ImportPlan(NamedTuple):
    """Where a batch's messages go, and all that threading them needs from SQL."""

    positions: list[Position]
    stretches: list[NewStretch]
    past: _BatchPast
    cursor: int | None


class ImportPlanner:
    """Each message is threaded from the stored ones before its position, so stopping changes no result."""

    def __init__(self, model: Model, room_id: RoomId, allowed: range) -> None:
        self._model = model
        self._room_id = room_id
        self._allowed = allowed
        self._threader: Threader | None = None
        self._threaded_to = 0

    def forget(self) -> None:
        """The room has changed in a way that this planner did not see."""
        self._threader = None

    def plan(
        self,
        connection: Connection,
        cursor: int | None,
        steps: Sequence[Message | int],
        times: Iterable[float],
    ) -> ImportPlan:
        """`steps` are new messages, and the positions of stored ones. `cursor` is where the last step lay.

        `times` are the `placing_times` of the new messages.
        """
        allowed, positions, stretches = self._allowed, list[Position](), list[NewStretch]()
        last = self._threaded_to if self._threader else allowed.start - 1
        taken, times = -1, iter(times)
        # A reply may name an edit or an alias of a message that was stored before.
        replied = {step.reply_to for step in steps if isinstance(step, Message) and step.reply_to}
        own = messages.originals_of(connection, self._room_id, replied)
        for step in steps:
            if isinstance(step, int):
                cursor = max(cursor or 0, step) if step in allowed else cursor
                continue
            if step.reply_to in own:
                step = replace(step, reply_to=own[step.reply_to])
            moment = next(times)
            if cursor is None:
                anchor = history.position_by(connection, self._room_id, moment)
                cursor = anchor if anchor is not None and anchor in allowed else 0
            cursor = max(cursor + 1, history.earliest_position(self._room_id, moment))
            passed = []
            if cursor >= taken:
                while (taken := history.next_taken(connection, cursor, allowed.stop)) == cursor:
                    if (cursor := cursor + 1) >= allowed.stop:
                        raise UnbraidError("The room has no place for more history. Import into another.")
                passed = messages.last_among(connection, range(last + 1, cursor), HISTORY)
            if passed or not stretches:
                stretches.append(NewStretch([stored.threaded for stored in passed], []))
            stretches[-1].messages.append(step)
            positions.append(Position(last := cursor))
        return ImportPlan(positions, stretches, self._fetch(connection, stretches, positions), cursor)

    def thread(self, plan: ImportPlan, room: Room) -> list[ThreadedMessage]:
        threader = self._threader = self._threader or Threader(self._model)
        threader.next_thread, threader.next_sequence = room.next_thread, room.next_sequence
        past, threaded = LogPast(plan.past), list[ThreadedMessage]()
        for stretch in plan.stretches:
            for earlier in stretch.passed:
                threader.recall(earlier)
                past.add(earlier.message, earlier.thread)
            for some in chunks(stretch.messages, _AT_ONCE):
                for each in threader.place_all(some, past):
                    past.add(each.message, each.thread)
                    threaded.append(each)
        self._threaded_to = plan.positions[-1]
        return threaded

    def _fetch(
        self, connection: Connection, stretches: Sequence[NewStretch], positions: Sequence[Position]
    ) -> _BatchPast:
        new = [message for stretch in stretches for message in stretch.messages]
        earlier = range(self._allowed.start, positions[0] if positions else 0)
        natives = {key for message in new if (key := message.native_thread)}
        latest = {key: messages.latest_in(connection, key, earlier) for key in natives}
        wanted = {id for message in new for id in (message.reply_to, message.root)} | set(latest.values())
        known = history.with_ids(connection, self._room_id, [id for id in wanted if id])
        # History never joins a thread by way of a live message.
        live = self._allowed != rooms.positions_of(self._room_id)
        stop = rooms.first_live_position(self._room_id) if live else self._allowed.stop
        return _BatchPast({id: each.thread for id, each in known.items() if each.position < stop}, latest)


def placing_times(in_order: Sequence[Message]) -> list[float]:
    """The times by which a log's messages take their places, so that one wrong clock misplaces no others.

    A message that is dated after those of the next two other senders is placed by theirs.
    """
    times = [message.time for message in in_order]
    if times == sorted(times):
        return times
    for at, message in enumerate(in_order):
        others: dict[str, float] = {}
        for later in in_order[at + 1 : at + 1 + LOOKAHEAD]:
            if later.sender != message.sender:
                others.setdefault(later.sender, later.time)
            if len(others) == 2:
                break
        times[at] = min(message.time, max(others.values(), default=message.time))
    return times


def renumbered(threaded: ThreadedMessage, then: Room, now: Room) -> ThreadedMessage:
    """The same placement, after the live bot has taken some of the numbers that it was given."""
    threads, sequences = now.next_thread - then.next_thread, now.next_sequence - then.next_sequence
    return replace(
        threaded,
        thread=threaded.thread + threads * (threaded.thread >= then.next_thread),
        sentences=tuple(
            each._replace(sequence=each.sequence + sequences * (each.sequence >= then.next_sequence))
            for each in threaded.sentences
        ),
    )
