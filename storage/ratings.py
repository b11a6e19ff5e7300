"""Ratings. `votes` holds each that was not taken back, and only a person's latest counts: see `counts`."""

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import CTE, ColumnElement, delete, exists, literal, select, true, tuple_, update

from storage import rooms
from storage.database import Connection, first_as, insert_new
from storage.ids import PostId, RoomId, ThreadNumber
from storage.tables import commands, messages, post_messages, posts, threads, votes
from storage.visibility import OPERATOR, Viewer, readership_now, visible_to

LOW = 3
"""A grouping rated this or less is a bad case (Jiang et al. 2021, §5)."""


class Scale(StrEnum):
    GROUPING = "grouping"
    """1 to 5: are the right messages grouped? `bad_case` may hold a `BadCase`."""
    USEFUL = "useful"
    """0 or 1: did the summary help? `bad_case` may hold a `Fault`."""
    SUGGESTION = "suggestion"
    """0 or 1: did a suggested answer help? It rates no summary, so `!rate` never touches it."""


class Vote(NamedTuple):
    event_id: str
    post_id: PostId
    scale: str
    value: int
    time: float
    bad_case: str | None
    versions: list[list[Any]] | None


class Version(NamedTuple):
    """What a `!rate` said before it was edited."""

    edit: str | None
    """The edit that had said it. None for the command as it was first sent."""
    scale: str
    value: int
    bad_case: str | None


_v, _p, _t = votes.c, posts.c, threads.c
_OF_SUMMARY = _v.scale != Scale.SUGGESTION.value
_VOTES = select(*(_v[name] for name in Vote._fields)).join(posts).order_by(_v.time.desc(), _v.id.desc())


def showing_any(viewer: Viewer) -> ColumnElement[bool]:
    """The condition on `posts` under which the viewer may know how one was rated."""
    return true() if viewer is OPERATOR else showing(visible_to(viewer))


