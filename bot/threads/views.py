"""Threads with their summaries, made from what one person may see and from nothing else."""

import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import quote

from cachetools import TTLCache

from bot.core.analyser import Analyser
from models.message import ThreadedMessage
from models.summary import Analysis, Quote, State, Summary, quotes, summarise
from models.summary.markup import has_words
from storage import analyses, messages, threads
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Thread
from storage.visibility import Viewer

_ANSWER_LENGTH = 300


class EarlierAnswer(NamedTuple):
    stored: StoredMessage
    quote: Quote


@dataclass(frozen=True, slots=True)
class ThreadView:
    number: ThreadNumber
    messages: list[StoredMessage]
    """Oldest first, none of them erased, and at least one."""
    summary: Summary
    earlier_answer: EarlierAnswer | None = None
    """A suggested answer that the asker accepted. It lies in another thread, so it is not in the summary."""


def view_of(
    connection: Connection, analyser: Analyser, room_id: RoomId, number: ThreadNumber, viewer: Viewer
) -> ThreadView | None:
    """The thread with this number, or the one that it was merged into. None if the viewer sees none of it."""
    thread = threads.get(connection, room_id, number)
    return _views(connection, analyser, room_id, [thread], viewer).get(thread.number) if thread else None


def views_of(
    connection: Connection,
    analyser: Analyser,
    room_id: RoomId,
    numbers: Collection[ThreadNumber],
    viewer: Viewer,
) -> dict[ThreadNumber, ThreadView]:
    """A page of threads, in the order given. Those that are hidden or were merged away are left out."""
    return _views(connection, analyser, room_id, threads.numbered(connection, room_id, numbers), viewer)


def corrected_summary(thread: Thread, visible: Sequence[ThreadedMessage], analysis: Analysis) -> Summary:
    """The model's summary, overruled by what people decided."""
    if thread.given_state == State.DISCUSSION and analysis.state is not State.DISCUSSION:
        analysis = replace(analysis, state=State.DISCUSSION, outcome=None)
    summary = summarise(visible, analysis, answer=thread.given_answer)
    if thread.given_state and thread.given_state != summary.state:
        # The asker's last word reads as a confirmation or a complaint by the state, so it no longer fits.
        summary = replace(summary, state=State(thread.given_state), outcome=None)
    if thread.given_state == State.UNANSWERED:
        summary = replace(summary, answers=(), answer_confidence=None)
    # A title that someone gave may tell of messages that this viewer cannot see.
    if thread.given_title and len(visible) >= thread.size:
        summary = replace(summary, title=thread.given_title)
    return summary


def permalink(stored: StoredMessage, via: str) -> str | None:
    """None for a message from a log that is not Matrix's."""
    if stored.matrix_id is None or not stored.message.id.startswith("$"):
        return None
    room, event = quote(stored.matrix_id, safe="!:"), quote(stored.message.id, safe="$:")
    return f"https://matrix.to/#/{room}/{event}?via={quote(via)}"


def _views(
    connection: Connection, analyser: Analyser, room_id: RoomId, rows: Sequence[Thread], viewer: Viewer
) -> dict[ThreadNumber, ThreadView]:
    numbers = [row.number for row in rows]
    visible = messages.of_threads(connection, room_id, numbers, viewer)
    stored, views = analyses.of_threads(connection, room_id, numbers), {}
    for row in rows:
        if thread := [each.threaded for each in visible[row.number]]:
            summary = corrected_summary(row, thread, analyser.analyse(thread, stored.get(row.number)))
            earlier = _earlier_answer(connection, row, viewer)
            views[row.number] = ThreadView(row.number, visible[row.number], summary, earlier)
    return views


def _earlier_answer(connection: Connection, row: Thread, viewer: Viewer) -> EarlierAnswer | None:
    stored = messages.find(connection, row.room_id, row.given_answer, viewer) if row.given_answer else None
    if stored is None or stored.thread == row.number or not has_words(stored.message):
        return None
    return EarlierAnswer(stored, quotes.quote([quotes.Quotable.of(stored.threaded)], _ANSWER_LENGTH))


CACHED_MESSAGES = 10_000
CACHED_SECONDS = 30


class ViewCache:
    """Every change to a thread raises its revision, so no view that is out of date is ever found."""

    def __init__(self, analyser: Analyser) -> None:
        self._analyser = analyser
        self._lock = threading.Lock()
        self._views: TTLCache[tuple[object, ...], ThreadView] = TTLCache(
            CACHED_MESSAGES, CACHED_SECONDS, getsizeof=lambda view: min(len(view.messages), CACHED_MESSAGES)
        )

    def views(
        self, connection: Connection, room_id: RoomId, viewer: Viewer, numbers: Iterable[ThreadNumber]
    ) -> dict[ThreadNumber, ThreadView]:
        rows = threads.numbered(connection, room_id, dict.fromkeys(numbers))
        keys = {row.number: (room_id, row.number, row.revision, viewer) for row in rows}
        with self._lock:
            found = {number: view for number, key in keys.items() if (view := self._views.get(key))}
        if missing := keys.keys() - found.keys():
            made = views_of(connection, self._analyser, room_id, missing, viewer)
            with self._lock:
                # An answer in another thread can change while this thread's revision stays the same.
                self._views.update((keys[n], view) for n, view in made.items() if not view.earlier_answer)
            found |= made
        return {number: found[number] for number in keys if number in found}

    def expire(self) -> None:
        """Call this now and then, so that erased text leaves memory even if no page is shown."""
        with self._lock:
            self._views.expire()
