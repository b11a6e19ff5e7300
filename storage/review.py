"""What people have found wrong with threads, and the threads that wait for a review."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, exists, func, select, tuple_

from models.measures.satisfaction import BadCase, Fault
from models.message import Origin
from storage import corrections, roles
from storage.browsing import Cursor, Paged, among_latest, sliced
from storage.corrections import CorrectionAction
from storage.database import AMONG, Connection, in_chunks, values_among
from storage.ids import Position, RoomId, ThreadNumber
from storage.ratings import LOW, Scale, counts
from storage.satisfaction import known_votes
from storage.tables import corrections as correction_rows
from storage.tables import links, post_messages, posts, threads, votes
from storage.tables import messages as message_rows
from storage.visibility import OPERATOR, REASON, Viewer, visible_to

DOUBTFUL = 0.5
"""A link below this confidence is more likely wrong than right."""

LATEST_LINKS = 5000
"""Doubtful links are looked for among this many of a room's latest messages."""


class ReviewCause(StrEnum):
    SUMMARIES = "summaries"
    RATINGS = "ratings"
    LINKS = "links"


class ReviewReason(NamedTuple):
    """Why a thread should be reviewed: a number of 👎, of low ratings, or else of doubtful links."""

    thread: ThreadNumber
    because: ReviewCause
    number: int
    lowest: float
    faults: tuple[str, ...] = ()
    """What the 👎 say was wrong."""


class Objection(NamedTuple):
    """Someone said that the answer was wrong in a summary which quoted the message at this position."""

    position: Position
    user: str
    time: float
    shown_at: float
    id: int


_c, _m, _p, _t, _v = correction_rows.c, message_rows.c, posts.c, threads.c, votes.c
_OF_ANSWER = [CorrectionAction(each).value for each in ("answer", "write", "check", "reopen", "discussion")]
_OF_TITLE = [CorrectionAction.RENAME.value, CorrectionAction.CONFIRM.value]


def _is_thumbs_down() -> ColumnElement[bool]:
    """The condition on `votes` and `posts` for a 👎 that its author has not replaced with a 👍.

    Someone who names two faults has two of them.
    """
    later, post = votes.alias().c, posts.alias().c
    same = (
        later.post_id == post.id,
        post.room_id == _p.room_id,
        post.thread == _p.thread,
        later.user_id == _v.user_id,
    )
    is_later = tuple_(later.time, later.id) > tuple_(_v.time, _v.id)
    replaced = exists().where(*same, later.scale == Scale.USEFUL.value, later.value == 1, is_later)
    return (_v.scale == Scale.USEFUL.value) & (_v.value == 0) & ~replaced.correlate(votes, posts)


_OBJECTIONS = (
    select(post_messages.c.position, _v.user_id, _v.time, _p.time, _v.id)
    .join_from(post_messages, votes, _v.post_id == post_messages.c.post_id)
    .join(posts, _p.id == _v.post_id)
    .where(post_messages.c.position.in_(AMONG), post_messages.c.quoted)
    .where(_v.bad_case == Fault.ANSWER.value, _is_thumbs_down())
)


def objections(connection: Connection, positions: Collection[Position], viewer: Viewer) -> list[Objection]:
    """Those that the viewer may know of."""
    found = [Objection(*row) for row in in_chunks(connection, _OBJECTIONS, positions)]
    if not found or viewer is OPERATOR:
        return found
    visible = values_among(
        connection, select(_v.id).where(visible_to(viewer, REASON)), _v.id, [each.id for each in found]
    )
    return [each for each in found if each.id in visible]


def outweigh(connection: Connection, room_id: RoomId, users: Collection[str], asker: str) -> bool:
    """Whether these people's word is enough against an answer: two members', the asker's or a helper's."""
    return len(users) > 1 or any(
        user == asker or roles.may_curate(connection, room_id, user) for user in users
    )


def to_review(
    connection: Connection,
    room_id: RoomId,
    viewer: Viewer,
    because: ReviewCause | None,
    limit: int,
    cursor: Cursor | None,
) -> Paged[ReviewReason]:
    """Threads that nobody has reviewed since: those with a 👎, the worst rated, then the most doubtful."""
    reasons, start = dict[int, ReviewReason](), cursor[1] if cursor else 0
    if because in (None, ReviewCause.SUMMARIES):
        reasons = {each.thread: each for each in _with_thumbs_down(connection, room_id, viewer)}
    for reason, query in (
        (ReviewCause.RATINGS, _rated_low(connection, room_id, viewer)),
        (ReviewCause.LINKS, _with_doubtful_links(room_id, viewer)),
    ):
        if because in (None, reason) and len(reasons) <= start + limit:
            for thread, number, lowest in connection.execute(query):
                reasons.setdefault(thread, ReviewReason(thread, reason, number, lowest))
    return sliced(list(reasons.values()), limit, start)


