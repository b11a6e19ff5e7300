"""Finds the room that a command is about, and runs it once."""

import re
import time
from collections.abc import Hashable, Sequence
from dataclasses import replace

from bot.commands import paging, rating, replies
from bot.commands.limits import limiter_of
from bot.commands.registry import COMMANDS
from bot.commands.request import Command, Refusal, Reply, Request
from bot.core.config import Config
from bot.core.services import Services
from bot.ingest.addressing import CommandParser, Invocation
from bot.ingest.events import MessageEvent
from models.text import one_line
from storage import commands, ignored, people, posts, rooms
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import MatrixRoom, Mode, Room

STALE_SECONDS = 10 * 60
MAX_WAITING = 30
"""Replies that one person may have in the outbox. Past that, their commands get none."""
_MAX_ROOMS_LISTED = 20

NO_SHARED_ROOM = "We share no room that I read, so I have nothing to show you."
WHICH_ROOM = "Which room? Add its name, as in: {example}\nWe are both in: {rooms}"
PAUSED = "I am paused in this room. A moderator can end the pause with {prefix}mode public."
HINT = "Ask me a question, and I look for earlier answers. I also know commands, and {prefix}help lists them."
RAN_ALREADY = "That command has run already, so editing it changes nothing. {prefix}undo takes it back."
JUST_ANSWERED = "I answered the same command a moment ago, and nothing has changed since."
IN_ROOMS_ONLY = "Use {command} in the room itself."
NOT_THROUGH_A_BRIDGE = (
    "{command} needs a Matrix account of your own: I cannot tell who is behind a relay bot."
)


def parser_for(connection: Connection, config: Config, room_id: RoomId) -> CommandParser:
    """For messages that are read after their time, as from a log."""
    account, latest = config.matrix.user_id, rooms.matrix_rooms_of(connection, room_id)[-1:]
    names = [bot.name for each in latest for bot in people.present(connection, each.id, [account]).values()]
    return CommandParser(COMMANDS, config.bot.prefix, account, "".join(names))


def run(
    connection: Connection,
    services: Services,
    matrix_room: MatrixRoom,
    event: MessageEvent,
    call: Invocation,
    sent: float,
    edit: str | None = None,
) -> None:
    """Act on a command that was sent at `sent`, by this machine's clock, and queue its reply.

    `edit` is the id of the edit that gave the command its present words.
    """
    command, message = COMMANDS[call.name], event.message
    room = rooms.get(connection, matrix_room.room_id) if matrix_room.room_id else None
    past = commands.get(connection, message.id) if edit else None
    if past and not past.reads(message.text) and not (edit and commands.get(connection, edit)):
        rating.note_edit(connection, message.id, event.user, command.name)
    stale = time.time() - sent > STALE_SECONDS
    if stale and not command.always:
        return services.metrics.commands.labels(command.name, "stale").inc()
    if (
        room
        and not command.always
        and {event.user, message.sender} & set(ignored.of_room(connection, room.id))
    ):
        return services.metrics.commands.labels(command.name, "ignored").inc()
    if (past and past.reads(message.text)) or not commands.first_delivery(connection, edit or message.id):
        return None
    if edit:
        commands.first_delivery(connection, message.id)
    silent = stale or posts.count_waiting(connection, event.user) >= MAX_WAITING
    if silent and command.reads_only:
        return services.metrics.commands.labels(command.name, "stale" if stale else "flood").inc()
    request = Request(
        connection, services, matrix_room, event, call.arguments, room, edit, is_implied=call.is_implied
    )
    had_effect = bool(past and past.had_effect)
    with services.metrics.command_seconds.time():
        try:
            if had_effect and not (command.reads_only or command.amendable):
                raise Refusal(RAN_ALREADY.format(prefix=request.prefix))
            request = _checked(request, command)
            if command.reads_only and _joins_earlier_reply(request, command):
                commands.record(connection, message, had_effect=had_effect)
                return services.metrics.commands.labels(command.name, "merged").inc()
            reply, outcome = command.run(request), "done"
            had_effect |= not command.reads_only
        except Refusal as refusal:
            reply, outcome = Reply(str(refusal)), "refused"
        queued = replies.queue(request, reply) if reply and not silent else None
        if reply and queued:
            paging.remember(request, reply)
        if (
            reply
            and queued
            and request.long_threads
            and command is not paging.MORE
            and (post := posts.get(connection, queued.post_id))
        ):
            asker = None if reply.for_anyone and queued.here else request.user
            limiter_of(services).recent_replies[_key(request, command, asker)] = post
    commands.record(connection, message, had_effect=had_effect)
    return services.metrics.commands.labels(command.name, outcome).inc()


def hint(connection: Connection, services: Services, matrix_room: MatrixRoom, sent: float) -> None:
    """In a direct chat, silence would look like a fault. At most one hint in ten minutes."""
    if time.time() - sent <= STALE_SECONDS:
        words = HINT.format(prefix=services.config.bot.prefix)
        replies.announce(connection, matrix_room, f"hint {sent // STALE_SECONDS}", words)


