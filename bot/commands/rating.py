"""Ratings, by `!rate` and by reaction."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.commands.request import Command, Refusal, Request
from bot.commands.summaries import RECENT_SECONDS, UNKNOWN_MESSAGE
from bot.ingest.events import Reaction
from bot.replies.outbox import Audience, Reply, enqueue, transaction_id
from models.measures.satisfaction import BadCase, Fault, bad_case_in, fault_in
from models.text import one_line
from storage import commands, messages, people, posts, ratings, rooms, scrub
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.posts import Post
from storage.ratings import LOW, Scale, Version, Vote
from storage.rooms import MatrixRoom, Mode


class Judgement(NamedTuple):
    """What a reaction or a `!rate` says."""

    scale: Scale
    value: int
    named: BadCase | Fault | None = None
    reason: str = ""


_LONGEST_REASON, _KEPT_VERSIONS = 500, 20
_FOLLOW_UP_SECONDS = 10 * 60
_FIRST_WORD = re.compile(
    r"([1-5](?=\u20e3|/5|[,:;.]?(?: |$))|👍|👎|(?:yes|no)(?=[,:;.!]|$))(?:\u20e3|/5)?[,:;.!]? ?", re.I
)
_DECORATION = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
"""Variation selectors and skin tones."""
_THUMBS_DOWN = Judgement(Scale.USEFUL, 0)
_FAULT_KEYS = {"💬": Fault.ANSWER, "📝": Fault.TITLE, "🧵": Fault.GROUPING}
_ON_SUMMARY = {
    **{f"{value}\u20e3": Judgement(Scale.GROUPING, value) for value in range(1, 6)},
    "👍": Judgement(Scale.USEFUL, 1),
    "👎": _THUMBS_DOWN,
}
_ON_QUESTION = {key: _THUMBS_DOWN._replace(named=fault) for key, fault in _FAULT_KEYS.items()}

RATE_USAGE = (
    "Use {prefix}rate 1 to {prefix}rate 5 for how well a thread is grouped, or {prefix}rate yes or"
    " {prefix}rate no for whether its summary helped."
)
NOTHING_TO_RATE = "There is no summary to rate yet. Ask for one with {prefix}thread."
NOT_WHILE_PAUSED = "I am paused in that room, so I store no new ratings of it."
RATED = "Thanks. You rated the grouping of thread {thread} as {value} of 5."
HELPED = "Thanks. You found the summary of thread {thread} helpful."
FAULT_NOTED = "Thanks. I noted a 👎 for the {fault} of thread {thread}."
NOT_THE_GROUPING = " It does not count against the grouping."
CASE_NOTED = " Noted: {meaning}."
WHICH_CASE = "\nTo say what is wrong, send {prefix}rate {value} with one of these words:\n{cases}"
WHICH_FAULT = (
    "What was wrong with the summary of thread {thread}?"
    " React 💬 for the answer, 📝 for the title or 🧵 for the grouping."
)
TAKEN_BACK = {
    Scale.GROUPING: "Your rating of the grouping of thread {thread} is gone.",
    Scale.USEFUL: "Your 👍 or 👎 for thread {thread} is gone.",
}
NOT_RATED = "You have not rated thread {thread}."


def react(connection: Connection, matrix_room: MatrixRoom, reaction: Reaction) -> None:
    key = _DECORATION.sub("", reaction.key)
    is_rating = key in _ON_SUMMARY or key in _ON_QUESTION
    post = posts.find(connection, matrix_room.id, reaction.target) if is_rating else None
    room = rooms.get(connection, post.room_id) if post and post.room_id else None
    if not (post and room) or post.thread is None or room.mode == Mode.PAUSED:
        return
    judgement = (_ON_SUMMARY if post.is_summary else _ON_QUESTION).get(key)
    summary = _summary_behind(connection, room.id, post, reaction.user)
    if not (judgement and summary):
        return
    moment = _after_latest(connection, room.id, reaction.user, reaction.time)
    _vote(connection, reaction.id, summary, reaction.user, judgement, moment)
    may_speak = matrix_room.listening and (matrix_room.peer or room.mode == Mode.PUBLIC)
    if judgement == _THUMBS_DOWN and may_speak and reaction.time > time.time() - _FOLLOW_UP_SECONDS:
        question = Reply(
            WHICH_FAULT.format(thread=post.thread), thread=post.thread, reactions=tuple(_FAULT_KEYS)
        )
        audience = replace(Audience.everyone_in(matrix_room, reaction.target), room_id=room.id)
        enqueue(connection, f"{matrix_room.matrix_id} fault {reaction.target}", question, audience)


def note_edit(connection: Connection, event_id: str, user: str, command: str) -> None:
    """A command was edited. The words of its rating go at once, even if the new command does not run."""
    erase = ratings.forget_reason if command == "rate" else ratings.take_back_event
    if ratings.vote_of_event(connection, event_id, user) and erase(connection, event_id):
        scrub.request(connection)


def _rate(request: Request) -> Reply:
    if request.arguments.lower() == "undo":
        return _undo(request)
    judgement, number = _read(request.arguments)
    if judgement is None:
        raise request.refusal(RATE_USAGE)
    if request.room.mode == Mode.PAUSED:
        raise Refusal(NOT_WHILE_PAUSED)
    connection, room_id, user = request.connection, request.room.id, request.user
    message = request.event.message
    latest = ratings.latest_vote(connection, room_id, user)
    # They rated a moment ago, and now say why.
    explains = bool(
        latest
        and judgement.named
        and not latest.bad_case
        and latest.value == (judgement.value if number is None else number)
        and latest.time > time.time() - _FOLLOW_UP_SECONDS
    )
    edited = ratings.vote_of_event(connection, message.id, user) if request.edit else None
    summary = posts.get(connection, edited.post_id) if edited else None
    summary = summary or _summary_in_question(request, latest, prefer_rated=explains)
    versions: list[Sequence[object]] = []
    if edited:
        past = commands.get(connection, message.id)
        versions = [
            *(edited.versions or ()),
            Version(past and past.edit, edited.scale, edited.value, edited.bad_case),
        ]
        ratings.take_back_event(connection, message.id)
    elif (
        latest
        and explains
        and latest.post_id == summary.id
        and Scale.GROUPING == latest.scale != judgement.scale
    ):
        # The number was not about the grouping after all.
        ratings.take_back_event(connection, latest.event_id)
    if people.opted_out(connection, [user]):
        judgement = judgement._replace(reason="")
    # An edit keeps its place, so that mending an old rating does not overrule a newer one.
    moment = edited.time if edited else _after_latest(connection, room_id, user, message.time)
    _vote(connection, message.id, summary, user, judgement, moment, versions[-_KEPT_VERSIONS:])
    if request.edit:
        commands.set_edit(connection, message.id, request.edit)
    return _thanks(request, judgement, summary.thread)


def _read(arguments: str) -> tuple[Judgement | None, int | None]:
    """What a `!rate` says, and the number in it."""
    words = _DECORATION.sub("", arguments)
    first = _FIRST_WORD.match(words)
    reason = one_line(words[first.end() :] if first else words, _LONGEST_REASON)
    fault, word = fault_in(reason), first[1].lower() if first else ""
    if word in ("yes", "👍"):
        return Judgement(Scale.USEFUL, 1, None, reason), None
    if not word.isdecimal():
        return Judgement(Scale.USEFUL, 0, fault, reason) if word or fault else None, None
    value, case = int(word), bad_case_in(reason)
    if fault in (Fault.ANSWER, Fault.TITLE) and not case:
        return Judgement(Scale.USEFUL, 0, fault, reason), value
    return Judgement(Scale.GROUPING, value, case if value <= LOW else None, reason), value


def _thanks(request: Request, judgement: Judgement, thread: ThreadNumber | None) -> Reply:
    """It names the thread, so that a reply to it is about that thread too."""
    scale, value, named, _ = judgement
    if isinstance(named, Fault):
        words = FAULT_NOTED.format(fault=named, thread=thread)
        return Reply(words + ("" if named is Fault.GROUPING else NOT_THE_GROUPING), thread=thread)
    if scale is Scale.USEFUL:
        words = HELPED if value else f"Thanks. {WHICH_FAULT}"
        return Reply(
            words.format(thread=thread), thread=thread, reactions=() if value else tuple(_FAULT_KEYS)
        )
    words = RATED.format(thread=thread, value=value)
    if named:
        words += CASE_NOTED.format(meaning=named.meaning)
    elif value <= LOW:
        cases = "\n".join(f"• {each.value} ({each.meaning})" for each in BadCase)
        words += WHICH_CASE.format(prefix=request.prefix, value=value, cases=cases)
    return Reply(words, thread=thread)


def _undo(request: Request) -> Reply:
    connection, room_id = request.connection, request.room.id
    thread = request.pointed_thread()
    if thread is None:
        latest = ratings.latest_vote(connection, room_id, request.user)
        thread = _summary_in_question(request, latest, prefer_rated=True, ignore_asked=True).thread
    assert thread is not None
    scale = ratings.take_back(connection, room_id, thread, request.user)
    if scale:
        scrub.request(connection)
    return Reply((TAKEN_BACK[scale] if scale else NOT_RATED).format(thread=thread))


def _vote(
    connection: Connection,
    event_id: str,
    summary: Post,
    user: str,
    judgement: Judgement,
    moment: float,
    versions: Sequence[Sequence[object]] = (),
) -> None:
    scale, value, named, reason = judgement
    ratings.vote(
        connection, event_id, summary.id, user, scale, value, moment, reason, named and named.value, versions
    )


def _after_latest(connection: Connection, room_id: RoomId, user: str, moment: float) -> float:
    """The rating that arrives last is the latest, even if the clock of its server was set back."""
    latest = ratings.latest_vote(connection, room_id, user)
    return max(moment, latest.time + 0.001) if latest else moment


def _summary_behind(connection: Connection, room_id: RoomId, post: Post, user: str) -> Post | None:
    """A summary itself, or the summary that one of the bot's later remarks is about."""
    if post.is_summary:
        return post
    if rated := ratings.latest_vote(connection, room_id, user, post.thread):
        return posts.get(connection, rated.post_id)
    return posts.last_summary(
        connection, matrix_room_id=post.matrix_room_id, room_id=room_id, thread=post.thread, before=post.id
    )


