"""`!suggest`, and the reactions to a suggestion."""

import time

from bot.commands.request import Command, Request
from bot.core.services import Services
from bot.ingest.events import Reaction
from bot.replies.outbox import Audience, Reply, enqueue
from bot.threads.corrections import Corrector, Rejected, Via
from storage import messages, posts, ratings, rooms, suggestions
from storage.database import Connection
from storage.ids import ThreadNumber
from storage.messages import StoredMessage
from storage.ratings import Scale
from storage.rooms import MatrixRoom, Mode

FRESH_SECONDS = 10 * 60
"""An older question gets no suggestion, as after the bot was down."""
_VALUES = {"👍": 1, "✅": 1, "👎": 0}

USAGE = "Use {prefix}suggest on or {prefix}suggest off."
ON = (
    "Suggestions are on. When a new question closely matches an earlier one that has a trusted answer,"
    " I offer that answer as a reply."
)
ON_BUT_PRIVATE = " They begin once a moderator says {prefix}mode public."
OFF = "Suggestions are off. A moderator can turn them on with {prefix}suggest on."
ACCEPTED = "Thread {thread} is resolved with that answer. {prefix}undo takes that back."


def react(connection: Connection, services: Services, matrix_room: MatrixRoom, reaction: Reaction) -> None:
    key = reaction.key[:1]
    suggested = posts.find(connection, matrix_room.id, reaction.target) if key in _VALUES else None
    if not (suggested and suggested.room_id) or suggested.withdrawn:
        return
    made, room = suggestions.of_post(connection, suggested.id), rooms.get(connection, suggested.room_id)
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
        audience = Audience.everyone_in(matrix_room, reaction.target, question.message.root)
        enqueue(connection, f"accepted {reaction.target}", Reply(words), audience)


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


def _suggest(request: Request) -> Reply:
    connection, room, wanted = request.connection, request.room, request.arguments.lower()
    if wanted not in ("", "on", "off"):
        raise request.refusal(USAGE)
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
