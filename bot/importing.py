"""Puts logs into a room's history, by the same path as live messages. Importing twice adds nothing."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from bot.matrix.events import LAST_SECOND, LONGEST_ID, storable
from bot.recorder import Entry, Recorder
from bot.services import Services
from models.errors import UnbraidError
from models.message import Message
from models.threader import Threader
from storage import accounts, messages, people, rooms
from storage.database import Connection, chunks
from storage.messages import Identity

_AT_ONCE = 500
_BOTS_TURN = 0.11
"""A writer that waits for SQLite looks again every tenth of a second."""


class Import:
    """Works out what is new and where it goes; `run` then stores it, a short transaction at a time."""

    def __init__(self, services: Services, room_id: int, logs: Sequence[Sequence[Message]]) -> None:
        self._services = services
        self._room_id = room_id
        with services.database.read() as connection:
            chapters = rooms.chapters_of(connection, room_id)
            self.new, follows = self._without_known(connection, logs)
            self._position, self._continues = self._place(connection, follows, live=bool(chapters))
            self._shares_sqlite = bool(services.database.file and accounts.every(connection))
        self._chapter_id = chapters[-1].id if chapters else None
        # Older than every membership, so where a room hides its history, none of its members sees this.
        self._history = chapters[-1].visibility if chapters else "shared"
        self._threader: Threader | None = None

    def run(self) -> Iterator[Message]:
        """Yields the messages as they are stored."""
        for some in chunks(self.new, _AT_ONCE):
            self._services.transact(partial(self._store, some=some))
            self._position += len(some)
            yield from some
            if self._shares_sqlite:
                time.sleep(_BOTS_TURN)

    def _store(self, connection: Connection, some: Sequence[Message]) -> None:
        recorder = Recorder(connection, self._services.threaders, self._room_id)
        if messages.first_position(connection, range(self._position, self._position + len(some))):
            raise UnbraidError("Another import is writing to this room. Wait for it, and import again.")
        if self._threader is None:
            fresh = Threader(self._services.model)
            self._threader = recorder.threader_at(self._position) if self._continues else fresh
        recorder.look_up({id for message in some for id in (message.reply_to, message.root) if id})
        entries = [Entry(message, _account(message), self._history, self._chapter_id) for message in some]
        recorder.insert(entries, self._position, self._threader)
        recorder.close()

    def _without_known(
        self, connection: Connection, logs: Sequence[Sequence[Message]]
    ) -> tuple[list[Message], int | None]:
        """The new messages, and the position of a stored one that comes just before them in the logs."""
        new: list[Message] = []
        known: dict[str, Identity] = {}
        follows = None
        for log in sorted(filter(None, logs), key=lambda log: log[0].time):
            first = log[0]
            mark = hashlib.sha256(ascii((first.time, first.sender, first.text)).encode()).hexdigest()[:10]
            # Line numbers and the like are ids only within their own file.
            for prefix in ("", f"{mark}:"):
                ready = [_storable(message, prefix, mark) for message in log]
                known |= messages.identities(connection, self._room_id, [message.id for message in ready])
                if not any(_clashes(message, known.get(message.id)) for message in ready):
                    break
            absent = people.opted_out(
                connection, {who for each in ready for who in (each.sender, _account(each))}
            )
            for message in ready:
                if message.id in known:
                    follows = follows if new else known[message.id].position
                elif absent.isdisjoint((message.sender, _account(message))):
                    known[message.id] = Identity(0, message.time, message.sender, erased=False)
                    new.append(message)
        return new, follows

    def _place(self, connection: Connection, follows: int | None, *, live: bool) -> tuple[int, bool]:
        """The first position, and whether the new messages carry on from those before it."""
        room_id, count = self._room_id, len(self.new)
        room, middle = rooms.get(connection, room_id), rooms.first_live_position(room_id)
        assert room
        if follows:
            # The rest of an import that was cut short, or of a log that has grown.
            after = range(follows + 1, follows + 1 + count)
            if messages.first_position(connection, after) is None and not (live and after.stop > middle):
                return after.start, True
        last = messages.before(connection, room_id, room.next_position, 1, None)
        if not live and (not last or not self.new or self.new[0].time >= last[0].message.time):
            return room.next_position, True
        return min(
            messages.first_position(connection, rooms.positions_of(room_id)) or middle, middle
        ) - count, False


def _storable(message: Message, prefix: str, mark: str) -> Message:
    if max(map(len, (message.id, message.sender, message.native_thread or ""))) > 2 * LONGEST_ID:
        raise UnbraidError(f"The id, sender or thread of message {message.id!r:.60} is too long. Shorten it.")
    return replace(
        message,
        id=prefix + message.id,
        time=min(max(message.time, 0), LAST_SECOND),
        sender=storable(message.sender),
        name=storable(message.name),
        text=storable(message.text),
        reply_to=message.reply_to and prefix + message.reply_to,
        root=message.root and prefix + message.root,
        thread=message.thread and f"{mark}:{message.thread}",
    )


def _clashes(message: Message, known: Identity | None) -> bool:
    """Whether another message has this one's id. Matrix's event ids are unique everywhere."""
    if known is None or message.id.startswith("$"):
        return False
    return known.time != message.time or (known.sender != message.sender and not known.erased)


def _account(message: Message) -> str:
    """For a relayed speaker, the relay's account."""
    _, via, account = message.sender.rpartition(" via @")
    return f"@{account}" if via else message.sender