def _summary_in_question(
    request: Request, latest: Vote | None, *, prefer_rated: bool, ignore_asked: bool = False
) -> Post:
    """The summary replied to, else the last one that the asker asked for, rated or was shown."""
    connection, room_id = request.connection, request.room.id
    replied = request.replied_summary()
    if (
        replied
        and replied.room_id == room_id
        and (summary := _summary_behind(connection, room_id, replied, request.user))
    ):
        return summary
    number = request.pointed_thread()
    if number is None and request.event.message.reply_to and not request.matrix_room.peer:
        raise request.refusal(UNKNOWN_MESSAGE)
    asked = posts.last_summary(connection, asker=request.user, room_id=room_id, thread=number)
    public = posts.last_summary(
        connection, matrix_room_id=request.matrix_room.id, room_id=room_id, thread=number
    )
    if latest and number is None and (rated := posts.get(connection, latest.post_id)):
        rivals = [] if ignore_asked else [asked] if prefer_rated else [asked, public]
        if all(post is None or post.id <= rated.id or post.time < latest.time for post in rivals):
            return rated
    if asked and asked.time > time.time() - RECENT_SECONDS:
        return asked
    if seen := [post for post in (asked, public) if post]:
        return max(seen, key=lambda post: post.id)
    if number is None:
        raise request.refusal(NOTHING_TO_RATE)
    return _unsent_summary(request, number)


def _unsent_summary(request: Request, number: ThreadNumber) -> Post:
    """A thread that was never summarised is rated as it stands, which needs a record of its messages."""
    connection, account, room_id = request.connection, request.services.account, request.room.id
    shown = {stored.position: False for stored in request.view(number).messages}
    transaction = transaction_id(account, f"{room_id} {number} {list(shown)}")
    model = messages.model_behind(connection, shown)
    post_id = posts.id_of(connection, transaction) or posts.add(
        connection, transaction, account, shown, room_id=room_id, thread=number, model=model
    )
    post = posts.get(connection, post_id)
    assert post
    return post


COMMANDS = (
    Command(
        "rate", "1-5 [reason]", "rate how well a thread is grouped", _rate, takes_back="undo", amendable=True
    ),
)
