"""What the statistics are made from: ratings, reviewed threads, questions and moves."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, literal, select, true, tuple_

from models.message import Move
from models.negotiation.authority import Authority
from storage import corrections
from storage.browsing import among_latest, unindexed
from storage.database import Connection, chunks, rows_among, values_among
from storage.ids import PostId, RoomId, ThreadNumber
from storage.ratings import Scale, about_thread, counts, showing, showing_any
from storage.tables import messages, post_messages, posts, sentences, threads, votes
from storage.threads import Sight, seen_by
from storage.visibility import OPERATOR, REASON, Viewer, visible_to


class Rating(NamedTuple):
    """It does not say whose it is: people may rate in a direct chat."""

    time: float
    post_id: PostId
    thread: ThreadNumber
    model: str
    scale: str
    value: int
    bad_case: str | None
    reason: str
    fault: str | None
    """What a 👎 says was wrong."""
    counted: bool
    """False if its author has rated the thread again on this scale."""


class Tally(NamedTuple):
    """How many ratings are alike in all else."""

    step: int
    model: str
    scale: str
    value: int
    bad_case: str | None
    size: int


class Review(NamedTuple):
    """A rating, with the positions of the thread that was rated and of the one that a moderator left."""

    thread: ThreadNumber
    value: int
    rated: frozenset[int]
    corrected: frozenset[int]


class Question(NamedTuple):
    state: str | None
    asked_at: float | None
    answered_at: float | None


class Informant(NamedTuple):
    sender: str
    name: str
    authority: Authority


_r, _p, _m, _t = votes.c, posts.c, messages.c, threads.c
_OF_GROUPING = _r.scale == Scale.GROUPING.value
_BAD_CASE, _FAULT = case((_OF_GROUPING, _r.bad_case)), case((~_OF_GROUPING, _r.bad_case))
_COLUMNS = _r.time, _r.post_id, _p.thread, _p.model, _r.scale, _r.value, _BAD_CASE


def first_rated(connection: Connection, room_id: RoomId, viewer: Viewer) -> float | None:
    query = select(_r.time).join(posts).where(known_votes(connection, room_id, viewer), _OF_GROUPING)
    time: float | None = connection.scalar(query.order_by(_r.time).limit(1))
    return time


def tallies(
    connection: Connection, room_id: RoomId, viewer: Viewer, since: float, borders: Sequence[float]
) -> list[Tally]:
    """The ratings that count from a time on, by the steps between rising `borders`. Latest first."""
    step = case(*((_r.time < border, at) for at, border in enumerate(borders)), else_=len(borders))
    alike = step.label("step"), _p.model, _r.scale, _r.value, _r.bad_case
    query = select(*alike, func.count()).join_from(votes, posts).group_by("step", *alike[1:])
    query = query.where(known_votes(connection, room_id, viewer), _r.time >= since, counts([room_id]))
    return [Tally(*row) for row in connection.execute(query.order_by(func.max(_r.time).desc())).all()]


def latest_ratings(
    connection: Connection,
    room_id: RoomId,
    viewer: Viewer,
    limit: int,
    *,
    before: tuple[float, int] | None = None,
    thread: ThreadNumber | None = None,
    only_counted: bool = False,
) -> list[Rating]:
    """Latest first, from before a time and post. Ties with the last come too, so that paging skips none.

    For one thread, it gives only the ratings that count, with those of the threads that were merged into it.
    """
    reason = case((visible_to(viewer, REASON), _r.reason), else_="").label("reason")
    counted, listed = counts([room_id]), select(*_COLUMNS, reason, _FAULT).join_from(votes, posts)
    if only_counted or thread is not None:
        query = listed.add_columns(true()).where(counted)
    else:
        query = listed.add_columns(counted)
    query = query.where(known_votes(connection, room_id, viewer))
    if thread is not None:
        query = query.where(about_thread(room_id, thread))
    if before:
        query = query.where(tuple_(_r.time, _r.post_id) < tuple_(*map(literal, before)))
    query = query.order_by(_r.time.desc(), _r.post_id.desc(), _r.user_id, _r.scale, _r.id.desc())
    rows = list(connection.execute(query.limit(limit + 1)))
    if rows[limit:] and (last := rows.pop()[:2]) == rows[-1][:2]:
        tied = connection.execute(query.where(_r.time == last[0], _r.post_id == last[1]))
        rows = [*(row for row in rows if row[:2] != last), *tied]
    if viewer is OPERATOR:
        return [Rating._make(row) for row in rows]
    # A reason may tell of any message that was rated.
    partly_hidden = select(_p.id).where(showing(~visible_to(viewer)))
    hidden = values_among(connection, partly_hidden, _p.id, [row.post_id for row in rows if row.reason])
    found = map(Rating._make, rows)
    return [each._replace(reason="") if each.post_id in hidden else each for each in found]


def values_by_room(
    connection: Connection, room_ids: Collection[RoomId], viewer: Viewer, since: float
) -> dict[int, Counter[int]]:
    """How often each room's groupings were given each value."""
    given: dict[int, Counter[int]] = defaultdict(Counter)
    query = select(_p.room_id, _r.value, func.count()).join_from(votes, posts).group_by(_p.room_id, _r.value)
    for some in chunks(list(room_ids)):
        counted = _p.room_id.in_(some), showing_any(viewer), _OF_GROUPING, _r.time >= since, counts(some)
        for room_id, value, count in connection.execute(query.where(*counted)):
            given[room_id][value] = count
    return given


