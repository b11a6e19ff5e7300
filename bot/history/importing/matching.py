"""Finds the messages of a log that a room has already, under their own ids or under others."""

import itertools
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from bot.history.importing.log import Log
from bot.ingest.duplicates import MINUTE, closest, is_matrix_id, with_single_spaces
from models.message import Message
from storage import history
from storage.database import Connection
from storage.history import StoredText
from storage.ids import Position

_MAX_NEARBY = 10_000


class StoredAs(NamedTuple):
    id: str
    """Its id in the room. Line numbers and the like are ids only within their own log."""
    position: Position | None
    """Where it is stored already."""
    is_new_alias: bool = False
    """Whether it is a Matrix event that was first stored from another record."""


class Matcher:
    """Goes through a log in order. Each stored message stands for at most one of the log's."""

    def __init__(self, connection: Connection, log: Log) -> None:
        self._log = log
        earliest, latest = log.span
        # Not a minute wider: an "ok" that ends one day's log is not the one that opens the next.
        self._first = earliest - earliest % MINUTE
        self._last = latest + (MINUTE - 0.001 if latest % MINUTE == 0 else 1)
        self._overlaps = bool(history.sent_between(connection, log.room_id, self._first, self._last, 1))
        self._claimed = array("q")
        self._claimed_out_of_order: set[int] = set()
        self.renamed: dict[str, str] = {}
        """The room's id for each message that is replied to and has another id there."""

    def match(
        self, connection: Connection, some: Sequence[Message], originals: Mapping[str, str]
    ) -> list[StoredAs]:
        """`originals` gives their texts before any edit.

        It changes nothing but `renamed`, so it may be asked again until `claim` is called.
        """
        found: dict[str, StoredAs] = {}
        rest = list(some)
        for attempt in itertools.count():
            if not rest:
                break
            tried = [(message, _id_for(message, attempt)) for message in rest]
            stored = history.with_ids(connection, self._log.room_id, [id for _, id in tried])
            rest = []
            for message, id in tried:
                known = stored.get(id)
                if known is None or self._is_itself(message, known):
                    found[message.id] = StoredAs(known.id, known.position) if known else StoredAs(id, None)
                else:
                    rest.append(message)
        unknown = [message for message in some if found[message.id].position is None]
        if unknown and self._overlaps:
            used = {match.position for match in found.values()}
            found |= self._by_content(connection, unknown, originals, used)
        self.renamed |= {id: to.id for id, to in found.items() if to.id != id and id in self._replied_to}
        return [found[message.id] for message in some]

    def claim(self, positions: Iterable[Position]) -> None:
        """These stored messages are accounted for."""
        for position in positions if self._overlaps else ():
            if not self._claimed or position > self._claimed[-1]:
                self._claimed.append(position)
            else:
                self._claimed_out_of_order.add(position)

    @cached_property
    def _replied_to(self) -> set[str]:
        return {id for event in self._log.events for id in (event.message.reply_to, event.message.root) if id}

    def _is_claimed(self, position: Position) -> bool:
        at = bisect_left(self._claimed, position)
        return position in self._claimed[at : at + 1] or position in self._claimed_out_of_order

    def _is_itself(self, message: Message, known: StoredText) -> bool:
        """Whether the stored message with this id is the same one. Matrix's ids are unique everywhere."""
        if is_matrix_id(known.id) or known.alias == message.id:
            return True
        if known.time != message.time:
            return False
        if self._log.numbered_by_line:
            alike = known.erased or (known.sender, known.text) == (message.sender, message.text)
            return alike and not self._is_claimed(known.position)
        return known.sender == message.sender or known.erased

    def _by_content(
        self,
        connection: Connection,
        some: Sequence[Message],
        originals: Mapping[str, str],
        used: Collection[int | None],
    ) -> dict[str, StoredAs]:
        free: dict[str, list[StoredText]] = defaultdict(list)
        for known in set(self._nearby(connection, sorted({message.time for message in some}))):
            if known.position not in used and not self._is_claimed(known.position):
                free[with_single_spaces(known.text)].append(known)
        found: dict[str, StoredAs] = {}
        taken: set[Position] = set()
        # What has no equal may be a message that was erased, which must not come back.
        for texts in ([each.text for each in some], [originals[each.id] for each in some], [""] * len(some)):
            for message, text in zip(some, texts, strict=True):
                candidates = (
                    each for each in free.get(with_single_spaces(text), ()) if each.position not in taken
                )
                if message.id not in found and (best := closest(message, candidates)):
                    taken.add(best.position)
                    found[message.id] = StoredAs(
                        best.id, best.position, is_new_alias=is_matrix_id(message.id)
                    )
        return found

    def _nearby(self, connection: Connection, times: Sequence[float]) -> Iterator[StoredText]:
        first, last = max(times[0] - MINUTE, self._first), min(times[-1] + MINUTE, self._last)
        found = history.sent_between(connection, self._log.room_id, first, last, _MAX_NEARBY)
        if len(found) < _MAX_NEARBY or times[-1] - times[0] < MINUTE:
            yield from found
        else:
            yield from self._nearby(connection, times[: len(times) // 2])
            yield from self._nearby(connection, times[len(times) // 2 :])


def _id_for(message: Message, attempt: int) -> str:
    return f"{message.time:.0f}.{attempt}:{message.id}" if attempt else message.id