def showing(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The condition on `posts` that one showed a message which meets a condition."""
    shown = post_messages.c.post_id == _p.id, post_messages.c.position == messages.c.position
    return exists().where(*shown, condition).correlate(posts)


def counts(room_ids: Collection[RoomId]) -> ColumnElement[bool]:
    """The condition on `votes` and `posts` that a rating is its author's latest for its thread and scale.

    It is worked out on reading, so that merging two threads and undoing that both take effect at once.
    """
    later, post, merged = votes.alias(), posts.alias(), _merged(room_ids)
    own, other = merged.alias(), merged.alias()
    # As a subquery, so that both databases go from the thread's few posts to their ratings.
    is_replaced = exists().where(
        later.c.post_id == post.c.id,
        later.c.user_id == _v.user_id,
        later.c.scale == _v.scale,
        tuple_(later.c.time, later.c.post_id, later.c.id) > tuple_(_v.time, _v.post_id, _v.id),
    )
    replacing = exists().where(post.c.room_id == _p.room_id, is_replaced.correlate(votes, post))
    in_thread = replacing.where(post.c.thread == _p.thread)
    in_merged_thread = replacing.where(
        own.c.room_id == _p.room_id,
        own.c.number == _p.thread,
        other.c.room_id == own.c.room_id,
        other.c.target == own.c.target,
        post.c.thread == other.c.number,
    )
    was_merged = tuple_(_p.room_id, _p.thread).in_(select(merged.c.room_id, merged.c.number))
    return ~in_thread.correlate(votes, posts) & ~(was_merged & in_merged_thread.correlate(votes, posts))


def about_thread(room_id: RoomId, number: ThreadNumber) -> ColumnElement[bool]:
    """The condition on `posts` that one is about this thread, or about one that was merged with it."""
    merged = _merged([room_id])
    own, other = merged.alias(), merged.alias()
    related = select(other.c.number).where(own.c.number == number, other.c.target == own.c.target)
    return (_p.room_id == room_id) & _p.thread.in_(related.union(select(literal(number))))


def _merged(room_ids: Collection[RoomId]) -> CTE:
    """Pairs of a summarised thread and each later thread that took it in. Each of those is its own pair."""
    post = posts.alias()
    its_row = _t.room_id == post.c.room_id, _t.number == post.c.thread
    target = select(_t.merged_into).where(*its_row).scalar_subquery()
    chain = (
        select(post.c.room_id, post.c.thread.label("number"), target.label("target"))
        .where(post.c.room_id.in_(room_ids), post.c.thread.is_not(None), target.is_not(None))
        .cte(recursive=True)
    )
    onward = _t.room_id == chain.c.room_id, _t.number == chain.c.target, _t.merged_into.is_not(None)
    chain = chain.union(select(chain.c.room_id, chain.c.number, _t.merged_into).where(*onward))
    targets = select(chain.c.room_id, chain.c.target.label("number"), chain.c.target)
    return select(chain).union(targets).cte()


def vote(
    connection: Connection,
    event_id: str,
    post_id: PostId,
    user: str,
    scale: Scale,
    value: int,
    time: float,
    reason: str = "",
    bad_case: str | None = None,
    versions: Sequence[Sequence[object]] = (),
) -> None:
    whose = {"event_id": event_id, "post_id": post_id, "user_id": user, "scale": scale.value}
    what: dict[str, object] = {
        "value": value,
        "time": time,
        "reason": reason,
        "bad_case": bad_case,
        "versions": versions or None,
    }
    if (reason or bad_case) and (room_id := connection.scalar(select(_p.room_id).where(_p.id == post_id))):
        what |= {
            "horizon": rooms.lock(connection, room_id).next_position,
            **readership_now(connection, room_id)._asdict(),
        }
    connection.execute(insert_new(connection, votes), whose | what)


def vote_of_event(connection: Connection, event_id: str, user: str | None = None) -> Vote | None:
    return first_as(
        Vote, connection, _VOTES.where(_v.event_id == event_id, _v.user_id == user if user else true())
    )


def latest_vote(
    connection: Connection, room_id: RoomId, user: str, thread: ThreadNumber | None = None
) -> Vote | None:
    about = _p.room_id == room_id if thread is None else about_thread(room_id, thread)
    return first_as(Vote, connection, _VOTES.where(about, _OF_SUMMARY, _v.user_id == user).limit(1))


def forget_reason(connection: Connection, event_id: str) -> bool:
    """Delete the words of one vote. Returns whether it had any."""
    change = update(votes).where(_v.event_id == event_id, _v.reason != "").values(reason="")
    return connection.execute(change).rowcount > 0


def take_back_edit(connection: Connection, event_id: str, is_redacted: Callable[[str], object]) -> str | None:
    """Give an edited `!rate` its latest earlier value that is not redacted, without words, or else remove it.

    Returns the edit that gave that value, if one did.
    """
    this = _v.event_id == event_id
    versions = [Version(*each) for each in connection.scalar(select(_v.versions).where(this)) or ()]
    if not (versions := [each for each in versions if not (each.edit and is_redacted(each.edit))]):
        take_back_event(connection, event_id)
        return None
    edit, scale, value, case = versions.pop()
    connection.execute(
        update(votes)
        .where(this)
        .values(scale=scale, value=value, bad_case=case, reason="", versions=versions)
    )
    return edit


def take_back_event(connection: Connection, event_id: str) -> bool:
    """Remove the vote that an event cast, if any. A 👎 takes along the reactions that explained it."""
    row = connection.execute(select(votes).where(_v.event_id == event_id)).first()
    if row is None:
        return False
    gone = _v.id == row.id
    if (row.scale, row.value, row.bad_case) == (Scale.USEFUL, 0, None):
        alike = (_v.post_id == row.post_id) & (_v.user_id == row.user_id) & (_v.scale == row.scale)
        gone |= alike & (_v.id > row.id) & _v.bad_case.is_not(None) & ~_was_typed()
    return _take_back(connection, gone)


def take_back(connection: Connection, room_id: RoomId, number: ThreadNumber, user: str) -> Scale | None:
    """Remove someone's votes for a thread on one scale, and return that scale.

    It is the scale of their latest `!rate`, or if they only reacted, of their latest reaction.
    """
    theirs = (
        select(_v.id, _v.scale)
        .join(posts)
        .where(about_thread(room_id, number), _v.user_id == user, _OF_SUMMARY)
    )
    rows = connection.execute(theirs.order_by(_was_typed().desc(), _v.time.desc(), _v.id.desc())).all()
    if not rows:
        return None
    _take_back(connection, _v.id.in_([row.id for row in rows if row.scale == rows[0].scale]))
    return Scale(rows[0].scale)


def forget_person(connection: Connection, user: str) -> None:
    _take_back(connection, _v.user_id == user)


def forget_room(connection: Connection, room_id: RoomId) -> None:
    _take_back(connection, _v.post_id.in_(select(_p.id).where(_p.room_id == room_id)))


def _was_typed() -> ColumnElement[bool]:
    return exists().where(commands.c.event_id == _v.event_id).correlate(votes)


def _take_back(connection: Connection, condition: ColumnElement[bool]) -> bool:
    return connection.execute(delete(votes).where(condition)).rowcount > 0
