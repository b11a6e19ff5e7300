"""Decides where a post may go, and puts it in the outbox. Everything that the bot says comes through here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bot.core.json_fields import Json
from bot.replies.builder import Shown, room_heading
from bot.replies.markup import Part, paragraphs, text
from bot.threads.views import ThreadView
from models.llm import Generated
from models.summary import Summary
from storage import messages, people, posts, rooms, suggestions
from storage.database import Connection
from storage.ids import PostId, RoomId, ThreadNumber
from storage.posts import OutboxEntry, Post, Priority
from storage.rooms import MatrixRoom, Mode
from storage.visibility import may_be_shown_in


@dataclass(frozen=True, slots=True)
class Reply:
    body: Part
    shown: Shown = field(default_factory=Shown)
    thread: ThreadNumber | None = None
    """The one thread that it is about."""
    is_summary: bool = False
    """It shows that thread, and so people can rate it."""
    private: bool = False
    """Send it by direct chat, whatever the room allows."""
    rewrite: "Rewrite | None" = None
    """Set on a summary that a generating model may improve."""
    reactions: tuple[str, ...] = ()
    """Reactions that the bot adds to it if it has time, so that answering takes one tap."""
    more: "Callable[..., Reply] | None" = None
    """Set on a list: it makes the reply to `!more`. It is kept for hours, so it must hold no message text."""
    has_login_link: bool = False
    """The link's time starts when the post is sent."""


class Rewrite(NamedTuple):
    view: ThreadView
    body: Callable[[Summary, Generated], Part]


@dataclass(frozen=True, slots=True)
class Audience:
    account: str
    """The bot's account that posts."""
    room_id: RoomId | None
    """The room that the post is about."""
    place: MatrixRoom | None
    """Where it should appear. Without one, it goes to the reader's direct chat."""
    reader: str = ""
    """The one person whom it is for, if any. They get it by direct chat if it does not fit the place."""
    in_reply_to: str | None = None
    root: str | None = None
    """The native thread of the event that it replies to."""
    is_relayed: bool = False
    """The reader is a relay bot, which can pass on no direct chat."""
    priority: Priority = Priority.REPLY

    @classmethod
    def everyone_in(
        cls, place: MatrixRoom, in_reply_to: str | None = None, root: str | None = None
    ) -> "Audience":
        return cls(place.account, place.room_id, place, "", in_reply_to, root)


LARGEST = 40_000
"""Bytes of content. An event holds 65,536, and encryption adds a third."""
GIVE_UP_SECONDS = 6 * 3600
"""A reply that has waited this long is dropped. Synapse remembers a transaction id for 24 hours."""
# Keys in a waiting post's content that only the sender reads.
REACTIONS, LOGIN_LINK = "org.unbraid.offers", "org.unbraid.login"
ORIGIN, SOURCES = "org.unbraid.origin", "org.unbraid.sources"
"""Where it was asked, and the messages and corrections that it draws on."""
PRIVATE_KEYS = REACTIONS, LOGIN_LINK, ORIGIN, SOURCES
TOO_LONG = "That answer is too long for one message. Please ask for less."
NO_DIRECT_CHAT = "I can answer that only by direct chat, which a relay bot cannot pass on."


class Queued(NamedTuple):
    post_id: PostId
    content: Callable[[Part], Json] | None
    """Makes the post's content from another body. None where an equal post was waiting already."""


