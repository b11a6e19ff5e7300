"""A person's rating of a summary is the latest of their votes that still stands."""

from enum import StrEnum

from sqlalchemy import ColumnElement, delete, exists, insert, select, true

from storage.database import Connection, insert_new
from storage.ids import PostId, RoomId
from storage.tables import messages, post_messages, posts, ratings, votes
from storage.visibility import OPERATOR, Viewer, visible_to

LOW = 3
"""A grouping rated this or less is a bad case (Jiang et al. 2021, §5)."""


class Scale(StrEnum):
    GROUPING = "grouping"
    """1 to 5: are the right messages grouped?"""
    USEFUL = "useful"
    """0 or 1: did the summary help?"""


def showing_any(viewer: Viewer) -> ColumnElement[bool]:
    """The condition on `posts` under which the viewer may know how one was rated."""
    return true() if viewer is OPERATOR else showing(visible_to(viewer))


def showing(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The condition on `posts` that one showed a message which meets a condition."""
    shown = post_messages.c.post_id == posts.c.id, post_messages.c.position == messages.c.position
    return exists().where(*shown, condition).correlate(posts)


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
) -> None:
    whose = {"event_id": event_id, "post_id": post_id, "user_id": user, "scale": scale.value}
    what = {"value": value, "time": time, "reason": reason, "bad_case": bad_case}
    connection.execute(insert_new(connection, votes), whose | what)
    _count_latest(connection, post_id, user, scale)


def take_back_event(connection: Connection, event_id: str) -> bool:
    """Remove the vote that a redacted event cast, if it cast one."""
    return _take_back(connection, votes.c.event_id == event_id)


def take_back(connection: Connection, post_id: PostId, user: str) -> bool:
    mine = votes.c.post_id == post_id, votes.c.user_id == user, votes.c.scale == Scale.GROUPING.value
    return _take_back(connection, *mine)


def forget_person(connection: Connection, user: str) -> None:
    _take_back(connection, votes.c.user_id == user)


def forget_room(connection: Connection, room_id: RoomId) -> None:
    _take_back(connection, votes.c.post_id.in_(select(posts.c.id).where(posts.c.room_id == room_id)))


def _take_back(connection: Connection, *conditions: ColumnElement[bool]) -> bool:
    removal = delete(votes).where(*conditions).returning(votes.c.post_id, votes.c.user_id, votes.c.scale)
    changed = {tuple(row) for row in connection.execute(removal)}
    for post_id, user, scale in changed:
        _count_latest(connection, post_id, user, Scale(scale))
    return bool(changed)


def _count_latest(connection: Connection, post_id: PostId, user: str, scale: Scale) -> None:
    key = {"post_id": post_id, "user_id": user, "scale": scale.value}
    connection.execute(delete(ratings).filter_by(**key))
    names = ratings.c.keys()
    latest = select(*(votes.c[name] for name in names)).filter_by(**key).order_by(votes.c.id.desc()).limit(1)
    connection.execute(insert(ratings).from_select(names, latest))