def _rated(
    connection: Connection, room_id: RoomId, viewer: Viewer
) -> tuple[ColumnElement[int], Select[*tuple[Any, ...]]]:
    """The thread that holds now what a summary showed, and the ratings of summaries with that thread."""
    post, rated, shown = posts.alias(), threads.alias(), post_messages.alias()
    first = select(_m.thread).join_from(message_rows, shown, shown.c.position == _m.position)
    first = first.where(shown.c.post_id == post.c.id).order_by(_m.position).limit(1)
    holder = case(
        (rated.c.merged_into.is_(None), rated.c.number), else_=first.correlate(post).scalar_subquery()
    )
    its_row = (rated.c.room_id == post.c.room_id) & (rated.c.number == post.c.thread)
    held = select(post.c.id, holder.label("now")).join_from(post, rated, its_row).subquery()
    query = select(held.c.now).join_from(votes, posts, _p.id == _v.post_id).join(held, held.c.id == _p.id)
    is_left = exists().where(_t.room_id == room_id, _t.number == held.c.now, _t.size > 0).correlate(held)
    return held.c.now, query.where(known_votes(connection, room_id, viewer), is_left)


def _with_thumbs_down(connection: Connection, room_id: RoomId, viewer: Viewer) -> Iterator[ReviewReason]:
    """The latest first. A 👎 is dealt with by a later correction of what it names, or else of anything."""
    now, query = _rated(connection, room_id, viewer)
    fault = case((visible_to(viewer, REASON), _v.bad_case))

    def corrected(actions: list[str]) -> ColumnElement[bool]:
        since = _c.room_id == room_id, _c.thread == now, _c.time >= _v.time, _c.undone_at.is_(None)
        return exists().where(*since, _c.action.in_(actions)).correlate_except(correction_rows)

    regrouped = corrections.reviewed(room_id, now, since=_v.time)
    dealt_with = case(
        {
            Fault.ANSWER.value: corrected(_OF_ANSWER),
            Fault.TITLE.value: corrected(_OF_TITLE),
            Fault.GROUPING.value: regrouped,
        },
        value=fault,
        else_=corrected(_OF_ANSWER + _OF_TITLE) | regrouped,
    )
    query = (
        query.add_columns(_v.user_id, fault)
        .where(_is_thumbs_down(), ~dealt_with)
        .order_by(_v.time.desc(), _v.id)
    )
    by_thread = defaultdict[ThreadNumber, list[tuple[str, str | None]]](list)
    for thread, user, named in connection.execute(query):
        by_thread[thread].append((user, named))
    for thread, given in by_thread.items():
        users, faults = map(set, zip(*given, strict=True))
        yield ReviewReason(
            thread,
            ReviewCause.SUMMARIES,
            len(users),
            0,
            tuple(each.value for each in Fault if each in faults),
        )


def _rated_low(connection: Connection, room_id: RoomId, viewer: Viewer) -> Select[*tuple[Any, ...]]:
    count, lowest, (now, query) = func.count(), func.min(_v.value), _rated(connection, room_id, viewer)
    # Moving a message into a thread mends one that lacked it, but not one that mixes topics.
    lacks = _v.bad_case.is_distinct_from(BadCase.MIXED.value)
    return (
        query.add_columns(count, lowest)
        .where(_v.scale == Scale.GROUPING.value, _v.value <= LOW, counts([room_id]))
        .where(
            *(
                ~corrections.reviewed(room_id, each, since=_v.time, also_into=lacks)
                for each in (_p.thread, now)
            )
        )
        .group_by(now)
        .order_by(lowest, count.desc(), now.desc())
    )


def _with_doubtful_links(room_id: RoomId, viewer: Viewer) -> Select[Any, Any, Any]:
    count, lowest = func.count(), func.min(links.c.confidence)
    return (
        select(_m.thread, count, lowest)
        .join_from(links, message_rows)
        .where(among_latest(room_id, LATEST_LINKS, links.c.position), ~_m.erased, visible_to(viewer))
        .where(links.c.confidence < DOUBTFUL, links.c.origin == Origin.MODEL.value)
        .where(~corrections.placement_reviewed(room_id))
        .group_by(_m.thread)
        .order_by(count.desc(), lowest, _m.thread.desc())
    )
