"""Writes a room's messages, edits and redactions, inside the caller's transaction."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from bot.core.threaders import Threaders
from bot.ingest.content import kind_of
from bot.ingest.duplicates import MINUTE, closest, with_single_spaces
from bot.ingest.events import Edit, MessageEvent
from bot.ingest.state import HIDING
from bot.threads.refresh import resequence
from models.message import ThreadedMessage
from models.model import Model
from models.threader import HISTORY, Threader
from storage import erasure, exclusions, gaps, history, messages, people, revisions, rooms, threads
from storage.database import Connection
from storage.exclusions import Exclusion
from storage.ids import MatrixRoomKey, Position, RoomId
from storage.messages import StoredMessage
from storage.room_values import strictest
from storage.rooms import Room
from storage.visibility import OPERATOR


class WriteBuffer:
    """New messages and counters of any number of rooms, which then take a few statements in all."""

    def __init__(self, connection: Connection, model: Model) -> None:
        self._connection, self._version = connection, model.version
        self.messages: list[StoredMessage] = []
        self.rooms: dict[RoomId, Room] = {}
        self.last_events: dict[MatrixRoomKey, str] = {}

    def write(self) -> None:
        if self.messages:
            messages.add(self._connection, self.messages, self._version)
            threads.grow(self._connection, self.messages)
        if self.rooms:
            rooms.save_counters(self._connection, self.rooms.values())
        gaps.save_last_events(self._connection, self.last_events)
        self.messages, self.rooms, self.last_events = [], {}, {}


class Recorder:
    """Locks one room, and gathers its new messages and redactions until `close`.

    It is its threader's `Past`. Given a `shared` buffer, it leaves the writing of new messages to that
    buffer's owner.
    """

    def __init__(
        self, connection: Connection, threaders: Threaders, room_id: RoomId, shared: WriteBuffer | None = None
    ) -> None:
        self._connection = connection
        self._is_shared = shared is not None
        self._buffer = shared or WriteBuffer(connection, threaders.model)
        if room_id in self._buffer.rooms:
            self._buffer.write()
        self._threaders = threaders
        self.room = rooms.lock(connection, room_id)
        self.model, self._kept = threaders.model, threaders.take(self.room)
        self._threads: dict[str, int | None] = {}
        self._latest: dict[str, str] = {}
        self._earlier = range(0)
        """The positions in which a native thread is looked for."""
        self._stored: Callable[[ThreadedMessage], StoredMessage]
        """Adds where it lies to the message that is being placed."""
        self._redacted: list[str] = []

    def look_up(self, event_ids: Collection[str]) -> None:
        """Answer the coming `thread_of` calls with one query."""
        missing = [event_id for event_id in event_ids if event_id not in self._threads]
        self._threads |= dict.fromkeys(missing) | messages.threads_of(self._connection, self.room.id, missing)

    def thread_of(self, message_id: str) -> int | None:
        self.look_up([message_id])
        return self._threads[message_id]

    def latest_in(self, native_thread: str) -> str | None:
        return self._latest.get(native_thread) or messages.latest_in(
            self._connection, native_thread, self._earlier
        )

    def roots_in(self, thread: int) -> Collection[str]:
        self._buffer.write()
        return revisions.roots_in(self._connection, self.room.id, [thread]).get(thread, ())

    def tail(self, message_id: str) -> list[ThreadedMessage]:
        self._buffer.write()
        return [each.threaded for each in revisions.tail(self._connection, self.room.id, message_id)]

    def may_move(self, branch: Sequence[ThreadedMessage], target: int | None) -> bool:
        self._buffer.write()
        return revisions.may_move(self._connection, self.room.id, branch, target)

    def add(self, placed: ThreadedMessage) -> None:
        message = placed.message
        self._threads[message.id] = placed.thread
        if message.native_thread:
            self._latest[message.native_thread] = message.id
        self._buffer.messages.append(self._stored(placed))

    def revise(self, changed: Sequence[ThreadedMessage]) -> None:
        self._buffer.write()
        revisions.save(self._connection, self.room.id, changed)
        self._threads |= {each.message.id: each.thread for each in changed}

    def record(
        self, event: MessageEvent, matrix_room_id: MatrixRoomKey, reserved: Position | None = None
    ) -> None:
        """Thread a live message, unless it is stored already.

        One whose key came late takes the position that was `reserved`, and is threaded from what came before.
        """
        if self.thread_of(event.message.id) is not None:
            return
        self._erase_redacted()
        # Only a message from a while ago can be in a log that was imported.
        if event.message.time < time.time() - MINUTE and self._has_imported() and self.adopt_copy(event):
            return
        if reserved is None:
            self._kept.threader = self._kept.threader or self._threader_at(self.room.next_position)
            self._place(self._kept.threader, event, matrix_room_id, self.reserve())
            return
        self._latest.clear()
        self._place(self._threader_at(reserved, first_pass=True), event, matrix_room_id, reserved)
        self._latest.clear()
        self._forget_threaders()

    def original_of(self, event_id: str) -> str | None:
        """The stored message that an id stands for: its own, an edit's or an alias."""
        if self.thread_of(event_id) is not None:
            return event_id
        return messages.originals_of(self._connection, self.room.id, [event_id]).get(event_id)

    def adopt_copy(self, event: MessageEvent) -> bool:
        """If another record has brought this Matrix message, give that copy its id. Empty text fits any."""
        message, words = event.message, with_single_spaces(event.message.text)
        if self.original_of(message.id):
            return False
        near = history.sent_between(
            self._connection, self.room.id, message.time - MINUTE, message.time + MINUTE, 1000
        )
        if copy := closest(message, (each for each in near if words in ("", with_single_spaces(each.text)))):
            self.add_alias(copy.position, event)
        return copy is not None

    def add_alias(self, position: Position, event: MessageEvent) -> None:
        messages.add_alias(
            self._connection, position, event.message.id, event.user, event.visibility or "joined"
        )
        # Each thread notes who may see it.
        aliased = [each.thread for each in messages.at(self._connection, [position])]
        threads.mark_changed(self._connection, self.room.id, aliased)

    def reserve(self) -> Position:
        """Take the next position."""
        position = self.room.next_position
        self._count(replace(self.room, next_position=Position(position + 1)))
        return position

    def add_history(self, stored: Sequence[StoredMessage], threads: int, sequences: int) -> None:
        """Write messages that an import has threaded, with so many new numbers of threads and sequences."""
        room = self.room
        self.room = replace(
            room,
            next_position=max(room.next_position, Position(stored[-1].position + 1)),
            next_thread=room.next_thread + threads,
            next_sequence=room.next_sequence + sequences,
        )
        self._buffer.messages.extend(stored)
        self._forget_threaders()

    def add_versions(self, position: Position, message_id: str, original: str, edits: Sequence[Edit]) -> None:
        """Keep a message's first text and its edits, since redacting an edit brings back the text before."""
        if edits:
            versions = [(edit.id, edit.time, edit.text) for edit in edits]
            messages.add_versions(self._connection, position, message_id, original, versions)

    def editable(self, edit: Edit) -> StoredMessage | None:
        """The message that an edit changes. Only its sender can edit it, and no edit undoes an erasure."""
        self._erase_redacted()
        self._buffer.write()
        stored = messages.find(self._connection, self.room.id, edit.target, OPERATOR)
        return stored if stored and stored.user == edit.user and not stored.erased else None

    def edit(self, stored: StoredMessage, edit: Edit) -> None:
        self.add_versions(stored.position, stored.message.id, stored.message.text, [edit])
        self._show_latest_version(stored)
        # The message now holds words that only the edit's readers may see.
        history = strictest(stored.history, edit.visibility or stored.history)
        if history != stored.history:
            messages.limit_history(self._connection, stored.position, history)
            self._forget_threaders()
            threads.mark_changed(self._connection, self.room.id, [stored.thread])
        if edit.visibility in HIDING and stored.matrix_room_id:
            people.exclude_departed(self._connection, stored.matrix_room_id, stored.position)

    def redact(self, event_id: str) -> None:
        """Erase a message, or take back an edit. Redactions that follow each other share their statements."""
        self._redacted.append(event_id)

    def close(self) -> None:
        self._erase_redacted()
        if not self._is_shared:
            self._buffer.write()
        if self._kept.threader:
            self._threaders.keep(self.room, self._kept)

    def _has_imported(self) -> bool:
        if self._kept.has_imported is None:
            start, live = rooms.positions_of(self.room.id).start, rooms.first_live_position(self.room.id)
            self._kept.has_imported = history.next_taken(self._connection, start, live) < live
        return self._kept.has_imported

    def _threader_at(self, position: Position, *, first_pass: bool = False) -> Threader:
        """A threader that has seen the live messages before the position. No import changes those."""
        self._buffer.write()
        earlier = range(rooms.first_live_position(self.room.id), position)
        window = messages.last_among(self._connection, earlier, HISTORY)
        return Threader(self.model, [stored.threaded for stored in window], first_pass=first_pass)

    def _place(
        self, threader: Threader, event: MessageEvent, matrix_room_id: MatrixRoomKey, position: Position
    ) -> None:
        room, history = self.room, event.visibility or "joined"
        self._earlier = range(rooms.positions_of(room.id).start, position)
        self._stored = lambda placed: StoredMessage(placed, position, event.user, history, matrix_room_id)
        threader.next_thread, threader.next_sequence = room.next_thread, room.next_sequence
        threader.place([replace(event.message, audience=(matrix_room_id, history))], self)
        self._count(replace(room, next_thread=threader.next_thread, next_sequence=threader.next_sequence))

    def _count(self, room: Room) -> None:
        self.room = self._buffer.rooms[room.id] = room

    def _forget_threaders(self) -> None:
        """Earlier messages have changed, so every threader of the room must be rebuilt."""
        self._kept.threader = None
        self._count(replace(self.room, revision=self.room.revision + 1))
        self._buffer.write()

    def _erase_redacted(self) -> None:
        if not self._redacted:
            return
        connection, room_id, event_ids, self._redacted = self._connection, self.room.id, self._redacted, []
        self._buffer.write()
        exclusions.add(connection, room_id, event_ids, Exclusion.REDACTED)
        if positions := [each.position for each in messages.with_ids(connection, room_id, event_ids)]:
            erasure.erase_messages(connection, room_id, positions)
            self.room = rooms.lock(connection, room_id)
            if self._kept.threader and len(positions) == 1:
                self._kept.threader.replace(messages.at(connection, positions)[0].threaded)
            else:
                self._kept.threader = None
        for stored in messages.at(connection, erasure.erase_edits(connection, room_id, event_ids)):
            self._show_latest_version(stored)

    def _show_latest_version(self, stored: StoredMessage) -> None:
        connection, room_id = self._connection, self.room.id
        text = messages.winning_text(connection, stored.position)
        if text == stored.message.text:
            return
        threaded = stored.threaded.with_text(text)
        message = replace(threaded.message, kind=kind_of(text, stored.message.kind))
        messages.rewrite(connection, stored.position, replace(threaded, message=message))
        threads.recount(connection, room_id, [stored.thread])
        decided = resequence(connection, self.model.negotiator, room_id, stored.thread, stored.position)
        self.room = rooms.lock(connection, room_id)
        if self._kept.threader:
            for threaded in decided[-HISTORY:]:
                self._kept.threader.replace(threaded)
