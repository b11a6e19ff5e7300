"""Decides where a reply may go, and puts it in the outbox."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

from bot.commands.markup import Markup, Part, italic, paragraphs, text
from bot.commands.request import Reply, Request
from bot.core.json_fields import Json
from bot.core.services import PendingSummary
from models.text import one_line
from storage import messages, people, posts, rooms, threads
from storage.database import Connection
from storage.ids import PostId
from storage.posts import Post, Priority
from storage.rooms import MatrixRoom, Mode, Room
from storage.visibility import may_be_quoted_in

LARGEST = 40_000
"""Bytes of content. An event holds 65,536, and encryption adds a third."""
OFFERS, ORIGIN = "org.unbraid.offers", "org.unbraid.origin"
"""Keys in a waiting post's content that only the sender reads: reactions to offer, and where it was asked."""

TOO_LONG = "That answer is too long for one message. Please ask for less."
NO_DIRECT_CHAT = "I can answer that only by direct chat, which a relay bot cannot pass on."


class Queued(NamedTuple):
    post_id: PostId
    here: bool
    """Whether it goes to the place where it was asked for."""


def transaction_id(account: str, cause: str) -> str:
    """The same cause gives the same id, so the homeserver sends a repeated post once."""
    return "unbraid-" + _digest(account, cause)


def notice(body: Part) -> Json:
    marked = text(body)
    return {
        "msgtype": "m.notice",
        "body": marked.plain,
        "format": "org.matrix.custom.html",
        "formatted_body": marked.html,
        # Present and empty, so that no name or @room in a quote pings anyone.
        "m.mentions": {},
    }


def queue(request: Request, reply: Reply) -> Queued | None:
    connection, services, event = request.connection, request.services, request.event
    # The command may have changed the mode.
    room = rooms.get(connection, request.about.id) if request.about else None
    if text(reply.body).size > LARGEST:
        reply = Reply(TOO_LONG, private=reply.private)
    sources = set(map(rooms.room_at, reply.shown))
    secret = any(rooms.matrix_rooms_of(connection, each)[-1].encrypted for each in sources)
    if request.matrix_room.peer:
        here = request.matrix_room.encrypted or not secret
    else:
        quiet = room is not None and room.mode == Mode.PRIVATE
        here = not (reply.private or quiet) and may_be_quoted_in(connection, request.matrix_room, reply.shown)
        if event.relayed and not here:
            if quiet:
                return None
            reply, here = Reply(NO_DIRECT_CHAT), True

    def addressed(body: Part) -> Markup:
        elsewhere = room and not request.matrix_room.peer and not here
        return (
            paragraphs(italic(f"In {one_line(room.label, 40)}:"), body) if room and elsewhere else text(body)
        )

    def content(body: Part) -> Json:
        origin = {"room": request.matrix_room.id, "event": event.message.id, "root": event.message.root}
        relation = replying_to(event.message.id, event.message.root) if here else {}
        return notice(addressed(body)) | relation | offering(reply.offers) | {ORIGIN: origin}

    place = (request.matrix_room.matrix_id, event.message.root or "") if here else (request.user, str(secret))
    digest = _digest(services.account, *place, addressed(reply.body).html, str(reply.thread))
    post_id = posts.identical_waiting(connection, digest)
    if post_id is None:
        transaction, not_before = transaction_id(services.account, request.edit or event.message.id), 0.0
        shown = reply.shown
        if (rewrite := reply.rewrite) and (seconds := _generating_seconds(request)):
            # Generated words may draw on any message, so the erasure of any withdraws the post.
            not_before, shown, view = time.time() + seconds, dict.fromkeys(shown, True), rewrite.view
            [row] = threads.numbered(connection, request.room.id, [view.number])
            thread = [each.threaded for each in view.messages]
            services.pending_summaries.append(
                PendingSummary(
                    transaction,
                    not_before,
                    row,
                    thread,
                    lambda *new: content(rewrite.body(*new)),
                )
            )
        post_id = posts.add(
            connection,
            transaction,
            services.account,
            shown,
            room_id=room.id if room else None,
            thread=reply.thread,
            model=None if reply.thread is None else messages.model_behind(connection, reply.shown),
        )
        posts.enqueue(
            connection,
            post_id,
            content(reply.body),
            matrix_room_id=request.matrix_room.id if here else None,
            asker=request.user,
            needs_encryption=secret,
            digest=digest,
            not_before=not_before,
        )
    if reply.thread is not None and reply.shown:
        note_asker(request, post_id)
    return Queued(post_id, here)


def note_asker(request: Request, post_id: PostId) -> None:
    """A later `!rate` needs to know who asked for a summary. Someone who opted out leaves no such trace."""
    if not people.opted_out(request.connection, [request.user]):
        posts.add_asker(request.connection, post_id, request.user)


def _generating_seconds(request: Request) -> float:
    """How long a summary may wait for generated words, or 0 if none are wanted."""
    llm = request.services.config.llm
    if not llm.url:
        return 0
    is_encrypted = any(each.encrypted for each in rooms.matrix_rooms_of(request.connection, request.room.id))
    return llm.seconds if llm.encrypted_rooms or not is_encrypted else 0


def announce(
    connection: Connection,
    matrix_room: MatrixRoom,
    cause: str,
    body: Part,
    *,
    about: Post | None = None,
    extra: Json | None = None,
) -> None:
    """Post something once for each cause. `about` is the summary that it concerns, if any."""
    transaction = transaction_id(matrix_room.account, f"{matrix_room.matrix_id} {cause}")
    if posts.id_of(connection, transaction) is None:
        room_id, thread = (about.room_id, about.thread) if about else (matrix_room.room_id, None)
        post_id = posts.add(connection, transaction, matrix_room.account, {}, room_id=room_id, thread=thread)
        posts.enqueue(connection, post_id, notice(body) | (extra or {}), matrix_room_id=matrix_room.id)


def queue_unasked(
    connection: Connection,
    account: str,
    room: Room,
    reader: str,
    cause: str,
    reply: Reply,
    priority: Priority,
) -> None:
    """Post something about a room once for each cause: to the reader's direct chat, or else in the room."""
    matrix_rooms = rooms.matrix_rooms_of(connection, room.id)
    transaction = transaction_id(account, f"{matrix_rooms[-1].matrix_id} {reader} {cause}")
    if posts.id_of(connection, transaction) is None:
        posts.enqueue(
            connection,
            posts.add(connection, transaction, account, reply.shown, room_id=room.id),
            notice(reply.body),
            matrix_room_id=None if reader else matrix_rooms[-1].id,
            asker=reader,
            needs_encryption=any(each.encrypted for each in matrix_rooms),
            priority=priority,
        )


def replying_to(event_id: str, root: str | None = None) -> Json:
    relation: Json = {"m.in_reply_to": {"event_id": event_id}}
    if root:
        relation |= {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    return {"m.relates_to": relation}


def offering(keys: Sequence[str]) -> Json:
    return {OFFERS: list(keys)} if keys else {}


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]
