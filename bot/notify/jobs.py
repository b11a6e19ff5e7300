"""The two halves of an unasked post: a costly one that only reads, and a short one that writes."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from bot.replies.builder import Shown
from bot.replies.outbox import Audience, Reply, enqueue
from storage import corrections, messages, rooms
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
    rooms.lock(connection, job.room.id)
    shown = draft.reply.shown if draft.reply else Shown()
    # After an erasure the job stays due, and is prepared again. An edit is as if it came just after the post.
    is_stored = messages.are_still_stored(connection, shown.messages, shown.quoted)
    if not (
        is_stored and corrections.all_stand(connection, shown.corrections) and draft.is_current(connection)
    ):
        return False
    queued = enqueue(connection, draft.cause, draft.reply, draft.audience) if draft.reply else None
    draft.record(connection, queued.post_id if queued else None)
    return queued is not None
