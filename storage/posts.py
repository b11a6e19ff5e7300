"""What the bot has posted, and the outbox of what it has yet to."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypedDict, Unpack

from sqlalchemy import Select, bindparam, delete, exists, func, insert, select, update

from storage.database import Connection, chunks, first_as, insert_new
from storage.ids import MatrixRoomKey, Position, PostId, RoomId, ThreadNumber
from storage.tables import askers, inbox, matrix_rooms, outbox, post_messages, posts


class Priority(IntEnum):
    """A waiting post goes out only after those with a lower number."""

    REPLY = 0
    NOTIFICATION = 1
    DIGEST = 2
    SUGGESTION = -1
    """It is of use only at once."""


@dataclass(frozen=True, slots=True)
class Post:
    id: PostId
    transaction_id: str
    account: str
    time: float
    room_id: RoomId | None
    thread: ThreadNumber | None
    model: str | None
    matrix_room_id: MatrixRoomKey | None
    event_id: str | None
    withdrawn: bool

    @property
    def is_summary(self) -> bool:
        """Other posts that name a thread, such as the thanks for a rating, show none of its messages."""
        return self.model is not None


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    """An entry of the outbox. Without a Matrix room it is for the asker's direct chat."""

    post_id: PostId
    matrix_room_id: MatrixRoomKey | None
    asker: str
    needs_encryption: bool
    not_before: float
    priority: int
    is_redaction: bool


class Subject(TypedDict, total=False):
    room_id: RoomId | None
    thread: ThreadNumber | None
    model: str | None


class Delivery(TypedDict, total=False):
    matrix_room_id: MatrixRoomKey | None
    asker: str
    needs_encryption: bool
    digest: str
    not_before: float
    priority: int


_p, _o, _s = posts.c, outbox.c, post_messages.c
_ADD = insert(posts).returning(_p.id)
_ADD_SHOWN, _ENQUEUE = insert(post_messages), insert(outbox)
_GET = select(posts, _o.content).join(outbox).where(_p.id == bindparam("post"))
_TWIN = select(_o.post_id).where(_o.digest == bindparam("digest")).limit(1)
_COUNT = select(func.count()).select_from(outbox).where(_o.asker == bindparam("asker"))
# The subquery makes both databases start from the outbox, which is short.
_account = select(_p.account).where(_p.id == _o.post_id).scalar_subquery()
_WAITING = (
    select(_o.post_id, _o.matrix_room_id, _o.asker, _o.needs_encryption, _o.not_before)
    .add_columns(_o.priority, _o.content.is_(None))
    .where(_account == bindparam("account"))
    .where(~exists().where(inbox.c.matrix_room_id == _o.matrix_room_id))
    .order_by(_o.post_id)
)
_SHOWN = select(_s.position).where(_s.post_id == bindparam("post")).order_by(_s.position)
_CONFIRM = (
    update(posts)
    .where(_p.transaction_id == bindparam("transaction"), _p.event_id.is_(None))
    .returning(_p.id, _p.withdrawn)
)
_DISCARD = delete(outbox).where(_o.post_id == bindparam("post"))


def add(
    connection: Connection,
    transaction_id: str,
    account: str,
    shown: Mapping[Position, bool],
    **about: Unpack[Subject],
) -> PostId:
    """Record a post. `shown` tells, for each position, whether the post quotes that message."""
    row = {"transaction_id": transaction_id, "account": account, "time": time.time(), **about}
    post_id: PostId = connection.execute(_ADD, row).scalar_one()
    if shown:
        rows = [{"post_id": post_id, "position": at, "quoted": quoted} for at, quoted in shown.items()]
        connection.execute(_ADD_SHOWN, rows)
    return post_id


def enqueue(
    connection: Connection, post_id: PostId, content: dict[str, Any], **delivery: Unpack[Delivery]
) -> None:
    connection.execute(_ENQUEUE, {"post_id": post_id, "content": content, **delivery})


def add_asker(connection: Connection, post_id: PostId, user: str) -> None:
    connection.execute(insert_new(connection, askers), {"post_id": post_id, "user_id": user})


def identical_waiting(connection: Connection, digest: str) -> PostId | None:
    twin: PostId | None = connection.scalar(_TWIN, {"digest": digest})
    return twin


def count_waiting(connection: Connection, asker: str) -> int:
    return connection.scalar(_COUNT, {"asker": asker}) or 0


def count_recent(connection: Connection, account: str, priority: Priority, after: float, now: float) -> int:
    """How many posts of this priority wait that were made after a time, and not by a clock that was ahead."""
    recent = _o.priority == priority, _p.account == account, _p.time.between(after, now)
    return connection.scalar(select(func.count()).select_from(outbox.join(posts)).where(*recent)) or 0


def waiting(connection: Connection, account: str) -> list[OutboxEntry]:
    """The outbox, oldest first, but for rooms whose latest events have not been read: they may forbid it."""
    return [OutboxEntry(*row) for row in connection.execute(_WAITING, {"account": account})]


def with_content(connection: Connection, post_id: PostId) -> tuple[Post, dict[str, Any] | None] | None:
    """A post that is still in the outbox."""
    row = connection.execute(_GET, {"post": post_id}).first()
    return (Post(*row[:-1]), row.content) if row else None


def shown(connection: Connection, post_id: PostId) -> list[Position]:
    """The positions of the messages that a summary showed as its thread."""
    return list(connection.scalars(_SHOWN, {"post": post_id}))


