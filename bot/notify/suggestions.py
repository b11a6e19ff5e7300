"""Replies to a repeated question with its earlier answer, in the rooms that have turned that on."""

import time
from dataclasses import replace
from functools import partial

from bot.commands.suggesting import FRESH_SECONDS
from bot.core.services import Services
from bot.notify.jobs import Draft, Job
from bot.replies.builder import THUMBS, ReplyBuilder
from bot.replies.markup import lines, paragraphs
from bot.replies.outbox import Audience, Reply, fits, transaction_id
from bot.search.repeats import Suggestion, least_similarity, new_question, suggestions_for
from bot.threads.views import ThreadView
from models.text import DAY
from storage import messages, posts, rooms, suggestions, threads
from storage.database import Connection
from storage.ids import PostId, RoomId
from storage.messages import StoredMessage
from storage.posts import Priority
from storage.suggestions import Made
from storage.threads import Thread

MAX_AN_HOUR, MAX_AN_HOUR_FOR_ONE = 6, 2
_RATINGS_COUNT_FOR = 90 * DAY
_LONGEST_THREAD = 200
OPENING = "This may have been answered before, in thread {thread}:"
CLOSING = "Did this help? React 👍 or 👎. If you asked and this solves it, react ✅."


def due(connection: Connection, services: Services, now: float) -> list[Job]:
    """Each revision of a thread is looked at once."""
    return [
        Job(
            (room.id, thread.number, thread.revision),
            FRESH_SECONDS,
            room,
            partial(_prepare, services, thread),
        )
        for thread in suggestions.active_threads(connection, services.account, now - FRESH_SECONDS)
        if thread.size <= _LONGEST_THREAD and (room := rooms.get(connection, thread.room_id))
    ]


def _prepare(services: Services, thread: Thread, connection: Connection) -> Draft | None:
    room_id, asked = thread.room_id, new_question(connection, services, thread)
    if asked is None or not _is_due(connection, services, room_id, asked.messages[0]):
        return None
    rated = suggestions.thumbs(connection, room_id, time.time() - _RATINGS_COUNT_FOR)
    for found in suggestions_for(connection, services, room_id, asked, least_similarity(rated[1], rated[0])):
        own = suggestions.thumbs(connection, room_id, answer=found.answer.message.id)
        if own[0] <= own[1] and (draft := _draft(connection, services, thread, asked, found)):
            return draft
    return None


def _draft(
    connection: Connection, services: Services, thread: Thread, asked: ThreadView, found: Suggestion
) -> Draft | None:
    room_id, question, page = thread.room_id, asked.messages[0], ReplyBuilder(services.config)
    quotes = lines(
        page.quote(found.earlier, found.question, "Asked by", 120),
        page.quote(found.earlier, found.answer, "Answered by", 260),
    )
    body = paragraphs(OPENING.format(thread=found.earlier.number), quotes, CLOSING)
    # It tells what the new question was about, so it goes if that is deleted.
    page.shown.add(asked)
    page.shown.quote([question])
    reply = Reply(body, page.shown, asked.number, reactions=THUMBS)
    here = rooms.live_matrix_room(connection, room_id)
    # The whole of both threads must be open to everyone there, since all of it led to the choice.
    if question.matrix_room_id != here.id or not fits(connection, here, page.shown):
        return None

    def is_current(connection: Connection) -> bool:
        [now] = threads.numbered(connection, room_id, [thread.number])
        earlier = messages.at(connection, [each.position for each in found.earlier.messages])
        is_same = now.revision == thread.revision and earlier == found.earlier.messages
        return is_same and _is_due(connection, services, room_id, question)

    def record(connection: Connection, post_id: PostId | None) -> None:
        if post_id:
            suggestions.add(connection, post_id, Made(question.message.id, found.answer.message.id))

    audience = replace(
        Audience.everyone_in(here, question.message.id, question.message.root), priority=Priority.SUGGESTION
    )
    return Draft(f"suggestion {question.message.id}", reply, audience, is_current, record)


def _is_due(connection: Connection, services: Services, room_id: RoomId, question: StoredMessage) -> bool:
    """Whether the question is new, has had no suggestion, and is within the limits."""
    since = suggestions.since(connection, room_id)
    askers = suggestions.recent_askers(connection, room_id, time.time() - 3600)
    return (
        since is not None
        and question.position >= since
        and question.message.time > time.time() - FRESH_SECONDS
        and len(askers) < MAX_AN_HOUR
        and askers.count(question.message.sender) < MAX_AN_HOUR_FOR_ONE
        and posts.id_of(connection, transaction_id(services.account, f"suggestion {question.message.id}"))
        is None
    )
