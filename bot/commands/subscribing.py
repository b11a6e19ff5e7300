"""`!follow`, `!unfollow` and `!digest`, which ask for posts that `bot.notify` sends later."""

import re
import time
from datetime import datetime, timedelta, tzinfo
from functools import partial

from bot.commands.request import PAUSED, Command, Refusal, Request, number_in
from bot.commands.summaries import thread_in_question
from bot.core.services import Services
from bot.replies.markup import lines
from bot.replies.outbox import Reply
from bot.threads.views import ThreadView
from models.summary import State
from models.text import DAY, one_line
from storage import people, posts, subscriptions, threads
from storage.ids import ThreadNumber
from storage.rooms import Mode
from storage.subscriptions import ROOM, Digest, Follow, Period, Stage

MAX_FOLLOWED = 100
"""Threads for each person in each room."""

FOLLOW_USAGE = "Use {prefix}{name} 42, or send {prefix}{name} as a reply to a message."
FOLLOWING = (
    "I will tell you by direct chat when thread {number} {event}. {prefix}unfollow {number} stops that."
)
ALREADY_RESOLVED = "Thread {number} is resolved already. {prefix}thread {number} shows how."
TOO_MANY = "You follow {count} threads here, which is the limit. {prefix}unfollow all clears them."
UNFOLLOWED, UNFOLLOWED_ALL = "You no longer follow thread {number}.", "You no longer follow any thread here."
NOT_FOLLOWED = "You do not follow thread {number}."


def _follow(request: Request) -> Reply:
    check_may_subscribe(request)
    view = request.view(_thread_meant(request, "follow"))
    stage, words = stage_of(view), {"number": view.number, "prefix": request.prefix}
    if stage is Stage.RESOLVED:
        raise Refusal(ALREADY_RESOLVED.format(**words))
    if not _follows_of_thread(request, view.number):
        if len(subscriptions.follows_of(request.connection, request.user, request.room.id)) >= MAX_FOLLOWED:
            raise request.refusal(TOO_MANY, count=MAX_FOLLOWED)
        follow = Follow(request.room.id, view.number, request.user, int(stage), answer_of(view))
        subscriptions.add_follow(request.connection, follow)
    event = "gets an answer or is resolved" if stage is Stage.OPEN else "gets another answer or is resolved"
    return confirmation(request, FOLLOWING.format(event=event, **words))


def _unfollow(request: Request) -> Reply:
    if request.arguments.lower() == "all":
        found = subscriptions.follows_of(request.connection, request.user, request.room.id)
        words = UNFOLLOWED_ALL
    else:
        number = _thread_meant(request, "unfollow")
        found, words = _follows_of_thread(request, number), UNFOLLOWED.format(number=number)
        if not found:
            raise request.refusal(NOT_FOLLOWED, number=number)
    for follow in found:
        subscriptions.remove_follow(request.connection, follow)
    return Reply(words)


def _thread_meant(request: Request, name: str) -> ThreadNumber:
    if not request.arguments:
        return thread_in_question(request)
    if (number := number_in(request.arguments)) is None:
        raise request.refusal(FOLLOW_USAGE, name=name)
    return ThreadNumber(number)


def _follows_of_thread(request: Request, number: ThreadNumber) -> list[Follow]:
    """After a merge there can be several."""
    find = partial(threads.get, request.connection, request.room.id)
    follows, meant = subscriptions.follows_of(request.connection, request.user, request.room.id), find(number)
    return [each for each in follows if (now := find(each.thread)) and meant and now.number == meant.number]


def stage_of(view: ThreadView) -> Stage:
    if view.summary.state is State.ANSWERED and view.summary.answer:
        return Stage.ANSWERED if view.summary.confident else Stage.POSSIBLY_ANSWERED
    return Stage.RESOLVED if view.summary.state is State.RESOLVED else Stage.OPEN


def answer_of(view: ThreadView) -> str | None:
    return view.summary.answer.message.id if view.summary.answer else None


_DEFAULT_MINUTE = 9 * 60
_CLOCK = re.compile(r"([01]?\d|2[0-3])[:.]([0-5]\d)", re.ASCII)

DIGEST_USAGE = (
    "Use {prefix}digest daily, {prefix}digest weekly or {prefix}digest off."
    " You can add a time, as in {prefix}digest daily 17:30. A moderator can add “here” to get it in the room."
)
OPTED_OUT = "You have opted out, so I store nothing for you. Send {prefix}optin first."
HERE_IN_ROOM = "Use {prefix}digest with “here” in the room itself."
PRIVATE_MODE = "In private mode I post nothing in the room. Leave out “here” to get a digest of your own."
SUBSCRIBED = "I will {deliver} a digest of {rooms} {when}, unless there is nothing to tell. {stop}"
STOP = "To stop it, send {prefix}digest off."
STOP_HERE = "A moderator can stop it with {prefix}digest off here."
STOPPED, NONE_TO_STOP = "The digest is stopped.", "There was no digest to stop."


