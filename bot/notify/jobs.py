"""The two halves of an unasked post: a costly one that only reads, and a short one that writes."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from bot.replies.outbox import Audience, Reply, enqueue
from storage import rooms
from storage.database import Connection
from storage.ids import PostId
from storage.rooms import Room


class Draft(NamedTuple):
    cause: str
    reply: Reply | None
    """None if there is nothing to tell, and only something to record."""
    audience: Audience
    is_current: Callable[[Connection], bool]
    """Whether the settings and threads that it rests on are as they were."""
    record: Callable[[Connection, PostId | None], None]
    """Notes what was told, so that it is told once."""


class Job(NamedTuple):
    key: Hashable
    """After a post, a fault or a `prepare` that gave None, jobs with this key rest."""
    rest_seconds: float
    room: Room
    """As it was before any message was read."""
    prepare: Callable[[Connection], Draft | None]
    skip: Callable[[Connection], None] = lambda _: None
    """What to record after a fault."""


def finish(connection: Connection, job: Job, draft: Draft) -> bool:
    """Queue the post and record it in one transaction, so that it goes out once. Returns whether it did."""
    # An edit or an erasure raises the revision. The job then stays due, and is prepared again.
    if rooms.lock(connection, job.room.id).revision != job.room.revision or not draft.is_current(connection):
        return False
    queued = enqueue(connection, draft.cause, draft.reply, draft.audience) if draft.reply else None
    draft.record(connection, queued.post_id if queued else None)
    return queued is not None
