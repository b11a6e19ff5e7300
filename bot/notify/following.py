"""Tells followers what has become of their threads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

from bot.commands.subscribing import answer_of, stage_of
from bot.core.services import Services
from bot.notify.jobs import Draft, Job
from bot.replies.builder import ReplyBuilder, room_heading
from bot.replies.markup import Markup, bold, code, lines, paragraphs, text
from bot.replies.outbox import Audience, Reply
from bot.threads.parts import Role, parts_of
from bot.threads.views import ThreadView, sees_whole, view_of
from storage import people, rooms, subscriptions, threads
from storage.database import Connection
from storage.ids import PostId, ThreadNumber
from storage.posts import Priority
from storage.rooms import Room
from storage.subscriptions import Follow, Stage
from storage.threads import Thread
from storage.visibility import OPERATOR

GATHER_SECONDS = 45
"""After a notification, the same person's next one about that room waits this long."""
OTHER_ANSWER_SECONDS = 3600
"""A thread that gets another answer, and comes no further, is told of at most this often."""
_MAX_GATHERED = 10
_NEWS = {
    Stage.POSSIBLY_ANSWERED: "may have an answer",
    Stage.ANSWERED: "has an answer",
    Stage.RESOLVED: "looks resolved",
}


@dataclass(frozen=True)
class _Views:
    """The followers who see all of a thread share one reading of it."""

    services: Services
    whole: dict[Thread, ThreadView | None] = field(default_factory=dict)

    def view(self, connection: Connection, row: Thread, reader: str) -> ThreadView | None:
        read = partial(view_of, connection, self.services.analyser, row.room_id, row.number)
        if not sees_whole(connection, row, reader):
            return read(reader)
        if row not in self.whole:
            self.whole[row] = read(OPERATOR)
        return self.whole[row]


def due(connection: Connection, services: Services, now: float) -> list[Job]:
    """One for each person and room."""
    changed, shared = subscriptions.changed_follows(connection, services.account, now), _Views(services)
    return [
        Job(key, GATHER_SECONDS, room, partial(_prepare, services, shared, room, list(some), now))
        for key, some in groupby(changed, lambda follow: (follow.user_id, follow.room_id))
        if (room := rooms.get(connection, key[1]))
    ]


def _prepare(
    services: Services,
    shared: _Views,
    room: Room,
    changed: Sequence[Follow],
    now: float,
    connection: Connection,
) -> Draft:
    reader = changed[0].user_id
    is_member = people.is_member(connection, room.id, reader)
    page, after, news = ReplyBuilder(services.config), list[Follow](), dict[ThreadNumber, Markup]()
    for follow in changed:
        if len(news) == _MAX_GATHERED:
            break
        row = threads.get(connection, room.id, follow.thread)
        assert row, "a follow is deleted with its thread"
        seen = replace(follow, watched=row.number, revision=row.revision, recheck_at=None)
        view = shared.view(connection, row, reader) if is_member else None
        after.append(_advanced(seen, view, now) if view else seen)
        if view and after[-1].told_at != follow.told_at:
            news[row.number] = _news(page, services.config.bot.prefix, view)

    def is_current(connection: Connection) -> bool:
        return set(changed[: len(after)]) <= set(subscriptions.follows_of(connection, reader, room.id))

    def record(connection: Connection, _: PostId | None) -> None:
        for follow in after:
            is_over = follow.stage == Stage.RESOLVED
            (subscriptions.remove_follow if is_over else subscriptions.change_follow)(connection, follow)

    reply = Reply(paragraphs(room_heading(room), *news.values()), page.shown) if news else None
    audience = Audience(services.account, room.id, None, reader, priority=Priority.NOTIFICATION)
    return Draft(f"{room.id} {reader} follow {now}", reply, audience, is_current, record)


def _advanced(follow: Follow, view: ThreadView, now: float) -> Follow:
    """The follow once its reader knows the thread as it is. `told_at` changes if they must be told."""
    stage, answer = stage_of(view), answer_of(view)
    if stage <= follow.stage:
        if answer in (None, follow.answer):
            return follow
        if follow.told_at <= now < follow.told_at + OTHER_ANSWER_SECONDS:
            return replace(follow, recheck_at=follow.told_at + OTHER_ANSWER_SECONDS)
    cause = view.summary.outcome if stage is Stage.RESOLVED else view.summary.answer
    if cause and cause.message.sender == follow.user_id:
        # Their own words are no news, and must not keep someone else's answer from being news.
        return replace(follow, stage=int(stage)) if stage is Stage.RESOLVED else follow
    return replace(follow, stage=int(max(stage, follow.stage)), answer=answer, told_at=now)


def _news(page: ReplyBuilder, prefix: str, view: ThreadView) -> Markup:
    stage = stage_of(view)
    is_certain = stage is Stage.RESOLVED and (view.summary.is_state_given or view.summary.checked)
    heading = text(bold(f"Thread {view.number} {'is resolved' if is_certain else _NEWS[stage]}"), ": ")
    told = [part for part in parts_of(view.summary) if part.role is Role.ANSWER][:1]
    quotes = [page.quote(view, part.quote, part.label, 200) for part in told]
    stop = text(code(f"{prefix}unfollow {view.number}"), " stops these messages.")
    return lines(
        text(heading, page.title(view)),
        *quotes,
        "You no longer follow it." if stage is Stage.RESOLVED else stop,
    )
