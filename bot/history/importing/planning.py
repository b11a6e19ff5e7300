"""Threads imported messages outside any transaction, so that nobody waits for the model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from models.errors import UnbraidError
from models.message import Message, ThreadedMessage
from models.model import Model
from models.past import LogPast
from models.threader import HISTORY, Threader
from storage import history, messages, revisions, rooms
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


class ImportPlan(NamedTuple):
    """Where a batch's messages go, and all that threading them needs from SQL."""

    positions: list[Position]
    stretches: list[NewStretch]
    past: LogPast
    cursor: int | None


class Threaded(NamedTuple):
    new: list[ThreadedMessage]
    revised: list[ThreadedMessage]
    """Stored messages that the new ones have changed."""
    threads: int
    sequences: int
    """So many new numbers were used."""


class ImportPlanner:
    """Each message is threaded from the stored ones before its position, so stopping changes no result."""

    def __init__(self, model: Model, room_id: RoomId, allowed: range) -> None:
        self._model = model
        self._room_id = room_id
        self._allowed = allowed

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
        last = allowed.start - 1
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

    def thread(self, plan: ImportPlan, room: Room) -> Threaded:
        first, *later = plan.stretches
        threader, past = Threader(self._model, first.passed, room.next_thread, room.next_sequence), plan.past
        stored = dict(past.held)
        for passed, new in [([], first.messages), *later]:
            for each in passed:
                threader.recall(each)
                past.add(each)
                stored[each.message.id] = each
            for some in chunks(new, _AT_ONCE):
                threader.place(some, past)
        return Threaded(
            [past.held[message.id] for stretch in plan.stretches for message in stretch.messages],
            [past.held[id] for id, each in stored.items() if past.held[id] is not each],
            threader.next_thread - room.next_thread,
            threader.next_sequence - room.next_sequence,
        )

    def _fetch(
        self, connection: Connection, stretches: Sequence[NewStretch], positions: Sequence[Position]
    ) -> LogPast:
        """A past of just what one batch will ask."""
        past, room_id = LogPast(), self._room_id
        if not stretches:
            return past
        new = [message for stretch in stretches for message in stretch.messages]
        earlier = range(self._allowed.start, positions[0])
        natives = {key for message in new if (key := message.native_thread)}
        latest = {key: messages.latest_in(connection, key, earlier) for key in natives}
        wanted = {id for message in new for id in (message.reply_to, message.root)} | set(latest.values())
        known = history.with_ids(connection, room_id, [id for id in wanted if id])
        # History never joins a thread by way of a live message.
        live = self._allowed != rooms.positions_of(room_id)
        stop = rooms.first_live_position(room_id) if live else self._allowed.stop
        past.threads = {id: each.thread for id, each in known.items() if each.position < stop}

        # A message that becomes a root may leave its thread, however far back it lies.
        roots = [key for key in natives if key in past.threads and not latest[key]]
        tails = {
            each.position: each.threaded for key in roots for each in revisions.tail(connection, room_id, key)
        }
        window = {each.message.id for each in stretches[0].passed}
        past.revise(
            [tails[at] for at in sorted(tails) if at in earlier and tails[at].message.id not in window]
        )
        past.revise(stretches[0].passed)
        past.latest = latest
        numbers = {*past.threads.values(), *(each.thread for some in stretches for each in some.passed)}
        past.roots.update(revisions.roots_in(connection, room_id, numbers) if natives else {})
        past.settled = set(revisions.settled(connection, room_id, numbers, positions[0]))
        return past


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


def renumbered(threaded: Threaded, then: Room, now: Room) -> Threaded:
    """The same placements, after the live bot has taken some of the numbers that they were given."""
    threads, sequences = now.next_thread - then.next_thread, now.next_sequence - then.next_sequence

    def shifted(placed: ThreadedMessage) -> ThreadedMessage:
        return replace(
            placed,
            thread=placed.thread + threads * (placed.thread >= then.next_thread),
            sentences=tuple(
                each._replace(sequence=each.sequence + sequences * (each.sequence >= then.next_sequence))
                for each in placed.sentences
            ),
        )

    if not (threads or sequences):
        return threaded
    return threaded._replace(
        new=list(map(shifted, threaded.new)), revised=list(map(shifted, threaded.revised))
    )
