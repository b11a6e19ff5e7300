"""Finds the room that a command is about, and runs it once."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from bot.commands import correcting, paging, rating
from bot.commands.registry import COMMANDS
from bot.commands.request import PAUSED, Command, Refusal, Request
from bot.commands.understanding import understand
from bot.core.config import Config
from bot.core.services import Services
from bot.ingest.actions import CommandSent
from bot.ingest.addressing import CommandParser
from bot.replies.generating import enqueue_summary
from bot.replies.outbox import Audience, Reply
from bot.threads.corrections import Rejected
from models.text import one_line
from storage import commands, people, posts, roles, rooms
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import MatrixRoom, Mode, Room

STALE_SECONDS = 10 * 60
MAX_WAITING = 30
"""Replies that one person may have in the outbox. Past that, their commands get none."""
_MAX_ROOMS_LISTED = 20

NO_SHARED_ROOM = "We share no room that I read, so I have nothing to show you."
WHICH_ROOM = "Which room? Add its name, as in: {example}\nWe are both in: {rooms}"
RAN_ALREADY = "That command has run already, so editing it changes nothing. "
TO_UNDO, TO_CHANGE = "{prefix}undo takes back your latest correction.", "Send it as a new message."
IN_ROOMS_ONLY = "Use {command} in the room itself."
NOT_THROUGH_A_BRIDGE = (
    "{command} needs a Matrix account of your own: I cannot tell who is behind a relay bot."
)


def parser_for(connection: Connection, config: Config, room_id: RoomId) -> CommandParser:
    """For messages that are read after their time, as from a log."""
    account, latest = config.matrix.user_id, rooms.latest_matrix_room(connection, room_id)
    bot = people.present(connection, latest.id, [account]).get(account) if latest else None
    return CommandParser(COMMANDS, config.bot.prefix, account, bot.name if bot else "")


def run(connection: Connection, services: Services, matrix_room: MatrixRoom, sent: CommandSent) -> str | None:
    """Act on a command, and queue its reply. Returns the outcome for the metrics, or None for a repeat."""
    event, call, edit = sent.event, sent.call, sent.edit
    command, arguments, message = COMMANDS[call.name], call.arguments, event.message
    if call.is_implied:
        command, arguments = understand(call.arguments, services.search_index.encoder)
    room = rooms.get(connection, matrix_room.room_id) if matrix_room.room_id else None
    past = commands.get(connection, message.id) if edit else None
    if past and not past.reads(message.text) and not (edit and commands.get(connection, edit)):
        rating.note_edit(connection, message.id, event.user, command.name)
    stale = time.time() - sent.time > STALE_SECONDS
    takes_back = command.takes_back is not None and bool(
        re.fullmatch(command.takes_back, call.arguments, re.I)
    )
    # Out of order, a command could undo what was said after it. Leaving ends what `!publish on` began.
    is_spent = (stale and not command.never_expires) or (sent.was_away and command.takes_back is not None)
    if not takes_back and (is_spent or (sent.is_recovered and not command.reads_only)):
        return "stale"
    is_ignored = room and {event.user, message.sender} & set(roles.ignored_in(connection, room.id))
    if is_ignored and command.needs_room and not takes_back:
        return "ignored"
    if (past and past.reads(message.text)) or not commands.first_delivery(connection, edit or message.id):
        return None
    if edit:
        commands.first_delivery(connection, message.id)
    silent = stale or posts.count_waiting(connection, event.user) >= MAX_WAITING
    if silent and command.reads_only:
        return "flood"
    request = Request(
        connection, services, matrix_room, event, arguments, room, edit, is_implied=call.is_implied
    )
    had_effect = bool(past and past.had_effect)
    with services.metrics.command_seconds.time():
        try:
            if had_effect and not (command.reads_only or command.amendable):
                raise request.refusal(
                    RAN_ALREADY + (TO_UNDO if command in correcting.COMMANDS else TO_CHANGE)
                )
            if event.relayed and not command.reads_only:
                raise request.refusal(NOT_THROUGH_A_BRIDGE, command=request.prefix + command.name)
            if room and room.mode == Mode.PAUSED and not (command.in_pause or takes_back):
                raise request.refusal(PAUSED)
            request = _with_room(request, command, call.arguments)
            reply, outcome = command.run(request), "done"
            had_effect |= not command.reads_only
        except (Refusal, Rejected) as refusal:
            reply, outcome = Reply(str(refusal)), "refused"
        if reply and not silent:
            _answer(request, reply)
    commands.record(connection, message, had_effect=had_effect)
    return outcome


def _answer(request: Request, reply: Reply) -> None:
    connection, message, user = request.connection, request.event.message, request.user
    room_id = request.about.id if request.about else None
    audience = Audience(
        request.services.account,
        room_id,
        request.matrix_room,
        user,
        message.id,
        message.root,
        request.event.relayed,
    )
    if queued := enqueue_summary(connection, request.services, request.edit or message.id, reply, audience):
        paging.remember(request.services, message.sender, request.rooms, reply)
        # A later `!rate` needs to know who asked. Someone who opted out leaves no such trace.
        if reply.is_summary and not people.opted_out(connection, [user]):
            posts.add_asker(connection, queued.post_id, user)


def _with_room(request: Request, command: Command, said: str) -> Request:
    """In a direct chat, a command's room must be worked out. `said` may be more than its arguments."""
    typed = request.prefix + command.name
    if request.about or not command.needs_room:
        return request
    if command.in_rooms_only:
        raise request.refusal(IN_ROOMS_ONLY, command=typed)
    connection = request.connection
    if command is paging.MORE:
        return _spanning(request, paging.rooms_of_last_list(request))
    shared = rooms.shared_with(connection, request.user, request.services.account)
    if not shared:
        raise Refusal(NO_SHARED_ROOM)
    room, rest = _named_room(
        connection, shared, said.rstrip("?") if request.is_implied else said, bare=not request.is_implied
    )
    arguments = rest if room and said == request.arguments else request.arguments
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
        raise request.refusal(WHICH_ROOM, example=example, rooms=", ".join(labels))
    return replace(request, arguments=arguments, about=room)


def _spanning(request: Request, some: Sequence[Room]) -> Request:
    if not some:
        raise Refusal(NO_SHARED_ROOM)
    return replace(request, about=some[0]) if len(some) == 1 else replace(request, several=some)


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
            rooms.live_matrix_room(connection, room.id).matrix_id,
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
    return room.alias or (room.name if unique else rooms.live_matrix_room(connection, room.id).matrix_id)
