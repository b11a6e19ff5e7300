"""`!suggest`: offers an earlier answer to a repeated question, and takes the reactions to that offer."""

import time
from typing import NamedTuple

from bot.commands import replies
from bot.commands.builder import ReplyBuilder
from bot.commands.markup import lines, paragraphs
from bot.commands.request import Command, Refusal, Reply, Request
from bot.core.services import Services
from bot.ingest.events import Reaction
from bot.threads.corrections import Corrector, Rejected, Via
from bot.threads.suggestions import Suggestion, least_similarity, new_question, suggestions_for
from bot.threads.views import ThreadView
from models.text import DAY
from storage import messages, posts, ratings, rooms, suggestions, threads
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.posts import Post
from storage.ratings import Scale
from storage.rooms import MatrixRoom, Mode
from storage.suggestions import Made
from storage.threads import Thread
from storage.visibility import may_be_quoted_in

FRESH_SECONDS = 10 * 60
"""An older question gets no suggestion, as after the bot was down."""
MAX_AN_HOUR, MAX_AN_HOUR_FOR_ONE = 6, 2
_RATINGS_COUNT_FOR = 90 * DAY
_LONGEST_THREAD = 200
_VALUES = {"👍": 1, "✅": 1, "👎": 0}

USAGE = "Use {prefix}suggest on or {prefix}suggest off."
ON = (
    "Suggestions are on. When a new question closely matches an earlier one that has a trusted answer,"
    " I offer that answer as a reply."
)
ON_BUT_PRIVATE = " They begin once a moderator says {prefix}mode public."
OFF = "Suggestions are off. A moderator can turn them on with {prefix}suggest on."
OPENING = "This may have been answered before, in thread {thread}:"
CLOSING = "Did this help? React 👍 or 👎. If you asked and this solves it, react ✅."
ACCEPTED = "Thread {thread} is resolved with that answer. {prefix}undo takes that back."


class Offer(NamedTuple):
    asked: ThreadView
    suggestion: Suggestion
    rows: list[Thread]
    """Both threads as they were read."""


def prepare(connection: Connection, services: Services, thread: Thread) -> Offer | None:
    """The costly part, which writes nothing."""
    room_id = thread.room_id
    asked = new_question(connection, services, thread) if thread.size <= _LONGEST_THREAD else None
    if asked is None or not _is_due(connection, services, room_id, asked.messages[0]):
        return None
    rated = suggestions.thumbs(connection, room_id, time.time() - _RATINGS_COUNT_FOR)
    here = rooms.matrix_rooms_of(connection, room_id)[-1]
    for found in suggestions_for(connection, services, room_id, asked, least_similarity(rated[1], rated[0])):
        own = suggestions.thumbs(connection, room_id, answer=found.answer.message.id)
        if own[0] <= own[1] and _may_be_shown(connection, here, asked, found):
            return Offer(
                asked, found, [thread, *threads.numbered(connection, room_id, [found.earlier.number])]
            )
    return None


def post(connection: Connection, services: Services, offer: Offer) -> bool:
    """Queue the suggestion, unless anything that it rests on has changed. Returns whether it did."""
    asked, found, rows = offer
    room, question = rooms.lock(connection, rows[0].room_id), asked.messages[0]
    here = rooms.matrix_rooms_of(connection, room.id)[-1]
    now = threads.numbered(connection, room.id, [row.number for row in rows])
    # Messages are compared too, since an edit may have come between the reading of a thread and of its row.
    current = messages.at(connection, [each.position for each in found.earlier.messages])
    if (
        [row.revision for row in now] != [row.revision for row in rows]
        or current != found.earlier.messages
        or room.mode != Mode.PUBLIC
        or question.matrix_room_id != here.id
        or not _is_due(connection, services, room.id, question)
        or not _may_be_shown(connection, here, asked, found)
    ):
        return False
    page = ReplyBuilder(services.config)
    quotes = lines(
        page.quote(found.earlier, found.question, "Asked by", 120),
        page.quote(found.earlier, found.answer, "Answered by", 260),
    )
    body = paragraphs(OPENING.format(thread=found.earlier.number), quotes, CLOSING)
    # It tells what the new question was about, so it goes if that is deleted.
    shown = page.shown | {question.position: True}
    post_id = posts.add(
        connection,
        _transaction_id(services, question),
        services.account,
        shown,
        room_id=room.id,
        thread=asked.number,
    )
    suggestions.add(connection, post_id, Made(question.message.id, found.answer.message.id))
    relation = replies.replying_to(question.message.id, question.message.root)
    content = replies.notice(body) | relation | replies.offering(("👍", "👎"))
    posts.enqueue(connection, post_id, content, matrix_room_id=here.id, needs_encryption=here.encrypted)
    return True