def change_waiting(
    connection: Connection,
    post_id: PostId,
    content: dict[str, Any] | None = None,
    **delivery: Unpack[Delivery],
) -> None:
    """Change a post that has not been sent, and never a redaction that has taken its place."""
    values = {**delivery, **({"content": content} if content else {})}
    connection.execute(update(outbox).where(_o.post_id == post_id, _o.content.is_not(None)).values(values))


def confirm(
    connection: Connection, transaction_id: str, matrix_room_id: MatrixRoomKey, event_id: str
) -> None:
    """The homeserver has the post, as its answer or the next sync says, whichever comes first."""
    sent = {"transaction": transaction_id, "matrix_room_id": matrix_room_id, "event_id": event_id}
    if row := connection.execute(_CONFIRM, sent).first():
        discard(connection, row.id)
        if row.withdrawn:
            connection.execute(_ENQUEUE, {"post_id": row.id, "matrix_room_id": matrix_room_id})


def discard(connection: Connection, post_id: PostId) -> None:
    connection.execute(_DISCARD, {"post": post_id})


def discard_for_direct_chat(connection: Connection, account: str, asker: str) -> int:
    """Drop the replies that wait for a direct chat with someone to be opened. Returns how many."""
    waiting = _o.asker == asker, _o.matrix_room_id.is_(None), _account == account
    return connection.execute(delete(outbox).where(*waiting)).rowcount


def discard_digests(connection: Connection, asker: str, room_id: RoomId | None) -> None:
    """Drop someone's waiting digests of one room, or of all."""
    about = select(_p.room_id).where(_p.id == _o.post_id).scalar_subquery()
    removal = delete(outbox).where(_o.asker == asker, _o.priority == Priority.DIGEST)
    connection.execute(removal.where(about == room_id) if room_id else removal)


def withdraw_quoting(connection: Connection, positions: Collection[Position], since: float = 0) -> None:
    """Drop the waiting posts that quote these messages, and queue redactions of the sent ones.

    Posts that were made before `since` stay.
    """
    for some in chunks(list(positions)):
        quoting = select(_s.post_id).where(_s.position.in_(some), _s.quoted)
        affected = _p.id.in_(quoting), _p.time >= since, ~_p.withdrawn
        withdrawal = update(posts).where(*affected).values(withdrawn=True)
        for post in connection.execute(withdrawal.returning(_p.id, _p.matrix_room_id, _p.event_id)).all():
            discard(connection, post.id)
            if post.event_id:
                connection.execute(_ENQUEUE, {"post_id": post.id, "matrix_room_id": post.matrix_room_id})


def postpone_redaction(connection: Connection, post_id: PostId, pause: Callable[[int], float]) -> int:
    """Keep a redaction that was refused, for a pause that depends on the refusals. Returns their number."""
    this = _o.post_id == post_id
    count: int = (connection.scalar(select(_o.refusals).where(this)) or 0) + 1
    connection.execute(
        update(outbox).where(this).values(refusals=count, not_before=time.time() + pause(count))
    )
    return count


def retry_redactions(connection: Connection, matrix_room_id: MatrixRoomKey) -> None:
    """The bot's membership or power in a room has changed, so it may now be allowed to redact there."""
    refused = _o.matrix_room_id == matrix_room_id, _o.refusals > 0
    connection.execute(update(outbox).where(*refused).values(not_before=0))


def refused_redactions(connection: Connection) -> list[tuple[str, str]]:
    """The Matrix room and the event of each post that the bot must redact, and has not been allowed to."""
    query = select(matrix_rooms.c.matrix_id, _p.event_id).join_from(outbox, posts)
    query = query.join(matrix_rooms, matrix_rooms.c.id == _o.matrix_room_id).where(_o.refusals > 0)
    return [(room, event) for room, event in connection.execute(query.order_by(_o.post_id))]


def id_of(connection: Connection, transaction_id: str) -> PostId | None:
    post_id: PostId | None = connection.scalar(select(_p.id).where(_p.transaction_id == transaction_id))
    return post_id


def get(connection: Connection, post_id: PostId) -> Post | None:
    return _latest(connection, select(posts).where(_p.id == post_id))


def find(connection: Connection, matrix_room_id: MatrixRoomKey, event_id: str) -> Post | None:
    return _latest(connection, select(posts).filter_by(event_id=event_id, matrix_room_id=matrix_room_id))


def last_summary(
    connection: Connection,
    *,
    asker: str | None = None,
    matrix_room_id: MatrixRoomKey | None = None,
    room_id: RoomId | None = None,
    thread: ThreadNumber | None = None,
    before: PostId | None = None,
) -> Post | None:
    """The latest summary that was sent and that meets each condition given."""
    query = select(posts).where(_p.model.is_not(None), _p.event_id.is_not(None))
    if before is not None:
        query = query.where(_p.id < before)
    if asker is not None:
        query = query.join(askers).where(askers.c.user_id == asker)
    for column, value in ((_p.matrix_room_id, matrix_room_id), (_p.room_id, room_id), (_p.thread, thread)):
        if value is not None:
            query = query.where(column == value)
    return _latest(connection, query)


def _latest(connection: Connection, query: Select[Any]) -> Post | None:
    return first_as(Post, connection, query.order_by(_p.id.desc()).limit(1))
