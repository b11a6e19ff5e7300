"""Takes one log into its room, a batch at a time. A batch is stored whole or not at all."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from bot.commands.dispatch import parser_for
from bot.core.services import Services
from bot.history.importing.log import ImportCounts, Log
from bot.history.importing.matching import Matcher
from bot.history.importing.planning import LOOKAHEAD, ImportPlanner, Threaded, placing_times, renumbered
from bot.history.importing.throttle import WriteThrottle
from bot.ingest.events import Edit, MessageEvent
from bot.ingest.policy import IngestPolicy, SkipReason
from bot.ingest.recorder import Recorder
from models.message import Message
from models.text import LAST_SECOND
from storage import corrections, exclusions, history, people, rooms
from storage.database import Connection, chunks
from storage.ids import Position
from storage.messages import StoredMessage

BATCH = 2000
_BATCH_BESIDE_A_BOT = 250
"""A bot that has to wait for one of these is not noticeably later."""
T = TypeVar("T")


class Import:
    def __init__(self, services: Services, throttle: WriteThrottle, log: Log) -> None:
        self._services = services
        self._throttle = throttle
        self._log = log
        with services.database.read() as connection:
            self._matcher = Matcher(connection, log)
            self._commands = (
                parser_for(connection, services.config, log.room_id) if log.has_commands else None
            )
        allowed = history.positions_for(log.room_id, live=log.is_live_room)
        self._planner = ImportPlanner(services.model, log.room_id, allowed)
        self._cursor: int | None = None
        # A log's own thread labels mean nothing in another log.
        first = next(((e.message.time, e.message.sender, e.message.text) for e in log.events[:1]), None)
        self._label_prefix = hashlib.sha256(ascii(first).encode()).hexdigest()[:10]

    def run(self) -> Iterator[ImportCounts]:
        """Yields what became of each batch's messages, once it is committed."""
        self._redact()
        size = min(BATCH, _BATCH_BESIDE_A_BOT) if self._throttle.beside_a_bot else BATCH
        for start in range(0, len(self._log.events), size):
            ahead = self._log.events[start : start + size + LOOKAHEAD]
            times = placing_times([event.message for event in ahead])
            counts = None
            while counts is None:
                counts = self._attempt(ahead[:size], times)
            yield counts
        self._edit()
        self._amend(_erase_copy, self._log.deleted)

    def _attempt(self, some: Sequence[MessageEvent], times: Sequence[float]) -> ImportCounts | None:
        """The model runs outside any transaction. Returns None if the room changed meanwhile."""
        log, planner = self._log, self._planner
        skipped, new, steps = Counter[SkipReason](), list[MessageEvent](), list[Message | int]()
        with self._services.database.read() as connection:
            room = rooms.get(connection, log.room_id)
            assert room
            corrected = corrections.last_id(connection, room.id)
            policy = self._policy(connection, some)
            current = [log.edits.fold(event, policy.excluded) for event in some]
            matches = self._matcher.match(
                connection,
                [event.message for event in current],
                {event.message.id: event.message.text for event in some},
            )
            new_times = []
            for original, event, match, moment in zip(some, current, matches, times, strict=False):
                if match.position is not None:
                    skipped[SkipReason.DUPLICATE] += 1
                    steps.append(match.position)
                elif reason := policy.skip_reason(
                    event, self._commands, was_away=event.message.id in log.while_away
                ):
                    skipped[reason] += 1
                elif event.message.id in log.awaited:
                    skipped[SkipReason.AWAITED] += 1
                else:
                    new.append(original)
                    new_times.append(moment)
                    steps.append(self._as_in_room(event, match.id))
            plan = planner.plan(connection, self._cursor, steps, new_times)

        def add_alias(recorder: Recorder, alias: tuple[MessageEvent, Position]) -> None:
            event, position = alias
            recorder.add_alias(position, replace(event, visibility=log.audience(event).history))
            if event.message.id in policy.excluded:
                recorder.redact(event.message.id)

        aliased = [
            (e, m.position) for e, m in zip(some, matches, strict=True) if m.is_new_alias and m.position
        ]
        self._amend(add_alias, aliased, BATCH)

        def write(connection: Connection, threaded: Threaded) -> bool:
            now = rooms.lock(connection, room.id)
            unchanged = (now.revision, corrections.last_id(connection, room.id)) == (room.revision, corrected)
            if (
                not (unchanged and people.hold_off_opt_outs(connection))
                or self._policy(connection, some) != policy
            ):
                return False
            threaded = renumbered(threaded, room, now)
            stored = [
                StoredMessage(each, at, event.user, visibility, key, erased=not each.message.text)
                for each, at, event in zip(threaded.new, plan.positions, new, strict=True)
                for key, visibility in [log.audience(log.edits.fold(event, policy.excluded))]
            ]
            recorder = Recorder(connection, self._services.threaders, room.id)
            recorder.add_history(stored, threaded.threads, threaded.sequences)
            recorder.revise(threaded.revised)
            for event, each in zip(new, stored, strict=True) if log.edits else ():
                recorder.add_versions(
                    each.position, each.message.id, event.message.text, log.edits.of(event, policy.excluded)
                )
            recorder.close()
            return True

        if new and not self._throttle.write(write, planner.thread(plan, room)):
            return None
        self._cursor = plan.cursor
        known = [match.position for match in matches if match.position is not None]
        self._matcher.claim(sorted([*plan.positions, *known]))
        return ImportCounts(len(new), skipped)

    def _policy(self, connection: Connection, some: Sequence[MessageEvent]) -> IngestPolicy:
        ids = [event.message.id for event in some if event.message.id.startswith("$")]
        ids += [edit.id for event in some for edit in self._log.edits.of(event)] if self._log.edits else []
        return IngestPolicy.load(connection, self._services.config, self._log.room_id, ids)

    def _as_in_room(self, event: MessageEvent, id: str) -> Message:
        """The message under the ids that it, and those that it points to, have in the room."""
        message, renamed = event.message, self._matcher.renamed
        reply_to, root = message.reply_to, message.root
        return replace(
            message,
            id=id,
            time=min(max(message.time, 0), LAST_SECOND),
            reply_to=reply_to and renamed.get(reply_to, reply_to),
            root=root and renamed.get(root, root),
            thread=message.thread and f"{self._label_prefix}:{message.thread}",
            audience=self._log.audience(event),
        )

    def _redact(self) -> None:
        """Erase what the log shows to be deleted, and keep it out of older logs too."""
        for some in chunks(sorted(self._log.redacted), 200):
            with self._services.database.read() as connection:
                unseen = set(some).difference(exclusions.among(connection, self._log.room_id, some))
            self._amend(Recorder.redact, sorted(unseen), len(some))

    def _edit(self) -> None:
        """Take in edits of messages that were stored before."""
        for some in chunks(list(self._log.edits)):
            with self._services.database.read() as connection:
                ids = [edit.id for edit in some]
                done = history.edits_among(connection, self._log.room_id, ids)
                done.update(exclusions.among(connection, self._log.room_id, ids))
            self._amend(_apply_edit, [edit for edit in some if edit.id not in done])

    def _amend(self, change: Callable[[Recorder, T], object], items: Sequence[T], at_once: int = 20) -> None:
        """Change stored messages, with so many items in each transaction."""

        def write(connection: Connection, some: Sequence[T]) -> None:
            recorder = Recorder(connection, self._services.threaders, self._log.room_id)
            for item in some:
                change(recorder, item)
            recorder.close()

        for some in chunks(items, at_once):
            self._throttle.write(write, some)


def _apply_edit(recorder: Recorder, edit: Edit) -> None:
    if stored := recorder.editable(edit):
        recorder.edit(stored, edit)


def _erase_copy(recorder: Recorder, deleted: MessageEvent) -> None:
    """A copy from another record that matched no event is the message that its sender redacted then."""
    if recorder.adopt_copy(deleted):
        recorder.redact(deleted.message.id)
