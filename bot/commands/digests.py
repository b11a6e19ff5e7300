"""`!digest`, and the digests themselves: a catch-up that is sent on a schedule."""

import re
import time
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from bot.commands import catchup, paging, replies
from bot.commands.builder import ReplyBuilder
from bot.commands.markup import Markup, bold, code, lines, paragraphs, text
from bot.commands.request import Command, Refusal, Reply, Request
from bot.core.services import Services
from bot.ingest.events import MessageEvent
from bot.threads import schedule
from bot.threads.catchup import MAX_LISTED, Missed, Since, missed_threads
from bot.threads.views import ThreadView, views_of
from models.message import Message
from models.summary import State
from models.text import DAY, counted, one_line
from storage import helpers, messages, people, posts, rooms, subscriptions, threads
from storage.database import Connection
from storage.ids import Position
from storage.posts import Priority
from storage.rooms import MatrixRoom, Mode, Room
from storage.subscriptions import ROOM, Digest, Period
from storage.threads import Thread
from storage.visibility import OPERATOR, may_be_quoted_in

_DEFAULT_MINUTE = 9 * 60
_CLOCK = re.compile(r"([01]?\d|2[0-3])[:.]([0-5]\d)", re.ASCII)
_WAITED = DAY
_NO_LONGER_LISTED = 8 * DAY
_MAX_WAITING_SHOWN, _MAX_WAITING_READ = 5, 100
_THREAD_BYTES, _QUESTION_BYTES = 24_000, 10_000

USAGE = (
    "Use {prefix}digest daily, {prefix}digest weekly or {prefix}digest off."
    " You can add a time, as in {prefix}digest daily 17:30. A moderator can add “here” to get it in the room."
)
OPTED_OUT = "You have opted out, so I store nothing for you. Send {prefix}optin first."
PAUSED = "I am paused in this room. A moderator can end the pause with {prefix}mode public."
HERE_IN_ROOM = "Use {prefix}digest with “here” in the room itself."
PRIVATE_MODE = "In private mode I post nothing in the room. Leave out “here” to get a digest of your own."
SUBSCRIBED = "I will {deliver} a digest of {rooms} {when}, unless there is nothing to tell. {stop}"
STOP = "To stop it, send {prefix}digest off."
STOPPED, NONE_TO_STOP = "The digest is stopped.", "There was no digest to stop."


def _digest(request: Request) -> Reply:
    words = [word for word in request.arguments.lower().split() if word != "at"]
    reader = ROOM if "here" in words else request.user
    if reader == ROOM:
        if request.matrix_room.peer:
            raise Refusal(HERE_IN_ROOM.format(prefix=request.prefix))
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
        raise Refusal(USAGE.format(prefix=request.prefix))
    minute = 60 * int(clock[1]) + int(clock[2]) if clock else _DEFAULT_MINUTE
    return _subscribe(request, reader, Period(words[0]), minute)


def check_may_subscribe(request: Request) -> None:
    if any(room.mode == Mode.PAUSED for room in request.rooms):
        raise Refusal(PAUSED.format(prefix=request.prefix))
    if people.opted_out(request.connection, [request.user]):
        raise Refusal(OPTED_OUT.format(prefix=request.prefix))


def confirmation(request: Request, words: str) -> Reply:
    """It goes by direct chat, which is then open when it is needed. An encrypted one is opened later."""
    return Reply(words, private=not request.matrix_room.encrypted)


def _subscribe(request: Request, reader: str, period: Period, minute: int) -> Reply:
    check_may_subscribe(request)
    if reader == ROOM and request.room.mode == Mode.PRIVATE:
        raise Refusal(PRIVATE_MODE)
    due = schedule.next_due(time.time(), period, minute, request.services.config.bot.timezone)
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
        stop=_how_to_stop(request.services, reader),
    )
    return Reply(words) if reader == ROOM else confirmation(request, words)


