"""`!follow` and `!unfollow`, and the notifications that followers get."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from bot.commands import replies
from bot.commands.builder import ReplyBuilder
from bot.commands.digests import check_may_subscribe, confirmation
from bot.commands.markup import Markup, bold, code, italic, lines, paragraphs, text
from bot.commands.request import Command, Refusal, Reply, Request, number_in
from bot.commands.summaries import thread_in_question
from bot.core.services import Services
from bot.threads.parts import Role, parts_of
from bot.threads.views import ThreadView, view_of
from models.summary import State
from models.text import one_line
from storage import people, rooms, subscriptions, threads
from storage.database import Connection
from storage.ids import ThreadNumber
from storage.posts import Priority
from storage.rooms import Room
from storage.subscriptions import Follow, Stage
from storage.threads import Thread

MAX_FOLLOWED = 100
"""Threads for each person in each room."""
OTHER_ANSWER_SECONDS = 3600
"""A thread that gets another answer, and comes no further, is told of at most this often."""
_MAX_GATHERED = 10

USAGE = "Use {prefix}{name} 42, or send {prefix}{name} as a reply to a message."
FOLLOWING = (
    "I will tell you by direct chat when thread {number} {event}. {prefix}unfollow {number} stops that."
)
ALREADY_RESOLVED = "Thread {number} is resolved already. {prefix}thread {number} shows how."
TOO_MANY = "You follow {count} threads here, which is the limit. {prefix}unfollow all clears them."
UNFOLLOWED, UNFOLLOWED_ALL = "You no longer follow thread {number}.", "You no longer follow any thread here."
NOT_FOLLOWED = "You do not follow thread {number}."
_NEWS = {
    Stage.POSSIBLY_ANSWERED: "may have an answer",
    Stage.ANSWERED: "has an answer",
    Stage.RESOLVED: "looks resolved",
}


def _follow(request: Request) -> Reply:
    check_may_subscribe(request)
    view = request.view(_thread_meant(request, "follow"))
    stage, words = _stage_of(view), {"number": view.number, "prefix": request.prefix}
    if stage is Stage.RESOLVED:
        raise Refusal(ALREADY_RESOLVED.format(**words))
    if not _follows_of_thread(request, view.number):
        if len(subscriptions.follows_of(request.connection, request.user, request.room.id)) >= MAX_FOLLOWED:
            raise Refusal(TOO_MANY.format(count=MAX_FOLLOWED, prefix=request.prefix))
        follow = Follow(request.room.id, view.number, request.user, int(stage), _answer_of(view))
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
            raise Refusal(NOT_FOLLOWED.format(number=number))
    for follow in found:
        subscriptions.remove_follow(request.connection, follow)
    return Reply(words)


def _thread_meant(request: Request, name: str) -> ThreadNumber:
    if not request.arguments:
        return thread_in_question(request)
    if (number := number_in(request.arguments)) is None:
        raise Refusal(USAGE.format(prefix=request.prefix, name=name))
    return ThreadNumber(number)


def _follows_of_thread(request: Request, number: ThreadNumber) -> list[Follow]:
    """After a merge there can be several."""
    find = partial(threads.get, request.connection, request.room.id)
    follows, meant = subscriptions.follows_of(request.connection, request.user, request.room.id), find(number)
    return [each for each in follows if (now := find(each.thread)) and meant and now.number == meant.number]


def _stage_of(view: ThreadView) -> Stage:
    if view.summary.state is State.ANSWERED and view.summary.answer:
        return Stage.ANSWERED if view.summary.confident else Stage.POSSIBLY_ANSWERED
    return Stage.RESOLVED if view.summary.state is State.RESOLVED else Stage.OPEN


def _answer_of(view: ThreadView) -> str | None:
    return view.summary.answer.message.id if view.summary.answer else None


class Draft(NamedTuple):
    """What to tell one person about one room."""

    room: Room
    """As it was before any message was read."""
    before: Sequence[Follow]
    after: Sequence[Follow]
    reply: Reply | None


def prepare(connection: Connection, services: Services, changed: Sequence[Follow], now: float) -> Draft:
    """Look at some follows of one person in one room. It writes nothing."""
    room, reader = rooms.get(connection, changed[0].room_id), changed[0].user_id
    assert room, "a follow is deleted with its room"
    is_member = people.is_member(connection, room.id, reader)
    page, after, news = ReplyBuilder(services.config), list[Follow](), dict[ThreadNumber, Markup]()
    for follow in changed:
        if len(news) == _MAX_GATHERED:
            break
        row = threads.get(connection, room.id, follow.thread)
        assert row, "a follow is deleted with its thread"
        seen = replace(follow, watched=row.number, revision=row.revision, recheck_at=None)
        view = view_of(connection, services.analyser, room.id, row.number, reader) if is_member else None
        after.append(_advanced(seen, view, now) if view else seen)
        if view and after[-1].told_at != follow.told_at:
            news[row.number] = _news(page, services.config.bot.prefix, row, view)
    heading = italic(f"In {one_line(room.label, 40)}:")
    reply = Reply(paragraphs(heading, *news.values()), page.shown) if news else None
    return Draft(room, changed[: len(after)], after, reply)


def finish(connection: Connection, services: Services, draft: Draft) -> bool:
    """Queue the notification with the record of what it told. Returns whether there was one."""
    room, reader = rooms.lock(connection, draft.room.id), draft.before[0].user_id
    current = subscriptions.follows_of(connection, reader, room.id)
    # An edit or an erasure raises the revision. The threads are then looked at again.
    if room.revision != draft.room.revision or not set(draft.before) <= set(current):
        return False
    for follow in draft.after:
        is_over = follow.stage == Stage.RESOLVED
        (subscriptions.remove_follow if is_over else subscriptions.change_follow)(connection, follow)
    if draft.reply:
        cause = f"follow {max(each.told_at for each in draft.after)}"
        replies.queue_unasked(
            connection, services.account, room, reader, cause, draft.reply, Priority.NOTIFICATION
        )
    return draft.reply is not None


def _advanced(follow: Follow, view: ThreadView, now: float) -> Follow:
    """The follow once its reader knows the thread as it is. `told_at` changes if they must be told."""
    stage, answer = _stage_of(view), _answer_of(view)
    if stage <= follow.stage:
        if answer in (None, follow.answer):
            return follow
        if now < follow.told_at + OTHER_ANSWER_SECONDS:
            return replace(follow, recheck_at=follow.told_at + OTHER_ANSWER_SECONDS)
    cause = view.summary.outcome if stage is Stage.RESOLVED else view.summary.answer
    if cause and cause.message.sender == follow.user_id:
        # Their own words are no news, and must not keep someone else's answer from being news.
        return replace(follow, stage=int(stage)) if stage is Stage.RESOLVED else follow
    return replace(follow, stage=int(max(stage, follow.stage)), answer=answer, told_at=now)


def _news(page: ReplyBuilder, prefix: str, row: Thread, view: ThreadView) -> Markup:
    stage = _stage_of(view)
    is_certain = stage is Stage.RESOLVED and bool(row.given_state or row.given_answer)
    heading = text(bold(f"Thread {view.number} {'is resolved' if is_certain else _NEWS[stage]}"), ": ")
    told = [part for part in parts_of(view.summary) if part.role is Role.ANSWER][:1]
    quotes = [page.quote(view, part.quote, part.label, 200) for part in told]
    stop = text(code(f"{prefix}unfollow {view.number}"), " stops these messages.")
    return lines(
        text(heading, page.title(view)),
        *quotes,
        "You no longer follow it." if stage is Stage.RESOLVED else stop,
    )


COMMANDS = (
    Command("follow", "[N]", "get a direct message when a thread is answered", _follow, amendable=True),
    Command("unfollow", "[N|all]", "stop following a thread", _unfollow, always=True, amendable=True),
)