def reviews(
    connection: Connection, room_id: RoomId, viewer: Viewer, since: float, limit: int
) -> list[Review]:
    """The latest ratings of threads that a moderator corrected or confirmed after they were shown.

    The corrected thread is the one that now holds most of the rated messages, without the messages that
    arrived after the summary was made.
    """
    query = (
        select(_r.post_id, _p.time, _r.value).join_from(votes, posts).where(_OF_GROUPING, _r.time >= since)
    )
    reviewed = corrections.reviewed(room_id, _p.thread, since=_p.time)
    query = query.where(reviewed, known_votes(connection, room_id, viewer), counts([room_id]))
    rated = connection.execute(query.order_by(_r.time.desc()).limit(limit)).all()
    kept = ~_m.erased, visible_to(viewer)
    shown = select(post_messages.c.post_id, _m.position, _m.thread).join(messages).where(*kept)
    now_in = _grouped(connection, shown, post_messages.c.post_id, {row.post_id for row in rated})
    holders = {post: Counter(now.values()).most_common(1)[0][0] for post, now in now_in.items()}
    held = select(_m.thread, _m.position, _m.time).where(_m.room_id == room_id, *kept)
    times = _grouped(connection, held, _m.thread, set(holders.values()))
    return [
        Review(
            holders[post],
            value,
            frozenset(now_in[post]),
            # What was shown had been said by then, whatever its sender's clock claims.
            frozenset(at for at, said in times[holders[post]].items() if said <= time or at in now_in[post]),
        )
        for post, time, value in rated
        if post in holders
    ]


def questions(connection: Connection, sight: Sight, since: float, limit: int) -> list[Question]:
    """Of the latest threads that were last spoken in during the period, discussions too."""
    columns = _t.last_position, _t.last_time, _t.state, _t.asked_at, _t.answered_at
    query = select(*columns).where(sight.stored, seen_by(sight.viewer)).order_by(_t.last_position.desc())
    rows: list[Sequence[Any]] = [*connection.execute(query.limit(limit))]
    rows += [[getattr(each, column.name) for column in columns] for each in sight.own.values()]
    latest = sorted(rows, key=itemgetter(0), reverse=True)[:limit]
    return [Question(*row[2:]) for row in latest if row[1] >= since]


def speakers(
    connection: Connection, room_id: RoomId, viewer: Viewer, since: float, latest: int
) -> list[Informant]:
    """Those who gave or asked for information in the period, within the room's latest messages."""
    gives, asks = (func.count().filter(sentences.c.move == move.value) for move in (Move.K1, Move.K2))
    query = select(_m.sender, func.max(_m.name), gives, asks).join_from(messages, sentences)
    recent = (among_latest(room_id, latest, position) for position in (_m.position, sentences.c.position))
    query = query.where(*recent, unindexed(_m.time) >= since, visible_to(viewer))
    query = query.group_by(_m.sender).having(gives + asks > 0)
    return [Informant(sender, name, Authority(*moves)) for sender, name, *moves in connection.execute(query)]


def known_votes(connection: Connection, room_id: RoomId, viewer: Viewer) -> ColumnElement[bool]:
    """The room's ratings that the viewer may know of, put so that SQLite reads them by their time."""
    room = unindexed(_p.room_id) if connection.dialect.name == "sqlite" else _p.room_id
    return (room == room_id) & showing_any(viewer)


def _grouped(
    connection: Connection, query: Select[Any], key: Any, keys: Collection[int]
) -> dict[int, dict[int, Any]]:
    """Rows of a key, a position and a value, in the order of the positions."""
    groups: dict[int, dict[int, Any]] = defaultdict(dict)
    for group, position, value in sorted(map(tuple, rows_among(connection, query, key, keys))):
        groups[group][position] = value
    return groups