def _status(request: Request, reader: str) -> Reply:
    found = ((room, subscriptions.digest_of(request.connection, room.id, reader)) for room in request.rooms)
    told = [
        f"The digest of {one_line(room.label, 40)} comes {_when(request.services, digest)}."
        for room, digest in found
        if digest
    ]
    return Reply(lines(*told, USAGE.format(prefix=request.prefix)))


def _when(services: Services, digest: Digest) -> str:
    day = "every day" if digest.period == Period.DAILY else "every Monday"
    return f"{day} at {digest.minute // 60:02}:{digest.minute % 60:02} ({services.config.bot.timezone})"


def _how_to_stop(services: Services, reader: str) -> str:
    if reader == ROOM:
        return f"A moderator can stop it with {services.config.bot.prefix}digest off here."
    return STOP.format(prefix=services.config.bot.prefix)


class Draft(NamedTuple):
    digest: Digest
    room: Room
    """As it was before any message was read."""
    reply: Reply | None
    """None if there is nothing to send."""


def prepare(connection: Connection, services: Services, digest: Digest) -> Draft:
    """The costly part, which writes nothing."""
    room, reader = rooms.get(connection, digest.room_id), digest.user_id
    assert room, "a digest is deleted with its room"
    is_wanted = room.mode == Mode.PUBLIC if reader == ROOM else people.is_member(connection, room.id, reader)
    if not is_wanted or room.mode == Mode.PAUSED:
        return Draft(digest, room, None)
    return Draft(digest, room, _compose(connection, services, room, digest))


def finish(connection: Connection, services: Services, draft: Draft, now: float) -> None:
    """Queue the digest and schedule the next in one transaction, so that it goes out once."""
    digest, reader, reply = draft.digest, draft.digest.user_id, draft.reply
    room = rooms.lock(connection, digest.room_id)
    # An edit or an erasure raises the revision. The digest then stays due, and is made again.
    if room.revision != draft.room.revision or subscriptions.digest_of(connection, room.id, reader) != digest:
        return
    if reader != ROOM and _has_withdrawn(connection, services, digest):
        subscriptions.remove_digests(connection, reader, room.id)
        return
    if reply:
        replies.queue_unasked(
            connection, services.account, room, reader, f"digest {digest.due}", reply, Priority.DIGEST
        )
        # For `!more`, it is as if the reader had asked for the digest.
        asked = MessageEvent(Message("", now, reader, ""), reader)
        here = rooms.matrix_rooms_of(connection, room.id)[-1]
        paging.remember(Request(connection, services, here, asked, "", room), reply)
    following = replace(
        digest,
        due=_next_due(services, digest, now),
        # What came before a pause is told after it.
        since=digest.since if draft.room.mode == Mode.PAUSED else Position(draft.room.next_position - 1),
        was_sent=digest.was_sent or reply is not None,
    )
    subscriptions.save_digest(connection, following)


def skip(connection: Connection, services: Services, digest: Digest, now: float) -> None:
    """After a fault. The next digest covers what this one would have."""
    if subscriptions.digest_of(connection, digest.room_id, digest.user_id) == digest:
        subscriptions.save_digest(connection, replace(digest, due=_next_due(services, digest, now)))


def _next_due(services: Services, digest: Digest, now: float) -> float:
    return schedule.next_due(now, Period(digest.period), digest.minute, services.config.bot.timezone)


def _has_withdrawn(connection: Connection, services: Services, digest: Digest) -> bool:
    """Someone who declined or left the direct chat is not invited again every day."""
    chat = rooms.direct_chat(connection, services.account, digest.user_id, encrypted=None)
    is_waiting = posts.count_waiting(connection, digest.user_id) > 0
    return bool(people.opted_out(connection, [digest.user_id])) or (
        digest.was_sent and not (chat or is_waiting)
    )