def reacted_to(connection: Connection, matrix_room: MatrixRoom, reaction: Reaction) -> Post | None:
    """The suggestion that a 👍, 👎 or ✅ is about, if any."""
    found = posts.find(connection, matrix_room.id, reaction.target) if reaction.key[:1] in _VALUES else None
    return found if found and not found.withdrawn and suggestions.of_post(connection, found.id) else None


def react(
    connection: Connection, services: Services, matrix_room: MatrixRoom, suggested: Post, reaction: Reaction
) -> None:
    key, made = reaction.key[:1], suggestions.of_post(connection, suggested.id)
    room = rooms.get(connection, suggested.room_id) if suggested.room_id else None
    if not (made and room) or room.mode == Mode.PAUSED:
        return
    ratings.vote(
        connection, reaction.id, suggested.id, reaction.user, Scale.SUGGESTION, _VALUES[key], reaction.time
    )
    question = messages.find(connection, room.id, made.question, reaction.user) if key == "✅" else None
    if question is None or question.user != reaction.user:
        return
    try:
        thread = _accept(connection, services, question, made.answer)
    except Rejected:
        # A moderator has decided otherwise, or it is so already. The rating counts all the same.
        return
    if room.mode == Mode.PUBLIC and reaction.time > time.time() - FRESH_SECONDS:
        words = ACCEPTED.format(thread=thread, prefix=services.config.bot.prefix)
        relation = replies.replying_to(reaction.target, question.message.root)
        replies.announce(connection, matrix_room, f"accepted {reaction.target}", words, extra=relation)


def _accept(connection: Connection, services: Services, question: StoredMessage, answer: str) -> ThreadNumber:
    """A question that was put into someone else's thread first gets a thread of its own."""
    room_id, number = rooms.room_at(question.position), question.thread
    corrector = Corrector(connection, services, room_id, question.user, Via.CHAT)
    held = messages.of_threads(connection, room_id, [number], question.user)[number]
    if held and held[0].user != question.user:
        own = [
            each.message.id
            for each in held
            if each.user == question.user and each.position >= question.position
        ]
        number = corrector.split(number, own).target
    corrector.accept(number, answer)
    return number


def _transaction_id(services: Services, question: StoredMessage) -> str:
    return replies.transaction_id(services.account, f"suggestion {question.message.id}")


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
        and posts.id_of(connection, _transaction_id(services, question)) is None
    )


def _may_be_shown(connection: Connection, here: MatrixRoom, asked: ThreadView, found: Suggestion) -> bool:
    """The whole of both threads must be open to everyone there, since all of it led to the choice."""
    return may_be_quoted_in(
        connection, here, [each.position for each in asked.messages + found.earlier.messages]
    )


def _suggest(request: Request) -> Reply:
    connection, room, wanted = request.connection, request.room, request.arguments.lower()
    if wanted not in ("", "on", "off"):
        raise Refusal(USAGE.format(prefix=request.prefix))
    if wanted:
        request.require_moderator()
        (suggestions.turn_on if wanted == "on" else suggestions.turn_off)(connection, room.id)
    is_on = suggestions.since(connection, room.id) is not None
    return Reply(
        (ON + ON_BUT_PRIVATE * (room.mode != Mode.PUBLIC) if is_on else OFF).format(prefix=request.prefix)
    )


COMMANDS = (
    Command(
        "suggest",
        "on|off",
        "moderators: offer earlier answers to repeated questions",
        _suggest,
        amendable=True,
    ),
)
