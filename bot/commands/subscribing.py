"""`!follow` and `!unfollow`, which ask for posts that `bot.notify` sends later."""

from functools import partial

from bot.commands.request import PAUSED, Command, Refusal, Request, number_in
from bot.commands.summaries import thread_in_question
from bot.replies.outbox import Reply
from bot.threads.views import ThreadView
from models.summary import State
from storage import people, subscriptions, threads
from storage.ids import ThreadNumber
from storage.rooms import Mode
from storage.subscriptions import Follow, Stage

MAX_FOLLOWED = 100
"""Threads for each person in each room."""

FOLLOW_USAGE = "Use {prefix}{name} 42, or send {prefix}{name} as a reply to a message."
FOLLOWING = (
    "I will tell you by direct chat when thread {number} {event}. {prefix}unfollow {number} stops that."
)
ALREADY_RESOLVED = "Thread {number} is resolved already. {prefix}thread {number} shows how."
TOO_MANY = "You follow {count} threads here, which is the limit. {prefix}unfollow all clears them."
OPTED_OUT = "You have opted out, so I store nothing for you. Send {prefix}optin first."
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


def check_may_subscribe(request: Request) -> None:
    if any(room.mode == Mode.PAUSED for room in request.rooms):
        raise request.refusal(PAUSED)
    if people.opted_out(request.connection, [request.user]):
        raise request.refusal(OPTED_OUT)


def confirmation(request: Request, words: str) -> Reply:
    """It goes by direct chat, which is then open when it is needed. An encrypted one is opened later."""
    return Reply(words, private=not request.matrix_room.encrypted)


COMMANDS = (
    Command("follow", "[N]", "get a direct message when a thread is answered", _follow, amendable=True),
    Command("unfollow", "[N|all]", "stop following a thread", _unfollow, takes_back=".*", amendable=True),
)
