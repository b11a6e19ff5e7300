"""Searches a room's threads by words and by meaning, among what one person may see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from bot.core.search_index import StoredSegment
from bot.core.services import Services
from bot.search import literal
from bot.threads.views import sight_of, views_of
from models.message import ThreadedMessage
from models.search.encoder import SearchEncoder
from models.search.entry import Entry
from models.search.indexing import entries_of
from models.search.ranking import Match, Query, Scope, rank
from models.search.segment import Mask, Segment
from storage import browsing, messages, search, threads
from storage.browsing import Filter
from storage.corrections import ANSWER, TEXT
from storage.database import Connection, chunks
from storage.ids import RoomId, ThreadNumber
from storage.search import MIXED, StoredThread
from storage.threads import Sight, Thread, Written
from storage.visibility import Viewer

MAX_FOUND = 1000
_MAX_READ_THREADS, _MAX_READ_MESSAGES = 1000, 10_000
"""How much that is not in the index a search reads for itself, the latest threads first."""
_MAX_ENCODED = 6
_PASTED_BONUS = 1.5
"""No other match scores as much."""
_FEW_MESSAGES = 3000
_FEW_SPARE, _MANY_SPARE = 100, 5000


def own_segment(connection: Connection, services: Services, sight: Sight) -> StoredSegment:
    """Indexes what the viewer may see of the threads that are partly hidden."""
    index, found = services.search_index, []
    for some in chunks(list(sight.own)):
        for number, held in messages.of_threads(connection, sight.room_id, some, sight.viewer).items():
            row = sight.own[number]
            entries = index.entries_of(
                [each.threaded for each in held], row.given_title, Written.of(row.given_text).text
            )
            found.append(
                StoredThread(number, row.state, row.first_position, row.last_position, MIXED, entries)
            )
    return StoredSegment(found, {})


@dataclass(frozen=True)
class Search:
    """One person's query."""

    connection: Connection
    services: Services
    viewer: Viewer
    wanted: Filter
    terms: set[int] = field(default_factory=set)
    """Those that `matches` has looked for, with the completions of parts of words."""

    @cached_property
    def query(self) -> Query:
        return Query.of(self.wanted.words, self.services.search_index.encoder)

    def matches(self, room_id: RoomId, limit: int, *, without: Collection[ThreadNumber] = ()) -> list[Match]:
        """The best first, and one for each thread."""
        if not self.query.terms:
            return []
        wanted, passed = self.wanted, list[Match]()
        among = browsing.threads_of_person(self.connection, room_id, wanted, _FEW_MESSAGES)

        def scope(segment: Segment, visible: Mask, in_state: Mask) -> Scope:
            fits = visible & in_state & ~np.isin(segment.threads, list(without))
            if wanted.since is not None:
                fits &= segment.last_times >= wanted.since
            if wanted.until is not None:
                fits &= segment.first_times < wanted.until
            return Scope(
                segment, visible, fits if among is None else fits & np.isin(segment.threads, list(among))
            )

        # The index knows an exchange's dates, but not who wrote when. The database sorts out the rest.
        is_dated = wanted.since is not None or wanted.until is not None
        spare = _MANY_SPARE if wanted.person and (among is None or is_dated) else _FEW_SPARE * is_dated
        sight = sight_of(self.connection, self.services.analyser, room_id, self.viewer)
        own = own_segment(self.connection, self.services, sight)
        if wanted.checked:
            checked = set[int](browsing.with_given(self.connection, sight, ANSWER, TEXT))
            among = checked if among is None else among & checked
        with self.services.search_index.open(self.connection, sight) as index:
            scopes = [
                scope(segment, visible, segment.states == wanted.state.encode() if wanted.state else visible)
                for segment, visible in [*index.segments, *([(own, own.alive)] if sight.own else [])]
            ]
            if index.unindexed:
                read, in_state = self._read(room_id, index.unindexed)
                scopes.append(scope(read, read.alive, np.isin(read.threads, in_state)))
            ranked = self._rank(room_id, scopes, limit + spare)
        for some in chunks(ranked, min(10 * limit, 500)):
            passing = browsing.passing(
                self.connection, room_id, self.viewer, wanted, [each.thread for each in some]
            )
            if wanted.checked:
                views = views_of(self.connection, self.services.analyser, room_id, passing, self.viewer)
                passing = {number for number, view in views.items() if view.summary.checked}
            passed += [match for match in some if match.thread in passing]
            if len(passed) >= limit:
                break
        return passed[:limit]

    def _rank(self, room_id: RoomId, scopes: Sequence[Scope], limit: int) -> list[Match]:
        """Threads that hold the query word for word come first."""
        texts = partial(search.texts_with, self.connection, room_id, self.viewer)
        query = replace(self.query, completions=literal.completions(self.wanted.words, scopes, texts))
        self.terms.update(query.terms, *query.completions.values())
        ranked = rank(query, scopes, limit)
        if not (pasted := literal.pasted(self.wanted.words, scopes, texts)):
            return ranked
        known = {match.thread: match.score for match in ranked}
        first = [
            Match(thread, 0, known.get(thread, 0) + _PASTED_BONUS, False, at) for thread, at in pasted.items()
        ]
        rest = [each for each in ranked if each.thread not in pasted]
        return sorted(first + rest, key=lambda each: -each.score)[:limit]

    def _read(self, room_id: RoomId, numbers: Sequence[ThreadNumber]) -> tuple[Segment, list[ThreadNumber]]:
        """Index some threads for this search alone, and list those in the wanted state.

        All are searched by their words. The few that match best, or else the latest, also get a vector.
        """
        held, rows = dict[int, list[ThreadedMessage]](), dict[int, Thread]()
        in_state, budget = [], _MAX_READ_MESSAGES
        for some in chunks(numbers[:_MAX_READ_THREADS], 50):
            visible = messages.of_threads(self.connection, room_id, some, self.viewer) if budget > 0 else {}
            for row in threads.numbered(self.connection, room_id, visible):
                if thread := [each.threaded for each in visible[row.number]]:
                    held[row.number], budget = thread, budget - len(thread)
                    rows[row.number] = row
                    in_state += [row.number] if self.wanted.state in (None, row.state) else []

        def indexed(number: int, encoder: SearchEncoder | None) -> list[Entry]:
            row = rows[number]
            return entries_of(held[number], row.given_title, encoder, answer=Written.of(row.given_text).text)

        entries = {number: indexed(number, None) for number in held}
        segment = Segment([entry for own in entries.values() for entry in own])
        if self.query.vector is None:
            return segment, in_state
        best = rank(
            Query(self.query.terms, None), [Scope(segment, segment.alive, segment.alive)], _MAX_ENCODED
        )
        likeliest = list(dict.fromkeys([*(match.thread for match in best), *held]))
        for number, count in zip(likeliest, accumulate(len(entries[n]) for n in likeliest), strict=True):
            if count <= _MAX_ENCODED:
                entries[number] = indexed(number, self.services.search_index.encoder)
        return Segment([entry for own in entries.values() for entry in own]), in_state