def _compose(connection: Connection, services: Services, room: Room, digest: Digest) -> Reply | None:
    reader, period, page = digest.user_id, Period(digest.period), ReplyBuilder(services.config)
    since = Since(digest.since) if digest.since else Since(time=time.time() - schedule.SECONDS[period])
    viewer, here = reader or OPERATOR, rooms.matrix_rooms_of(connection, room.id)[-1]
    missed = missed_threads(
        connection,
        services.analyser,
        room.id,
        viewer,
        since,
        may_show=lambda row: reader != ROOM or _is_open_to_all(connection, here, row),
    )
    first = missed[: catchup.PAGE]
    views = views_of(connection, services.analyser, room.id, [each.number for each in first], viewer)
    entries = page.fitting(
        (
            partial(catchup.entry_with_quote, page, views[each.number], each.reason)
            if each.number in views
            else text
            for each in first
        ),
        _THREAD_BYTES,
    )
    waiting = _waiting_section(connection, services, room, reader, page)
    if not (missed or waiting):
        return None
    rest, today = missed[len(entries) :], datetime.now(services.config.bot.timezone)
    title = bold(f"{period.capitalize()} digest of {one_line(room.label, 40)}, {today.day} {today:%b}")
    count = catchup.thread_count(missed, is_cut=len(missed) > MAX_LISTED)
    body = paragraphs(
        lines(title, f"{count} with new messages:" if missed else None),
        *(entry for entry in entries if entry.plain),
        _the_rest(services, digest, rest) if rest else None,
        waiting,
        _how_to_stop(services, reader),
    )
    return Reply(body, page.shown, more=catchup.listing_of(rest, private=True).page if reader else None)


def _is_open_to_all(connection: Connection, here: MatrixRoom, row: Thread) -> bool:
    held = messages.of_thread(connection, row.room_id, row.number, OPERATOR)
    return may_be_quoted_in(connection, here, [stored.position for stored in held])


def _the_rest(services: Services, digest: Digest, rest: list[Missed]) -> Markup:
    prefix = services.config.bot.prefix
    everything = code(f"{prefix}catchup {'1d' if digest.period == Period.DAILY else '1w'}")
    count = f"{counted(len(rest), 'more thread')}: "
    if digest.user_id == ROOM:
        return text(count, everything, " lists them.")
    return text(count, code(f"{prefix}more"), " shows the next ones, and ", everything, " starts again.")


def _waiting_section(
    connection: Connection, services: Services, room: Room, reader: str, page: ReplyBuilder
) -> Markup | None:
    """For helpers and moderators: the questions that have waited a day, the oldest first."""
    if not (
        people.is_moderator(connection, room.id, reader) or helpers.is_helper(connection, room.id, reader)
    ):
        return None
    now = time.time()
    rows = threads.latest(
        connection,
        room.id,
        reader,
        _MAX_WAITING_READ,
        state=State.UNANSWERED,
        after_time=now - _NO_LONGER_LISTED,
    )
    old = sorted(row.number for row in rows if row.first_time < now - _WAITED)
    views = views_of(connection, services.analyser, room.id, old, reader).values()
    waiting = [view for view in views if _has_waited(view, now)]
    listed = page.fitting(
        (partial(_question, page, view) for view in waiting[:_MAX_WAITING_SHOWN]), _QUESTION_BYTES
    )
    if not listed:
        return None
    command, left = code(f"{services.config.bot.prefix}unanswered"), len(waiting) - len(listed)
    more = text(f"{counted(left, 'more question')}: ", command, " lists them.") if left else None
    return paragraphs(bold("Waiting for an answer for over a day:"), *listed, more)


def _has_waited(view: ThreadView, now: float) -> bool:
    asked = view.summary.question or view.messages[0]
    return view.summary.state is State.UNANSWERED and asked.message.time < now - _WAITED


def _question(page: ReplyBuilder, view: ThreadView) -> Markup:
    if (question := view.summary.question) is None:
        return page.entry(view)
    return text(
        bold(str(view.number)), " ", page.quote(view, question, f"· {page.when(question.message.time)} ·")
    )


COMMANDS = (
    Command(
        "digest",
        "daily|weekly|off [HH:MM] [here]",
        "get a catch-up on a schedule",
        _digest,
        always=True,
        amendable=True,
        across_rooms=True,
    ),
)
