"""Ratings, by `!rate` and by reaction."""

import re
import time

from bot.commands import replies
from bot.commands.request import Command, Refusal, Reply, Request
from bot.commands.summaries import RECENT_SECONDS, UNKNOWN_MESSAGE
from bot.core.text import one_line
from bot.ingest.events import Reaction
from models.measures.satisfaction import BadCase, bad_case_in
from storage import people, posts, ratings, room_models, rooms
from storage.database import Connection
from storage.ids import PostId, ThreadNumber
from storage.ratings import LOW, Scale
from storage.rooms import MatrixRoom, Mode

_LONGEST_REASON = 500
_RATING = re.compile(r"([1-5])(?:\ufe0f?\u20e3|/5)?(?:[,:;.]?(?: (.*))?)")
_DECORATION = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
"""Variation selectors and skin tones."""
_REACTIONS = {
    **{f"{value}\u20e3": (Scale.GROUPING, value) for value in range(1, 6)},
    "👍": (Scale.USEFUL, 1),
    "👎": (Scale.USEFUL, 0),
}

RATE_USAGE = (
    "Use {prefix}rate 1 (wrongly grouped) to {prefix}rate 5 (exactly right), and a reason if you like."
)
NOTHING_TO_RATE = "There is no summary to rate yet. Ask for one with {prefix}thread."
NOT_WHILE_PAUSED = "I am paused in that room, and store no new ratings of it."
RATED = "Thanks. Your rating of thread {thread} is {value} of 5."
CASE_NOTED = " Noted: {meaning}."
WHICH_CASE = " To say what is wrong, send {prefix}rate {value} with one of these words: {cases}."
TAKEN_BACK = "Your rating of thread {thread} is gone."
NOT_RATED = "You have not rated that summary of thread {thread}."


def react(connection: Connection, matrix_room: MatrixRoom, reaction: Reaction) -> None:
    meaning = _REACTIONS.get(_DECORATION.sub("", reaction.key))
    post = posts.find(connection, matrix_room.id, reaction.target) if meaning else None
    room = rooms.get(connection, post.room_id) if post and post.room_id else None
    if meaning and post and post.thread is not None and room and room.mode != Mode.PAUSED:
        ratings.vote(connection, reaction.id, post.id, reaction.user, *meaning, reaction.time)


def _rate(request: Request) -> Reply:
    connection, message = request.connection, request.event.message
    if request.arguments.lower() == "undo":
        post_id, thread = _summary_in_question(request)
        gone = ratings.take_back(connection, post_id, request.user)
        return Reply((TAKEN_BACK if gone else NOT_RATED).format(thread=thread))
    rating = _RATING.fullmatch(request.arguments)
    if not rating:
        raise Refusal(RATE_USAGE.format(prefix=request.prefix))
    if request.room.mode == Mode.PAUSED:
        raise Refusal(NOT_WHILE_PAUSED)
    post_id, thread = _summary_in_question(request)
    value, reason = int(rating[1]), one_line(rating[2] or "", _LONGEST_REASON)
    case = bad_case_in(reason) if value <= LOW else None
    if people.opted_out(connection, [request.user]):
        reason = ""
    given = value, message.time, reason, case and case.value
    ratings.vote(connection, message.id, post_id, request.user, Scale.GROUPING, *given)
    event = RATED.format(thread=thread, value=value)
    if case:
        event += CASE_NOTED.format(meaning=case.meaning)
    elif value <= LOW:
        cases = ", ".join(f"{each.value} ({each.meaning})" for each in BadCase)
        event += WHICH_CASE.format(prefix=request.prefix, value=value, cases=cases)
    return Reply(event)


def _summary_in_question(request: Request) -> tuple[PostId, ThreadNumber | None]:
    """The post and thread of the summary replied to, else the last one seen (of the thread replied to)."""
    connection, room_id = request.connection, request.room.id
    if post := request.replied_summary():
        return post.id, post.thread
    number = request.pointed_thread()
    if number is None and request.event.message.reply_to and not request.matrix_room.peer:
        raise Refusal(UNKNOWN_MESSAGE.format(prefix=request.prefix))
    own = posts.last_summary(connection, asker=request.user, room_id=room_id, thread=number)
    if own and own.time > time.time() - RECENT_SECONDS:
        return own.id, own.thread
    public = posts.last_summary(
        connection, matrix_room_id=request.matrix_room.id, room_id=room_id, thread=number
    )
    if seen := [post for post in (own, public) if post]:
        post = max(seen, key=lambda post: post.id)
        return post.id, post.thread
    if number is None:
        raise Refusal(NOTHING_TO_RATE.format(prefix=request.prefix))
    return _unsent_summary(request, number), number


def _unsent_summary(request: Request, number: ThreadNumber) -> PostId:
    """A thread that was never summarised is rated as it stands, which needs a record of its messages."""
    shown = {stored.position: False for stored in request.view(number).messages}
    services, grouping = request.services, f"{request.room.id} {number} {list(shown)}"
    transaction = replies.transaction_id(services.account, grouping)
    model = room_models.version_behind(request.connection, shown)
    known = posts.id_of(request.connection, transaction)
    return known or posts.add(
        request.connection,
        transaction,
        services.account,
        shown,
        room_id=request.room.id,
        thread=number,
        model=model,
    )


COMMANDS = (Command("rate", "1-5 [reason]", "rate how well a thread is grouped; or react 1️⃣–5️⃣", _rate),)
