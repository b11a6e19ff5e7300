"""Full-text search, ranked by thread: the words may be spread over a question and its answer."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    bindparam,
    column,
    func,
    literal_column,
    select,
    table,
)

from storage import rooms
from storage.database import Connection
from storage.ids import Position, RoomId, ThreadNumber
from storage.tables import messages
from storage.visibility import Viewer, visible_to

MAX_WORDS = 8
_LATEST = 400
"""How many of its latest matches count for each word, which bounds the time of a search."""
_FIRST_SPAN = 10_000
_WORD = re.compile(r"[^\W_]{1,64}")
_COMMON = re.compile(
    "a|an|and|are|as|at|be|but|by|can|do|does|for|from|has|have|how|i|if|in|is|it|its|me|my|no|not|of|on|or"
    "|s|so|t|that|the|this|to|was|we|what|when|where|which|who|why|will|with|you"
)
_index = table("message_words", column("rowid", BigInteger), column("message_words"))


class Hit(NamedTuple):
    thread: ThreadNumber
    position: Position
    """The thread's message that holds most of the words."""
    score: int


class Scope(NamedTuple):
    """Which of a room's messages count, and the hints that keep a search of them quick."""

    only: Sequence[ColumnElement[bool]] = ()
    """Conditions on `messages`, tried on each match."""
    among: Sequence[ColumnElement[bool]] = ()
    """Conditions whose messages an index can list."""
    span: range | None = None
    """No message that counts lies outside these positions."""
    latest: int = _LATEST


_WHOLE_ROOM = Scope()


def words_of(query: str) -> list[str]:
    """The words that are searched for. They hold no punctuation, so none is an operator."""
    words = list(dict.fromkeys(_WORD.findall(query.lower())))
    return ([word for word in words if not _COMMON.fullmatch(word)] or words)[:MAX_WORDS]


def search(
    connection: Connection,
    room_id: RoomId,
    query: str,
    viewer: Viewer,
    limit: int,
    scope: Scope = _WHOLE_ROOM,
) -> list[Hit]:
    """The best threads first: those with more of the words, and rarer ones; then the most recent."""
    words, span = words_of(query), scope.span or rooms.positions_of(room_id)
    room = None if connection.dialect.name == "sqlite" or scope.among else rooms.get(connection, room_id)
    end = min(span.stop, room.next_position) if room else span.stop

    def matches(some: Sequence[str]) -> dict[Position, ThreadNumber]:
        """PostgreSQL reads all of a span's matches to find the latest, so it gets spans that hold enough."""
        matching, found = _matching(connection, some, viewer, scope), dict[Position, ThreadNumber]()
        stop, reach = span.stop, _FIRST_SPAN if room else len(span)
        while stop > span.start and len(found) < scope.latest:
            start = max(end - reach, span.start)
            part = {"first": start, "last": stop - 1, "limit": scope.latest - len(found)}
            found |= {row.position: row.thread for row in connection.execute(matching, part).all()}
            stop, reach = start, 2 * reach * scope.latest // len(found) if found else len(span)
        return found

    # A common word's latest matches may not reach back to the one message that has all the words.
    complete = matches(words) if len(words) > 1 else {}
    thread_scores: Counter[ThreadNumber] = Counter()
    message_scores: dict[tuple[ThreadNumber, Position], float] = {}
    for word in words:
        found = matches([word]) | complete
        weight = round(100 * (1 + math.log(1 + _LATEST / max(len(found), 1)) / 4))
        thread_scores.update(dict.fromkeys(found.values(), weight))
        for position, thread in found.items():
            message_scores[thread, position] = message_scores.get((thread, position), 0) + weight
    best: dict[ThreadNumber, tuple[float, int]] = {}
    for (thread, position), score in message_scores.items():
        best[thread] = max(best.get(thread, (0, 0)), (score, -position))
    ranked = sorted(best, key=lambda n: (thread_scores[n], best[n][0], -best[n][1]), reverse=True)
    enough = max(thread_scores.values(), default=0) / 2
    return [
        Hit(n, Position(-best[n][1]), thread_scores[n]) for n in ranked[:limit] if thread_scores[n] > enough
    ]


def _matching(connection: Connection, words: Sequence[str], viewer: Viewer, scope: Scope) -> Select[Any, Any]:
    """The position and thread of each visible message that holds all the words, latest first."""
    query = select(messages.c.position, messages.c.thread).where(*scope.only, visible_to(viewer))
    if connection.dialect.name == "sqlite":
        position = _index.c.rowid
        found = _index.c.message_words.match(" ".join(f'"{word}"' for word in words))
        query = query.join_from(_index, messages, messages.c.position == position)
        if scope.among:
            # This spares reading each match's row. Without the sum, FTS5 would search once for each position.
            listed = select(messages.c.position).where(*scope.among).correlate(None)
            query = query.where((position + 0).in_(listed))
    else:
        position = messages.c.position
        wanted = func.plainto_tsquery(literal_column("'english'"), " ".join(words))
        found = literal_column("message_words").bool_op("@@")(wanted)
        query = query.where(*scope.among)
    query = query.where(found, position.between(bindparam("first"), bindparam("last")))
    return query.order_by(position.desc()).limit(bindparam("limit"))