def enqueue(
    connection: Connection, cause: str, reply: Reply, audience: Audience, not_before: float = 0
) -> Queued | None:
    """Post a reply, once for each cause. None if that was done before, or if it can go nowhere."""
    account, place, reader = audience.account, audience.place, audience.reader
    if posts.id_of(connection, transaction := transaction_id(account, cause)):
        return None
    if text(reply.body).size > LARGEST:
        reply = Reply(TOO_LONG, private=reply.private)
    sources = {
        *map(rooms.room_at, reply.shown.messages),
        *([] if place or not audience.room_id else [audience.room_id]),
    }
    secret = any(each.encrypted for room_id in sources for each in rooms.matrix_rooms_of(connection, room_id))
    heading = None
    if place and reader and not _is_right_place(connection, place, reply, secret=secret):
        room = rooms.get(connection, place.room_id) if place.room_id else None
        if not audience.is_relayed or not room:
            place, heading = None, room_heading(room) if room else None
        elif room.mode == Mode.PRIVATE:
            return None
        else:
            reply = Reply(NO_DIRECT_CHAT)

    def content(body: Part) -> Json:
        made = _notice(paragraphs(heading, body) if heading else body)
        if place and audience.in_reply_to:
            made |= _replying_to(audience.in_reply_to, audience.root)
        if audience.place and reader:
            made[ORIGIN] = {"room": audience.place.id, "event": audience.in_reply_to, "root": audience.root}
        if place and not place.peer:
            made[SOURCES] = [list(reply.shown.messages), list(reply.shown.corrections)]
        made |= {LOGIN_LINK: True} if reply.has_login_link else {}
        return made | ({REACTIONS: list(reply.reactions)} if reply.reactions else {})

    made, digest = content(reply.body), ""
    if ORIGIN in made:
        # Several people who ask the same in the same place share one reply.
        where = (place.matrix_id, audience.root or "") if place else (reader, str(secret))
        digest = _digest(account, *where, made["formatted_body"], str(reply.thread))
        if twin := posts.identical_waiting(connection, digest):
            return Queued(twin, None)
    # A rating is about all of a summary's messages. Of any other post, only the quotes matter later.
    shown = dict.fromkeys(reply.shown.messages if reply.is_summary else (), False) | dict.fromkeys(
        reply.shown.quoted, True
    )
    model = messages.model_behind(connection, shown) if reply.is_summary else None
    post_id = posts.add(
        connection,
        transaction,
        account,
        shown,
        room_id=audience.room_id,
        thread=reply.thread,
        model=model,
    )
    posts.enqueue(
        connection,
        post_id,
        made,
        matrix_room_id=place.id if place else None,
        asker=reader,
        needs_encryption=secret,
        digest=digest,
        not_before=not_before,
        priority=audience.priority,
    )
    return Queued(post_id, content)


def fits(connection: Connection, place: MatrixRoom, shown: Shown) -> bool:
    """Whether the bot may show this to everyone in a Matrix room. A direct chat has one reader."""
    room = rooms.get(connection, place.room_id) if place.room_id else None
    return room is None or (
        room.mode != Mode.PRIVATE and may_be_shown_in(connection, place, shown.messages, shown.corrections)
    )


def check(
    connection: Connection, waiting: OutboxEntry, post: Post, content: Json
) -> Literal["send", "direct", "drop"]:
    """Every post passes this just before it is sent, since people and settings change while it waits."""
    place = rooms.get_matrix_room(connection, waiting.matrix_room_id) if waiting.matrix_room_id else None
    room, reader = rooms.get(connection, post.room_id) if post.room_id else None, waiting.asker
    if waiting.priority != Priority.REPLY:
        if room is None or room.mode == Mode.PAUSED:
            return "drop"
        if reader and (
            not people.is_member(connection, room.id, reader) or people.opted_out(connection, [reader])
        ):
            return "drop"
        if waiting.priority == Priority.SUGGESTION and suggestions.since(connection, room.id) is None:
            return "drop"
    # A post that an earlier release queued has only its quotes for sources.
    positions, corrections = content.get(SOURCES) or (posts.shown(connection, post.id), ())
    # That a room is published is said there even in private mode.
    is_notice = waiting.priority == Priority.REPLY and not (reader or positions or post.thread)
    if place is None or is_notice or fits(connection, place, Shown(set(positions), {}, set(corrections))):
        return "send"
    return "direct" if reader else "drop"


def transaction_id(account: str, cause: str) -> str:
    """The same cause gives the same id, so the homeserver sends a repeated post once."""
    return "unbraid-" + _digest(account, cause)


def _is_right_place(connection: Connection, place: MatrixRoom, reply: Reply, *, secret: bool) -> bool:
    if place.peer:
        return place.encrypted or not secret
    return not reply.private and fits(connection, place, reply.shown)


def _notice(body: Part) -> Json:
    marked = text(body)
    return {
        "msgtype": "m.notice",
        "body": marked.plain,
        "format": "org.matrix.custom.html",
        "formatted_body": marked.html,
        # Present and empty, so that no name or @room in a quote pings anyone.
        "m.mentions": {},
    }


def _replying_to(event_id: str, root: str | None) -> Json:
    relation: Json = {"m.in_reply_to": {"event_id": event_id}}
    if root:
        relation |= {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    return {"m.relates_to": relation}


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]
