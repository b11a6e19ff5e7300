"""Makes the digests that are due."""

import time
from dataclasses import replace
from datetime import datetime
from functools import partial

from bot.commands import catchup, paging
from bot.commands.digests import SECONDS, how_to_stop, next_due, zone_of
from bot.core.services import Services
from bot.notify.jobs import Draft, Job
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import Markup, bold, code, lines, paragraphs, text
from bot.replies.outbox import Audience, Reply
from bot.threads.catchup import MAX_LISTED, Missed, Since, missed_threads
from bot.threads.views import ThreadView, sight_of, views_of
from models.summary import State
from models.text import DAY, counted, one_line
from storage import people, posts, roles, rooms, subscriptions, threads
from storage.database import Connection
from storage.ids import Position, PostId
from storage.posts import Priority
from storage.rooms import Mode, Room
from storage.subscriptions import ROOM, Digest, Period
from storage.visibility import OPERATOR

_MAX_WAITING, _STUCK_SECONDS = 2, 30
"""Digests are made only as fast as they are sent, so each is fresh. One that is stuck holds up no other."""
_WAITED = DAY
_NO_LONGER_LISTED = 8 * DAY
_MAX_WAITING_SHOWN, _MAX_WAITING_READ = 5, 100
_THREAD_BYTES, _QUESTION_BYTES = 24_000, 10_000


def due(connection: Connection, services: Services, now: float) -> list[Job]:
    """At most one."""
    digest = subscriptions.next_due(connection, services.account, now)
    room = rooms.get(connection, digest.room_id) if digest else None
    if (
        not (digest and room)
        or posts.count_recent(connection, services.account, Priority.DIGEST, now - _STUCK_SECONDS, now)
        >= _MAX_WAITING
    ):
        return []
    reader = digest.user_id
    later = replace(digest, due=next_due(now, digest, services.config.bot.timezone))

    def is_current(connection: Connection) -> bool:
        return subscriptions.digest_of(connection, room.id, reader) == digest

    def skip(connection: Connection) -> None:
        """The next digest covers what this one would have."""
        if is_current(connection):
            subscriptions.save_digest(connection, later)

    def prepare(connection: Connection) -> Draft:
        has_withdrawn = reader != ROOM and _has_withdrawn(connection, services, digest)
        is_paused = room.mode == Mode.PAUSED
        is_wanted = (
            room.mode == Mode.PUBLIC if reader == ROOM else people.is_member(connection, room.id, reader)
        )
        reply = (
            _compose(connection, services, room, digest)
            if is_wanted and not (is_paused or has_withdrawn)
            else None
        )

        def record(connection: Connection, post_id: PostId | None) -> None:
            if has_withdrawn:
                subscriptions.remove_digests(connection, reader, room.id)
                return
            # What came before a pause is told after it.
            since = digest.since if is_paused else Position(room.next_position - 1)
            subscriptions.save_digest(
                connection, replace(later, since=since, was_sent=digest.was_sent or bool(post_id))
            )
            if reply:
                paging.remember(services, reader, [room], reply)

        here = rooms.live_matrix_room(connection, room.id)
        audience = Audience(
            services.account, room.id, None if reader else here, reader, priority=Priority.DIGEST
        )
        return Draft(
            f"{here.matrix_id} {reader} digest {digest.due} {digest.since}",
            reply,
            audience,
            is_current,
            record,
        )

    return [Job(digest, 0, room, prepare, skip)]


def _has_withdrawn(connection: Connection, services: Services, digest: Digest) -> bool:
    """Someone who declined or left the direct chat is not invited again every day."""
    chat = rooms.direct_chat(connection, services.account, digest.user_id, encrypted=None)
    is_waiting = posts.count_waiting(connection, digest.user_id) > 0
    return bool(people.opted_out(connection, [digest.user_id])) or (
        digest.was_sent and not (chat or is_waiting)
    )


def _compose(connection: Connection, services: Services, room: Room, digest: Digest) -> Reply | None:
    reader, period, page = digest.user_id, Period(digest.period), ReplyBuilder(services.config)
    since = Since(digest.since) if digest.since else Since(time=time.time() - SECONDS[period])
    viewer, here = reader or OPERATOR, rooms.live_matrix_room(connection, room.id)
    missed = missed_threads(
        connection, services.analyser, room.id, viewer, since, place=None if reader else here
    )
    first = missed[: catchup.PAGE]
    views = views_of(connection, services.analyser, room.id, [each.number for each in first], viewer)
    entries = page.fitting(
        (
            partial(catchup.entry_with_quotes, page, views[each.number], each.reason)
            if each.number in views
            else text
            for each in first
        ),
        _THREAD_BYTES,
    )
    waiting = _waiting_section(connection, services, room, reader, page)
    if not (missed or waiting):
        return None
    rest, today = missed[len(entries) :], datetime.now(zone_of(digest, services.config.bot.timezone))
    title = bold(f"{period.capitalize()} digest of {one_line(room.label, 40)}, {today.day} {today:%b}")
    overview = catchup.overview(missed, "with new messages", is_cut=len(missed) > MAX_LISTED)
    body = paragraphs(
        lines(title, overview if missed else None),
        *(entry for entry in entries if entry.plain),
        _the_rest(services, digest, rest) if rest else None,
        waiting,
        how_to_stop(services, reader),
    )
    return Reply(body, page.shown, more=catchup.listing_of(rest, private=True).page if reader else None)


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
    if not (people.is_moderator(connection, room.id, reader) or roles.is_helper(connection, room.id, reader)):
        return None
    now = time.time()
    rows = threads.latest(
        connection,
        sight_of(connection, services.analyser, room.id, reader),
        _MAX_WAITING_READ,
        state=State.UNANSWERED,
        after_time=now - _NO_LONGER_LISTED,
    )
    old = sorted(row.number for row in rows if row.first_time < now - _WAITED)
    views = views_of(connection, services.analyser, room.id, old, reader).values()
    waiting = [view for view in views if _has_waited(view, now)]
    listed = page.fitting(
        (partial(page.question, view) for view in waiting[:_MAX_WAITING_SHOWN]), _QUESTION_BYTES
    )
    if not listed:
        return None
    command, left = code(f"{services.config.bot.prefix}unanswered"), len(waiting) - len(listed)
    more = text(f"{counted(left, 'more question')}: ", command, " lists them.") if left else None
    return paragraphs(bold("Waiting for an answer for over a day:"), *listed, more)


def _has_waited(view: ThreadView, now: float) -> bool:
    asked = view.summary.question or view.messages[0]
    return view.summary.state is State.UNANSWERED and asked.message.time < now - _WAITED