def _digest(request: Request) -> Reply:
    words = [word for word in request.arguments.lower().split() if word != "at"]
    reader = ROOM if "here" in words else request.user
    if reader == ROOM:
        if request.matrix_room.peer:
            raise request.refusal(HERE_IN_ROOM)
        words.remove("here")
        if words:
            request.require_moderator()
    if not words:
        return _status(request, reader)
    if words == ["off"]:
        room_id = request.about.id if request.about else None
        posts.discard_digests(request.connection, reader, room_id)
        return Reply(
            STOPPED if subscriptions.remove_digests(request.connection, reader, room_id) else NONE_TO_STOP
        )
    clock = _CLOCK.fullmatch(words[-1])
    if words[0] not in tuple(Period) or len(words) != (2 if clock else 1):
        raise request.refusal(DIGEST_USAGE)
    minute = 60 * int(clock[1]) + int(clock[2]) if clock else _DEFAULT_MINUTE
    return _subscribe(request, reader, Period(words[0]), minute)


def check_may_subscribe(request: Request) -> None:
    if any(room.mode == Mode.PAUSED for room in request.rooms):
        raise request.refusal(PAUSED)
    if people.opted_out(request.connection, [request.user]):
        raise request.refusal(OPTED_OUT)


def confirmation(request: Request, words: str) -> Reply:
    """It goes by direct chat, which is then open when it is needed. An encrypted one is opened later."""
    return Reply(words, private=not request.matrix_room.encrypted)


def _subscribe(request: Request, reader: str, period: Period, minute: int) -> Reply:
    check_may_subscribe(request)
    if reader == ROOM and request.room.mode == Mode.PRIVATE:
        raise Refusal(PRIVATE_MODE)
    due = next_due(time.time(), period, minute, request.services.config.bot.timezone)
    for room in request.rooms:
        before = subscriptions.digest_of(request.connection, room.id, reader)
        digest = Digest(room.id, reader, period.value, minute, due, before.since if before else None)
        subscriptions.save_digest(request.connection, digest)
    words = SUBSCRIBED.format(
        deliver="post" if reader == ROOM else "send you",
        rooms=one_line(request.about.label, 40)
        if request.about
        else f"each of our {len(request.rooms)} rooms",
        when=_when(request.services, digest),
        stop=how_to_stop(request.services, reader),
    )
    return Reply(words) if reader == ROOM else confirmation(request, words)


def _status(request: Request, reader: str) -> Reply:
    found = ((room, subscriptions.digest_of(request.connection, room.id, reader)) for room in request.rooms)
    told = [
        f"The digest of {one_line(room.label, 40)} comes {_when(request.services, digest)}."
        for room, digest in found
        if digest
    ]
    return Reply(lines(*told, DIGEST_USAGE.format(prefix=request.prefix)))


def _when(services: Services, digest: Digest) -> str:
    day = "every day" if digest.period == Period.DAILY else "every Monday"
    return f"{day} at {digest.minute // 60:02}:{digest.minute % 60:02} ({services.config.bot.timezone})"


def how_to_stop(services: Services, reader: str) -> str:
    return (STOP_HERE if reader == ROOM else STOP).format(prefix=services.config.bot.prefix)


SECONDS = {Period.DAILY: DAY, Period.WEEKLY: 7 * DAY}


def next_due(after: float, period: Period, minute: int, zone: tzinfo) -> float:
    """The first moment after `after` with this minute of the day. A weekly digest is due on Mondays.

    A time that the clocks pass twice counts the first time, and one that they skip comes an hour later.
    """
    day = datetime.fromtimestamp(after, zone).date() - timedelta(1)
    while True:
        moment = datetime(day.year, day.month, day.day, *divmod(minute, 60), tzinfo=zone).timestamp()
        if moment > after and (period is Period.DAILY or day.weekday() == 0):
            return moment
        day += timedelta(1)


COMMANDS = (
    Command("follow", "[N]", "get a direct message when a thread is answered", _follow, amendable=True),
    Command("unfollow", "[N|all]", "stop following a thread", _unfollow, takes_back=".*", amendable=True),
    Command(
        "digest",
        "daily|weekly|off [HH:MM] [here]",
        "get a catch-up on a schedule",
        _digest,
        in_pause=True,
        never_expires=True,
        takes_back="off( here)?",
        amendable=True,
        across_rooms=True,
    ),
)