def _joins_earlier_reply(request: Request, command: Command) -> bool:
    """Whether a costly reply to the same command is still waiting. If it was just sent, this refuses."""
    recent = limiter_of(request.services).recent_replies
    for asker in (request.user, None) if recent else ():
        earlier = recent.get(_key(request, command, asker))
        post = posts.get(request.connection, earlier.id) if earlier else None
        # The transaction that made the earlier post may have been rolled back.
        if not (earlier and post and post.transaction_id == earlier.transaction_id) or post.withdrawn:
            continue
        if post.thread is not None:
            replies.note_asker(request, post.id)
        if post.event_id:
            raise Refusal(JUST_ANSWERED)
        return posts.with_content(request.connection, post.id) is not None
    return False


def _key(request: Request, command: Command, asker: str | None) -> Hashable:
    """It is equal for commands that get the same reply. Every change to the room's messages changes it."""
    message, words = request.event.message, hash(request.arguments.casefold())
    place = request.matrix_room.id, message.root, message.reply_to, request.event.relayed
    return command.name, words, asker, place, tuple(request.rooms)


def _checked(request: Request, command: Command) -> Request:
    """The request with its room, if the command may be used from where it came."""
    typed = request.prefix + command.name
    if request.event.relayed and not command.reads_only:
        raise Refusal(NOT_THROUGH_A_BRIDGE.format(command=typed))
    if (
        request.about
        and request.about.mode == Mode.PAUSED
        and not (command.always or _takes_back(request, command))
    ):
        raise Refusal(PAUSED.format(prefix=request.prefix))
    if request.about or not command.needs_room:
        return request
    if command.in_rooms_only:
        raise Refusal(IN_ROOMS_ONLY.format(command=typed))
    connection, arguments = request.connection, request.arguments
    if command is paging.MORE:
        return _spanning(request, paging.rooms_of_last_list(request))
    shared = rooms.shared_with(connection, request.user, request.services.account)
    if not shared:
        raise Refusal(NO_SHARED_ROOM)
    room, arguments = _named_room(connection, shared, arguments, bare=not request.is_implied)
    if room is None and len(shared) == 1:
        room = shared[0]
    elif room is None:
        # A reply to one of the bot's answers is about the same room, and so is a rating of the last one.
        target = request.event.message.reply_to
        post = posts.find(connection, request.matrix_room.id, target) if target else None
        if post is None and command.name == "rate":
            post = posts.last_summary(connection, asker=request.user)
        room = next((each for each in shared if post and each.id == post.room_id), None)
    if room is None and command.across_rooms:
        return _spanning(request, [each for each in shared if each.mode != Mode.PAUSED])
    if room is None:
        labels = [_label(connection, each, shared) for each in shared[:_MAX_ROOMS_LISTED]]
        example = " ".join(filter(None, (typed, one_line(arguments, 60), "in", labels[0])))
        raise Refusal(WHICH_ROOM.format(example=example, rooms=", ".join(labels)))
    return replace(request, arguments=arguments, about=room)


def _spanning(request: Request, some: Sequence[Room]) -> Request:
    if not some:
        raise Refusal(NO_SHARED_ROOM)
    return replace(request, about=some[0]) if len(some) == 1 else replace(request, several=some)


def _takes_back(request: Request, command: Command) -> bool:
    """A pause stores nothing new, and never stops anyone from withdrawing something."""
    return (command.name, request.arguments.lower()) == ("rate", "undo")


def _named_room(
    connection: Connection, shared: Sequence[Room], arguments: str, *, bare: bool
) -> tuple[Room | None, str]:
    """The room whose name starts or ends the arguments, and the rest of them. Two of a name are neither.

    Without `bare`, a name needs # or "in" before it.
    """
    found: dict[int, list[tuple[Room, str]]] = {}
    for room in shared:
        ids = [
            room.alias,
            room.alias.partition(":")[0],
            rooms.matrix_rooms_of(connection, room.id)[-1].matrix_id,
        ]
        names = [room.name, room.alias[1:].partition(":")[0]]
        # With one room there is nothing to choose, and its name is more likely a word to search for.
        marked = "#?" if bare and len(shared) > 1 else "(?:#|in )"
        spellings = [re.escape(each) for each in ids if each] + [
            marked + re.escape(each) for each in names if each
        ]
        name = f"(?:in )?(?:{'|'.join(spellings)})"
        if match := re.search(f"(?:^| ){name}$", arguments, re.I) or re.match(f"{name} ", arguments, re.I):
            rest = arguments[: match.start()] + arguments[match.end() :]
            found.setdefault(len(rest), []).append((room, rest))
    best = found[min(found)] if found else []
    return best[0] if len(best) == 1 else (None, arguments)


def _label(connection: Connection, room: Room, shared: Sequence[Room]) -> str:
    unique = room.name and sum(each.name.casefold() == room.name.casefold() for each in shared) == 1
    return room.alias or (room.name if unique else rooms.matrix_rooms_of(connection, room.id)[-1].matrix_id)
